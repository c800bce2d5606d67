"""Sources and files for the tests of storage."""

import io
import random
import tarfile

MIB = 1 << 20
CHUNK = 2 * MIB  # what is downloaded, and cached, at a time


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def files(*patterns):
    return {"type": "files", "files": [*map(str, patterns)]}


def tars(*patterns):
    return {"type": "tar", "files": [*map(str, patterns)]}


def contents(samples):
    """Of `files`, or of `tars` made by `archive`."""
    return [sample["data"] for sample in samples]


def tar_of(members):
    """`members` maps names to contents."""
    with io.BytesIO() as out:
        with tarfile.open(fileobj=out, mode="w") as tar:
            for name, body in members.items():
                member = tarfile.TarInfo(name)
                member.size = len(body)
                tar.addfile(member, io.BytesIO(body))
        return out.getvalue()


def archive(bodies, extension="data"):
    return tar_of({f"{i}.{extension}": body for i, body in enumerate(bodies)})


def cache_entries(folder):
    return sorted(folder.glob("**/feedline-entries/*"))


def cache_drafts(folder):
    return sorted(folder.glob("**/feedline-drafts/*"))
