"""Makes a file's Arrow array into a column of the table's type. All of it works on whole arrays."""

import decimal
import importlib
import math
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import types

from ._table_columns import dtype_of, has_axes, is_list, map_as_list, tensor_shape, time_family

_NANOSECONDS = {"day": 86400 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_INT64 = np.iinfo(np.int64)


class Lists(NamedTuple):
    """One dimension of an array."""

    offsets: Any
    nulls: Any
    """A mask, or None."""


class Converted(NamedTuple):
    array: Any
    misfits: Any = None
    """Marks the values that the column's type cannot hold; or None."""


def _compute() -> Any:
    """Plain columns need none of it, and it takes a tenth of a second and 5 MB."""
    return importlib.import_module("pyarrow.compute")


def _without_views(array: Any) -> Any:
    """pyarrow cannot `take` from those."""
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return array.cast(plain[array.type]) if array.type in plain else array


def decoded(array: Any) -> Any:
    """Without dictionaries, runs, maps and extensions, other than tensors."""
    while not isinstance(kind := array.type, pa.FixedShapeTensorType):
        if isinstance(kind, pa.BaseExtensionType):
            array = array.storage
        elif types.is_dictionary(kind):
            array = _without_views(array.dictionary).take(array.indices)
        elif types.is_run_end_encoded(kind):
            rows = np.arange(array.offset, array.offset + len(array))
            array = _without_views(array.values).take(np.searchsorted(array.run_ends, rows, side="right"))
        elif types.is_map(kind):
            as_list = map_as_list(kind)
            entries = pa.StructArray.from_arrays(array.values.flatten(), fields=list(as_list.value_type))
            array = pa.Array.from_buffers(
                as_list, len(array), array.buffers()[:2], offset=array.offset, children=[entries]
            )
        else:
            break
    return array


def _nulls(array: Any) -> Any:
    return array.is_null().to_numpy(zero_copy_only=False) if array.null_count else None


def _offsets(lengths: Any) -> Any:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def open_lists(array: Any) -> tuple[list[Lists], Any]:
    """The dimensions of lists or tensors, and their items. A null has none."""
    kind, nulls = array.type, _nulls(array)
    if is_list(kind):
        lengths = _compute().list_value_length(array).fill_null(0).to_numpy()
        return [Lists(_offsets(lengths), nulls)], array.flatten()
    shape, items = tensor_shape(kind), array.storage.flatten()
    count = len(array) - array.null_count
    if kind.permutation:
        places = np.arange(len(items)).reshape(count, *kind.shape)
        items = items.take(places.transpose(0, *(axis + 1 for axis in kind.permutation)).ravel())
    present = np.ones(len(array), bool) if nulls is None else ~nulls
    outer = [Lists(_offsets(present * length), nulls) for length in shape[:1]]
    counts = [count * math.prod(shape[:axis]) for axis in range(1, len(shape))]
    return outer + [
        Lists(np.arange(n + 1) * length, None) for n, length in zip(counts, shape[1:], strict=True)
    ], items


def take_apart(array: Any, members: list[str], rank: int) -> tuple[list[Lists], Any]:
    """Follows structs' members through `rank` lists. What the file lacks on the way is null."""
    dimensions: list[Lists] = []
    while members or len(dimensions) < rank:
        array = decoded(array)
        if types.is_struct(array.type) and members and (at := array.type.get_field_index(members[0])) >= 0:
            array, members = _compute().struct_field(array, [at]), members[1:]
        elif len(dimensions) >= rank:
            return dimensions, pa.nulls(len(array))
        elif has_axes(array.type):
            opened, array = open_lists(array)
            dimensions += opened
        else:
            dimensions.append(Lists(np.zeros(len(array) + 1, np.int64), np.ones(len(array), bool)))
            array = pa.nulls(0)
    return dimensions, array


def _numbers(array: Any) -> Any:
    """A view, with any value at all for a null."""
    dtype = np.dtype(dtype_of(array.type))
    return np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))[array.offset :]


def _unit(kind: Any) -> int:
    return _NANOSECONDS["day" if types.is_date32(kind) else "ms" if types.is_date64(kind) else kind.unit]


def _rescale(times: Any, unit: int, wanted: int) -> tuple[Any, Any]:
    times = times.astype(np.int64)
    if unit < wanted:
        return times // (wanted // unit), times % (wanted // unit) != 0
    limit = _INT64.max // (unit // wanted)
    return times * (unit // wanted), (times > limit) | (times < -limit)


def _convert_numbers(items: Any, kind: Any, nanoseconds: Any) -> tuple[Any, Any]:
    values, dtype = _numbers(items), dtype_of(kind)
    if nanoseconds is not None:
        fine = _numbers(nanoseconds)
        if kind.unit == "ns":
            return fine, fine // 1000 != values
        times, misfits = _rescale(values, _NANOSECONDS["us"], _unit(kind))
        return times, misfits | (fine != values * 1000)
    if time_family(kind) and _unit(items.type) != _unit(kind):
        times, misfits = _rescale(values, _unit(items.type), _unit(kind))
        return times.astype(dtype), misfits
    converted = values.astype(dtype, copy=False)
    if converted is values or values.dtype.kind == "f":
        return converted, None
    with np.errstate(invalid="ignore"):
        return converted, (converted.astype(values.dtype) != values) | ((converted < 0) != (values < 0))


def _convert_decimals(items: Any) -> Converted:
    if items.type.scale > 0:
        # A direct cast may miss the nearest float: 0.143 becomes 0.14300000000000002.
        return Converted(items.cast(pa.string()).cast(pa.float64()))
    pc, wide = _compute(), pa.decimal256(76, 0)
    items = items.cast(wide)
    least, most = (pa.scalar(decimal.Decimal(int(limit)), wide) for limit in (_INT64.min, _INT64.max))
    misfits = pc.or_(pc.less(items, least), pc.greater(items, most)).fill_null(False)
    return Converted(items.cast(pa.int64(), safe=False), misfits.to_numpy(zero_copy_only=False))


def _either(first: Any, second: Any) -> Any:
    return first if second is None else second if first is None else first | second


def item_type(kind: Any) -> Any:
    """Times leave as plain integers."""
    return pa.type_for_alias(dtype_of(kind)) if time_family(kind) else kind


def convert_items(items: Any, kind: Any, nanoseconds: Any = None) -> Converted:
    """INT96 times come twice: as microseconds, and as `nanoseconds` that may have wrapped round."""
    items, misfits = decoded(items), None
    if types.is_null(items.type) or not len(items):
        return Converted(pa.nulls(len(items), item_type(kind)))
    if types.is_decimal(items.type):
        items, misfits = _convert_decimals(items)
    if dtype_of(kind) in ("bool", "string", "bytes"):
        return Converted(items.cast(kind))
    values, changed = _convert_numbers(items, kind, nanoseconds)
    nulls, misfits = _nulls(items), _either(misfits, changed)
    return Converted(
        pa.array(values, mask=nulls), misfits if misfits is None or nulls is None else misfits & ~nulls
    )


def _in_lists(lists: Lists, items: Any) -> Any:
    mask = None if lists.nulls is None else pa.array(lists.nulls)
    return pa.LargeListArray.from_arrays(pa.array(lists.offsets, pa.int64()), items, mask=mask)


def one_value(value: Any, kind: Any) -> Any:
    """A NumPy array, as an Arrow array of one row."""
    array = pa.array(value.ravel(), kind) if value.size else pa.nulls(0, kind)
    for axis in reversed(range(value.ndim)):
        offsets = np.arange(math.prod(value.shape[:axis]) + 1) * value.shape[axis]
        array = _in_lists(Lists(offsets, None), array)
    return array


def _fill(array: Any, default: Any) -> Any:
    if default is None or not array.null_count:
        return array
    return pa.concat_arrays([array, default]).take(np.where(_nulls(array), len(array), np.arange(len(array))))


def put_together(dimensions: list[Lists], items: Converted, defaults: list[Any]) -> Converted:
    """`defaults` has one value, or None, for the nulls at each depth. The items are the deepest."""
    array, misfits = _fill(items.array, defaults[-1]), items.misfits
    for lists, default in zip(reversed(dimensions), reversed(defaults[:-1]), strict=True):
        array = _fill(_in_lists(lists, array), default)
        if misfits is not None:
            misfits = np.diff(_offsets(misfits)[lists.offsets]) > 0
    return Converted(array, misfits)
