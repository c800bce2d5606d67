"""What loaded code keeps between calls: its random generators, and all else that a call might change.

A variable that starts out blank, such as None or an empty dict, is taken for a cache or for something that is
made on first use. It is left out of the hash and watched instead, since a generator may turn up in it.
"""

import array
import collections
import contextlib
import dataclasses
import functools
import gc
import itertools
import numbers
import re
import sys
import threading
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from .._errors import Error
from . import _seeding
from ._code import Mapped
from ._walk import Describer, Walk, cell_value, is_a, is_generator, look_up, owner_of

# Every watch and every generator costs time for each sample.
_MOST_WATCHES, _MOST_OF_A_CLASS, _MOST_GENERATORS = 400, 16, 1000
_SEARCHES_OF_A_CACHE = 32
# The rest of the standard library holds no samples, but locks, loggers and connections.
_DATA_MODULES = ("builtins", "collections", "functools", "types", "argparse")
# Each nn.Module has many of these, all empty.
_TORCHS_OWN = re.compile(r"^_.*(hook|parameters$|buffers(_set)?$|modules$)")
_CONTAINERS = (dict, list, set, collections.deque)
_LRU_CACHE = type(functools.cache(int))


def _is_blank(value: Any) -> bool:
    if type(value) is list:
        return all(item is None for item in value)
    return value is None or (isinstance(value, _CONTAINERS) and not len(value))


def _or_type(describe: Describer) -> Describer:
    """An object may refuse to be looked at, as a closed image or a proxy does, and still be of use."""

    def guarded(value: Any) -> Any:
        try:
            return describe(value)
        except Exception:
            return type(value)

    return guarded


@dataclasses.dataclass
class _Watch:
    label: tuple[Any, ...]
    probe: Callable[[], int]
    """Its result changes when there is news."""
    news: Callable[[int], Iterable[tuple[Any, Any]]]
    """Keys and values, given by how much that grew."""
    put: Callable[[Any, Any], object] | None
    searches: int


class Survey(Walk):
    def __init__(self, root: Any, name: str | None, mapped: Mapped, *, only_generators: bool = False) -> None:
        super().__init__()
        self.seeders: list[Callable[[int], object]] = []
        self.late: list[tuple[tuple[Any, ...], Any, Any]] = []
        """Each watch's label, key and value, where that brought a generator."""
        self.has_set_up = False
        """Whether a variable that was None or missing has been given some other thing."""
        self._root, self._mapped, self._only_generators = root, mapped, only_generators
        self._generators: dict[int, Any] = {}
        self._watches: list[_Watch] = []
        self._filled: dict[object, tuple[Any, list[str]]] = {}
        self._blanks: list[Any] = []
        self._has_news = False
        self._counts: collections.Counter[object] = collections.Counter()
        self._place: tuple[Any, ...] | None = ()  # of the news that is being searched; None in a check

        self.reach(name or "")
        self._own = self.digest(root)
        self._shared = self._follow()
        self.states = {name: self.digest(part()) for name, part in self._shared.items()}
        """The hash of each name in the user's modules that the code reaches."""
        self._place = None
        self._arm()

    @property
    def generators(self) -> Iterable[Any]:
        return self._generators.values()

    def close(self) -> None:
        """Lets go of the code at once, although the survey refers to itself."""
        vars(self).clear()

    def has_grown(self) -> bool:
        return self._has_news or not all(map(_is_blank, self._blanks))

    def has_changed(self) -> bool:
        return self.digest(self._root) != self._own or self._mapped.has_changed()

    def modules_have_changed(self) -> bool:
        return any(self.digest(self._shared[name]()) != state for name, state in self.states.items())

    def find_generators(self) -> bool:
        """Whether the last call has kept one that is new."""
        readings = [probe() for probe in self._probes]
        if readings == self._readings:
            return False
        self._has_news, known = True, len(self.seeders)
        for watch, before, now in list(zip(self._watches, self._readings, readings, strict=True)):
            if now != before:
                watch.searches -= 1
                self._search(watch, list(watch.news(now - before)))
        self._arm()
        return len(self.seeders) > known

    def adopt(self, late: list[tuple[tuple[Any, ...], Any, Any]]) -> None:
        """Takes the generators that another copy made on first use."""
        for label, key, value in late:
            for watch in self._watches:
                if watch.label == label and watch.put:
                    watch.put(key, value)
        self.find_generators()

    def _arm(self) -> None:
        self._watches = [watch for watch in self._watches if watch.searches]
        self._probes = [watch.probe for watch in self._watches]
        self._readings = [probe() for probe in self._probes]

    def _search(self, watch: _Watch, news: list[tuple[Any, Any]]) -> None:
        known = len(self.seeders)
        for key, value in news:
            # Any other key is likely a process's or a thread's id, which must not decide the draws.
            self._place = (watch.label, key if isinstance(key, str) else None)
            self._counts[self._place, "generator"] = 0
            self.digest(value)
            self._follow()
        self._place = None
        if len(self.seeders) > known:
            self.late += [(watch.label, key, value) for key, value in news]
        elif watch.put and watch.searches == 0:
            self.has_set_up = True

    def _follow(self) -> dict[str, Callable[[], Any]]:
        def part_of(name: str) -> Any:
            values = {name: look_up(name)}
            return self._note(name, None, values, look_up, lambda key, it: setattr(*owner_of(key), it))

        parts: dict[str, Callable[[], Any]] = {}
        for name, opened, is_variable in self.follow():
            inner = look_up(name)
            if is_variable:
                parts[name] = functools.partial(part_of, name)
            else:
                parts[name] = functools.partial(
                    lambda it: it, (opened, isinstance(inner, _LRU_CACHE) and inner)
                )
            self.digest(parts[name]())
        return parts

    # ---- Watching ----

    def _label(self, kind: str) -> tuple[Any, ...]:
        self._counts[self._place, kind] += 1
        return self._place, self._counts[self._place, kind]

    def _watch_variable(
        self, name: str, beside: list[str], get: Callable[[str], Any], put: Callable[[Any, Any], object]
    ) -> None:
        def news(_: int) -> Iterable[tuple[Any, Any]]:
            return [(it, get(it)) for it in (name, *beside)]

        self._watches.append(_Watch(self._label("watch"), lambda: id(get(name)), news, put, 1))

    def _watch_growth(self, items: Any, put: Callable[[Any, Any], object] | None = None) -> None:
        def news(count: int) -> Iterable[tuple[Any, Any]]:
            if isinstance(items, Mapping):
                return itertools.islice(reversed(items.items()), max(count, 0))  # type: ignore[call-overload]
            return (
                [] if isinstance(items, set) else enumerate(itertools.islice(reversed(items), max(count, 0)))
            )

        put = put or (items.__setitem__ if isinstance(items, dict) else None)
        self._watches.append(_Watch(self._label("watch"), items.__len__, news, put, _SEARCHES_OF_A_CACHE))

    def _note(
        self,
        key: object,
        owner: Any,
        values: dict[str, Any],
        get: Callable[[str], Any],
        put: Callable[[Any, Any], object],
    ) -> dict[str, Any]:
        """The variables that count. Those that are blank when first seen get a watch instead."""
        if key not in self._filled and self._place is not None and len(self._watches) < _MOST_WATCHES:
            self._filled[key] = owner, [name for name, value in values.items() if not _is_blank(value)]
            for name, value in values.items():
                if value is None or is_generator(type(value)):
                    # A process's id, or a flag, may say that the generator has been made.
                    marks = [
                        other for other, it in values.items() if isinstance(it, int | None) and other != name
                    ]
                    self._watch_variable(name, marks, get, put)
                elif name not in self._filled[key][1]:
                    self._blanks.append(value)
                    if not _TORCHS_OWN.search(name):
                        self._watch_growth(value)
        return {name: values.get(name) for name in self._filled[key][1]} if key in self._filled else values

    def _variables(self, owner: Any, values: dict[str, Any]) -> dict[str, Any]:
        if id(owner) not in self._filled:
            self._counts[type(owner)] += 1
            if self._place is None or self._counts[type(owner)] > _MOST_OF_A_CLASS:
                return values
        members = vars(owner)
        put = functools.partial(setattr, owner) if isinstance(owner, type) else members.__setitem__
        if id(owner) not in self._filled and len(self._watches) < _MOST_WATCHES - 1:
            self._watch_growth(members, put)
        return self._note(id(owner), owner, values, members.get, put)

    def _globals(self, function: types.FunctionType, values: dict[str, Any]) -> dict[str, Any]:
        members = function.__globals__
        return self._note(("globals", id(function)), function, values, members.get, members.__setitem__)

    def _cells(self, cells: Mapping[str, types.CellType]) -> dict[str, Any]:
        def put(name: str, value: Any) -> None:
            cells[name].cell_contents = value

        key = ("cells", *map(id, cells.values()))
        return self._note(key, cells, super()._cells(cells), lambda name: cell_value(cells[name]), put)

    def _import(self, name: str, attributes: tuple[str, ...]) -> None:
        if name not in sys.modules and name not in self.modules and self._place is not None:
            label = self._label("watch")
            self._watches.append(
                _Watch(label, lambda: name in sys.modules, lambda _: [(name, sys.modules[name])], None, 1)
            )
        super()._import(name, attributes)

    # ---- What stands for each kind of object ----

    def _generator(self, generator: Any) -> Any:
        if id(generator) not in self._generators and not _seeding.belongs_to_process(generator):
            if len(self._generators) == _MOST_GENERATORS:
                raise Error(
                    f"the code keeps over {_MOST_GENERATORS} random generators, and each would be seeded for "
                    "every sample\n  keep one, or make each where it is used"
                )
            if self._place is not None:
                self._generators[id(generator)] = generator
                self.seeders.append(_seeding.seeder(generator, self._label("generator")))
        return super()._generator(generator)

    def _array(self, array: Any) -> Any:
        is_data = not array.dtype.hasobject
        if is_data and (self._place or self._only_generators or self._mapped.holds(array)):
            return array.shape
        return super()._array(array)

    def _object_describer(self, kind: type) -> Describer:
        if issubclass(kind, np.generic | array.array):
            return lambda value: value.tobytes()
        if issubclass(kind, numbers.Number | str | bytes):
            return repr
        if is_a(kind, "PIL.Image", "Image"):
            return _or_type(self._image)
        if kind is _LRU_CACHE:
            return self._cached_function
        if issubclass(kind, threading.local):
            return self._thread_local
        package = str(kind.__module__).partition(".")[0]
        is_opaque = package in sys.stdlib_module_names and package not in _DATA_MODULES
        if is_opaque or kind in (types.FrameType, types.TracebackType):
            return type
        is_plain = not any(
            vars(base).get("__slots__") or isinstance(vars(base).get("__new__"), types.BuiltinFunctionType)
            for base in kind.__mro__[:-1]
        )
        return _or_type(self._instance if is_plain and kind.__dictoffset__ else self._compound)

    def _instance(self, value: Any) -> Any:
        return type(value), self._variables(value, vars(value))

    def _compound(self, value: Any) -> Any:
        with contextlib.suppress(TypeError, AttributeError):
            members = object.__getattribute__(value, "__dict__")
            if type(members) is dict and members is not value:
                others = [part for part in gc.get_referents(value) if part is not members]
                return self._instance(value), others
        return gc.get_referents(value)

    def _image(self, image: Any) -> Any:
        is_unread = bool(getattr(image, "tile", None))
        return image.mode, image.size, None if is_unread or self._place else image.tobytes()

    def _watch_store(self, store: Any, size: Callable[[], int], content: Callable[[], Any]) -> None:
        if id(store) not in self._filled and self._place is not None:
            self._filled[id(store)] = store, []
            label = self._label("watch")
            self._watches.append(
                _Watch(label, size, lambda _: [(None, content())], None, _SEARCHES_OF_A_CACHE)
            )

    def _cached_function(self, function: Any) -> Any:
        self._watch_store(
            function, lambda: function.cache_info().currsize, lambda: gc.get_referents(function)
        )
        return function.__wrapped__

    def _thread_local(self, local: Any) -> Any:
        sizes: dict[int, int] = {}

        def size() -> int:
            sizes[threading.get_ident()] = len(vars(local)) if sizes else 0  # the first reading finds nothing
            return sum(sizes.values())

        self._watch_store(local, size, lambda: list(vars(local).values()))
        return type(local)
