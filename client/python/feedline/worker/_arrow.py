"""Reads single rows from Arrow columns through NumPy views, many times faster than Arrow's own scalars."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from pyarrow import types

from .._errors import InvalidError

Getter: TypeAlias = Callable[[int], Any]
"""A row's value, or None for a null."""


def flat_fields(schema: Any) -> dict[str, Any]:
    """Each column's type, with a struct's members as "struct.member"."""
    fields: dict[str, Any] = {}
    for field in schema:
        fields.update(
            flat_fields(field.flatten()) if types.is_struct(field.type) else {field.name: field.type}
        )
    return fields


def flat_table(table: Any) -> Any:
    while any(types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def _is_list(kind: Any) -> bool:
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def _storage_type(name: str, kind: Any) -> Any:
    """The type that a column is cast to before rows are read from it."""
    if types.is_dictionary(kind):
        return _storage_type(name, kind.value_type)
    if isinstance(kind, pa.BaseExtensionType):
        return _storage_type(name, kind.storage_type)
    if _is_list(kind):
        inner = _storage_type(name, kind.value_type)
        return pa.list_(inner, kind.list_size) if types.is_fixed_size_list(kind) else pa.large_list(inner)
    if types.is_boolean(kind) or types.is_integer(kind) or types.is_floating(kind):
        return kind
    if types.is_decimal(kind):
        return pa.float64()
    if types.is_temporal(kind) and kind.bit_width in (32, 64):
        return pa.int32() if kind.bit_width == 32 else pa.int64()
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return pa.large_string()
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or types.is_fixed_size_binary(kind):
        return pa.large_binary()
    raise InvalidError(f'column "{name}" is {kind}, which Feedline cannot carry: leave it out of `columns`')


def tensor_type(name: str, kind: Any) -> tuple[str, tuple[int, ...]]:
    """A row's dtype and shape."""
    kind, shape = _storage_type(name, kind), []
    while _is_list(kind):
        shape.append(kind.list_size if types.is_fixed_size_list(kind) else -1)
        kind = kind.value_type
    text = {pa.large_string(): "string", pa.large_binary(): "bytes"}.get(kind)
    return text or _numpy_dtype(kind).name, tuple(shape)


def _numpy_dtype(kind: Any) -> np.dtype[Any]:
    if types.is_boolean(kind):
        return np.dtype(bool)
    letter = "f" if types.is_floating(kind) else "i" if types.is_signed_integer(kind) else "u"
    return np.dtype(f"{letter}{kind.bit_width // 8}")


def prepare(name: str, column: Any) -> Any:
    """A table's column as one array of its storage type."""
    return column.cast(_storage_type(name, column.type)).combine_chunks()


def getter(array: Any) -> Getter:
    """Views the array's memory, and so keeps it alive. A null among floats is NaN, as pandas means it."""
    get = _list_getter(array) if _is_list(array.type) else _item_getter(array)
    if not array.null_count or types.is_floating(array.type):
        return get
    nulls = _numbers(array.is_null())
    return lambda row: None if nulls[row] else get(row)


def _view(array: Any, dtype: Any, count: int) -> Any:
    return np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + count)[array.offset :]


def _numbers(array: Any) -> Any:
    if types.is_boolean(array.type):
        array = array.cast(pa.uint8())
        return _view(array, bool, len(array))
    values = _view(array, _numpy_dtype(array.type), len(array))
    if array.null_count and types.is_floating(array.type):
        return np.where(_numbers(array.is_null()), values.dtype.type("nan"), values)
    return values


def _is_text(kind: Any) -> bool:
    return bool(types.is_large_string(kind) or types.is_large_binary(kind))


def _item_getter(array: Any) -> Getter:
    if not _is_text(array.type):
        get: Getter = _numbers(array).__getitem__
        return get
    offsets, data = _offsets(array), memoryview(array.buffers()[2] or b"")
    if types.is_large_string(array.type):
        return lambda row: str(data[offsets[row] : offsets[row + 1]], "utf-8")
    return lambda row: bytes(data[offsets[row] : offsets[row + 1]])


def _offsets(array: Any) -> Any:
    if types.is_fixed_size_list(array.type):
        return np.arange(array.offset, array.offset + len(array) + 1) * array.type.list_size
    return memoryview(_view(array, np.int64, len(array) + 1)) if len(array) else [0]


def _list_getter(array: Any) -> Getter:
    offsets, items = _offsets(array), array.values
    if not (_is_list(items.type) or _is_text(items.type)) and (
        types.is_floating(items.type) or not items.null_count
    ):
        numbers = _numbers(items)
        return lambda row: numbers[offsets[row] : offsets[row + 1]]

    get_item = getter(items)
    dtype, shape = tensor_type("", items.type)
    empty = np.empty(
        [0, *(max(length, 0) for length in shape)], {"string": "U", "bytes": "S"}.get(dtype, dtype)
    )

    def get(row: int) -> Any:
        values = [get_item(at) for at in range(offsets[row], offsets[row + 1])]
        if any(value is None for value in values):
            return None
        return np.array(values, object if _is_text(items.type) else None) if values else empty

    return get
