"""One worker process. Its arguments: SUPERVISOR_PID any|imported[,MODULE]... FLAGS...

The pid is 0 in a private cluster, where `feedline up` supervises.
"""

import faulthandler
import functools
import importlib
import importlib.util
import json
import os
import signal
import sys
import traceback
from typing import NoReturn

from .. import _catalogue
from .._description import Description
from .._generated.steps import STEPS
from .._library import core
from . import _host, _imports
from ._cloud import CloudStores
from ._launch import DELIBERATE_EXIT, missing_package
from ._permissions import Permissions

# A process has about one core, so libraries must not spread over all of them. They read these as they are
# imported, which is why this module imports NumPy late.
_THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")

# Nothing can interrupt a function that hangs, and whoever started this process will start another.
_REPLACE_WHEN_STUCK = "--stuck-timeout=10"


def _offered(permissions: Permissions) -> list[str]:
    def is_allowed(step: Description) -> bool:
        if "RUNS_CODE" not in step.traits or permissions.any_code:
            return True
        return bool(permissions.modules) and "PICKLED" not in step.traits

    return [name for name in _catalogue.NAMES if is_allowed(STEPS[name]) and not missing_package(name)]


def _create(permissions: Permissions, text: bytes) -> object:
    settings = json.loads(text)
    step = _catalogue.described(settings)
    module, _, name = step.python_class.partition(":")
    make = getattr(importlib.import_module(f".{module}", __package__), name)
    return make(settings, permissions) if "RUNS_CODE" in step.traits else make(settings)


def _serve(permissions: Permissions, flags: list[str]) -> int:
    _imports.take_over(permissions.modules)
    for module in permissions.modules:
        try:
            importlib.import_module(module)
        except (Exception, SystemExit):
            traceback.print_exc()
            print(f"feedline.worker: cannot import {module}", file=sys.stderr)
            return 1
    sources, operators = _catalogue.definitions(_offered(permissions))
    plugin = core.define_steps(sources, operators, functools.partial(_create, permissions))
    _host.host_stores(CloudStores())
    return _host.run(plugin, tuple(map(os.fsencode, ["feedline-worker", _REPLACE_WHEN_STUCK, *flags])))


def main() -> NoReturn:
    supervisor, permissions, *flags = sys.argv[1:]
    code, *modules = permissions.split(",")
    del sys.argv[1:]  # the user's modules may parse it
    if int(supervisor):
        _host.end_with_parent()
        if os.getppid() != int(supervisor):
            sys.exit(1)
    # The worker awaits these itself, so they stay pending while the user's modules are imported.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    os.environ.update(dict.fromkeys(_THREAD_COUNTS, "1"))
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # or it keeps a second heap
    sys.stdout = sys.stderr  # stdout is for the worker's address, and may not be read after that
    faulthandler.enable()

    exit_code = _serve(Permissions(code == "any", tuple(modules)), flags)
    sys.stderr.flush()
    os._exit(exit_code + (DELIBERATE_EXIT if int(supervisor) else 0))  # a thread may still be in user code
