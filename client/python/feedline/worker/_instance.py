"""A step's own copy of the user's code, and the calls that make its results a function of the sample alone.

DataLoader starts new processes for each epoch, and much code relies on that: it changes what it holds in
place. So before a record is computed a second time, the copy is checked, and loaded anew if it has changed.
One that has only filled its blanks is kept, if it still gives the same results for its first records.
"""

import contextlib
import copy
import sys
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from .._errors import Error
from .._user_code._code import Mapped, unpickle
from .._user_code._seeding import seed_process, undone
from .._user_code._survey import Survey
from .._user_code._versions import names_used_by
from .._user_code._walk import Walk
from .._values._kinds import forget_classes
from . import _imports
from ._permissions import Permissions

Compute: TypeAlias = Callable[[Any, Any, int, int], Any]
"""(the code, an argument, the key, the epoch) -> a result of arrays and plain values, which is never None"""

# The generators that are seeded belong to the whole process, so user code runs on one thread at a time.
lock = threading.RLock()

_TRIALS, _MOST_REDOS, _FREE_LOADS = 16, 8, 8
_CHECKS_SHARE = 0.02  # of the time, at most, within an epoch, for code that seems harmless
_MOST_MODULES_LISTED = 16


class _Trial(NamedTuple):
    argument: Any
    key: int
    epoch: int
    result: str


class _Records:
    """A set of numbers, as bits."""

    def __init__(self) -> None:
        self._words: dict[int, int] = {}

    def add(self, number: int) -> bool:
        """Whether it is new."""
        word, bit = self._words.get(number >> 10, 0), 1 << (number & 1023)
        self._words[number >> 10] = word | bit
        return not word & bit


class Instance:
    def __init__(
        self,
        settings: Mapping[str, Any],
        permissions: Permissions,
        prepare: Callable[[Any], Any],
        compute: Compute,
    ) -> None:
        """`prepare` makes the code of what the settings name or hold."""
        self._name: str | None = settings.get("function") or settings.get("object")
        self._told: Mapping[str, Any] = settings.get("code", {})
        self._permissions, self._prepare, self._compute = permissions, prepare, compute
        if self._name:
            permissions.check(self._name)
        modules = [name.partition(":")[0] for name in names_used_by(settings)]
        with lock:
            self._imports, self._sources = _imports.choose(self._told, modules, permissions.any_code)
            self._follows_a_job = self._imports.has_run
        self._most_trials = 1 if settings.get("window") else _TRIALS
        self._survey: Survey | None = None
        self._code: Any = None
        self._epoch: int | None = None
        self._latest_epoch = self._redos = self._loads_in_epoch = 0
        self._is_cache = self._is_warm = self._is_warming = False

    def versions(self) -> tuple[tuple[str, str], ...]:
        """Names for people, and hashes. Nothing has to be imported to tell them."""
        told, versions = self._told, {}
        if "version" in told:
            versions[told["name"]] = told["version"]
        modules = {name: it.version for name, it in self._sources.items()} | told.get("modules", {})
        if len(modules) <= _MOST_MODULES_LISTED:
            versions |= {f"module {name}": version for name, version in modules.items()}
        else:  # checkpoints hold the list
            for package in {name.partition(".")[0] for name in modules}:
                own = sorted(it for it in modules.items() if it[0].partition(".")[0] == package)
                versions[f"package {package}"] = Walk().digest(own)
        for name in told.get("globals", ()):
            versions[f"global {name.replace(':', '.')}"] = told["values"][name]["version"]
        return tuple(sorted(versions.items()))

    def code(self) -> Any:
        with lock:
            self._imports.activate()
            if not self._survey:
                self._load()
            return self._code

    def unload(self) -> None:
        if self._survey:
            self._survey.close()
        self._survey = self._code = None

    def call(self, argument: Any, key: int, epoch: int, record: int) -> Any:
        """The result, or None if it must be called again: it drew from a generator that was not seeded."""
        with lock:
            self._imports.activate()
            survey = self._survey or self._load()
            if (epoch != self._epoch and self._epoch is not None) or not self._records.add(record):
                survey = self._checked(survey, epoch)
                self._records.add(record)
            self._epoch = epoch
            self._imports.has_run = True
            is_trial = len(self._trials) < self._most_trials
            kept = copy.deepcopy(argument) if is_trial else None
            result = self._call_seeded(survey, argument, key, epoch)
            if result is None or (survey.has_set_up and survey.seeders and not self._is_warm):
                self._prepare_redo(survey)
                return None
            self._redos = 0
            if is_trial:
                self._trials.append(_Trial(kept, key, epoch, Walk().digest(result)))
            return result

    def _call_seeded(self, survey: Survey, argument: Any, key: int, epoch: int) -> Any:
        had_torch = "torch" in sys.modules
        seed_process(key)
        if survey.seeders:
            result = self._call_with_generators(survey, argument, key, epoch)
        else:
            result = self._compute(self._code, argument, key, epoch)
        return None if survey.find_generators() or had_torch != ("torch" in sys.modules) else result

    def _call_with_generators(self, survey: Survey, argument: Any, key: int, epoch: int) -> Any:
        if self._is_warming:
            self._is_warming = False
            self._compute(self._code, argument, key, epoch)
            return None
        # In a trainer's own process, the code may share its generators with the trainer.
        with contextlib.nullcontext() if _imports.Imports.kept else undone(survey.generators):
            for seed in survey.seeders:
                seed(key)
            return self._compute(self._code, argument, key, epoch)

    def _prepare_redo(self, survey: Survey) -> None:
        self._redos += 1
        self._next_check = 0.0
        if self._redos > _MOST_REDOS:
            raise Error(
                "the code makes and keeps another random generator in every call, so it cannot be seeded\n"
                "  make the generator once, or draw from `np.random`"
            )
        was_warm, self._is_warm = self._is_warm, self._is_warm or survey.has_set_up
        if survey.has_set_up and survey.seeders and not survey.late and not was_warm:
            # What it sets up on first use, such as a permutation, must not depend on which sample came first.
            self._load()
            self._is_warming = True

    # ---- Loading ----

    def _load(self) -> Survey:
        """Loading may draw numbers too, as for a random split, and must draw the same on every worker."""
        while True:
            self.unload()
            self._imports.activate()
            had_torch, mapped = "torch" in sys.modules, Mapped()
            seed_process(0)
            if self._name:
                self._permissions.resolve(self._name)
            if not self._imports.take_values(self._told, self._permissions.any_code):
                self._renew_imports()
                continue
            named = self._name and self._permissions.resolve(self._name)
            self._code = self._prepare(named if self._name else unpickle(self._told, mapped))
            if had_torch != ("torch" in sys.modules):
                continue
            survey = self._survey = Survey(self._code, self._name, mapped)
            self._imports.states = survey.states | self._imports.states
            if survey.states.items() <= self._imports.states.items() or not self._follows_a_job:
                break
            self._renew_imports()
        forget_classes()
        self._records, self._next_check = _Records(), 0.0
        self._trials: list[_Trial] = []
        return survey

    def _renew_imports(self) -> None:
        self._imports, self._follows_a_job = self._imports.renewed(), False

    def _checked(self, survey: Survey, epoch: int) -> Survey:
        """The survey of a copy that may compute any record."""
        start = time.monotonic()
        if epoch <= self._latest_epoch and start < self._next_check:
            return survey
        if epoch > self._latest_epoch:
            self._latest_epoch, self._loads_in_epoch = epoch, 0
        in_modules = survey.modules_have_changed()
        has_changed = in_modules or survey.has_changed()
        if not has_changed and (self._is_cache or not survey.has_grown() or self._repeats_itself(survey)):
            self._records, is_harmless = _Records(), True
            self._is_cache |= survey.has_grown() and len(self._trials) == self._most_trials
        else:
            # A mix may repeat records all the time, and the change may be no more than a count of calls.
            self._loads_in_epoch += 1
            is_harmless = has_changed and self._loads_in_epoch > _FREE_LOADS and self._repeats_itself(survey)
            if in_modules or (not has_changed and survey.states):
                self._renew_imports()
            late, survey = survey.late, self._load()
            survey.adopt(late)
        if is_harmless and not self._redos:
            self._next_check = start + (time.monotonic() - start) / _CHECKS_SHARE
        return survey

    def _repeats_itself(self, survey: Survey) -> bool:
        for argument, key, epoch, result in self._trials:
            # Erasing the same patch twice would not show, so another key goes first.
            self._call_seeded(survey, copy.deepcopy(argument), key ^ 1 ^ 1 << 32, epoch)
            again = self._call_seeded(survey, copy.deepcopy(argument), key, epoch)
            if again is None or Walk().digest(again) != result:
                return False
        return True
