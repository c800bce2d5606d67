"""Starts the programs that Feedline's package holds, and names the system libraries that they lack.

This stands outside the package so that a program starts without importing it.
"""

import os
import re
import signal
import subprocess
import sys

PROGRAMS = os.path.join(os.path.dirname(os.path.abspath(__file__)), "feedline", "bin")
_IRREGULAR_NAMES = {
    "libjpeg.so.62": "libjpeg62-turbo",
    "libjpeg.so.8": "libjpeg-turbo8",
    "libz.so.1": "zlib1g",
}


def program_path(name: str) -> str:
    return os.path.join(PROGRAMS, name)


def debian_package(library: str) -> str:
    """By Debian's rule, libfoo.so.1 is in libfoo1, libfoo2.so.1 in libfoo2-1."""
    stem, _, version = library.lower().replace("_", "-").partition(".so.")
    return _IRREGULAR_NAMES.get(library, f"{stem}-{version}" if stem[-1].isdigit() else stem + version)


def missing_libraries(*programs: str) -> str | None:
    """What to install so that these programs can start, or None if they lack nothing."""
    missing: set[str] = set()
    for program in programs:
        # With this variable, the dynamic linker lists the libraries and runs nothing. So does ldd.
        environment = {**os.environ, "LD_TRACE_LOADED_OBJECTS": "1"}
        trace = subprocess.run([program_path(program)], env=environment, capture_output=True, check=False)
        missing.update(re.findall(r"(\S+) => not found", os.fsdecode(trace.stdout)))
    return advice(sorted(missing)) if missing else None


def advice(libraries: list[str]) -> str:
    return (
        f"Feedline needs {', '.join(libraries)}, which this system lacks. On Debian or Ubuntu:\n"
        f"  sudo apt install {' '.join(map(debian_package, libraries))}"
    )


def _exec(name: str) -> None:
    if message := missing_libraries(name):
        sys.exit(message)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(program_path(name), [name, *sys.argv[1:]])


def feedline() -> None:
    if os.environ.get("FEEDLINE_PYTHON") != "":
        os.environ["FEEDLINE_PYTHON"] = sys.executable  # for Parquet and Python steps
    _exec("feedline")


def dispatcher() -> None:
    _exec("feedline-dispatcher")


def worker() -> None:
    _exec("feedline-worker")
