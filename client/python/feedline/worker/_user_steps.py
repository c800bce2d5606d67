"""The steps that run the user's code: map, filter and from_indexable."""

import contextlib
import inspect
import random
import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._code import unpickle
from .._errors import Error, MismatchError
from .._library import core
from .._sources import is_indexable
from .._structure import rebuild
from ._permissions import Permissions
from ._step import Declaration, Operator, Source, Values, field_type
from ._values import conform, flatten

# The generators that are seeded belong to the whole process, so user code runs on one thread at a time.
_user_code_lock = threading.RLock()
_AGAIN = object()


def _call_seeded(key: int, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Returns _AGAIN if the function imported torch as it ran: its draws from that were not seeded."""
    with _user_code_lock:
        torch = sys.modules.get("torch")
        # NumPy and torch each use 32 bits. From the same ones they would draw alike.
        random.seed(key)
        np.random.seed(key >> 32)
        if torch:
            torch.default_generator.manual_seed(key)  # torch.manual_seed also seeds GPUs, which is slow
        result = function(*arguments, **keywords)
        return result if torch or not sys.modules.get("torch") else _AGAIN


class _UserStep:
    def __init__(self, settings: Mapping[str, Any], permissions: Permissions) -> None:
        self._settings = settings
        self._permissions = permissions
        self._name = settings.get("function") or settings.get("object")
        self._types = settings.get("fields", {})
        self._code: Any = _AGAIN
        if self._name:
            permissions.check(self._name)

    def _load(self) -> Any:
        return self._permissions.resolve(self._name) if self._name else unpickle(self._settings["code"])

    def _loaded(self) -> Any:
        """Loading may draw numbers too, as for a random split, and must draw the same on every worker."""
        while self._code is _AGAIN:
            with _user_code_lock:
                if self._code is _AGAIN:
                    self._code = _call_seeded(0, self._load)
        return self._code

    def _declaration(self) -> Declaration:
        types = self._types.items()
        return Declaration(
            True, tuple(field_type(name, it["dtype"], it.get("shape", ())) for name, it in types)
        )

    def _to_fields(self, sample: Any) -> Values:
        return conform(flatten(sample), self._types) if self._types else flatten(sample)


class Indexable(_UserStep, Source):
    _only_lists = False

    def _load(self) -> Any:
        found = super()._load()
        items = found() if callable(found) and not is_indexable(found) else found
        if not is_indexable(items):
            raise Error(f"from_indexable needs `len` and `[]`, and a {type(items).__name__} lacks one")
        if len(items) != self._settings.get("length", len(items)):
            raise MismatchError(f"the object had {self._settings['length']} items, but here has {len(items)}")
        return items

    def declare(self) -> Declaration:
        return self._declaration()

    def list_shards(self, listing: core.Listing) -> None:
        listing.add_shard(self._settings["length"] if "length" in self._settings else len(self._loaded()))
        self._only_lists = True

    def open(self, listing: core.Listing) -> None:
        """Imports take seconds, which the dispatcher would take for the cost of the first items."""
        if not self._only_lists:
            self._loaded()

    def read(self, shard: int, number: int, key: int) -> Values:
        item = _call_seeded(key, self._loaded().__getitem__, number)
        return self.read(shard, number, key) if item is _AGAIN else self._to_fields(item)

    def describe(self, shard: int, number: int) -> str:
        return f"from_indexable, item {number}"


class _Function(_UserStep):
    def _load(self) -> Any:
        function = super()._load()
        with contextlib.suppress(TypeError, ValueError):  # some built-in functions have no signature
            if "rng" in inspect.signature(function).parameters:
                return function, True
        return function, False

    def _call(self, fields: Values, key: int) -> Any:
        function, takes_rng = self._loaded()
        if takes_rng:
            return _call_seeded(key, function, rebuild(fields), rng=np.random.default_rng(key))
        return _call_seeded(key, function, rebuild(fields))


class Filter(_Function, Operator):
    def declare(self) -> Declaration:
        return Declaration(changes_count=True)

    def apply(self, fields: Values, key: int) -> bool | None:
        verdict = self._call(fields, key)
        return None if verdict is _AGAIN else bool(verdict)


class Map(_Function, Operator):
    def declare(self) -> Declaration:
        return self._declaration()._replace(
            changes_count=self._settings.get("changes_count", False), window=self._settings.get("window", 0)
        )

    def apply(self, fields: Values, key: int) -> Values | None:
        sample = self._call(fields, key)
        if sample is None:
            raise Error("the function returned None: return the sample, and use `filter` to drop samples")
        return None if sample is _AGAIN else self._to_fields(sample)

    def apply_window(self, samples: list[Values], key: int) -> list[Values] | None:
        columns = self._call(_to_columns(samples), key)
        if columns is _AGAIN:
            return None
        rows = _to_rows(columns)
        if len(rows) != len(samples) and not self._settings.get("changes_count"):
            raise Error(
                f"the function made {len(rows)} rows of {len(samples)}: pass changes_count=True to allow it"
            )
        return [self._to_fields(row) for row in rows]


def _to_columns(samples: list[Values]) -> Values:
    """Single numbers are stacked into an array, and everything else is listed."""
    for sample in samples:
        if sample.keys() != samples[0].keys():
            odd = ", ".join(sorted(sample.keys() ^ samples[0].keys()))
            raise Error(f"only some of the samples have {odd}: `select` the fields that all have")
    columns = {name: [sample[name] for sample in samples] for name in samples[0]}
    return {
        name: np.array(column) if all(isinstance(item, np.generic) for item in column) else column
        for name, column in columns.items()
    }


def _to_rows(columns: Any) -> list[Any]:
    if not isinstance(columns, Mapping | tuple):
        raise Error(f"a batched function must return a dict or tuple of columns, not {columns!r:.100}")
    named = columns if isinstance(columns, Mapping) else dict(enumerate(columns))
    listed = {
        name: _to_rows(it) if isinstance(it, Mapping) else _to_list(name, it) for name, it in named.items()
    }
    if len(set(map(len, listed.values()))) > 1:
        lengths = ", ".join(f"{name} has {len(column)}" for name, column in listed.items())
        raise Error(f"the function's columns differ in length: {lengths}")
    rows = zip(*listed.values(), strict=True)
    return list(rows) if isinstance(columns, tuple) else [dict(zip(listed, row, strict=True)) for row in rows]


def _to_list(name: object, column: Any) -> list[Any]:
    if not isinstance(column, str | bytes):
        with contextlib.suppress(TypeError):
            return list(column)
    raise Error(f"the function's column {name!r} must have a value for each row, but is {column!r:.100}")
