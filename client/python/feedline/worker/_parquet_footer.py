"""A Parquet file's footer, kept as stored, and cut down to the group and the columns that are to be decoded.

Once pyarrow has parsed a footer it takes ten times the memory: 15 MB for each row group of 16,000 columns.
Fields go by their numbers in Parquet's parquet.thrift.
"""

import array
import base64
import bisect
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from ._host import thrift_fields, thrift_items
from ._table_files import Stream

_MAGIC, _ENCRYPTED_MAGIC, _TAIL_BYTES, _LIKELY_BYTES = b"PAR1", b"PARE", 8, 64 << 10
_MOST_HELD_BYTES = 4 << 20
_I32, _I64, _BINARY, _LIST, _STRUCT = 5, 6, 8, 9, 12
_SCHEMA, _GROUPS, _KEYS, _WRITER = 2, 4, 5, 6  # of FileMetaData
_CHUNKS, _BYTES, _ROWS = 1, 2, 3  # of RowGroup
_NUM_CHILDREN = 5  # of SchemaElement
_ARROW_SCHEMA = b"ARROW:schema"

_CutSchema: TypeAlias = tuple[bytes, bytes, list[range]]


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def _binary(value: bytes) -> bytes:
    return _varint(len(value)) + value


def _struct(fields: Mapping[int, tuple[int, bytes]]) -> bytes:
    """Of types and encoded values. It leaves out the empty ones."""
    return b"".join(bytes([kind, 2 * key]) + value for key, (kind, value) in fields.items() if value) + b"\0"


def _structs(count: int, items: Iterable[bytes]) -> bytes:
    return b"".join([bytes([0xF0 | _STRUCT]), _varint(count), *items])


def _number(data: bytes, extent: tuple[int, int]) -> int:
    zigzag = sum((byte & 0x7F) << 7 * at for at, byte in enumerate(data[extent[0] : extent[1]][:10]))
    return zigzag >> 1 ^ -(zigzag & 1)


def _required(fields: Mapping[int, tuple[int, int]], key: int) -> tuple[int, int]:
    if key not in fields:
        raise ValueError("its footer is malformed")
    return fields[key]


def _runs(data: bytes, bounds: Sequence[int], runs: Iterable[range]) -> list[bytes]:
    """Of a list's items."""
    return [data[bounds[run.start] : bounds[run.stop]] for run in runs]


class File(pq.ParquetFile):  # type: ignore[misc]
    def _build_nested_paths(self) -> None:
        """Columns are read by number."""


def _parsed(schema: bytes, keys: bytes, writer: bytes, groups: list[bytes], rows: int) -> File:
    """Some writers have faults that pyarrow makes up for."""
    footer = _struct(
        {
            1: (_I32, _varint(2)),
            _SCHEMA: (_LIST, schema),
            3: (_I64, _varint(2 * rows)),
            _GROUPS: (_LIST, _structs(len(groups), groups)),
            _KEYS: (_LIST, keys),
            _WRITER: (_BINARY, writer),
        }
    )
    return File(pa.BufferReader(footer + len(footer).to_bytes(4, "little") + _MAGIC), pre_buffer=False)


def _read_footer(stream: Stream) -> bytes:
    tail = bytes(stream.at(max(stream.size - _LIKELY_BYTES, 0), _LIKELY_BYTES)[-_TAIL_BYTES:])
    size = int.from_bytes(tail[:4], "little")
    if tail[4:] == _ENCRYPTED_MAGIC:
        raise ValueError("it is encrypted")
    if tail[4:] != _MAGIC or size + _TAIL_BYTES > stream.size:
        raise ValueError("it is cut off, or is of another format")
    start = stream.size - _TAIL_BYTES - size
    return stream.file.read(start, size) if size > _LIKELY_BYTES else bytes(stream.at(start, size))


def _arrow_key(data: bytes, fields: Mapping[int, tuple[int, int]]) -> bytes:
    """The pair in which Arrow's writers keep their own types; or nothing."""
    for start, end in itertools.pairwise(thrift_items(data, fields[_KEYS][0]) if _KEYS in fields else ()):
        if data.startswith(_binary(_ARROW_SCHEMA), _required(thrift_fields(data, start), 1)[0]):
            return data[start:end]
    return b""


class Schema:
    """The part of a footer that most of a table's files share."""

    def __init__(self, elements: bytes, arrow_key: bytes, writer: bytes) -> None:
        self.made_of = elements, arrow_key, writer
        self.arrow = _parsed(elements, _structs(bool(arrow_key), [arrow_key]), writer, [], 0).schema_arrow
        self._bounds = array.array("L", thrift_items(elements, 0))
        # Where each field begins, and the last one ends, among the elements and among the stored columns.
        self._elements, self._columns = array.array("L", [1]), array.array("L", [0])
        lacking, columns = 1, 0
        for at in range(1, len(self._bounds) - 1):
            fields = thrift_fields(elements, self._bounds[at])
            children = _number(elements, fields.get(_NUM_CHILDREN, (0, 0)))
            columns += not children and 1 in fields  # only a leaf has a type
            if not (lacking := lacking + children - 1):
                self._elements.append(at + 1)
                self._columns.append(columns)
                lacking = 1
        self.num_stored = columns
        self._latest: tuple[Sequence[int] | None, _CutSchema] = None, (b"", b"", [])

    def cut(self, stored: Sequence[int]) -> _CutSchema:
        """The elements and keys for the fields that have these columns, and all the columns of those."""
        latest = self._latest
        if latest[0] != stored:
            latest = self._latest = stored, self._cut(stored)
        return latest[1]

    def _cut(self, stored: Sequence[int]) -> _CutSchema:
        elements, arrow_key, _ = self.made_of
        fields = sorted({bisect.bisect(self._columns, column) - 1 for column in stored})
        runs = [range(self._elements[at], self._elements[at + 1]) for at in fields]
        root = _struct({4: (_BINARY, _binary(b"schema")), _NUM_CHILDREN: (_I32, _varint(2 * len(fields)))})
        if arrow_key:
            text = base64.b64encode(pa.schema(map(self.arrow.field, fields)).serialize())
            arrow_key = _struct({1: (_BINARY, _binary(_ARROW_SCHEMA)), 2: (_BINARY, _binary(text))})
        return (
            _structs(1 + sum(map(len, runs)), [root, *_runs(elements, self._bounds, runs)]),
            _structs(bool(arrow_key), [arrow_key]),
            [range(self._columns[at], self._columns[at + 1]) for at in fields],
        )


class Footer:
    """Of a large one, only the latest group's part is held."""

    def __init__(self, stream: Stream, latest: Schema | None) -> None:
        """Shares the `latest` file's schema, if it has the same."""
        data = _read_footer(stream)
        fields = thrift_fields(data, 0)
        parts = (
            data[slice(*_required(fields, _SCHEMA))],
            _arrow_key(data, fields),
            data[slice(*fields.get(_WRITER, (0, 0)))],
        )
        self.schema: Schema = latest if latest and latest.made_of == parts else Schema(*parts)
        self._start = stream.size - _TAIL_BYTES - len(data)
        self._bounds = thrift_items(data, _required(fields, _GROUPS)[0])
        groups = (thrift_fields(data, at) for at in self._bounds[:-1])
        self.groups = [
            (_number(data, _required(it, _ROWS)), _number(data, _required(it, _BYTES))) for it in groups
        ]
        """Each one's rows, and its bytes before compression."""
        self._held = 0, data if len(data) <= _MOST_HELD_BYTES else b""
        self.size = min(len(data), _MOST_HELD_BYTES)

    def _chunks(self, stream: Stream, group: int, columns: list[range]) -> list[bytes]:
        (first, data), (start, end) = self._held, self._bounds[group : group + 2]
        if start < first or end > first + len(data):
            size = min(max(end - start, _MOST_HELD_BYTES // 4), self._bounds[-1] - start)
            first, data = self._held = start, stream.file.read(self._start + start, size)
        at, _ = _required(thrift_fields(data, start - first), _CHUNKS)
        return _runs(data, thrift_items(data, at), columns)

    def cut(self, stream: Stream, group: int, stored: Sequence[int]) -> tuple[Any, dict[int, int]]:
        """Metadata that has only that group, and these columns' fields; and each column's number in it."""
        elements, keys, columns = self.schema.cut(stored)
        numbers = {column: at for at, column in enumerate(itertools.chain(*columns))}
        rows, _ = self.groups[group]
        chunks = _structs(len(numbers), self._chunks(stream, group, columns))
        only = _struct({_CHUNKS: (_LIST, chunks), _BYTES: (_I64, b"\0"), _ROWS: (_I64, _varint(2 * rows))})
        return _parsed(elements, keys, self.schema.made_of[2], [only], rows).metadata, numbers
