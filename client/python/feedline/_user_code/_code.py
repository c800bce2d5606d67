"""How functions and objects travel to workers: by name where a worker can import them, else by value."""

import base64
import contextlib
import functools
import io
import mmap
import os
import pickle
import sys
import tempfile
import types
import weakref
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any

import cloudpickle

from .._errors import InvalidError, MismatchError, StorageError
from .._library import core
from . import _memory_maps, _modules, _open_files
from ._walk import Walk, importable_name

_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_ALIGNMENT = 64
_SMALL_BYTES = 1 << 18


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.FunctionType | type):
            # cloudpickle names whatever is in sys.modules, such as the script under multiprocessing's spawn.
            module = sys.modules.get(value.__module__)
            if _is_stray(module):
                cloudpickle.register_pickle_by_value(module)
        elif isinstance(value, types.CodeType):
            # cloudpickle drops the file's name, without which a traceback shows no source.
            make, parts = self.dispatch_table[types.CodeType](value)
            return make, tuple(value.co_filename if part == "<dynamic-code>" else part for part in parts)
        elif isinstance(value, io.IOBase):
            return _open_files.reduce(value)
        elif (torch := sys.modules.get("torch")) and type(value) is torch.Tensor:
            # torch's own pickle is a copy in every process, and differs from run to run.
            try:
                if value.is_contiguous():
                    return torch.from_numpy, (value.numpy(),)
            except (TypeError, RuntimeError):
                pass  # NumPy has no such dtype, layout or device
        return super().reducer_override(value)


class _GlobalsPickler(_Pickler):
    """Workers map a global's file themselves as they import its module, so they need no copy."""

    def reducer_override(self, value: Any) -> Any:
        parts = _memory_maps.reduce(value)
        return super().reducer_override(value) if parts is NotImplemented else parts


def _is_stray(module: types.ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__" or sys.modules.get(module.__name__) is not module:
        return False
    return str(getattr(module, "__file__", "")).endswith(".py") and not _modules.can_import(
        module.__name__.partition(".")[0]
    )


def _spans(sizes: list[int]) -> Iterator[slice]:
    start = 0
    for size in sizes:
        yield slice(start, start + size)
        start += size + -size % _ALIGNMENT


def to_text(content: bytes | mmap.mmap) -> str:
    """Compressing it once costs less than each process's parsing of the JSON that it saves."""
    return base64.b64encode(zlib.compress(content, 1)).decode()


def _write(value: object, file: IO[bytes], pickler: type[_Pickler]) -> list[int]:
    """Returns the sizes of the pickle and of each array after it."""
    arrays: list[memoryview] = []

    def in_band(buffer: pickle.PickleBuffer) -> bool:
        small = buffer.raw().nbytes < _SMALL_BYTES
        arrays.extend([] if small else [buffer.raw()])
        return small

    try:
        pickler(file, protocol=5, buffer_callback=in_band).dump(value)
    except (pickle.PicklingError, TypeError, AttributeError, ValueError, RuntimeError) as error:
        raise InvalidError(
            f"{value!r:.100} cannot be sent to workers: {error}\n"
            "  open files, connections and locks inside the function, or on an object's first use"
        ) from error
    sizes = [file.tell(), *(array.nbytes for array in arrays)]
    for array, span in zip(arrays, list(_spans(sizes))[1:], strict=True):
        file.seek(span.start)
        file.write(array)
    file.flush()
    return sizes


class Pickle:
    """A value as it was when this was made: a pickle, followed by its large arrays.

    A large one lies in a nameless file. Workers on this host map that, and so share one copy of the arrays.
    """

    def __init__(self, value: object, *, is_global: bool = False) -> None:
        try:
            with contextlib.ExitStack() as undo:
                self._file = undo.enter_context(tempfile.TemporaryFile())
                self._sizes = _write(value, self._file, _GlobalsPickler if is_global else _Pickler)
                self._small: str | None = None
                if self._file.tell() < _SMALL_BYTES:
                    self._small = to_text(os.pread(self._file.fileno(), _SMALL_BYTES, 0))
                else:
                    weakref.finalize(self, undo.pop_all().close)
        except OSError as error:
            raise StorageError(
                f"cannot pickle a {type(value).__name__} into a temporary file: {error}\n"
                "  point TMPDIR at a disk with room"
            ) from error

    @property
    def is_small(self) -> bool:
        return self._small is not None

    def to_json(self, same_host: bool) -> dict[str, Any]:
        code: dict[str, Any] = {"python": _PYTHON, "sizes": list(self._sizes)}
        if self._small is not None:
            return code | {"zlib": self._small}
        if same_host:
            return code | {"file": f"/proc/{os.getpid()}/fd/{self._file.fileno()}"}
        with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return code | {"zlib": to_text(content)}


def names_file(value: Mapping[str, Any]) -> bool:
    """Whether an object in a pipeline's JSON is a large pickle, which only this host can open."""
    return value.keys() >= {"python", "sizes", "file"}


class Code(Pickle):
    """A step's function or object, with its version and the names that it uses of the user's modules."""

    label: str
    """If set, what `repr` shows in place of the step's name."""

    def __init__(self, value: object) -> None:
        super().__init__(value)
        walk = Walk(pickled=True)
        inner = value.func if isinstance(value, functools.partial) else value
        is_function = isinstance(inner, types.FunctionType | types.MethodType | types.BuiltinFunctionType)
        self.original: Callable[[], object] = lambda: None
        """The value itself, for as long as the script keeps it."""
        with contextlib.suppress(TypeError):
            self.original = weakref.ref(value)
        self.about: dict[str, Any] = {
            "name": f"function {inner.__name__}" if is_function else f"object {type(inner).__name__}",  # type: ignore[attr-defined]
            "version": walk.digest(value),
            "uses": sorted({*walk.reached, *walk.modules}),
        }

    def to_json(self, same_host: bool) -> dict[str, Any]:
        return super().to_json(same_host) | self.about


class Mapped:
    """The memory of a large pickle's arrays. Its file shows what they were, so loading hashes nothing."""

    def __init__(self) -> None:
        self._copy: mmap.mmap | None = None
        self._is_used = False

    def open(self, path: str) -> memoryview:
        with open(path, "rb") as file:
            self._copy = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
            original = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._original = functools.cache(lambda: core.digest(pickle.PickleBuffer(original), {}))
        return memoryview(self._copy)

    def holds(self, array: Any) -> bool:
        if self._copy is None or array.nbytes < _SMALL_BYTES:
            return False
        numpy = sys.modules["numpy"]
        is_inside: bool = numpy.may_share_memory(array, numpy.frombuffer(self._copy, "u1"))
        self._is_used |= is_inside
        return is_inside

    def has_changed(self) -> bool:
        if self._copy is None or not self._is_used:
            return False
        return core.digest(pickle.PickleBuffer(self._copy), {}) != self._original()


def unpickle(code: Mapping[str, Any], mapped: Mapped | None = None) -> Any:
    if code["python"] != _PYTHON:
        raise MismatchError(
            f"the code was pickled by Python {code['python']}, but this worker runs {_PYTHON}\n"
            "  use one version for both, or move the code to a module that the workers import"
        )
    if "file" in code:
        content = (mapped or Mapped()).open(code["file"])
    else:
        content = memoryview(bytearray(zlib.decompress(base64.b64decode(code["zlib"]))))
    stream, *arrays = (content[span] for span in _spans(code["sizes"]))
    return pickle.loads(stream, buffers=arrays)


def code_step(kind: str, setting: str, code: object) -> tuple[str, dict[str, Any]]:
    """The name and settings of a step that runs `code`, which may already be a "module:name"."""
    name = code if isinstance(code, str) else importable_name(code)
    return (f"python_{kind}", {setting: name}) if name else (f"pickled_{kind}", {"code": Code(code)})
