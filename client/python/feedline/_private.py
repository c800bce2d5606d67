"""Starts a loader's private cluster, with Python workers if its pipeline needs them."""

import importlib.util
import os
from collections.abc import Iterator, Mapping
from typing import Any

from _feedline_programs import PROGRAMS, missing_libraries

from . import _catalogue, _options
from ._errors import Error, InvalidError
from ._library import core
from .worker._launch import process_command, usable_cores

# Each process imports the user's libraries anew, and torch alone takes some hundreds of megabytes.
_MOST_PROCESSES_UNASKED = 16


def steps_of(pipeline: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    source = pipeline["source"]
    yield source
    for part in source["datasets"] if source["type"] == "mix" else ():
        yield from steps_of(part)
    yield from pipeline.get("ops", ())


def start_cluster(
    pipeline: Mapping[str, Any], workers: int | None, plugins: tuple[bytes, ...]
) -> core.Cluster:
    names = {step.get("op") or step["type"] for step in steps_of(pipeline)}
    if "parquet" in names and not importlib.util.find_spec("pyarrow"):
        raise InvalidError("parquet needs a package that is missing: pip install pyarrow")
    command = []
    if names.intersection(_catalogue.NAMES):
        share = max(usable_cores() // _options.environment_count("LOCAL_WORLD_SIZE"), 1)
        workers = workers or min(share, _MOST_PROCESSES_UNASKED)
        command = process_command(supervisor=0, any_code=True)
    try:
        return core.Cluster(os.fsencode(PROGRAMS), workers or 0, plugins, tuple(map(os.fsencode, command)))
    except Error as error:
        if message := missing_libraries("feedline-dispatcher", "feedline-worker"):
            raise Error(message) from error
        raise
