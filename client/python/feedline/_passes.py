"""Where a loader is, and where its next pass begins."""

import dataclasses
import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ._errors import InvalidError, StorageError, UnavailableError
from ._library import core
from ._stats import PartStats, Stats

# Without a limit, a loop that takes one element from each pass would get the same one for ever.
_MOST_LOOKS = 3
_TRANSIENT = (StorageError._status, UnavailableError._status)  # other failures would strike again
_COUNTS = ("elements", "samples", "bytes")


class _Place(NamedTuple):
    checkpoint: str
    stats: Stats
    begun: bool
    may_remix: bool = False


class Passes:
    """A reader's position as the caller sees it, which is one element behind while it reads ahead."""

    def __init__(self, reader: core.Reader, pool: bool, save: Callable[[], str]) -> None:
        self._reader, self._save = reader, save
        self._pool = pool
        self._held: _Place | None = None  # the caller's place, when the reader is beyond it
        self._corrections = dict.fromkeys(_COUNTS, 0)  # for what was read ahead, and never handed over
        self._restored: _Place | None = None
        self._looks = 0

    @property
    def begun(self) -> bool:
        return self._held.begun if self._held else self._reader.begun

    @property
    def _is_spent(self) -> bool:
        """Whether `take` allows no more."""
        return not self._reader.left and self.stats().elements == self._reader_stats().elements

    @property
    def only_looked(self) -> bool:
        """Whether the caller has taken just one element since a restore, and could have taken more."""
        if not self._restored or self._is_spent or (self._reader.failure and not self._held):
            return False
        then, now = self._restored.stats, self.stats()
        return (now.epoch, now.elements) == (then.epoch, then.elements + 1)

    def rule_out_look(self) -> None:
        self._restored = None

    def take_over(self, earlier: "Passes") -> None:
        """Goes on from where another reader of the same dataset is."""
        stats = earlier.stats()
        if self._pool:
            self._reader.set_epoch(stats.epoch)
        else:
            self._reader.restore(checkpoint := earlier.save())
            self._held = _Place(checkpoint, stats, begun=True) if earlier.begun else None
        earlier._drop_held()
        self._reader.left = earlier._reader.left
        self._corrections = {name: getattr(stats, name) for name in _COUNTS}
        self._restored, self._looks = earlier._restored, earlier._looks

    def start_over(self, epoch: int, take: int) -> None:
        self._reader.set_epoch(epoch)
        self._drop_held()
        self._reader.left, self._restored = take, None

    def begin(self, keeper: object) -> Iterator[Any]:
        """The next pass. It keeps `keeper` alive."""
        if self._reader.failure in _TRANSIENT and not self._held:
            self._forget_failure()
            self.rule_out_look()
        if not self._is_spent:
            self._undo_look()
            if self.begun:
                self.set_epoch(self.stats().epoch + 1)
            elif self._held:
                self.restore(self._held.checkpoint)
        self._forget_failure()
        return self._reader.begin_pass(keeper)

    def length(self) -> int | None:
        if not self.begun and not self._held:
            self._forget_failure()
        return self._reader.length()

    def set_epoch(self, epoch: int) -> None:
        self._undo_look()
        if epoch != self.stats().epoch or self.begun:
            self._reader.set_epoch(epoch)
            self._drop_held()
            self._restored = None

    def save(self) -> str:
        held = self._held
        return held.checkpoint if held else self._save()

    def place_read(self) -> tuple[int, ...]:
        """Sets the element that was last read apart from all others. It begins with the epoch."""
        stats = self._reader_stats()
        place = {} if self._pool else json.loads(self._save())
        if not place or "stream" in place:
            return stats.epoch, stats.elements
        return stats.epoch, *(int(place[name]) for name in ("seed", "position", "skip"))

    def remix(self, checkpoint: str) -> None:
        self.restore(checkpoint, may_remix=True)

    def restore(self, checkpoint: str, may_remix: bool = False) -> None:
        self._reader.restore(checkpoint, may_remix)
        self._drop_held()
        self._restored, self._looks = _Place(checkpoint, self.stats(), begun=False, may_remix=may_remix), 0

    def stats(self) -> Stats:
        held, stats = self._held, self._reader_stats()
        if not held:
            return stats
        behind = {name: getattr(held.stats, name) for name in (*_COUNTS, "epoch", "position", "parts")}
        return dataclasses.replace(stats, **behind)

    def read_ahead(self, elements: Iterator[Any], start: Callable[[Any], Any]) -> Iterator[tuple[Any, bool]]:
        """Yields `start(element)`, which was called a step early, and whether it is the pass's last."""
        before = self._place()
        try:
            coming = [start(next(elements))]
        except StopIteration:
            return
        while coming:
            self._held = before  # a signal handler may save, or Ctrl-C strike, during a wait
            current, after = coming.pop(), self._place()
            failure: Exception | None = None
            try:
                coming.append(start(next(elements)))
            except StopIteration:
                pass
            except Exception as error:
                failure = error  # it comes after the element before it
            self._held = before = after
            yield current, not (coming or failure)
            if self._held is not after:
                raise InvalidError("this iterator is out of date: the loader has since been moved")
            if failure:
                self._held = None
                raise failure
        self._held = None

    def _place(self) -> _Place:
        return _Place(self._save(), self._reader_stats(), self._reader.begun)

    def _reader_stats(self) -> Stats:
        stats = Stats(*self._reader.stats())
        counts = {name: getattr(stats, name) + change for name, change in self._corrections.items()}
        parts = {
            name or str(at): PartStats(samples, tokens, passes)
            for at, (name, samples, tokens, passes) in enumerate(self._reader.parts())
        }
        return dataclasses.replace(stats, parts=parts, **counts)

    def _drop_held(self) -> None:
        if self._held:
            handed, read = self._held.stats, self._reader_stats()
            self._reader.left += read.elements - handed.elements
            for name in _COUNTS:
                self._corrections[name] += getattr(handed, name) - getattr(read, name)
            self._held = None

    def _undo_look(self) -> None:
        if self._restored and self.only_looked and (looks := self._looks) < _MOST_LOOKS:
            self.restore(self._restored.checkpoint, self._restored.may_remix)
            self._looks = looks + 1

    def _forget_failure(self) -> None:
        """Lets the caller try again from the same position."""
        if self._reader.failure and self._pool:
            self._reader.set_epoch(self.stats().epoch)
        elif self._reader.failure:
            self._reader.restore(self._save())
