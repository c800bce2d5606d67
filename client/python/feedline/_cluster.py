"""Which cluster reads a dataset: the caller's, or a private one, with Python workers if they are needed."""

import contextlib
import importlib.util
import os
import queue
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from _feedline_programs import PROGRAMS, missing_libraries

from . import _catalogue, _options
from ._dataset import Dataset
from ._errors import Error, InvalidError
from ._library import core
from .worker._launch import process_command

# Each process imports the user's libraries anew, and torch alone takes some hundreds of megabytes.
_MOST_PROCESSES_UNASKED = 16


def reach(
    dataset: Dataset | str,
    options: dict[str, Any],
    workers: int | None,
    plugin: Any,
    undo: contextlib.ExitStack,
) -> dict[str, Any]:
    """Completes the options with what to read and where. `undo` stops a private cluster."""
    if not isinstance(dataset, Dataset | str):
        raise InvalidError(
            f"expected a feedline.Dataset or a dataset's id, not a {type(dataset).__name__}\n"
            "  use from_indexable() for a PyTorch dataset, and Dataset.from_dict() for a pipeline"
        )
    if workers is not None and options["dispatcher"]:
        raise InvalidError("workers starts a private cluster, so give that or dispatcher, not both")
    plugins = _options.texts("plugin", plugin)
    for path in plugins:
        core.load_plugin(path)
    if workers is None and (options["dispatcher"] or os.environ.get("FEEDLINE_DISPATCHER")):
        if isinstance(dataset, str):
            return options | {"dataset": _options.text("dataset", dataset)}
        return options | {"pipeline": dataset._to_json(same_host=False).encode()}

    if isinstance(dataset, str):
        raise InvalidError(f"the dataset id {dataset!r} needs the dispatcher that it is registered with")
    if options["worker_tags"]:
        raise InvalidError("worker_tag needs a dispatcher: a private cluster's workers have no tags")
    count = None if workers is None else _options.whole("workers", workers, 1, 1024)
    cluster = _start(dataset._pipeline, count, plugins)
    undo.callback(cluster.stop)
    remote = _options.remote(cluster.address, cluster.token, None, None, None, None)
    return options | remote | {"pipeline": dataset._to_json(same_host=True).encode()}


def _steps_of(pipeline: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    source = pipeline["source"]
    yield source
    for part in source["datasets"] if source["type"] == "mix" else ():
        yield from _steps_of(part)
    yield from pipeline.get("ops", ())


def _interruptibly(start: Callable[[], core.Cluster]) -> core.Cluster:
    """Python workers may take seconds to start. A cluster that nobody awaits any more stops by itself."""
    if threading.current_thread() is not threading.main_thread():
        return start()
    outcome: queue.SimpleQueue[core.Cluster | Exception] = queue.SimpleQueue()

    def run() -> None:
        try:
            outcome.put(start())
        except Exception as error:
            outcome.put(error)

    threading.Thread(target=run, name="feedline-start", daemon=True).start()
    if isinstance(started := outcome.get(), Exception):
        raise started
    return started


def _start(pipeline: Mapping[str, Any], workers: int | None, plugins: tuple[bytes, ...]) -> core.Cluster:
    names = {step.get("op") or step["type"] for step in _steps_of(pipeline)}
    if "parquet" in names and not importlib.util.find_spec("pyarrow"):
        raise InvalidError("parquet needs a package that is missing: pip install pyarrow")
    command = []
    if names.intersection(_catalogue.NAMES):
        share = max(core.usable_cores() // _options.environment_count("LOCAL_WORLD_SIZE"), 1)
        workers = workers or min(share, _MOST_PROCESSES_UNASKED)
        command = process_command(supervisor=0, any_code=True)
    try:
        words = tuple(map(os.fsencode, command))
        return _interruptibly(lambda: core.Cluster(os.fsencode(PROGRAMS), workers or 0, plugins, words))
    except Error as error:
        if message := missing_libraries("feedline-dispatcher", "feedline-worker"):
            raise Error(message) from error
        raise
