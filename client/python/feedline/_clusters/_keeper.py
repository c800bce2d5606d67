"""A process that keeps part of a job's cluster running for as long as any of the job's ranks lives.

A rank cannot do that itself, since it may end before the others. The head keeper runs the dispatcher. Each
rank holds a connection to it, which the kernel closes however the rank ends, and it stops with the last. The
other keepers each run a host's workers, and stop with the head. All messages are lines of JSON.
"""

import asyncio
import collections
import contextlib
import hmac
import json
import os
import secrets
import socket
import sys
import threading
from collections.abc import Iterator
from typing import Any

from _feedline_programs import PROGRAMS

from .._errors import Error
from .._library import core
from .._user_code._code import names_file
from ._addresses import is_loopback

TICKET_FILE = "feedline-ticket"
_GREETING_SECONDS, _TICKET_SECONDS, _STOP_SECONDS = 30, 600, 5


def keep_alive(connection: Any) -> None:
    """A host that loses power closes nothing. This notices within two minutes."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in (socket.TCP_KEEPIDLE, 60), (socket.TCP_KEEPINTVL, 10), (socket.TCP_KEEPCNT, 6):
        connection.setsockopt(socket.IPPROTO_TCP, option, value)


def encode(message: object) -> bytes:
    return json.dumps(message).encode() + b"\n"


def _start(settings: dict[str, Any], *flags: str) -> core.Cluster:
    host = f"[{settings['host']}]" if ":" in settings["host"] else settings["host"]
    plugins, command = (tuple(map(os.fsencode, settings.get(name, ()))) for name in ("plugins", "command"))
    words = tuple(map(os.fsencode, [f"--listen={host}:0", *flags]))
    token = settings.get("token")
    return core.Cluster(os.fsencode(PROGRAMS), settings.get("workers", 0), plugins, command, words, token)


def _report(message: object) -> None:
    os.write(sys.stdout.fileno(), encode(message))


class _Pipelines:
    """For each dataset that is being read, the first rank's pipeline, and the files of its large pickles."""

    def __init__(self) -> None:
        self._held: dict[str, tuple[bytes, contextlib.ExitStack]] = {}
        self._readers = collections.Counter[str]()

    def hold(self, key: str, text: bytes) -> bytes:
        if key not in self._held:
            files = contextlib.ExitStack()

            def reopen(value: dict[str, Any]) -> dict[str, Any]:
                if names_file(value):
                    files.callback(os.close, descriptor := os.open(value["file"], os.O_RDONLY))
                    value["file"] = f"/proc/{os.getpid()}/fd/{descriptor}"
                return value

            self._held[key] = json.dumps(json.loads(text, object_hook=reopen)).encode(), files
        self._readers[key] += 1
        return self._held[key][0]

    def release(self, key: str) -> None:
        self._readers[key] -= 1
        if not self._readers[key]:
            self._held.pop(key)[1].close()


class _Head:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._cluster = _start(settings, "--workers=0", "--shared")
        self._host = settings["host"]
        # Whoever reaches the job's store may read the ticket, so it admits each rank just once, and early.
        self._ticket, self._awaited = secrets.token_hex(16), set(range(settings["size"]))
        self._places: set[str] = set()
        self._pipelines = _Pipelines()
        self._members = 1  # the rank that started it counts until it has had time to connect
        self._all_left = asyncio.Event()
        self._keepers: dict[asyncio.StreamWriter, asyncio.Task[bytes]] = {}

    async def run(self) -> None:
        server = await asyncio.start_server(self._serve, self._host, 0, backlog=socket.SOMAXCONN)
        _report({"host": self._host, "port": server.sockets[0].getsockname()[1], **self._offer_ticket()})
        asyncio.get_running_loop().call_later(_TICKET_SECONDS, self._awaited.clear)
        await asyncio.to_thread(sys.stdin.read)
        self._leave()
        await self._all_left.wait()
        server.close()
        for keeper in self._keepers:  # first, or their workers would complain of the dispatcher's end
            keeper.write(b"\n")
        if self._keepers:
            await asyncio.wait(self._keepers.values(), timeout=_STOP_SECONDS)
        self._cluster.stop()
        os._exit(0)

    def _offer_ticket(self) -> dict[str, str]:
        """On one host, it lies in a file that only this user can open."""
        if not is_loopback(self._host):
            return {"ticket": self._ticket}
        os.write(file := os.memfd_create(TICKET_FILE), self._ticket.encode())
        return {"ticket_file": f"/proc/{os.getpid()}/fd/{file}"}

    def _leave(self) -> None:
        self._members -= 1
        if not self._members:
            self._all_left.set()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        faults = OSError, EOFError, ValueError, TypeError, KeyError, RecursionError, asyncio.TimeoutError
        with contextlib.closing(writer), contextlib.suppress(*faults):
            keep_alive(writer.get_extra_info("socket"))
            greeting = json.loads(await asyncio.wait_for(reader.readline(), _GREETING_SECONDS))
            if hmac.compare_digest(greeting["secret"], self._cluster.token):
                self._keepers[writer] = asyncio.create_task(reader.read(1))
                await self._keepers[writer]
            elif hmac.compare_digest(greeting["secret"], self._ticket):
                self._awaited.remove(greeting["rank"])
                await self._serve_rank(greeting["place"], reader, writer)

    async def _serve_rank(
        self, place: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        is_first = place not in self._places
        self._places.add(place)
        self._members += 1
        try:
            writer.write(
                encode({"address": self._cluster.address, "token": self._cluster.token, "first": is_first})
            )
            while line := await reader.readline():
                request = json.loads(line)
                if "size" in request:
                    text = self._pipelines.hold(request["key"], await reader.readexactly(request["size"]))
                    writer.write(text + b"\n")
                else:
                    self._pipelines.release(request["key"])
        finally:
            self._leave()


@contextlib.contextmanager
def _reporting_failure() -> Iterator[None]:
    with contextlib.suppress(BrokenPipeError):  # the rank has ended meanwhile
        try:
            yield
        except (Error, OSError) as error:
            _report({"error": str(error)})


def _keep_workers(settings: dict[str, Any]) -> None:
    started: list[core.Cluster] = []

    @_reporting_failure()
    def start() -> None:
        started.append(_start(settings, f"--join={settings['address']}"))
        _report({})

    with socket.create_connection(tuple(settings["head"])) as head:
        keep_alive(head)
        head.sendall(encode({"secret": settings["token"]}))
        # If the job ends first, the workers would wait for their dispatcher for ever.
        threading.Thread(target=start, daemon=True).start()
        with contextlib.suppress(OSError):
            head.recv(1)
        for cluster in started:
            cluster.stop()


def main() -> None:
    if os.fork():
        os._exit(0)  # so that the rank has no child to wait for, and what ends its children spares this
    if not (line := sys.stdin.readline()):
        return
    with _reporting_failure():
        if "head" in (settings := json.loads(line)):
            _keep_workers(settings)
        else:
            asyncio.run(_Head(settings).run())
