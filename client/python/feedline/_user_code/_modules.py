"""The user's modules, as opposed to installed ones: their text and its version, without importing them."""

import ast
import contextlib
import dataclasses
import functools
import glob
import hashlib
import importlib.machinery
import importlib.util
import os
import re
import sys
import types
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

_INSTALLED = re.compile(r"/(site|dist)-packages/")
_LIBRARIES = (
    os.path.dirname(os.__file__) + os.sep,
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
    "<frozen ",
)

SCRIPT_NAMES = ("__main__", "__mp_main__")  # the second under multiprocessing's spawn

claimed: set[str] = set()
"""Top-level packages that count as the user's wherever they lie, such as those of a worker's --import."""

# Unlike `ast` and `tokenize`, these give the same in every version of Python, and are ten times as fast.
_STRING = r'''"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""|"[^"\\\n]*(?:\\.[^"\\\n]*)*["\n]'''
_STRING += "|" + _STRING.replace('"', "'")
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|#[^\n]*", re.DOTALL)
_DOCSTRING = re.compile(r"(\A|^[ \t]*(?:def|async def|class|\)).*:\n)[ \t]*[rR]?\0(\d+)\0$\n?", re.MULTILINE)
_IMPORT = re.compile(
    r"(?:^|[:;])[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import\b[ \t]*(\([^)]*|[^\n;]*)", re.MULTILINE
)


def is_installed(path: str) -> bool:
    return path.startswith(_LIBRARIES) or bool(_INSTALLED.search(path))


@functools.cache
def can_import(package: str) -> bool:
    """Whether a new process with this one's path would find it. Being in sys.modules does not show that."""
    return package not in SCRIPT_NAMES and _find_spec(package) is not None


def _find_spec(package: str) -> importlib.machinery.ModuleSpec | None:
    finders = (it for it in sys.meta_path if hasattr(it, "find_spec") and not hasattr(it, "pins_sources"))
    return next(filter(None, (finder.find_spec(package, None) for finder in finders)), None)


@functools.cache
def _is_users_package(package: str, path: str) -> bool:
    folder = path.rpartition(os.sep + package)[0]  # as from `pip install --target`
    return not is_installed(path) and not glob.glob(f"{glob.escape(folder)}/{package}-*.dist-info")


def is_users(name: str, path: str) -> bool:
    package = name.partition(".")[0]
    return package in claimed or _is_users_package(package, path)


def is_users_module(module: object) -> bool:
    """Whether it is the user's, and one that workers import."""
    members = vars(module) if isinstance(module, types.ModuleType) else {}
    path = members.get("__file__") or next(iter(members.get("__path__") or ()), None)
    if not isinstance(path, str) or not is_users(members["__name__"], path):
        return False
    return sys.modules.get(members["__name__"]) is module and can_import(
        members["__name__"].partition(".")[0]
    )


class Bindings(NamedTuple):
    """What a file's text shows of its globals."""

    literals: dict[str, Any]
    imported: set[str]
    located: set[str]
    """Those that are computed from `__file__`."""


@dataclasses.dataclass(frozen=True)
class Source:
    name: str
    path: str
    """A folder, for a package without `__init__.py`."""
    text: str

    @functools.cached_property
    def _parts(self) -> tuple[str, list[str]]:
        """The code without comments, blank lines or strings, and those strings that are no docstrings."""
        strings: list[str] = []

        def set_aside(match: re.Match[str]) -> str:
            strings.extend(filter(None, [match[1]]))
            return f"\0{len(strings) - 1}\0" if match[1] else ""

        def drop(match: re.Match[str]) -> str:
            strings[int(match[2])] = ""
            return match[1]

        lines = _STRING_OR_COMMENT.sub(set_aside, self.text).replace("\\\n", " ").split("\n")
        code = _DOCSTRING.sub(drop, "\n".join(filter(None, map(str.rstrip, lines))))
        return re.sub(r"\0\d+\0", "\0", code).rstrip(), list(filter(None, strings))

    @functools.cached_property
    def version(self) -> str:
        code, strings = self._parts
        return hashlib.sha256("\0".join([code, *strings]).encode(errors="replace")).hexdigest()[:16]

    @functools.cached_property
    def imports(self) -> list[str]:
        """What it may import, anywhere in its text. Some are no modules."""
        is_package = os.path.basename(self.path) == "__init__.py"
        names: list[str] = []
        for origin, listed in _IMPORT.findall(self._parts[0]):
            items = re.findall(r"(?:^|[(,])\s*([\w.]+)", listed)
            with contextlib.suppress(ImportError):
                base = importlib.util.resolve_name(
                    origin, self.name if is_package else self.name.rpartition(".")[0]
                )
                names += [base, *(f"{base}.{item}" for item in items)] if origin else items
        return names

    @functools.cached_property
    def bindings(self) -> Bindings:
        found = Bindings({}, set(), {"__file__"})
        with warnings.catch_warnings(), contextlib.suppress(SyntaxError, ValueError):
            warnings.simplefilter("ignore")
            _add_bindings(found, ast.parse(self.text).body)
        return found


def _add_bindings(found: Bindings, statements: list[ast.stmt]) -> None:
    for statement in statements:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            continue
        nodes = list(ast.walk(statement))
        found.imported.update(
            (it.asname or it.name).partition(".")[0] for it in nodes if isinstance(it, ast.alias)
        )
        names = {it.id for it in nodes if isinstance(it, ast.Name)}
        for name in names:  # any later mention may change it
            found.literals.pop(name, None)
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            if names & found.located:
                found.located.update(
                    it.id for it in nodes if isinstance(it, ast.Name) and type(it.ctx) is ast.Store
                )
            with contextlib.suppress(ValueError, TypeError):
                value = ast.literal_eval(statement.value)
                found.literals.update({it.id: value for it in targets if isinstance(it, ast.Name)})


def file_stamp(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


_shared = functools.lru_cache(maxsize=4096)(Source)  # so that a text is analysed once


def read(name: str, path: str) -> Source | None:
    try:
        if os.path.isdir(path):
            return _shared(name, path, "")
        with open(path, "rb") as file:
            return _shared(name, path, importlib.util.decode_source(file.read()))
    except (OSError, SyntaxError, UnicodeError):
        return None


def on_disk(name: str) -> Source | None:
    """The user's module of that name, as an import would now find it."""
    package, *inner = name.split(".")
    spec = _find_spec(package) if package not in ("", *SCRIPT_NAMES) else None
    folders = list(spec.submodule_search_locations or ()) if spec else []
    path = (spec.origin if spec and spec.has_location else None) or next(iter(folders), None)
    if not path or not is_users(package, path):
        return None
    for part in inner:
        stems = [os.path.join(folder, part) for folder in folders]
        folders = list(filter(os.path.isdir, stems))
        files = (stem + ending for stem in stems for ending in ("/__init__.py", ".py"))
        path = next(filter(os.path.isfile, files), None) or next(iter(folders), None)
    return read(name, path) if path and (path.endswith(".py") or path in folders) else None


def with_imports(names: Iterable[str], find: Callable[[str], Source | None]) -> dict[str, Source]:
    """Those of the modules that are the user's, and all that they import in turn."""
    find = functools.cache(find)
    found: dict[str, Source] = {}
    pending = list(names)
    while pending:
        name = pending.pop()
        if name not in found and find(name.partition(".")[0]) and (source := find(name)):
            found[name] = source
            pending += source.imports
    return dict(sorted(found.items()))
