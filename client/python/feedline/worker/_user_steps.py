"""The steps that run the user's code: map, filter and from_indexable."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._errors import Error, MismatchError, Skippable
from .._library import core
from .._sources import is_indexable
from .._user_code._calling import Function
from .._user_code._exceptions import type_names
from .._values import _kinds, _samples
from .._values._structure import rebuild
from . import _torchvision
from ._flatten import conform, flatten, numbers_to_array
from ._instance import Compute, Instance
from ._permissions import Permissions
from ._step import Declaration, Operator, Sample, Source, Values, field_type


class _UserStep:
    def __init__(
        self,
        settings: Mapping[str, Any],
        permissions: Permissions,
        prepare: Callable[[Any], Any],
        compute: Compute,
    ) -> None:
        self._settings = settings
        self._types = settings.get("fields", {})
        self._skipped = frozenset(settings.get("code", {}).get("skips", ()))
        self._instance = Instance(settings, permissions, prepare, compute)

    def close(self) -> None:
        self._instance.unload()

    def declare(self) -> Declaration:
        fields = tuple(field_type(name, it["dtype"], it.get("shape", ())) for name, it in self._types.items())
        return Declaration(open_fields=True, fields=fields, versions=self._instance.versions())

    def _run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            if self._skipped.isdisjoint(type_names(type(error))):
                raise
            raise Skippable from error

    def _flat(self, sample: Any) -> Sample:
        if not self._types:
            return flatten(sample)
        fields, kinds = flatten(sample)
        for name in self._types.keys() & kinds.keys():
            if kinds[name].startswith(_kinds.JSON):
                raise Error(
                    f'field "{name}" is declared as {self._types[name]["dtype"]}, but is {fields[name]:.100}'
                )
            kinds[name] = kinds[name].removeprefix("number").removeprefix("list")  # these have no dtype
        return conform(fields, self._types), kinds


class Indexable(_UserStep, Source):
    _only_lists = False

    def __init__(self, settings: Mapping[str, Any], permissions: Permissions) -> None:
        super().__init__(settings, permissions, self._prepare, self._item)

    def _prepare(self, found: Any) -> Any:
        items = found() if callable(found) and not is_indexable(found) else found
        if not is_indexable(items):
            raise Error(f"from_indexable needs `len` and `[]`, and a {type(items).__name__} lacks one")
        if len(items) != self._settings.get("length", len(items)):
            raise MismatchError(f"the object had {self._settings['length']} items, but here has {len(items)}")
        return items

    def _item(self, items: Any, number: int, key: int, epoch: int) -> Sample:
        return self._flat(self._run(items.__getitem__, number))

    def list_shards(self, listing: core.Listing) -> None:
        length = self._settings.get("length")
        listing.add_shard(len(self._instance.code()) if length is None else length)
        self._only_lists = True

    def open(self, listing: core.Listing) -> None:
        """Imports take seconds, which the dispatcher would take for the cost of the first items."""
        if not self._only_lists:
            self._instance.code()

    def read(self, shard: int, number: int, key: int, epoch: int) -> Sample:
        while (sample := self._instance.call(number, key, epoch, number)) is None:
            pass
        return sample  # type: ignore[no-any-return]

    def describe(self, shard: int, number: int) -> str:
        return f"from_indexable, item {number}"


def _argument(sample: Sample) -> Any:
    return _samples.sample_of(*sample, _samples.as_array, lists=False)


class Filter(_UserStep, Operator):
    def __init__(self, settings: Mapping[str, Any], permissions: Permissions) -> None:
        super().__init__(settings, permissions, Function.of, self._verdict)

    def declare(self) -> Declaration:
        return Declaration(changes_count=True, versions=self._instance.versions())

    def apply(self, sample: Sample, key: int, epoch: int, position: int) -> bool | None:
        verdict: bool | None = self._instance.call(sample, key, epoch, position)
        return verdict

    def _verdict(self, function: Function, sample: Sample, key: int, epoch: int) -> bool:
        return bool(self._run(function.call, _argument(sample), key, epoch))


class Map(_UserStep, Operator):
    _is_transform = False

    def __init__(self, settings: Mapping[str, Any], permissions: Permissions) -> None:
        super().__init__(
            settings, permissions, self._prepare, self._rows if "window" in settings else self._row
        )

    def _prepare(self, function: Callable[..., Any]) -> Function:
        self._is_transform = _torchvision.is_transform(function)
        if self._is_transform and "window" in self._settings:
            raise Error("a torchvision transform takes one sample at a time: leave out batched=True")
        return Function.of(function)

    def declare(self) -> Declaration:
        changes_count, window = self._settings.get("changes_count", False), self._settings.get("window", 0)
        return super().declare()._replace(changes_count=changes_count, window=window)

    def apply(self, sample: Sample, key: int, epoch: int, position: int) -> Sample | None:
        result: Sample | None = self._instance.call(sample, key, epoch, position)
        return result

    def apply_window(self, samples: list[Sample], key: int, epoch: int, position: int) -> list[Sample] | None:
        result: list[Sample] | None = self._instance.call(samples, key, epoch, position)
        return result

    def _row(self, function: Function, sample: Sample, key: int, epoch: int) -> Sample:
        def call(argument: Any) -> Any:
            return self._run(function.call, argument, key, epoch)

        result = (
            _torchvision.apply(function.function, call, sample)
            if self._is_transform
            else call(_argument(sample))
        )
        if result is None:
            raise Error("the function returned None: return the sample, and use `filter` to drop samples")
        return self._flat(result)

    def _rows(self, function: Function, samples: list[Sample], key: int, epoch: int) -> list[Sample]:
        rows = _to_rows(self._run(function.call, _to_columns(samples), key, epoch))
        if len(rows) != len(samples) and not self._settings.get("changes_count"):
            raise Error(
                f"the function made {len(rows)} rows of {len(samples)}: pass changes_count=True to allow it"
            )
        return [self._flat(row) for row in rows]


def _to_columns(samples: list[Sample]) -> Any:
    """Single numbers are stacked into an array, and everything else is listed."""
    first, first_kinds = samples[0]
    for fields, kinds in samples:
        if fields.keys() != first.keys():
            odd = ", ".join(sorted(fields.keys() ^ first.keys()))
            raise Error(f"only some of the samples have {odd}: `select` the fields that all have")
        for name, kind in kinds.items():
            fields[name] = _samples.value_of(fields[name], _kinds.parse(kind), _samples.as_array)
    columns: Values = {name: [fields[name] for fields, _ in samples] for name in first}
    for name, column in columns.items():
        if all(isinstance(item, np.generic) for item in column):
            columns[name] = numbers_to_array(name, column)
    return rebuild(columns, _samples.containers_of(first_kinds, lists=False))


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
    if isinstance(columns, tuple):
        return [_kinds.to_container(row, _kinds.of_container(columns)) for row in rows]
    return [dict(zip(listed, row, strict=True)) for row in rows]


def _to_list(name: object, column: Any) -> list[Any]:
    if not isinstance(column, str | bytes):
        with contextlib.suppress(TypeError):
            return list(column)
    raise Error(f"the function's column {name!r} must have a value for each row, but is {column!r:.100}")
