"""Loader: reads a dataset from a cluster, epoch after epoch."""

from __future__ import annotations

import functools
import json
import math
import os
import sys
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import TracebackType
from typing import Any, Literal

from . import _checkpoint_file, _options, _pipelines
from ._clusters import _cluster
from ._clusters._connection import Connection
from ._clusters._ranks import Ranks
from ._dataset import Dataset
from ._errors import Error, InvalidError, warn
from ._frameworks import _device, _misuse
from ._library import core
from ._passes import Passes
from ._settings import Path
from ._stats import Stats
from ._user_code._late_changes import LateChanges

_PREFETCH = "256M"  # the library's own default, which it fits to the cgroups


class Loader(_misuse.NotADataLoader):
    """Iterates over a dataset's elements. Each pass is the next epoch, also after a `break`.

    Elements are dicts of arrays that are the caller's own, or tuples where Python code made tuples. Warnings
    go to the logger "feedline". Close the loader, or use it in `with`, to free the cluster at once.

    Args:
        dataset: A `Dataset`, or the id of one that is registered with the dispatcher.
        dispatcher: "HOST:PORT"; by default FEEDLINE_DISPATCHER, and without that a private cluster.
        workers: Starts a private cluster of this many worker processes. With 0, the work is done in this
            process, and functions run on the thread that reads, where a debugger reaches them.
        output: The kind of tensor that elements hold.
        device: Where elements arrive, such as "cuda". It implies output="torch", unless that is "jax".
        collate_fn: Makes each batch from the list of its samples, in this process, with seeded generators.
        seed: With the epoch, it decides the order and every random draw.
        epoch: The first epoch to read.
        epochs: How many to read; later passes are empty. By default there is always another.
        take: Stops after this many elements in all.
        checkpoint: A file to resume from if it exists. It is replaced when the loader is closed, unless an
            exception other than KeyboardInterrupt or SystemExit ends its `with`.
        remix: Lets a mix have other weights, parts or `samples` than that file's, as in `load_state_dict`.
        distributed: Takes the rank and their number from torch.distributed or JAX, once that has started.
            The ranks on all hosts share one private cluster, with `workers` processes on each host.
        rank: In step s, this rank gets element s * world_size + rank.
        world_size: How many ranks. A job of several processes must give both, or `distributed`.
        tail: How ranks divide an epoch's end. "even" gives equal steps and every sample, "drop" only full
            steps, and with "uneven" some ranks end a step sooner.
        job: A name for the job, to share it as a pool or to keep it apart from others.
        pool: Shares each epoch of the named job with its other clients, first come, first served.
        transfer: "auto", "tcp", "shm" or a plugin's.
        compression: "zstd", for slow links.
        plugin: Shared objects to load, here and in a private cluster's workers.
        worker_tag: Uses only the workers that have all these tags.
        keep_alive: Seconds of silence after which the dispatcher forgets this client; 0 is never.
        timeout: Seconds without a dispatcher or a usable worker after which to fail; 0 is never.
        split_timeout: Work that has run for this many seconds on two workers fails the epoch; 0 is never.
        prefetch: The size of the buffer, in bytes or as "64M". The default is cut to an eighth of the
            cgroups' limit on memory, if that is less.
        step_time: Seconds to pause after each element, as a trainer would.
        token: The cluster's secret; by default FEEDLINE_TOKEN.
        token_file: A file that holds the secret.
        tls_cert: This client's certificate, as a PEM file.
        tls_key: That certificate's private key.
        tls_ca: The authority that signed the cluster's certificates.
    """

    def __init__(
        self,
        dataset: Dataset | str,
        *,
        dispatcher: str | None = None,
        workers: int | None = None,
        output: Literal["numpy", "torch", "jax"] = "numpy",
        device: Any = None,
        collate_fn: Callable[..., Any] | None = None,
        seed: int = 0,
        epoch: int = 0,
        epochs: int | None = None,
        take: int | None = None,
        checkpoint: Path | None = None,
        remix: bool = False,
        distributed: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        tail: Literal["even", "drop", "uneven"] = "even",
        job: str | None = None,
        pool: bool = False,
        transfer: str = "auto",
        compression: Literal["zstd"] | None = None,
        plugin: Path | Iterable[Path] = (),
        worker_tag: str | Iterable[str] = (),
        keep_alive: float = 30,
        timeout: float = 60,
        split_timeout: float | None = None,
        prefetch: int | str = _PREFETCH,
        step_time: float = 0,
        token: str | None = None,
        token_file: Path | None = None,
        tls_cert: Path | None = None,
        tls_key: Path | None = None,
        tls_ca: Path | None = None,
    ) -> None:
        self._arguments = {name: it for name, it in locals().items() if name != "self"}
        _misuse.check_process(world_size, pool)
        self._ranks = Ranks(rank, world_size, pool, distributed)
        options: dict[str, object] = {
            "seed": _options.whole("seed", seed),
            "epoch": _options.whole("epoch", epoch),
            "epochs": None if epochs is None else _options.whole("epochs", epochs, least=1),
            "tail": _options.tail(tail),
            "job": _options.text("job", job),
            "pool": bool(pool),
            "transfer": _options.text("transfer", transfer),
            "compression": _options.text("compression", compression),
            "worker_tags": _options.texts("worker_tag", worker_tag),
            "keep_alive": _options.seconds_or_never("keep_alive", keep_alive),
            "timeout": _options.seconds_or_never("timeout", timeout),
            "split_timeout": _options.seconds("split_timeout", 0 if split_timeout is None else split_timeout),
            "prefetch": None if prefetch == _PREFETCH else _options.size("prefetch", prefetch),
            **_options.remote(dispatcher, token, token_file, tls_cert, tls_key, tls_ca),
        }
        self._take = _options.MOST if take is None else _options.whole("take", take)
        self._step_time = _options.seconds("step_time", step_time)
        self._checkpoint = _options.path("checkpoint", checkpoint)
        if pool and self._checkpoint:
            raise InvalidError("a pool has no checkpoint: the dispatcher keeps its progress")
        saved = _checkpoint_file.read(self._checkpoint) if self._checkpoint else None
        output = "torch" if device is not None and output == "numpy" else output
        from ._values._elements import Collated, Elements  # they import NumPy, which a worker must do late

        batch = _pipelines.batch_step(dataset) or {}
        last_step = batch if isinstance(dataset, Dataset) else None
        self._collated = None if collate_fn is None else Collated(output, collate_fn, last_step)
        callbacks = (self._collated or Elements(output, last_step)).callbacks()
        options["unstacked"] = collate_fn is not None
        self._mover = None if device is None else _device.mover(device, output)
        self._follow: Callable[[Iterator[tuple[Any, bool]]], Iterator[Any]] | None = None  # Accelerate's
        self._is_pool = bool(pool)
        self._late_changes = LateChanges(dataset._pipeline if isinstance(dataset, Dataset) else None)
        self._batch_size, self._tail = batch.get("size"), "drop" if batch.get("drop_remainder") else tail
        # What a pool has handed over is gone for good, and a stream's next element may be hours away.
        self._may_read_ahead = not pool and not _pipelines.is_stream(dataset)

        most = self._take
        self._connection = Connection(
            _cluster.Request(dataset, options, workers, plugin),
            self._ranks,
            distributed,
            lambda options: core.Reader(options, most, *callbacks, warn),
        )
        self._release = weakref.finalize(self, self._connection.close)
        try:
            if saved is not None:
                self._connection.move("remix" if remix else "restore", saved)
        except Error as error:
            self._release()
            raise type(error)(f"{self._checkpoint}: {error}") from None

    @property
    def _passes(self) -> Passes:
        return self._connection.passes()

    def __iter__(self) -> Iterator[Any]:
        """Begins the next pass. Iterators from earlier passes can no longer be used."""
        _misuse.check_callers(sys._getframe().f_back, self._ranks.current()[1])
        if self._follow:
            return self._follow(self._steps())
        return (element for element, _ in self._steps()) if self._mover else self._begin()

    def _begin(self) -> Iterator[Any]:
        self._ranks.check()
        self._late_changes.check()
        _misuse.check_process(self._arguments["world_size"], self._is_pool, self._connection.pid)
        elements = self._connection.passes(to_read=True).begin(self)
        if self._collated:
            passes, ranks = self._passes, self._ranks.current()
            elements = self._collated.collate(elements, lambda: (*passes.place_read(), *ranks))
        return _paced(elements, self._step_time) if self._step_time else elements

    def __len__(self) -> int:
        """How many elements this rank gets in a whole epoch. It may wait for the files to be indexed.

        Raises TypeError where only reading would tell, as after a filter.
        """
        length = self._connection.passes(to_read=True).length()
        if length is None:
            raise TypeError("this loader has no len(): only reading tells how many elements an epoch has")
        return min(length, self._take)

    def __bool__(self) -> bool:
        return True

    @property
    def epoch(self) -> int:
        """The epoch that the loader is in. It moves on when a pass ends, or after a `break` at the next."""
        return self.stats().epoch

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass this epoch. The epoch of a state just loaded keeps its position."""
        self._connection.move("set_epoch", _options.whole("epoch", epoch))

    def state_dict(self) -> dict[str, Any]:
        """The position after the last element handed over: small, JSON-able, and the same on every rank.

        Any thread may ask, and so may a signal handler, also after `close`.
        """
        state: dict[str, Any] = json.loads(self._passes.save())
        return state

    def load_state_dict(self, state_dict: Mapping[str, Any], remix: bool = False) -> None:
        """Makes the next pass resume there. The cluster, the ranks and the batch size may all differ.

        With `remix`, so may the weights, the parts and the `samples` of a mix. Each part goes on from its own
        place, matched by name, and a new one starts at its beginning.

        If that pass is left at its first element, as by `next(iter(loader))`, the next starts there again.
        """
        try:
            text = json.dumps(dict(state_dict))
        except (TypeError, ValueError):
            raise InvalidError(f"expected what state_dict() returned, not {state_dict!r:.100}") from None
        self._connection.move("remix" if remix else "restore", text)

    def stats(self) -> Stats:
        """Counts, and the time spent waiting. Any thread may ask, also after `close`."""
        return self._passes.stats()

    def close(self) -> None:
        """Leaves the job, and stops a private cluster. Elements that were handed over stay valid."""
        try:
            is_open = self._release.alive and os.getpid() == self._connection.pid
            if self._checkpoint and is_open and not self._passes.only_looked:
                _checkpoint_file.replace(self._checkpoint, self._passes.save())
        finally:
            self._release()

    def __enter__(self) -> Loader:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if isinstance(error, Exception):
            self._checkpoint = None  # the last element may not have been trained on
        self.close()

    def __reduce__(self) -> Any:
        """A distributed loader that has yet to read can go to ranks that are spawned."""
        if (moves := self._connection.early_moves) is None:
            raise TypeError(f"a Loader cannot be pickled: save its state_dict(){_misuse.RIGHT_WAYS}")
        return functools.partial(Loader, **self._arguments), (), moves

    def __setstate__(self, moves: list[tuple[str, Any]]) -> None:
        for move in moves:
            self._connection.move(*move)

    # ---- For trainers ----

    def _steps(self) -> Iterator[tuple[Any, bool]]:
        """Begins the next pass, in which each element comes with whether it is known to be the last."""
        elements, mover = self._begin(), self._mover or _device.Mover()
        if self._may_read_ahead:
            steps = self._passes.read_ahead(elements, mover.start)
        else:
            steps = ((mover.start(element), False) for element in elements)
        return ((mover.finish(started), is_last) for started, is_last in steps)

    def _start_over(self) -> None:
        self._connection.passes(to_read=True).start_over(int(self._arguments["epoch"]), self._take)

    def _steps_left(self) -> int:
        """In this epoch, of a loader that has a length."""
        steps, stats = len(self), self.stats()
        left = (stats.length or 0) - stats.position
        if self._batch_size:
            exact = left / (self._batch_size * self._ranks.current()[1])
        else:
            exact = left * steps / (stats.length or 1)
        return min(math.floor(exact) if self._tail == "drop" else math.ceil(exact), steps)


def _paced(elements: Iterator[Any], seconds: float) -> Iterator[Any]:
    for element in elements:
        yield element
        time.sleep(seconds)
