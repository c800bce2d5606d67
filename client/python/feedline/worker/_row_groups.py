"""Keeps decoded row groups, since Parquet can only be decoded a group at a time.

Reading in order needs only the latest few, in memory. An exact shuffle jumps between all of them, and would
decode a group for nearly every row. So a group that is wanted again soon after it was evicted is written,
decoded, to a temporary file and mapped: from then on its rows cost a page of that file.
"""

import collections
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import pyarrow as pa

from ._arrow import Getter, getter

_MEMORY_BYTES = 256 << 20
_MOST_FILES = 1 << 14  # a process may have some 65,000 mappings
_DISK_SHARE_LEFT_FREE = 0.1


class _Group(NamedTuple):
    getters: dict[str, Getter]
    size: int


def _group(batch: Any) -> _Group:
    return _Group(dict(zip(batch.schema.names, map(getter, batch.columns), strict=True)), batch.nbytes)


class RowGroups:
    def __init__(self, count: int, decode: Callable[[int], Any]) -> None:
        self._decode = decode
        self._soon = 4 * count  # a random row is in a given group about once in `count` reads
        self._lock = threading.Lock()
        self._reads = 0
        self._in_memory: collections.OrderedDict[int, _Group] = collections.OrderedDict()
        self._on_disk: collections.OrderedDict[int, _Group] = collections.OrderedDict()
        self._evicted_at: dict[int, int] = {}
        self._warned = False

    def get(self, number: int) -> dict[str, Getter]:
        with self._lock:
            self._reads += 1
            for kept in (self._in_memory, self._on_disk):
                if number in kept:
                    kept.move_to_end(number)
                    return kept[number].getters
            batch = self._decode(number)
            thrashing = number in self._evicted_at and self._reads - self._evicted_at[number] < self._soon
            return ((thrashing and self._keep_on_disk(number, batch)) or self._keep(number, batch)).getters

    def _keep(self, number: int, batch: Any) -> _Group:
        room = _MEMORY_BYTES - batch.nbytes - sum(group.size for group in self._in_memory.values())
        while room < 0 and self._in_memory:
            evicted, group = self._in_memory.popitem(last=False)
            self._evicted_at[evicted] = self._reads
            room += group.size
        self._in_memory[number] = _group(batch)
        return self._in_memory[number]

    def _keep_on_disk(self, number: int, batch: Any) -> _Group | None:
        try:
            disk = shutil.disk_usage(tempfile.gettempdir())
            if (
                disk.free - batch.nbytes < disk.total * _DISK_SHARE_LEFT_FREE
                or len(self._on_disk) >= _MOST_FILES
            ):
                if self._on_disk:
                    self._on_disk.popitem(last=False)  # so that groups that are done with make way
                raise OSError(f"{tempfile.gettempdir()} has no room for them")
            self._on_disk[number] = _group(_through_file(batch))
        except OSError as error:
            if not self._warned:
                print(
                    f"feedline.worker: parquet is decoding row groups again and again: {error}\n"
                    "  shuffle with `shards`, or point TMPDIR at a larger disk",
                    file=sys.stderr,
                )
            self._warned = True
        return self._on_disk.get(number)


def _through_file(batch: Any) -> Any:
    """The file has no name, so it ends with the batch or with the process."""
    with tempfile.TemporaryFile() as file:
        with pa.ipc.new_file(file, batch.schema) as writer:
            writer.write_batch(batch)
        file.flush()
        with pa.memory_map(f"/proc/self/fd/{file.fileno()}") as mapped:
            return pa.ipc.open_file(mapped).get_batch(0)
