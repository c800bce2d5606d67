"""A table's columns: flattening each file's schema, and settling one type for a column across the files."""

import dataclasses
import sys
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import types

JSON = "json"
_MOST_DIMENSIONS = 7
_WAYS_OUT = "read it as text with `json`, or leave it out of `columns`"


class Leaf(NamedTuple):
    """A column of one file, once structs are taken apart."""

    path: tuple[str, ...]
    """The schema's field, and then members."""
    shape: tuple[int, ...]
    outer_rank: int
    """How many of those lists are outside its struct."""
    type: Any
    """Of an item; or JSON."""
    stored: range
    """The columns to read for it, as Parquet numbers them."""


@dataclasses.dataclass(slots=True)
class Column:
    """Plain values, since it is passed on to the other workers."""

    path: list[str]
    shape: list[int]
    outer_rank: int
    type: str
    """pyarrow's name for the type that items are given, or JSON."""
    origin: str = ""
    """Its type and file, for messages."""
    problem: str = ""
    """Why it cannot be read."""
    lacked_by: str = ""
    """The first file that does not have it."""

    def __post_init__(self) -> None:
        self.type, self.origin = sys.intern(self.type), sys.intern(self.origin)  # thousands may have the same

    def values(self) -> list[Any]:
        return [self.path, self.shape, self.outer_rank, self.type, self.origin, self.problem, self.lacked_by]


def is_list(kind: Any) -> bool:
    return isinstance(
        kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType | pa.LargeListViewType
    )


def is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def has_axes(kind: Any) -> bool:
    return is_list(kind) or isinstance(kind, pa.FixedShapeTensorType)


def map_as_list(kind: Any) -> Any:
    return pa.list_(pa.struct([kind.key_field.with_name("key"), kind.item_field.with_name("value")]))


def tensor_shape(kind: Any) -> tuple[int, ...]:
    return tuple(kind.shape[axis] for axis in kind.permutation or range(len(kind.shape)))


def _without_encoding(kind: Any) -> Any:
    while not isinstance(kind, pa.FixedShapeTensorType):
        if isinstance(kind, pa.BaseExtensionType):
            kind = kind.storage_type
        elif types.is_dictionary(kind) or types.is_run_end_encoded(kind):
            kind = kind.value_type
        else:
            break
    return kind


def _num_stored(kind: Any) -> int:
    kind = _without_encoding(kind)
    return sum(_num_stored(kind.field(at).type) for at in range(kind.num_fields)) if kind.num_fields else 1


def _members(fields: Any, outer: Leaf, is_whole: bool, json: Collection[str]) -> Iterator[Leaf]:
    first = outer.stored.start
    for field in fields:
        stored = outer.stored if is_whole else range(first, first + _num_stored(field.type))
        first = stored.stop
        member = Leaf((*outer.path, field.name), outer.shape, len(outer.shape), field.type, stored)
        if ".".join(member.path) in json:
            yield member._replace(type=JSON)
        else:
            yield from _leaves(member, is_whole, json)


def _leaves(leaf: Leaf, is_whole: bool, json: Collection[str]) -> Iterator[Leaf]:
    """A map or an extension can only be read whole."""
    is_whole |= isinstance(leaf.type, pa.BaseExtensionType | pa.MapType)
    kind = _without_encoding(leaf.type)
    kind = map_as_list(kind) if types.is_map(kind) else kind
    if isinstance(kind, pa.FixedShapeTensorType):
        yield leaf._replace(shape=(*leaf.shape, *tensor_shape(kind)), type=kind.value_type)
    elif types.is_struct(kind):
        yield from _members(kind, leaf, is_whole, json)
    elif is_list(kind):
        length = kind.list_size if types.is_fixed_size_list(kind) else -1
        yield from _leaves(leaf._replace(shape=(*leaf.shape, length), type=kind.value_type), is_whole, json)
    else:
        yield leaf if kind is leaf.type else leaf._replace(type=kind)


def leaves_of(schema: Any, json: Collection[str]) -> dict[str, Leaf]:
    """A name that two columns have gets no type."""
    leaves: dict[str, Leaf] = {}
    for leaf in _members(schema, Leaf((), (), 0, None, range(0)), False, json):
        name = ".".join(leaf.path)
        leaves[name] = leaf._replace(type=None) if name in leaves else leaf
    return leaves


def time_family(kind: Any) -> str:
    """Such as "timestamp"; or empty."""
    is_time = types.is_temporal(kind) and not types.is_interval(kind)
    return str(kind).partition("[")[0].rstrip("2346") if is_time else ""


def _item_type(kind: Any, time_unit: str | None) -> Any:
    """None if no tensor can hold it."""
    if types.is_boolean(kind) or types.is_integer(kind) or types.is_floating(kind) or types.is_null(kind):
        return kind
    if types.is_decimal(kind):
        return pa.float64() if kind.scale > 0 else pa.int64()
    if family := time_family(kind):
        unit = "" if family == "date" else time_unit or kind.unit
        clock = pa.time32 if unit in ("s", "ms") else pa.time64
        return (
            {"timestamp": pa.timestamp, "duration": pa.duration, "time": clock}[family](unit)
            if unit
            else kind
        )
    if is_text(kind):
        return pa.large_string()
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or types.is_fixed_size_binary(kind):
        return pa.large_binary()
    return None


def dtype_of(kind: Any) -> str:
    """Feedline's name for the items of a column's type."""
    if types.is_large_string(kind) or types.is_large_binary(kind):
        return "string" if types.is_large_string(kind) else "bytes"
    if types.is_boolean(kind):
        return "bool"
    family = "float" if types.is_floating(kind) else "uint" if types.is_unsigned_integer(kind) else "int"
    return f"{family}{kind.bit_width}"


def _common_type(first: str, later: str) -> str | None:
    if first == later or "null" in (first, later):
        return later if first == "null" else first
    if JSON in (first, later):
        return None
    kinds = [pa.type_for_alias(name) for name in (first, later)]
    if time_family(kinds[0]):
        return first if time_family(kinds[0]) == time_family(kinds[1]) else None
    if not all(types.is_integer(kind) or types.is_floating(kind) for kind in kinds):
        return None
    common = pa.from_numpy_dtype(np.promote_types(*map(dtype_of, kinds)))
    return "int64" if all(map(types.is_integer, kinds)) and not types.is_integer(common) else str(common)


def column_of(name: str, leaf: Leaf, path: str, time_unit: str | None) -> Column:
    column = Column(list(leaf.path), list(leaf.shape), leaf.outer_rank, "null")
    column.origin = f"{'a list of ' * len(leaf.shape)}{leaf.type} in {path}"
    if leaf.type is None:
        column.problem = f'{path} has two columns called "{name}": leave it out of `columns`'
    elif (kind := JSON if leaf.type is JSON else _item_type(leaf.type, time_unit)) is not None:
        column.type = str(kind)
    if not column.problem and (kind is None or len(leaf.shape) > _MOST_DIMENSIONS):
        column.shape = []
        column.problem = f'column "{name}" is {column.origin}, which fits no tensor: {_WAYS_OUT}'
    return column


def merge(name: str, column: Column, later: Column) -> None:
    """A file in which a column is all nulls says little of its type, and perhaps too little of its shape."""
    kind = _common_type(column.type, later.type)
    shorter, longer = sorted([column, later], key=lambda it: len(it.shape))
    if kind is None or (len(shorter.shape) < len(longer.shape) and shorter.type != "null"):
        column.problem = (
            column.problem or f'column "{name}" is {column.origin}, but {later.origin}: {_WAYS_OUT}'
        )
        return
    shared = [a if a == b else -1 for a, b in zip(shorter.shape, longer.shape, strict=False)]
    column.shape = shared + longer.shape[len(shared) :]
    column.origin = later.origin if column.type == "null" else column.origin
    column.type, column.problem = kind, column.problem or later.problem


def _is_under_nulls(column: Column, leaves: dict[str, Leaf]) -> bool:
    """Whether the file has nothing but nulls where the column's struct would be."""
    outer = (leaves.get(".".join(column.path[:depth])) for depth in range(1, len(column.path)))
    return any(leaf and leaf.type == pa.null() for leaf in outer)


class Columns:
    """The union of the files' columns, in the order in which they appear."""

    def __init__(self, time_unit: str | None) -> None:
        self._time_unit = time_unit
        self._columns: dict[str, Column] = {}
        self._files: list[tuple[str, dict[str, Leaf]]] = []

    def add_file(self, path: str, leaves: dict[str, Leaf]) -> None:
        if any(leaves is known or leaves == known for _, known in self._files[-8:]):
            return
        self._files.append((path, leaves))
        for name, leaf in leaves.items():
            later = column_of(name, leaf, path, self._time_unit)
            if self._columns.setdefault(name, later) is not later:
                merge(name, self._columns[name], later)

    def settled(self) -> dict[str, Column]:
        paths = [column.path for column in self._columns.values()]
        structs = {".".join(path[:depth]) for path in paths for depth in range(1, len(path))}
        columns = {name: it for name, it in self._columns.items() if it.type != "null" or name not in structs}
        for path, leaves in reversed(self._files):
            for name in columns.keys() - leaves.keys():
                if not _is_under_nulls(columns[name], leaves):
                    columns[name].lacked_by = path
        return columns
