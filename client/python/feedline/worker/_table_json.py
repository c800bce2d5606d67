"""Writes any Arrow values as JSON text. It goes a level at a time, so that every value stays exact."""

import base64
import decimal
import functools
import itertools
import json
from typing import Any

import pyarrow as pa
from pyarrow import types

from ._table_columns import has_axes, is_text, time_family
from ._table_values import decoded, open_lists

_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_dump = functools.partial(json.dumps, ensure_ascii=False, separators=(",", ":"), default=str)


def json_texts(array: Any, keeps_nulls: bool) -> Any:
    """Text that is not UTF-8 stays so, and is found when the row is checked."""
    texts = [text.encode(errors="surrogateescape") for text in _texts(array)]
    mask = array.is_null().to_numpy(zero_copy_only=False) if keeps_nulls else None
    return pa.array(texts, pa.large_binary(), mask=mask).view(pa.large_string())


def _joined(texts: list[str], offsets: Any, brackets: str) -> list[str]:
    ranges = itertools.pairwise(offsets.tolist())
    return [brackets[0] + ",".join(texts[start:stop]) + brackets[1] for start, stop in ranges]


def _objects(array: Any) -> list[str]:
    (lists,), entries = open_lists(decoded(array))
    keys, values = map(_texts, entries.flatten())
    names = (key if key.startswith('"') else _dump(key) for key in keys)
    return _joined(
        [f"{name}:{value}" for name, value in zip(names, values, strict=True)], lists.offsets, "{}"
    )


def _strings(array: Any) -> list[str]:
    values = array.cast(pa.large_binary()).to_pylist()
    return [(value or b"").decode(errors="surrogateescape") for value in values]


def _times(array: Any) -> list[str]:
    kind = array.type
    if types.is_duration(kind):
        ticks = array.view(pa.int64()).fill_null(0).to_pylist()
        return [f"{decimal.Decimal(count).scaleb(-_DIGITS[kind.unit]):f}" for count in ticks]
    if types.is_time(kind):
        return [f'"{text}"' for text in array.cast(pa.string()).to_pylist()]
    zone = "Z" if getattr(kind, "tz", None) else ""
    times = array.to_numpy(zero_copy_only=False)
    return [f'"{time}{zone}"' for time in (times.astype("M8[D]") if types.is_date(kind) else times)]


def _present_texts(array: Any) -> list[str]:
    """With any text for a null."""
    if types.is_map(array.type):
        return _objects(array)
    if getattr(array.type, "extension_name", "") == "arrow.json":
        return _strings(array.storage)
    array = decoded(array)
    kind = array.type
    if has_axes(kind):
        dimensions, items = open_lists(array)
        texts = _texts(items)
        for lists in reversed(dimensions):
            texts = _joined(texts, lists.offsets, "[]")
        return texts
    if types.is_struct(kind):
        names = [_dump(field.name) for field in kind]
        members = [
            [f"{name}:{text}" for text in _texts(it)] for name, it in zip(names, array.flatten(), strict=True)
        ]
        return ["{" + ",".join(member[row] for member in members) + "}" for row in range(len(array))]
    if is_text(kind):
        return [*map(_dump, _strings(array))]
    if time_family(kind):
        return _times(array)
    if types.is_float16(kind):
        array = array.cast(pa.float32())
    return [*map(_plain_text, array.to_pylist())]


def _plain_text(value: Any) -> str:
    if isinstance(value, bytes):
        return f'"{base64.b64encode(value).decode()}"'
    return f"{value:f}" if isinstance(value, decimal.Decimal) else _dump(value)


def _texts(array: Any) -> list[str]:
    texts = _present_texts(array)
    if (
        not array.null_count
        and not types.is_dictionary(array.type)
        and not types.is_run_end_encoded(array.type)
    ):
        return texts
    return [
        "null" if is_null else text
        for text, is_null in zip(texts, decoded(array).is_null().to_pylist(), strict=True)
    ]
