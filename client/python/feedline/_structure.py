"""Tuples and nested dicts, as the flat fields that a sample has.

A dict's own keys are field names. Any other value is named by its path: `$[0]` is a tuple's first item,
`$[1,"boxes"]` is `sample[1]["boxes"]`, `$[[7]]` is a dict's key 7, and `$[]` is a sample that is one value.
An empty dict is an empty field whose path ends with null.
"""

import functools
import json
from collections.abc import Mapping
from typing import Any, TypeAlias

FieldPath: TypeAlias = tuple[int | str | tuple[int] | None, ...]


@functools.lru_cache(maxsize=1 << 14)
def field_name(path: FieldPath) -> str:
    if len(path) == 1 and isinstance(path[0], str):
        return path[0]
    return "$" + json.dumps(path, separators=(",", ":"), ensure_ascii=False)


@functools.lru_cache(maxsize=1 << 14)
def _path(name: str) -> FieldPath:
    if name.startswith("$["):
        try:
            path = tuple(tuple(key) if isinstance(key, list) else key for key in json.loads(name[1:]))
            if field_name(path) == name:
                return path
        except (ValueError, TypeError):
            pass
    return (name,)


def rebuild(fields: Mapping[str, Any]) -> Any:
    """The sample or batch that the fields stand for."""
    if not any(name.startswith("$[") for name in fields):
        return fields
    return _assemble([(_path(name), value) for name, value in fields.items()])


def _assemble(leaves: list[tuple[FieldPath, Any]]) -> Any:
    if len(leaves) == 1 and not leaves[0][0]:
        return leaves[0][1]
    if len(leaves) == 1 and leaves[0][0] == (None,):
        return {}
    branches: dict[Any, list[tuple[FieldPath, Any]]] = {}
    for path, value in leaves:
        branches.setdefault(path[0] if path else "$[]", []).append((path[1:], value))
    if all(type(key) is int for key in branches):
        return tuple(_assemble(branches[place]) for place in sorted(branches))
    return {key[0] if type(key) is tuple else key: _assemble(inner) for key, inner in branches.items()}
