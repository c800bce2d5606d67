"""The photos in memory, for loaders that index a list."""

import tarfile
from pathlib import Path

from .workloads import files


def load(data: Path) -> list[bytes]:
    jpegs = []
    for path in files(data, "*.tar"):
        with tarfile.open(path) as tar:
            members = (tar.extractfile(member) for member in tar if member.name.endswith(".jpg"))
            jpegs += [member.read() for member in members if member]
    return jpegs
