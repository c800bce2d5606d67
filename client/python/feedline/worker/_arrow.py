"""The arrow source: a shard for each record batch of an IPC file or stream.

pyarrow cannot count a batch's rows without reading it, so this reads the few numbers that it needs from the
messages' headers, which are FlatBuffers.
"""

import itertools
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from ._table import Batch, Group, Order, Survey, TableSource
from ._table_files import Stream

_FILE_MAGIC = b"ARROW1"
_SCHEMA, _DICTIONARY, _RECORD_BATCH = 1, 2, 3


class _FlatTable:
    """A FlatBuffers table, whose fields go by their numbers in Arrow's Message.fbs and File.fbs."""

    def __init__(self, data: bytes, pointer: int = 0) -> None:
        self._data = data
        self._start = pointer + self._unpack("<I", pointer)
        self._offsets = self._start - self._unpack("<i", self._start)

    def _unpack(self, code: str, at: int) -> int:
        if at < 0:
            raise ValueError("a header is malformed")
        value: int = struct.unpack_from(code, self._data, at)[0]
        return value

    def _place(self, field: int) -> int:
        """0 if it is absent."""
        entry = 4 + 2 * field
        offset = self._unpack("<H", self._offsets + entry) if entry < self._unpack("<H", self._offsets) else 0
        return offset and self._start + offset

    def number(self, field: int, code: str) -> int:
        return self._unpack(code, place) if (place := self._place(field)) else 0

    def table(self, field: int) -> "_FlatTable":
        return _FlatTable(self._data, self._place(field) or -1)

    def structs(self, field: int, code: str) -> Iterator[Any]:
        if not (place := self._place(field)):
            return iter(())
        start = place + self._unpack("<I", place) + 4
        size = self._unpack("<I", start - 4) * struct.calcsize(code)
        if start + size > len(self._data):
            raise ValueError("a header is malformed")
        return struct.iter_unpack(code, self._data[start : start + size])


class _Message(NamedTuple):
    kind: int
    header: Any
    end: int


def _bytes_at(stream: Stream, start: int, size: int) -> bytes:
    if start < 0 or size < 0 or start + size > stream.size:
        raise ValueError("it is cut off, or is of another format")
    return bytes(stream.at(start, size))


def _message_at(stream: Stream, at: int) -> _Message:
    """The mark at a stream's end is of kind 0."""
    (size,) = struct.unpack("<i", _bytes_at(stream, at, 4))
    if size == -1:  # older writers go without this
        at += 4
        (size,) = struct.unpack("<i", _bytes_at(stream, at, 4))
    if size == 0:
        return _Message(0, None, at + 4)
    message = _FlatTable(_bytes_at(stream, at + 4, size))
    body = message.number(3, "<q")
    if body < 0 or at + 4 + size + body > stream.size:
        raise ValueError("it is cut off")
    return _Message(message.number(1, "<B"), message.table(2), at + 4 + size + body)


def _file_groups(stream: Stream) -> Iterator[Group]:
    """A place is the batch's number."""
    end = stream.size - len(_FILE_MAGIC) - 4
    (size,) = struct.unpack("<i", _bytes_at(stream, end, 4))
    headers = [*_FlatTable(_bytes_at(stream, end - size, size)).structs(3, "<qi12x")]
    stream.expect((at, at + length) for at, length in headers if 0 <= at < at + length <= stream.size)
    for number, (at, _) in enumerate(headers):
        message = _message_at(stream, at)
        if message.kind != _RECORD_BATCH:
            raise ValueError(f"its footer does not lead to batch {number}")
        yield Group(message.header.number(0, "<q"), [number])


def _stream_groups(stream: Stream) -> Iterator[Group]:
    """A place is the start and end of each message that the batch needs, with its own."""
    at = schema_end = _message_at(stream, 0).end
    dictionaries: dict[int, list[tuple[int, int]]] = {}
    while at < stream.size:
        message = _message_at(stream, at)
        if message.kind == _DICTIONARY:
            name, is_delta = message.header.number(0, "<q"), message.header.number(2, "<B")
            dictionaries[name] = [*(dictionaries.get(name, ()) if is_delta else ()), (at, message.end)]
        elif message.kind == _RECORD_BATCH:
            needed = sorted(itertools.chain([(0, schema_end), (at, message.end)], *dictionaries.values()))
            yield Group(message.header.number(0, "<q"), [*itertools.chain(*needed)])
        elif message.kind or message.end < stream.size:
            raise ValueError(f"it has something other than a batch at byte {at}")
        at = message.end


class Arrow(TableSource):
    FORMAT = "Arrow"

    def survey(self, stream: Stream) -> Survey:
        if stream.at(0, len(_FILE_MAGIC)) == _FILE_MAGIC:
            return Survey(pa.ipc.open_file(stream).schema, list(_file_groups(stream)))
        if _message_at(stream, 0).kind != _SCHEMA:
            raise ValueError("it does not begin with a schema")
        return Survey(pa.ipc.open_stream(stream).schema, list(_stream_groups(stream)))

    def _read(self, stream: Stream, order: Order) -> tuple[Any, dict[str, Any]]:
        group = order.group
        is_file = len(group.place) == 1
        open_reader = pa.ipc.open_file if is_file else pa.ipc.open_stream
        schema = open_reader(stream).schema
        leaves = self.leaves(schema)
        names = {leaf.path[0] for leaf in order.wanted_leaves(leaves).values()}
        included = [at for at, name in enumerate(schema.names) if name in names] or [0]
        if len(included) == len(schema):
            included = []  # so that the batch is one read
        stream.seek(0)
        stream.jumps = dict(zip(group.place[1::2], group.place[2::2], strict=False))
        reader = open_reader(
            stream, options=pa.ipc.IpcReadOptions(use_threads=False, included_fields=included)
        )
        return reader.get_batch(*group.place) if is_file else reader.read_next_batch(), leaves

    def batches(self, stream: Stream, order: Order) -> Iterator[Batch]:
        (whole, leaves), pace = self._read(stream, order), order.pace
        whole.validate(full=True)  # its offsets are the file's own, and the worker trusts them
        pace.expect(whole.num_rows, whole.nbytes)
        while whole.num_rows:
            part, whole = whole.slice(0, pace.rows), whole.slice(pace.rows)
            yield Batch(part, leaves)
