"""A Parquet file's footer, taken as stored, and cut down to the group and the columns that are to be decoded.

Once pyarrow has parsed a footer it takes ten times the memory: 15 MB for each row group of 16,000 columns.
Fields go by their numbers in Parquet's parquet.thrift.
"""

import array
import base64
import bisect
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from ._host import thrift_fields, thrift_items
from ._parquet_footer_reader import Extent
from ._table_files import Stream

_MAGIC, _ENCRYPTED_MAGIC, _TAIL_BYTES, _LIKELY_BYTES = b"PAR1", b"PARE", 8, 64 << 10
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


def _number(data: bytes, extent: Extent) -> int:
    zigzag = sum((byte & 0x7F) << 7 * at for at, byte in enumerate(data[extent[0] : extent[1]][:10]))
    return zigzag >> 1 ^ -(zigzag & 1)


def _required(fields: Mapping[int, Extent], key: int) -> Extent:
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


def _arrow_key(data: bytes, fields: Mapping[int, Extent]) -> Extent:
    """The pair in which Arrow's writers keep their own types; or nothing."""
    for start, end in itertools.pairwise(thrift_items(data, fields[_KEYS][0]) if _KEYS in fields else ()):
        if data.startswith(_binary(_ARROW_SCHEMA), _required(thrift_fields(data, start), 1)[0]):
            return start, end
    return 0, 0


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

    def _cut_to(self, stored: Sequence[int]) -> _CutSchema:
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

    def metadata(self, group: bytes, rows: int, stored: Sequence[int]) -> tuple[Any, dict[int, int]]:
        """It has only that group, and these columns' fields. Also returns each column's number in it."""
        elements, keys, columns = self._cut_to(stored)
        numbers = {column: at for at, column in enumerate(itertools.chain(*columns))}
        bounds = thrift_items(group, _required(thrift_fields(group, 0), _CHUNKS)[0])
        chunks = _structs(len(numbers), _runs(group, bounds, columns))
        only = _struct({_CHUNKS: (_LIST, chunks), _BYTES: (_I64, b"\0"), _ROWS: (_I64, _varint(2 * rows))})
        return _parsed(elements, keys, self.made_of[2], [only], rows).metadata, numbers


class RowGroup(NamedTuple):
    rows: int
    size: int
    """Before compression."""
    extent: Extent
    """Of its part of the footer."""


class Footer:
    """Its extents count from its own start."""

    def __init__(self, stream: Stream) -> None:
        data = _read_footer(stream)
        fields = thrift_fields(data, 0)
        self.start = stream.size - _TAIL_BYTES - len(data)
        self.schema_extents = (
            _required(fields, _SCHEMA),
            _arrow_key(data, fields),
            fields.get(_WRITER, (0, 0)),
        )
        self.schema_parts = [data[start:end] for start, end in self.schema_extents]
        self.groups = []
        for extent in itertools.pairwise(thrift_items(data, _required(fields, _GROUPS)[0])):
            own = thrift_fields(data, extent[0])
            rows, size = (_number(data, _required(own, key)) for key in (_ROWS, _BYTES))
            self.groups.append(RowGroup(rows, size, extent))
