"""Turns what user code returns into a sample's flat fields."""

import os
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._errors import Error
from .._structure import FieldPath, field_name
from ._step import Values, bfloat16

_READY = frozenset({str, bytes, int, float, bool, *(np.dtype(code).type for code in "?bhilBHILefd")})
_NUMBERS = (int, float, np.number, np.bool_)


def flatten(sample: Any) -> Values:
    if isinstance(sample, tuple | list | dict) and not sample:
        raise Error(f"a sample needs at least one value, but this is {sample!r}")
    fields: Values = {}
    _add(fields, (), tuple(sample) if isinstance(sample, list) else sample)
    return fields


def _add(fields: Values, path: FieldPath, value: Any) -> None:
    if type(value) in _READY or (type(value) is np.ndarray and value.dtype.kind in "biuf"):
        fields[field_name(path)] = value
    elif (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        fields[field_name(path)] = _from_torch(torch, value)
    elif isinstance(value, tuple) and not value:
        fields[field_name(path)] = []
    elif isinstance(value, tuple) or (isinstance(value, list) and _item_kind(value) is None):
        for place, item in enumerate(value):
            _add(fields, (*path, place), item)
    elif isinstance(value, Mapping):
        if not value:
            fields[field_name((*path, None))] = []
        for key, item in value.items():
            _add(fields, (*path, key if isinstance(key, str) else _numeric_key(key)), item)
    else:
        name = field_name(path)
        fields[name] = _leaf(name, value)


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


def _leaf(name: str, value: Any) -> Any:
    if isinstance(value, list):
        return _from_list(name, value)
    if isinstance(value, str | bytes):
        return value
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)

    array = np.asarray(value)
    if array.dtype.names or (array.dtype == object and not isinstance(value, np.ndarray) and not array.ndim):
        raise Error(
            f'field "{name}" is {value!r:.100}, which Feedline cannot carry\n'
            "  use numbers, strings, bytes, arrays, tensors or images, or tuples and dicts of them"
        )
    return array.astype(object) if array.dtype.kind in "SUT" and array.size else array


def _from_list(name: str, items: list[Any]) -> Any:
    if not items:
        return items  # its dtype is settled later
    try:
        if _item_kind(items) is float:
            return np.array(items)
        np.shape(items)  # refuses ragged lists, which an array of objects would not
        return np.array(items, dtype=object)
    except ValueError:
        raise Error(f'field "{name}" holds lists of unequal lengths: pad them, or join them') from None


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
