"""Reading parts of Parquet files' footers, which may be far longer than the row groups that they describe.

In file order one long read serves many groups, but in a shuffle it may serve one. So reading more than is
wanted takes credit. That comes from what such reads have served, and a little from all data that is decoded.
"""

import collections
import threading
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from ._table_files import Stream

Extent: TypeAlias = tuple[int, int]

_MOST_HELD_BYTES, _MOST_HELD = 4 << 20, 256  # beside the latest
_SHORT_FOOTER_BYTES = 64 << 10  # which is read whole in any case
_LEAST_AHEAD_BYTES, _MOST_AHEAD_BYTES = 256 << 10, 1 << 20
_DATA_FOR_CREDIT = 16
_LOCKS = 64  # so that the threads which come to a file together share a long read


class _Held(NamedTuple):
    file: int
    start: int
    data: memoryview


class FooterReader:
    def __init__(self) -> None:
        self._lock, self._reading = threading.Lock(), [threading.Lock() for _ in range(_LOCKS)]
        self._held: collections.deque[_Held] = collections.deque()
        self._held_bytes, self._credit = 0, _MOST_HELD_BYTES

    def note_decoded(self, size: int) -> None:
        self._earn(size // _DATA_FOR_CREDIT)

    def _earn(self, credit: int) -> None:
        with self._lock:
            self._credit = min(self._credit + credit, _MOST_HELD_BYTES)

    def _find(self, file: int, extents: Sequence[Extent], found: dict[Extent, bytes]) -> list[Extent]:
        """Adds those that are held, and returns the others."""
        with self._lock:
            own = [it for it in self._held if it.file == file]
        for start, end in extents:
            for _, first, data in own:
                if first <= start and end <= first + len(data):
                    found[start, end] = bytes(data[start - first : end - first])
                    break
        return [it for it in extents if it not in found]

    def _hold(self, file: int, stream: Stream, extent: Extent) -> memoryview:
        data = stream.at(extent[0], extent[1] - extent[0])
        with self._lock:
            while self._held_bytes > _MOST_HELD_BYTES or len(self._held) > _MOST_HELD:
                self._held_bytes -= len(self._held.popleft().data)
            self._held.append(_Held(file, extent[0], data))
            self._held_bytes += len(data)
        return data

    def _spend(self, footer: Extent, wanted: Extent) -> Extent | None:
        """As much around what is wanted as there is credit for, if that is worth a read."""
        with self._lock:
            start, end = footer
            if end - start > max(self._credit, _SHORT_FOOTER_BYTES):
                start, end = wanted[0], min(wanted[0] + min(self._credit, _MOST_AHEAD_BYTES), end)
                if self._credit < _LEAST_AHEAD_BYTES or end <= wanted[1]:
                    return None
            self._credit = max(self._credit - (end - start), 0)
        return start, end

    def read(self, file: int, stream: Stream, footer_start: int, extents: Sequence[Extent]) -> list[bytes]:
        """It may read on from the last of them."""
        stream, found = Stream(stream.file), {it: b"" for it in extents if it[0] == it[1]}
        with self._reading[file % _LOCKS]:
            missing = self._find(file, extents, found)
            self._earn(2 * sum(map(len, found.values())))
            if missing and (more := self._spend((footer_start, stream.size), missing[-1])):
                self._hold(file, stream, more)
                missing = self._find(file, missing, found)
        stream.expect(missing)
        found |= {it: bytes(self._hold(file, stream, it)) for it in missing}
        return [found[it] for it in extents]
