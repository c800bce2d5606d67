"""`distributed=True`: the one private cluster of a job, which _keeper.py runs.

No rank waits for another to come. The first starts the head and names it in the process group's store, and
the first on each set of cores starts workers there. A rank stays a member until its process ends.
"""

import contextlib
import dataclasses
import hashlib
import itertools
import json
import os
import socket
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .._errors import Error, UnavailableError, warn
from .._user_code._code import names_file, to_text
from ..worker._launch import python_command
from . import _addresses
from ._group import Group
from ._keeper import TICKET_FILE, encode, keep_alive

_START_SECONDS, _CONNECT_SECONDS = 60, 10


@dataclasses.dataclass(frozen=True)
class Workers:
    """What a host's workers are like. Loaders that need the same share a cluster."""

    count: int | None
    run_python: bool
    plugins: tuple[bytes, ...]


def _without_pickles(value: dict[str, Any]) -> dict[str, Any]:
    """Pickles of equal code differ from process to process, and their versions do not."""
    has_version = "version" in value or "modules" in value
    pickled = ("zlib", "file", "sizes", "pickle", "sources") if has_version else ()
    return {name: member for name, member in value.items() if name not in pickled}


def _with_content(value: dict[str, Any]) -> dict[str, Any]:
    if names_file(value):
        value["zlib"] = to_text(Path(value.pop("file")).read_bytes())
    return value


@dataclasses.dataclass
class Membership:
    connection: socket.socket
    address: str
    token: str
    # Told to the head with the next request, since a loader may be collected in the middle of one.
    _releases: list[str] = dataclasses.field(default_factory=list)

    def agree_on(self, pipeline: bytes, undo: contextlib.ExitStack) -> bytes:
        """The text by which other ranks read the same dataset. Ranks share work only under one text."""
        steps = json.loads(pipeline, object_hook=_without_pickles)
        key = hashlib.sha256(json.dumps(steps, sort_keys=True).encode()).hexdigest()
        if not _addresses.is_loopback(self.connection.getsockname()[0]):
            pipeline = json.dumps(json.loads(pipeline, object_hook=_with_content)).encode()
        with _lock, self.connection.makefile("rb") as stream, contextlib.suppress(OSError):
            while self._releases:
                self.connection.sendall(encode({"key": self._releases.pop()}))
            self.connection.sendall(encode({"key": key, "size": len(pipeline)}) + pipeline)
            if agreed := stream.readline():
                undo.callback(self._releases.append, key)
                return agreed
        raise UnavailableError(f"the job's cluster at {self.address} has gone, with its host")


_lock = threading.Lock()
_memberships: dict[Workers, Membership] = {}


def _leave_all() -> None:
    """A fork is no rank, and must not keep the cluster alive."""
    while _memberships:
        _memberships.popitem()[1].connection.close()


os.register_at_fork(after_in_child=_leave_all)


def join(group: Group, workers: Workers, settings: dict[str, Any]) -> Membership | None:
    """`settings` are for a keeper of workers. None if the store has gone, with the rank that served it."""
    with _lock:
        # A store may outlive the ranks, when torchrun restarts them.
        name = f"feedline/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}/{workers}"
        keys = (f"{name}/{attempt}" for attempt in itertools.count())
        try:
            while workers not in _memberships:
                _try_head(group, next(keys), workers, settings)
        except RuntimeError as error:
            warn(f"this rank shares no work, since it cannot reach the process group's store: {error}")
        return _memberships.get(workers)


def _try_head(group: Group, key: str, workers: Workers, settings: dict[str, Any]) -> None:
    """Joins the head of that key, unless it is out of reach. Data never depends on which rank shares what."""
    if group.claim(f"{key}/claimed"):
        with _keeper({"host": _addresses.for_job(group), "size": group.size}) as head:
            group.put(key, json.dumps(head))
            welcome, connection = _greet(head, group.rank, workers)
    else:
        head = json.loads(group.get(key, _START_SECONDS))
        try:
            welcome, connection = _greet(head, group.rank, workers)
        except OSError as error:
            warn(
                f"cannot join the job's cluster at {head['host']}, so another starts: {error}\n"
                "  if that address is on the wrong network, name the right interface in GLOO_SOCKET_IFNAME"
            )
            return
    if welcome.pop("first"):
        own_host = connection.getsockname()[0]
        with _keeper(settings | welcome | {"host": own_host, "head": [head["host"], head["port"]]}):
            pass
    _memberships[workers] = Membership(connection, **welcome)


def _place(workers: Workers) -> str:
    """Ranks in one place would start the same workers. Slurm may bind each to cores of its own."""
    host = Path("/proc/sys/kernel/random/boot_id").read_text(), os.readlink("/proc/self/ns/net")
    return repr((host, None if workers.count else sorted(os.sched_getaffinity(0))))


def _ticket(head: dict[str, Any]) -> str:
    if "ticket" in head:
        return str(head["ticket"])
    if not os.readlink(head["ticket_file"]).startswith(f"/memfd:{TICKET_FILE}"):
        raise FileNotFoundError("its keeper has ended")
    return Path(head["ticket_file"]).read_text()


def _greet(head: dict[str, Any], rank: int, workers: Workers) -> tuple[dict[str, Any], socket.socket]:
    with contextlib.ExitStack() as undo:
        connection = undo.enter_context(
            socket.create_connection((head["host"], head["port"]), _CONNECT_SECONDS)
        )
        keep_alive(connection)
        connection.sendall(encode({"secret": _ticket(head), "rank": rank, "place": _place(workers)}))
        with connection.makefile("rb") as stream:
            if not (welcome := stream.readline()):
                raise ConnectionError(f"it no longer admits rank {rank}")
        connection.settimeout(None)
        undo.pop_all()
        return json.loads(welcome), connection


@contextlib.contextmanager
def _keeper(settings: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Starts one, and gives its report. Secrets go through a pipe, since anyone can read a command line."""
    pipe = subprocess.PIPE
    command = python_command("feedline._clusters._keeper")
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0, start_new_session=True) as process:
        assert process.stdin and process.stdout
        process.stdin.write(encode(settings))
        report = json.loads(process.stdout.readline() or '{"error": "its keeper ended early: see stderr"}')
        if "error" in report:
            raise Error(f"cannot start the job's cluster: {report['error']}")
        yield report
