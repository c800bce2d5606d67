"""`python -m feedline.worker`: runs a worker process for each core, and replaces those that crash."""

import argparse
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import NoReturn

from _feedline_programs import missing_libraries, program_path

from .. import _options
from .._errors import InvalidError
from .._library import core
from ._launch import DELIBERATE_EXIT, process_command

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_AWAITED = {*_STOP_SIGNALS, signal.SIGCHLD}
_LEAST_SECONDS_BETWEEN_STARTS = 0.5
_PYTHON_BYTES = 112 << 20  # in each process, for the interpreter, pyarrow and a table that it is decoding


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 1024:
        raise argparse.ArgumentTypeError(f"expected a number from 1 to 1024, not {text!r}")
    return int(text)


def _size(text: str) -> int:
    try:
        return _options.size("it", text)
    except InvalidError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m feedline.worker",
        usage="%(prog)s --dispatcher HOST:PORT [--import MODULE]... [--allow-code] [flags]",
        description="Runs Feedline workers that can also run Python: a process for each core.",
        epilog="It takes all other flags of feedline-worker too: see feedline-worker --help.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "--import",
        dest="modules",
        metavar="MODULE",
        action="append",
        default=[],
        help="let pipelines run what this module or package defines; may be repeated",
    )
    add("--allow-code", action="store_true", help="let pipelines run any code, as this user")
    add("--threads", metavar="N", type=_count, help="compute threads in all; by default one for each core")
    add("--processes", metavar="N", type=_count, help="by default one for each thread")
    add("--memory", metavar="SIZE", type=_size, help="for finished work and Python itself, in all")
    add("--listen", metavar="HOST:PORT", help="unless the port is 0, the processes take consecutive ones")
    add("--advertise", metavar="HOST[:PORT]", help="likewise")
    add("--event-log", metavar="FILE", help="processes after the first write FILE.1, FILE.2 and so on")
    return parser


def _nth_address(address: str, number: int) -> str:
    host, _, port = address.rpartition(":")
    has_port = host and port.isdecimal() and (":" not in host or host.endswith("]"))
    return f"{host}:{int(port) + number}" if has_port and int(port) else address


def _memory_for_blocks(share: int) -> int:
    return max(share - _PYTHON_BYTES, share // 8, 1 << 20)


def _own_flags(flags: argparse.Namespace, number: int, processes: int) -> list[str]:
    """The flags that differ between processes."""
    values = {
        "--threads": max((flags.threads + processes - 1 - number) // processes, 1),
        "--memory": flags.memory and _memory_for_blocks(flags.memory // processes),
        "--listen": flags.listen and _nth_address(flags.listen, number),
        "--advertise": flags.advertise and _nth_address(flags.advertise, number),
        "--event-log": flags.event_log and (f"{flags.event_log}.{number}" if number else flags.event_log),
    }
    return [word for flag, value in values.items() if value for word in (flag, str(value))]


class _Supervisor:
    def __init__(self, commands: Sequence[list[str]]) -> None:
        self._due = [(0.0, command) for command in commands]
        self._running: dict[int, tuple[float, list[str]]] = {}
        self._exit_code: int | None = None  # set once it is stopping

    def run(self) -> int:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
        while self._running or self._due:
            self._start_due()
            event = signal.sigtimedwait(_AWAITED, 0.05) if self._due else signal.sigwaitinfo(_AWAITED)
            if event and event.si_signo in _STOP_SIGNALS:
                from_terminal = event.si_code > 0  # which has told the whole process group
                self._stop(0, None if from_terminal else event.si_signo)
            self._reap()
        return self._exit_code or 0

    def _start_due(self) -> None:
        now = time.monotonic()
        for due, command in self._due:
            if due <= now:
                pid = os.posix_spawn(command[0], command, os.environ, setsigmask=())
                self._running[pid] = now, command
        self._due = [entry for entry in self._due if entry[0] > now]

    def _stop(self, exit_code: int, tell: int | None) -> None:
        self._exit_code = self._exit_code or exit_code
        self._due.clear()
        if tell:
            for pid in self._running:
                os.kill(pid, tell)

    def _reap(self) -> None:
        while self._running and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] in self._running:
                self._handle_end(ended[0], os.waitstatus_to_exitcode(ended[1]))

    def _handle_end(self, pid: int, status: int) -> None:
        started, command = self._running.pop(pid)
        stopping = self._exit_code is not None
        if status == DELIBERATE_EXIT:
            return
        if status - DELIBERATE_EXIT in (1, 2):
            self._stop(status - DELIBERATE_EXIT, None if stopping else signal.SIGTERM)
        elif not stopping:
            cause = f"was ended by {signal.strsignal(-status)!r}" if status < 0 else f"exited with {status}"
            print(f"feedline.worker: process {pid} {cause}; starting another", file=sys.stderr, flush=True)
            self._due.append((started + _LEAST_SECONDS_BETWEEN_STARTS, command))


def main() -> NoReturn:
    flags, shared = _parser().parse_known_args()
    if message := missing_libraries("feedline-worker"):
        sys.exit(message)
    flags.threads = flags.threads or core.usable_cores()
    processes = flags.processes or flags.threads

    # Have the flags checked once, not by every process.
    check = [program_path("feedline-worker"), *shared, *_own_flags(flags, 0, processes), "--version"]
    checked = subprocess.run(check, stdout=None if "--version" in shared else subprocess.DEVNULL, check=False)
    if checked.returncode or "--version" in shared:
        sys.exit(checked.returncode)

    start = [*process_command(os.getpid(), flags.allow_code, flags.modules), *shared]
    sys.exit(_Supervisor([start + _own_flags(flags, number, processes) for number in range(processes)]).run())
