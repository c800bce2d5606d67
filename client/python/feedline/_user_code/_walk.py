"""Walks all that a function or object can reach, and hashes it.

The walk stops at whatever workers import by name. If that lies in one of the user's modules, it is noted as
"module:name", and `follow` goes on from there.
"""

import collections
import contextlib
import copyreg
import dis
import enum
import functools
import inspect
import io
import os
import pathlib
import pickle
import random
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import cloudpickle

from .._library import core
from . import _memory_maps, _modules, _open_files

Describer: TypeAlias = Callable[[Any], Any]

MISSING = object()
_VARIADIC = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "LOAD_DEREF")
_GENERATORS = (
    ("numpy.random", "Generator"),
    ("numpy.random", "RandomState"),
    ("numpy.random", "BitGenerator"),
    ("torch", "Generator"),
)


def importable_name(value: object) -> str | None:
    """The "module:name" by which a worker gets the same function or class, if there is one."""
    if not isinstance(value, types.FunctionType | type):
        return None
    module, name = value.__module__ or "", value.__qualname__
    found: object = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    if found is not value or _is_sent_whole(module) or not _modules.can_import(module.partition(".")[0]):
        return None
    return f"{module}:{name}"


def _is_sent_whole(module: str) -> bool:
    return any(f"{module}.".startswith(f"{it}.") for it in cloudpickle.list_registry_pickle_by_value())


def owner_of(name: str) -> tuple[Any, str]:
    """The loaded module or class that has the "module:name", and the last part of that."""
    module, _, path = name.partition(":")
    *outer, last = path.split(".")
    return functools.reduce(lambda it, part: getattr(it, part, None), outer, sys.modules.get(module)), last


def look_up(name: str) -> Any:
    owner, last = owner_of(name)
    return getattr(owner, "__dict__", {}).get(last, MISSING)


def is_a(kind: type, module: str, name: str) -> bool:
    """Does without importing the module: if it is not loaded, nothing is of its classes."""
    base = vars(sys.modules[module]).get(name) if sys.modules.get(module) else None
    return base is not None and issubclass(kind, base)


def is_generator(kind: type) -> bool:
    if issubclass(kind, random.Random):
        return not issubclass(kind, random.SystemRandom)
    return any(is_a(kind, *base) for base in _GENERATORS)


class _Uses(NamedTuple):
    instructions: tuple[Any, ...]
    globals: tuple[str, ...]
    assigned: frozenset[str]
    whole: frozenset[str]
    """The variables that are used other than to take an attribute."""
    attributes: tuple[str, ...]
    imports: tuple[tuple[str, int], ...]


def _uses(code: types.CodeType) -> _Uses:
    """What code does, nested functions included, without its lines, its file or its docstring."""
    listed = [it for it in dis.get_instructions(code) if it.opname != "EXTENDED_ARG"]
    steps: list[Any] = [code.co_argcount, code.co_kwonlyargcount, code.co_flags & _VARIADIC, code.co_varnames]
    steps.append(getattr(code, "co_exceptiontable", b""))
    names: set[str] = set()
    assigned = {it.argval for it in listed if it.opname == "STORE_GLOBAL"}
    whole: set[str] = set()
    imports: set[tuple[str, int]] = set()
    attributes = set(code.co_names)
    for at, it in enumerate(listed):
        if isinstance(it.argval, types.CodeType):
            inner = _uses(it.argval)
            steps.append(inner.instructions)
            names.update(inner.globals)
            assigned.update(inner.assigned)
            whole.update(inner.whole)
            attributes.update(inner.attributes)
            imports.update(inner.imports)
            continue
        steps.append((it.opname, code.co_consts[it.arg or 0] if it.opcode in dis.hasconst else it.argval))
        if it.opname in _LOADS:
            names.update([] if it.opname == "LOAD_DEREF" else [it.argval])
            whole.update([] if listed[at + 1].opname in ("LOAD_ATTR", "LOAD_METHOD") else [it.argval])
        elif it.opname == "IMPORT_NAME":
            imports.add((it.argval, listed[at - 2].argval))
    return _Uses(
        instructions=tuple(steps),
        globals=tuple(sorted(names)),
        assigned=frozenset(assigned),
        whole=frozenset(whole),
        attributes=tuple(sorted(attributes)),
        imports=tuple(sorted(imports)),
    )


class _Describers(dict[type, Describer]):
    def __init__(self, choose: Callable[[type], Describer]) -> None:
        self._choose = choose

    def __missing__(self, kind: type) -> Describer:
        return self.setdefault(kind, self._choose(kind))


class Walk:
    def __init__(self, *, pickled: bool = False) -> None:
        """In a pickle, a function without a name has its own copy of its globals."""
        self.reached: dict[str, None] = {}
        self.modules: set[str] = set()
        self.assigned: set[str] = set()
        """The names of the globals that functions assign."""
        self.is_complete = True
        """Whether all that was hashed since this was last set could be looked into."""
        self._pickled = pickled
        self._entered: set[object] = set()  # modules may import one another
        self._pending: collections.deque[str] = collections.deque()
        self._describers = _Describers(self._describer)
        self._uses = functools.cache(_uses)

    def digest(self, value: object) -> str:
        return f"{core.digest(value, self._describers):016x}"

    def reach(self, name: str) -> None:
        module, _, path = name.partition(":")
        if path and name not in self.reached and _modules.is_users_module(sys.modules.get(module)):
            self.reached[name] = None
            self.modules.add(module)
            self._pending.append(name)

    def follow(self) -> Iterator[tuple[str, Any, bool]]:
        """Each name reached, what to hash for it, and whether it is a variable rather than a definition.

        Hashing may reach further names, which are then yielded too.
        """
        while self._pending:
            name = self._pending.popleft()
            value = look_up(name)
            if isinstance(value, type) and importable_name(value) == name:
                yield name, self._open_class(name, value), False
            elif inner := _defined(name, value):
                yield name, self._open_definition(inner), False
            else:
                yield name, value, True

    def _open_class(self, name: str, kind: type) -> Any:
        for member, value in vars(kind).items():
            if _is_member(kind, member, value):
                self.reach(f"{name}.{member}")
        return kind.__bases__

    def _open_definition(self, function: Any) -> Any:
        if not isinstance(function, types.FunctionType):
            return getattr(function, "__wrapped__", None)
        defaults = {*map(id, function.__defaults__ or ()), *map(id, (function.__kwdefaults__ or {}).values())}
        for name, value in function.__globals__.items() if defaults else ():
            if id(value) in defaults and not isinstance(value, str | int | float | None) and name[:2] != "__":
                self.reach(f"{function.__module__}:{name}")
        return self._body(function)

    # ---- What stands for each kind of object ----

    def _describer(self, kind: type) -> Describer:
        if is_generator(kind):
            return self._generator
        if is_a(kind, "numpy", "ndarray"):
            return self._array
        if is_a(kind, "torch", "Tensor"):
            return self._tensor
        choices: tuple[tuple[Any, Describer], ...] = (
            (types.FunctionType, self._function),
            (type, self._class),
            (types.ModuleType, self._module),
            (types.CodeType, lambda code: self._uses(code).instructions),
            (types.MethodType, lambda method: (method.__func__, method.__self__)),
            (staticmethod | classmethod, lambda wrapper: wrapper.__func__),
            (property, lambda it: (it.fget, it.fset)),
            (functools.cached_property, lambda it: it.func),
            (types.MappingProxyType, dict),
            (pathlib.PurePath, str),
            (io.IOBase, _open_files.describe),
        )
        chosen = next((describe for base, describe in choices if issubclass(kind, base)), None)
        return chosen or self._object_describer(kind)

    def _object_describer(self, kind: type) -> Describer:
        return self._pickled_form

    def _pickled_form(self, value: Any) -> Any:
        reduce = copyreg.dispatch_table.get(type(value))
        try:
            parts = reduce(value) if reduce else value.__reduce_ex__(5)
            if isinstance(parts, str):
                self.reach(name := f"{getattr(value, '__module__', None)}:{parts}")
                return name
            if isinstance(value, set | frozenset):
                return type(value), frozenset(value)
            return parts[:3], [list(items or ()) for items in parts[3:5]]
        except Exception:  # pickling may fail in any way
            self.is_complete = False
            return type(value).__name__

    def _generator(self, generator: Any) -> Any:
        return "generator"  # it is seeded for each sample, so its state means nothing

    def _array(self, array: Any) -> Any:
        if _memory_maps.offset_of(array) is not None:
            return _memory_maps.describe(array)
        array = sys.modules["numpy"].asarray(array)
        if array.dtype.hasobject or array.dtype.kind == "T":
            return array.tolist()
        content = array.reshape(-1) if array.flags.c_contiguous else array.flatten()
        return array.dtype.str, array.shape, pickle.PickleBuffer(content.view("u1")) if array.nbytes else None

    def _tensor(self, tensor: Any) -> Any:
        torch = sys.modules["torch"]
        if tensor.is_nested:
            return tensor.unbind()
        if "sparse" in str(tensor.layout):
            return self._pickled_form(tensor)  # its indices and values
        with contextlib.suppress(TypeError, RuntimeError):  # not on the CPU, or of no dtype of NumPy's
            plain = tensor.as_subclass(torch.Tensor).detach()
            content = plain.view(torch.int16) if plain.dtype is torch.bfloat16 else plain
            return type(tensor), str(plain.dtype), self._array(content.numpy()), vars(tensor)
        return str(tensor.dtype), tuple(tensor.data.shape)

    def _class(self, kind: type) -> Any:
        module = sys.modules.get(kind.__module__)
        if name := importable_name(kind):
            self.reach(name)
            return name
        if kind.__module__ == "builtins" or _modules.is_installed(getattr(module, "__file__", None) or ""):
            return kind.__module__, kind.__qualname__
        members = {name: value for name, value in vars(kind).items() if _is_member(kind, name, value)}
        if issubclass(kind, enum.Enum):
            members |= {name: it.value for name, it in kind.__members__.items()}
        return kind.__name__, kind.__bases__, getattr(kind, "_fields", None), self._variables(kind, members)

    def _module(self, module: types.ModuleType, attributes: tuple[str, ...] | None = None) -> Any:
        """With `attributes`, only those are used."""
        name, members = module.__name__, vars(module)
        used = sorted(
            it
            for it in (members if attributes is None else attributes)
            if it in members and not it.startswith("__")
        )
        if self._pickled and _is_sent_whole(name):
            return {it: members[it] for it in used}
        if _modules.is_users_module(module):
            self.modules.add(name)
            for it in used:
                if not isinstance(members[it], types.ModuleType):
                    self.reach(f"{name}:{it}")
                elif attributes and (key := (id(members[it]), attributes)) not in self._entered:
                    self._entered.add(key)
                    self._module(members[it], attributes)
        return name

    def _function(self, function: types.FunctionType) -> Any:
        if name := importable_name(function):
            self.reach(name)
            return name
        return self._body(function)

    def _body(self, function: types.FunctionType) -> Any:
        code, members = function.__code__, function.__globals__
        own = [function.__defaults__, function.__kwdefaults__, self._variables(function, vars(function))]
        cells = self._cells(dict(zip(code.co_freevars, function.__closure__ or (), strict=True)))
        home = sys.modules.get(members.get("__name__", ""))
        is_at_home = getattr(home, "__dict__", None) is members and _modules.is_users_module(home)
        if _modules.is_installed(code.co_filename) and not is_at_home:
            return code.co_name, own, cells

        uses = self._uses(code)
        self.assigned.update(uses.assigned)
        for name, level in uses.imports:
            package = (members.get("__package__") or "").rsplit(".", level - 1)[0] if level else ""
            self._import(".".join(filter(None, [package, name])), uses.attributes)
        used = {name: members[name] for name in uses.globals if name in members and name != "__file__"}
        if is_at_home and not self._pickled:
            for name in [name for name in used if not isinstance(used[name], types.ModuleType)]:
                self.reach(f"{members['__name__']}:{name}")
                del used[name]
        variables = {**self._globals(function, used), **cells}
        for name, value in variables.items():
            if isinstance(value, types.ModuleType) and name not in uses.whole:
                variables[name] = self._module(value, uses.attributes)
        return uses.instructions, own, variables

    def _import(self, name: str, attributes: tuple[str, ...]) -> None:
        """Of an import inside a function."""
        self.modules.add(name)
        for each in (name, *(f"{name}.{it}" for it in attributes)):
            if module := sys.modules.get(each):
                self._module(module, attributes)

    # ---- Variables, of which a subclass may take note ----

    def _variables(self, owner: Any, values: dict[str, Any]) -> dict[str, Any]:
        return values

    def _globals(self, function: types.FunctionType, values: dict[str, Any]) -> dict[str, Any]:
        return {name: portable(function.__globals__, name, value) for name, value in values.items()}

    def _cells(self, cells: Mapping[str, types.CellType]) -> dict[str, Any]:
        return {name: cell_value(cell) for name, cell in cells.items()}


def cell_value(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def portable(namespace: Mapping[str, Any], name: str, value: Any) -> Any:
    """A global's value. A path that was computed from `__file__` is made relative to that file."""
    file = namespace.get("__file__")
    if isinstance(value, str | pathlib.PurePath) and os.path.isabs(value) and file:
        source = _modules.read(namespace["__name__"], file)
        if source and name in source.bindings.located:
            return os.path.relpath(os.path.realpath(value), os.path.dirname(os.path.realpath(file)))
    return value


def _is_member(kind: type, name: str, value: Any) -> bool:
    """Whether the class's author wrote it, rather than Python or a metaclass."""
    if isinstance(
        value, types.FunctionType | staticmethod | classmethod | property | functools.cached_property
    ):
        return True
    is_made = issubclass(kind, enum.Enum | tuple) or name.startswith(("__", "_abc_"))
    return not is_made and not isinstance(value, types.MemberDescriptorType | types.GetSetDescriptorType)


def _defined(name: str, value: Any) -> Any:
    """The function in the value, if the name got it from its module's own text."""
    if isinstance(value, staticmethod | classmethod):
        value = value.__func__
    elif isinstance(value, property | functools.cached_property):
        value = value.fget if isinstance(value, property) else value.func
    if isinstance(value, type) or not callable(value):
        return None
    module, _, path = name.partition(":")
    members = getattr(value, "__dict__", {})
    if not isinstance(value, types.FunctionType):
        return value if "__wrapped__" in members and members.get("__qualname__") == path else None
    if "." in path:  # a method, unless the script put it there
        return value if value.__globals__.get("__name__") not in _modules.SCRIPT_NAMES else None
    return value if (value.__module__, value.__qualname__) == (module, path) else None
