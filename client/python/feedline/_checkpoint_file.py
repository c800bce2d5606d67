"""The file of `Loader(checkpoint=...)`, which `feedline read --checkpoint` can take over."""

import contextlib
import os

from ._errors import InvalidError, StorageError


def read(path: str) -> str | None:
    """None if there is none yet. Fails now, not after the run, if it could not be replaced."""
    if not os.access(os.path.dirname(path), os.W_OK | os.X_OK):
        raise InvalidError(f"cannot write the checkpoint {path}: its folder is missing or read-only")
    if not os.path.exists(path):
        return None
    if not os.path.isfile(path):
        raise InvalidError(f"the checkpoint {path} is not a regular file")
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.read().replace("\0", "?")  # the library takes text that ends at a zero
    except (OSError, ValueError) as error:
        raise InvalidError(f"cannot read the checkpoint {path}: {error}") from None


def replace(path: str, checkpoint: str) -> None:
    """Whatever crashes, the file is then the old checkpoint or the new one."""
    draft = f"{path}.{os.urandom(8).hex()}"
    try:
        with open(draft, "x", encoding="utf-8") as file:
            print(checkpoint, file=file, flush=True)
            os.fsync(file.fileno())
        os.replace(draft, path)
    except OSError as error:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        raise StorageError(f"cannot write the checkpoint {path}: {error.strerror}") from None
