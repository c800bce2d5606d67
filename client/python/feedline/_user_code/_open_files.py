"""An open file travels as its path. Each worker opens it again, in the same way and at the same place."""

import contextlib
import gc
import io
import os
import stat
import sys
import zlib
from typing import Any

from .._errors import MismatchError, NotFoundError

_HEAD_BYTES = 1 << 16
_OPEN_GIVES = (io.TextIOWrapper, io.BufferedReader, io.BufferedRandom, io.BufferedWriter, io.FileIO)


def _identity(descriptor: int) -> tuple[int, int]:
    return os.fstat(descriptor).st_size, zlib.crc32(os.pread(descriptor, _HEAD_BYTES, 0))


def describe(file: Any) -> Any:
    if isinstance(file, io.BytesIO | io.StringIO) and not file.closed:
        return file.getvalue()
    with contextlib.suppress(OSError, ValueError, AttributeError):
        if file.readable() and not file.writable():
            return _identity(file.fileno())
    return "file"


def reduce(file: Any) -> Any:
    """As `__reduce__`, or NotImplemented for what is no open file."""
    if file is sys.stdout or file is sys.stderr:
        return getattr, (sys, "stdout" if file is sys.stdout else "stderr")
    if type(file) not in _OPEN_GIVES:
        return NotImplemented
    if file.closed:
        return _closed, ()
    binary = getattr(file, "buffer", file)
    if not isinstance(getattr(binary, "raw", binary), io.FileIO):
        raise TypeError(f"it holds an open {type(binary).__name__}")
    path = os.readlink(f"/proc/self/fd/{file.fileno()}")
    status = os.fstat(file.fileno())
    if file.writable():
        raise TypeError(f"it holds {path}, open for writing")
    if not stat.S_ISREG(status.st_mode) or not status.st_nlink:
        raise TypeError(f"it holds {path}, which no other process can open")
    text = (file.encoding, file.errors, _newline(file)) if binary is not file else None
    try:
        place = file.tell()
    except OSError:  # a text file that is being iterated does not tell
        raise TypeError(f"it holds {path}, in the middle of a loop over its lines") from None
    return _reopen, (path, _identity(file.fileno()), text, place)


def _newline(file: io.TextIOWrapper) -> str | None:
    """The `newline` that it was opened with. No attribute tells it, but the decoder's conduct does."""
    parts = gc.get_referents(file)
    decoder = next((it for it in parts if isinstance(it, io.IncrementalNewlineDecoder)), None)
    if decoder is None:
        return next((it for it in parts if isinstance(it, str) and it in ("\n", "\r", "\r\n")), "\n")
    state = decoder.getstate()
    decoder.reset()
    translates = "\r" not in decoder.decode("\r\n".encode(file.encoding), True)
    decoder.setstate(state)
    return None if translates else ""


def _closed() -> io.BytesIO:
    with io.BytesIO() as file:
        return file


def _reopen(
    path: str, identity: tuple[int, int], text: tuple[str, str, str | None] | None, place: int
) -> Any:
    try:
        file: Any = open(path, "rb")  # noqa: SIM115 - it stays open, as the original does
    except OSError as error:
        raise NotFoundError(
            f"the code holds the open file {path}, which this worker cannot open: {error.strerror}\n"
            "  put it at that path on every worker, or hold its content instead"
        ) from None
    if _identity(file.fileno()) != identity:
        file.close()
        raise MismatchError(f"the code holds the open file {path}, whose content differs on this worker")
    file = io.TextIOWrapper(file, *text) if text else file
    file.seek(place)
    return file
