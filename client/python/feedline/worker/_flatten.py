"""Turns what user code returns into a sample's flat fields."""

import json
import os
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._errors import Error
from .._user_code._walk import is_a
from .._values import _kinds
from .._values._packing import pack
from .._values._samples import bfloat16
from .._values._structure import FieldPath, field_name
from ._step import Sample, Values

_READY = frozenset({str, bytes, *(np.dtype(code).type for code in "?bhilBHILefd")})
_NUMBERS = (int, float, np.number, np.bool_)
_EXACT_IN_A_FLOAT = 2.0**53


def flatten(sample: Any) -> Sample:
    flat: Sample = {}, {}
    if isinstance(sample, (tuple, dict)) and not sample:
        raise Error(f"a sample needs at least one value, but this is {sample!r}")
    if type(sample) is tuple or (isinstance(sample, list) and not _is_records(sample)):
        _add_items(flat, (), sample, [])
    else:
        _add(flat, (), sample, [])
    return flat


def _add(flat: Sample, path: FieldPath, value: Any, containers: list[Any]) -> None:
    kind = ""
    if type(value) in (int, float, bool):
        kind = "number"
    elif type(value) in _READY or (type(value) is np.ndarray and value.dtype.kind in "biuf"):
        pass
    elif (torch := sys.modules.get("torch")) and type(value) is torch.Tensor:
        value, kind = _from_torch(torch, value), "torch"
    elif isinstance(value, tuple) and value:
        return _add_items(flat, path, value, containers)
    elif isinstance(value, Mapping) and value:
        for key, item in value.items():
            _add(flat, (*path, key if isinstance(key, str) else _numeric_key(key)), item, containers)
        return None
    elif isinstance(value, tuple | Mapping):
        path, value, kind = path if isinstance(value, tuple) else (*path, None), [], "list"
    elif isinstance(value, list) and (array := _from_list(field_name(path), value)) is not None:
        value, kind = array, "list" if _item_kind(value) is float else ""
    elif value is None or (isinstance(value, list) and (_is_records(value) or _is_nested_plain(value))):
        value, kind = pack(value, lambda it: _leaf(field_name(path), it)), _kinds.JSON
    elif isinstance(value, list):
        return _add_items(flat, path, value, containers)
    else:
        value, kind = _leaf(field_name(path), value)
    name = field_name(path)
    flat[0][name] = value
    if kind or containers:
        flat[1][name] = f"{kind}\n{json.dumps(containers)}" if containers else kind
    return None


def _add_items(flat: Sample, path: FieldPath, items: Any, containers: list[Any]) -> None:
    if type(items) is not tuple and (kind := _kinds.of_container(items)):
        containers = [*containers, [len(path), kind]]
    for place, item in enumerate(items):
        _add(flat, (*path, place), item, containers)


def _is_records(items: list[Any]) -> bool:
    """Such a list has a length of its own in each sample, so a batch must not take it for a tuple."""
    return all(isinstance(item, Mapping) or item is None for item in items)


def _is_nested_plain(items: list[Any]) -> bool:
    """Whether it is a list of lists, or one with gaps, that holds no array."""

    def is_plain(value: Any) -> bool:
        if isinstance(value, list | tuple | Mapping):
            return all(map(is_plain, value.values() if isinstance(value, Mapping) else value))
        return value is None or isinstance(value, (str, bytes, *_NUMBERS))

    has_gaps = any(item is None for item in items)
    return (has_gaps or all(isinstance(item, list | tuple) for item in items)) and is_plain(items)


def _numeric_key(key: Any) -> tuple[int]:
    if not isinstance(key, int | np.integer):
        raise Error(f"a sample's keys must be strings or integers, not {key!r:.100}")
    return (int(key),)


def _item_kind(items: list[Any] | tuple[Any, ...]) -> type | None:
    """`float` for nested lists of numbers, `str` or `bytes` for those of texts, and None for a mixture."""
    kinds = set(map(type, items))
    if all(issubclass(kind, _NUMBERS) for kind in kinds):
        return float
    if kinds <= {list, tuple}:
        inner = {_item_kind(item) for item in items if item} or {float}
        return inner.pop() if len(inner) == 1 else None
    return next((text for text in (str, bytes) if all(issubclass(kind, text) for kind in kinds)), None)


def _from_torch(torch: Any, tensor: Any) -> Any:
    if tensor.dtype is torch.bfloat16:
        return tensor.view(torch.int16).numpy(force=True).view(bfloat16())
    return tensor.numpy(force=True)


def _leaf(name: str, value: Any) -> tuple[Any, str]:
    """Text, bytes or an array, and its kind."""
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        return _from_torch(torch, value.as_subclass(torch.Tensor)), _kinds.of_tensor(value)
    if isinstance(value, str | bytes):
        return value, ""
    if isinstance(value, bytearray | memoryview):
        return bytes(value), ""
    if isinstance(value, os.PathLike):
        return os.fspath(value), ""

    array = np.asarray(value)
    if array.dtype.names or (array.dtype == object and not isinstance(value, np.ndarray) and not array.ndim):
        raise Error(
            f'field "{name}" is {value!r:.100}, which Feedline cannot carry\n'
            "  use numbers, strings, bytes, arrays, tensors, images or None, in tuples, lists and dicts"
        )
    kind = f"image {value.mode}" if is_a(type(value), "PIL.Image", "Image") else ""
    return array.astype(object) if array.dtype.kind in "SUT" and array.size else array, kind


def numbers_to_array(name: str, numbers: list[Any]) -> Any:
    """NumPy would round large integers to floats: beside a float, or where only some need uint64."""
    array = np.array(numbers)
    if array.dtype != np.float64 or not (abs(array) >= _EXACT_IN_A_FLOAT).any():
        return array
    given = np.array(numbers, dtype=object).flat
    integers = [int(it) for it in given if isinstance(it, int | np.integer)]
    if len(integers) == array.size and min(integers) >= 0:
        return np.array(integers, np.uint64).reshape(array.shape)
    for integer in integers:
        if float(integer) != integer:
            raise Error(f'the numbers of field "{name}" need float64, which cannot hold {integer}')
    return array


def _from_list(name: str, items: list[Any]) -> Any:
    """None unless they make one array."""
    if not items:
        return items  # its dtype is settled later
    if (kind := _item_kind(items)) is None:
        return None
    try:
        if kind is float:
            return numbers_to_array(name, items)
        np.shape(items)  # refuses ragged lists, which an array of objects would not
        return np.array(items, dtype=object)
    except ValueError:
        return None


def conform(fields: Values, types: Mapping[str, Mapping[str, Any]]) -> Values:
    """Converts the fields that were declared to their types."""
    for name, declared in types.items():
        if name not in fields:
            raise Error(f'field "{name}" is declared, but the sample has only: {", ".join(fields)}')
        dtype, shape = declared["dtype"], declared.get("shape", [])
        array = _convert(fields[name], dtype)
        if array is None:
            raise Error(f'field "{name}" is declared as {dtype}, which cannot hold {fields[name]!r:.100}')
        if array.shape == (0,) and len(shape) > 1 and shape[0] == -1:
            array = array.reshape([max(length, 0) for length in shape])
        if len(shape) != array.ndim or any(
            want not in (-1, got) for want, got in zip(shape, array.shape, strict=True)
        ):
            raise Error(f'field "{name}" is declared with shape {shape}, but has {list(array.shape)}')
        fields[name] = array
    return fields


def _convert(value: Any, dtype: str) -> Any:
    """None if that would change the value, other than by rounding a float."""
    if dtype in ("string", "bytes"):
        kind = str if dtype == "string" else bytes
        texts = np.array(value, dtype=object)
        if not all(isinstance(text, kind) for text in texts.flat):
            return None
        return texts if texts.size else np.empty(texts.shape, kind)
    array, target = np.asarray(value), bfloat16() if dtype == "bfloat16" else np.dtype(dtype)
    if array.dtype == target:
        return array
    if array.dtype.kind not in "biuf" or target == np.dtype("V2"):
        return None
    with np.errstate(all="ignore"):
        converted = array.astype(target)
    kept = converted == array if target.kind in "biu" else np.isfinite(converted) == np.isfinite(array)
    return converted if np.all(kept) else None
