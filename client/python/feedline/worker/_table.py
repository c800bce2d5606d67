"""What the sources `parquet` and `arrow` share: settling the columns, and making each batch fit them.

One worker reads every file's footer, and passes on what it finds as the listing's memo.
"""

import abc
import contextlib
import dataclasses
import itertools
import json
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .._errors import BadRecordError, Error, InvalidError
from .._library import core
from . import _table_files, _table_values
from ._flatten import conform
from ._step import Declaration, Table, field_type
from ._table_columns import JSON, Column, Columns, Leaf, dtype_of, leaves_of, time_family
from ._table_files import Stream
from ._table_json import json_texts
from ._table_values import Converted

_FOOTER_THREADS = 16  # they mostly wait for storage
_FOOTER_COLUMNS = 8192  # of all those threads' files, since a wide file's footer takes much memory
_BATCH_BYTES, _BATCH_BYTES_FOR_A_COLUMN = 4 << 20, 2048
_FIRST_ROWS, _MOST_ROWS, _GROWTH = 256, 1 << 16, 16
_MOST_NAMES_SHOWN = 40
_VALUES_VERSION = 2  # part of the cache's keys: raise it whenever a file would give other values


class Group(NamedTuple):
    rows: int
    place: list[int]
    """Where it is in its file, in the format's own terms."""


class Survey(NamedTuple):
    """Of one file."""

    schema: Any
    groups: list[Group]
    place: Sequence[int] = ()
    """Where the things are that its groups share."""


class Batch(NamedTuple):
    columns: Any
    leaves: dict[str, Leaf]
    """Of its file."""
    nanoseconds: Any = None
    """The columns that have INT96 times once more, in that unit."""
    int96: frozenset[str] = frozenset()


class Pace:
    """How many rows to decode next. A footer tells too little, since one long text may stand in many rows."""

    def __init__(self, fields: list["_Field"]) -> None:
        self._bytes = max(_BATCH_BYTES, len(fields) * _BATCH_BYTES_FOR_A_COLUMN)
        self._varies = any(
            it.column.shape or it.column.type == JSON or not pa.types.is_primitive(it.type) for it in fields
        )
        self.rows = _FIRST_ROWS if self._varies else min(self._bytes // (8 * len(fields) or 1), _MOST_ROWS)

    def expect(self, rows: int, size: int) -> None:
        self.rows = max(min(self.rows, self._bytes * rows // max(size, 1)), 1)

    def learn(self, batch: Any) -> None:
        if self._varies:
            self.rows = min(self.rows * _GROWTH, _MOST_ROWS)
            self.expect(batch.num_rows, batch.nbytes)


class _Shard(NamedTuple):
    file: int
    first_row: int
    group: Group


@dataclasses.dataclass(slots=True)
class _Field:
    name: str
    column: Column
    type: Any
    """Of its items."""
    defaults: list[Any]
    """For the nulls at each depth."""
    is_ready_as: Any
    """The type of an array that needs no work, unless it has nulls to fill; or None."""


@dataclasses.dataclass
class Order:
    """What to decode."""

    file: int
    file_place: Sequence[int]
    group: Group
    fields: list[_Field]
    pace: Pace

    def wanted_leaves(self, leaves: dict[str, Leaf]) -> dict[str, Leaf]:
        """For a member that the file lacks, a neighbour tells how long the lists around it are."""
        wanted = {field.name: leaves[field.name] for field in self.fields if field.name in leaves}
        for path in (it.column.path for it in self.fields if it.name not in leaves and it.column.outer_rank):
            for depth in range(len(path) - 1, 0, -1):
                near = next(
                    (name for name, leaf in leaves.items() if [*leaf.path[:depth]] == path[:depth]), None
                )
                if near is not None:
                    wanted[near] = leaves[near]
                    break
        return wanted


def _listed(names: Mapping[str, Any]) -> str:
    return ", ".join(itertools.islice(names, _MOST_NAMES_SHOWN)) + ", ..." * (len(names) > _MOST_NAMES_SHOWN)


def _type_of_default(value: Any) -> tuple[str, int]:
    """And its rank."""
    kind, rank = pa.scalar(value).type, 0
    while pa.types.is_list(kind):
        kind, rank = kind.value_type, rank + 1
    return "large_string" if kind == pa.string() else str(kind), rank


def _as_bytes(value: Any) -> Any:
    return (
        [*map(_as_bytes, value)]
        if isinstance(value, list)
        else value.encode()
        if isinstance(value, str)
        else value
    )


class TableSource(Table):
    FORMAT: str
    STREAMS = False

    @abc.abstractmethod
    def survey(self, stream: Stream) -> Survey: ...

    @abc.abstractmethod
    def batches(self, stream: Stream, order: Order) -> Iterator[Batch]: ...

    def band(self, groups: Iterable[Group]) -> int:
        """The most columns to decode at once, or 0."""
        return 0

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings = settings
        self._defaults: Mapping[str, Any] = settings.get("defaults", {})
        self._json = frozenset(settings.get("json", ()))
        self._fields: dict[str, _Field] = {}
        self._chosen: list[_Field] = []
        self._latest: tuple[Any, dict[str, Leaf]] = None, {}
        self._latest_ready: tuple[Any, Any] = None, None

    def declare(self) -> Declaration:
        fields = self._fields.values()
        return Declaration(
            fields=tuple(field_type(it.name, dtype_of(it.type), it.column.shape) for it in fields)
        )

    def leaves(self, schema: Any) -> dict[str, Leaf]:
        """Most files have one schema, which may be long."""
        latest = self._latest
        if schema is not latest[0] and (latest[0] is None or not schema.equals(latest[0])):
            latest = self._latest = schema, leaves_of(schema, self._json)
        return latest[1]

    @contextlib.contextmanager
    def _opened(self, file: int) -> Iterator[Stream]:
        with _table_files.opened(self._listing, file) as stream:
            try:
                yield stream
            except Error:
                raise
            except (pa.ArrowException, OSError, ValueError, IndexError, OverflowError, struct.error) as error:
                raise Error(f"cannot read {self._paths[file]} as {self.FORMAT}: {error}") from None

    # ---- Listing ----

    def list_shards(self, listing: core.Listing) -> None:
        memo = self._make_memo(listing, _table_files.list_files(listing, self._settings["files"]))
        for rows, _ in itertools.chain(*memo["groups"]):
            listing.add_shard(rows)
        listing.set_memo(json.dumps(memo, separators=(",", ":")))

    def _survey_file(self, file: int) -> tuple[dict[str, Leaf], list[Group], Sequence[int]]:
        with self._opened(file) as stream:
            schema, groups, place = self.survey(stream)
            if any(group.rows < 0 for group in groups):
                raise ValueError("it has a negative number of rows")
            return self.leaves(schema), [group for group in groups if group.rows], place

    def _make_memo(self, listing: core.Listing, depths: list[int] | None) -> dict[str, Any]:
        self._listing, self._paths = listing, listing.paths()
        files = [self._survey_file(0)]
        columns_each = max(len(files[0][0]), 1)
        with ThreadPoolExecutor(min(_FOOTER_THREADS, _FOOTER_COLUMNS // columns_each + 1)) as threads:
            files += threads.map(self._survey_file, range(1, len(self._paths)))
        named = {*self._settings.get("columns", ()), *self._defaults}
        partitions = _table_files.partition_types(self._paths, depths or [*map(len, self._paths)], named)
        in_names = {
            key: Leaf((key,), (), 0, pa.type_for_alias(kind), range(0)) for key, kind in partitions.items()
        }
        columns, has_rows = Columns(self._settings.get("time_unit")), any(groups for _, groups, _ in files)
        for path, (leaves, groups, _) in zip(self._paths, files, strict=True):
            keys = [
                key for key in _table_files.partition_values(path) if key in in_names and key not in leaves
            ]
            if groups or not has_rows:
                columns.add_file(path, leaves | {key: in_names[key] for key in keys} if keys else leaves)
        return {
            "groups": [groups for _, groups, _ in files],
            "places": [place for _, _, place in files],
            "columns": {name: it.values() for name, it in self._taken(columns.settled()).items()},
            "partitions": partitions,
        }

    def _taken(self, columns: dict[str, Column]) -> dict[str, Column]:
        for name in sorted(self._json - columns.keys()):
            raise InvalidError(f'`json` names "{name}", but the columns are: {_listed(columns)}')
        taken: dict[str, Column] = {}
        for wanted in self._settings.get("columns", columns):
            names = [wanted] if wanted in columns else [it for it in columns if it.startswith(f"{wanted}.")]
            if not names and wanted not in self._defaults:
                raise Error(f'{self._paths[0]} has no column "{wanted}"; it has: {_listed(columns)}')
            taken |= {name: columns[name] for name in names} or {wanted: self._absent_column(wanted, columns)}
        return taken

    @staticmethod
    def _absent_column(name: str, columns: dict[str, Column]) -> Column:
        """A member that no file has still takes the shape of the lists around its struct."""
        parent, _, member = name.rpartition(".")
        for sibling in columns.values():
            if parent and ".".join(sibling.path[:-1]) == parent:
                rank = sibling.outer_rank
                return Column([*sibling.path[:-1], member], sibling.shape[:rank], rank, "null")
        return Column([name], [], 0, "null")

    # ---- Opening ----

    def open(self, listing: core.Listing) -> None:
        self._listing, self._paths = listing, listing.paths()
        text = listing.memo()
        memo = json.loads(text) if text else self._make_memo(listing, None)
        self._partitions: dict[str, str] = memo["partitions"]
        self._places: list[list[int]] = memo["places"]
        self._shards = []
        for file, groups in enumerate(memo["groups"]):
            starts = itertools.accumulate((rows for rows, _ in groups), initial=0)
            self._shards += [
                _Shard(file, first, Group(*it)) for first, it in zip(starts, groups, strict=False)
            ]
        columns = {name: Column(*values) for name, values in memo["columns"].items()}
        for name in self._defaults:
            if name not in columns and not any(it.startswith(f"{name}.") for it in columns):
                raise InvalidError(f'`defaults` names "{name}", but the columns are: {_listed(columns)}')
        self._fields = {name: self._field(name, column) for name, column in columns.items()}

    def _default_for(self, column: Column) -> Any:
        """Its own, or else that of the nearest struct around it."""
        names = (".".join(column.path[:depth]) for depth in range(len(column.path), 0, -1))
        return next((self._defaults[name] for name in names if name in self._defaults), None)

    def _field(self, name: str, column: Column) -> _Field:
        default = None if column.problem else self._default_for(column)
        try:
            if column.type == "null" and default is not None:
                column.type, rank = _type_of_default(default)
                column.shape += [-1] * (rank - len(column.shape))
            kind = pa.type_for_alias({JSON: "large_string", "null": "double"}.get(column.type, column.type))
            defaults = self._defaults_by_depth(name, default, kind, column.shape)
        except (Error, pa.ArrowException, OverflowError) as error:
            raise InvalidError(f'the default for "{name}" does not suit it: {error}') from None
        is_simple = (
            len(column.path) == 1 and not column.shape and column.type != JSON and not time_family(kind)
        )
        return _Field(name, column, kind, defaults, kind if is_simple else None)

    @staticmethod
    def _defaults_by_depth(name: str, default: Any, kind: Any, shape: list[int]) -> list[Any]:
        """A list stands for null lists. A single value stands for null items, and makes null lists empty."""
        if default is None:
            return [None] * (len(shape) + 1)
        dtype, item, is_list = dtype_of(kind), _table_values.item_type(kind), isinstance(default, list)
        declared = {"dtype": dtype, "shape": shape if is_list else []}
        value = conform({name: _as_bytes(default) if dtype == "bytes" else default}, {name: declared})[name]
        if is_list:
            return [_table_values.one_value(value, item), *[None] * len(shape)]
        shapes = ([max(length, 0) for length in shape[depth:]] for depth in range(len(shape) + 1))
        return [_table_values.one_value(np.broadcast_to(value, inner), item) for inner in shapes]

    def choose(self, fields: list[str], memory: int) -> tuple[str, int, bool]:
        self._chosen, self._memory = [self._fields[name] for name in fields], memory
        for field in self._chosen:
            if field.column.problem:
                raise InvalidError(field.column.problem)
            # Said at once, since `on_error` would skip every row of the file.
            if field.column.lacked_by and field.defaults[0] is None:
                raise BadRecordError(
                    f'{field.column.lacked_by} has no column "{field.name}", which is {field.column.origin}\n'
                    "  add it to `defaults`, or leave it out of `columns`"
                )
        made_from = [(it.column.path, it.column.type, self._default_for(it.column)) for it in self._chosen]
        key = json.dumps([_VALUES_VERSION, pa.__version__, self._partitions, sorted(self._json), made_from])
        return key, self.band(it.group for it in self._shards), self.STREAMS

    def file_of(self, shard: int) -> int:
        return self._shards[shard].file

    def describe(self, shard: int, number: int) -> str:
        return f"{self._paths[self._shards[shard].file]}, row {self._shards[shard].first_row + number}"

    # ---- Decoding ----

    def _ready_schema(self, first: int, count: int) -> Any:
        """That of a batch which needs no work; or None."""
        latest = self._latest_ready
        if latest[0] != (first, count):
            fields = self._chosen[first : first + count]
            is_simple = count and all(it.is_ready_as is not None and it.defaults[0] is None for it in fields)
            schema = pa.schema((it.name, it.is_ready_as) for it in fields) if is_simple else None
            latest = self._latest_ready = (first, count), schema
        return latest[1]

    def decode(self, shard: int, first: int, count: int) -> Iterator[Any]:
        file, _, group = self._shards[shard]
        fields = self._chosen[first : first + count]
        order = Order(file, self._places[file], group, fields, Pace(fields))
        ready = self._ready_schema(first, count)
        texts = _table_files.partition_values(self._paths[file])
        in_path = {
            key: pa.scalar(text if kind == "string" or text is None else int(text), pa.type_for_alias(kind))
            for key, kind in self._partitions.items()
            for text in [texts.get(key)]
        }
        with self._opened(file) as stream:
            for batch in self.batches(stream, order):
                is_ready = ready is not None and batch.columns.schema.equals(ready)
                fitted = batch.columns if is_ready else self._fit(batch, fields, in_path)
                order.pace.learn(fitted)
                yield fitted

    def _fit(self, batch: Batch, fields: list[_Field], in_path: dict[str, Any]) -> Any:
        rows = batch.columns.num_rows
        given = dict(zip(batch.columns.schema.names, batch.columns.columns, strict=True))
        given = {key: pa.repeat(value, rows) for key, value in in_path.items()} | given
        arrays, faults = [], None
        for field in fields:
            path = list(batch.leaves[field.name].path) if field.name in batch.leaves else field.column.path
            array = given[path[0]] if path[0] in given else pa.nulls(rows)
            if array.type != field.is_ready_as or (field.defaults[0] is not None and array.null_count):
                array, misfits = self._convert(field, array, path, batch)
                if misfits is not None and misfits.any():
                    faults = np.full(rows, None) if faults is None else faults
                    faults[misfits] = self._explain_misfit(field)
            arrays.append(array)
        if faults is not None:
            arrays.append(pa.array(faults, pa.string()))
        return pa.RecordBatch.from_arrays(arrays, [""] * len(arrays))

    def _convert(self, field: _Field, array: Any, path: list[str], batch: Batch) -> Converted:
        rank, finer = len(field.column.shape), None
        dimensions, items = _table_values.take_apart(array, path[1:], rank)
        if field.column.type == JSON:
            items = json_texts(items, keeps_nulls=field.defaults[-1] is not None)
        elif field.name in batch.int96:
            finer = _table_values.take_apart(batch.nanoseconds[path[0]], path[1:], rank)[1]
        converted = _table_values.convert_items(items, field.type, finer)
        return _table_values.put_together(dimensions, converted, field.defaults)

    @staticmethod
    def _explain_misfit(field: _Field) -> str:
        if time_family(field.type):
            return (
                f'column "{field.name}" has a time that {field.type} cannot hold: choose another `time_unit`'
            )
        return (
            f'column "{field.name}" has a number that {dtype_of(field.type)} cannot hold: '
            "read it as text with `json`"
        )
