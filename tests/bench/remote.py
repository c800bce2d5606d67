"""Photos and Parquet from an S3 store on loopback that adds 30 ms to every request, beside local files.

A first epoch has new workers and an empty cache. It is timed from its start, with listing and indexing, and
also from its first batch, as the race is. "No cache" gives both sides one that holds only the archives'
indexes, so neither has those of the JPEGs, and a photo that is not in memory is a request.
The store shares the workers' cores, as a real one would not, so it does no more than it must.
With --apart the workers have half of the cores to themselves.
"""

import mmap
import multiprocessing
import os
import re
import selectors
import socket
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import feedline as fl
import photos
from racing import tables

sys.path.append(str(Path(__file__).parents[1] / "support"))
from clusters import Cluster
from mock_aws import aws_environment

STRETCH = 2 << 20
RANGE_HEAD = b"HTTP/1.1 206 Partial\r\nContent-Length: %d\r\nContent-Range: bytes %d-%d/*\r\n\r\n"
# With more, a worker spends its first seconds filling it with batches that another trainer might want.
MEMORY = "256M"


@dataclass
class Reply:
    due: float
    peer: socket.socket
    head: bytes
    file: int = -1
    at: int = 0
    end: int = 0


class Bucket:
    """Lists a folder, and sends ranges of its files."""

    def __init__(self, folder: Path, delay: float) -> None:
        self.folder, self.delay = folder, delay
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.open = cache(lambda name: os.open(folder / name.decode(), os.O_RDONLY))
        self.waiting: deque[Reply] = deque()

    def serve(self) -> None:
        self.selector = selectors.DefaultSelector()
        self.selector.register(self.listener, selectors.EVENT_READ, self.accept)
        while True:
            for key, _ in self.selector.select(
                self.waiting[0].due - time.monotonic() if self.waiting else None
            ):
                key.data()
            while self.waiting and self.waiting[0].due <= time.monotonic():
                self.send(self.waiting.popleft())

    def accept(self) -> None:
        peer, _ = self.listener.accept()
        peer.setblocking(False)
        self.selector.register(peer, selectors.EVENT_READ, partial(self.receive, peer))

    def receive(self, peer: socket.socket) -> None:
        """On loopback, a request arrives in one piece."""
        request, due = b"", time.monotonic() + self.delay
        with suppress(ConnectionError):
            request = peer.recv(65536)
        if asked := re.match(rb"GET /data/(\S+) .*?bytes=(\d+)-(\d+)", request, re.DOTALL):
            first, last = int(asked[2]), int(asked[3])
            head = RANGE_HEAD % (last + 1 - first, first, last)
            self.waiting.append(Reply(due, peer, head, self.open(asked[1]), first, last + 1))
        elif request:
            self.waiting.append(Reply(due, peer, self.listing()))
        else:
            self.selector.unregister(peer)
            peer.close()

    def send(self, reply: Reply) -> None:
        with suppress(OSError):  # the worker has ended
            reply.peer.send(reply.head, socket.MSG_MORE if reply.end else 0)
            self.send_body(reply)

    def send_body(self, reply: Reply, is_resumed: bool = False) -> None:
        peer = reply.peer
        try:
            while reply.at < reply.end:
                reply.at += os.sendfile(peer.fileno(), reply.file, reply.at, reply.end - reply.at)
        except BlockingIOError:
            self.selector.modify(peer, selectors.EVENT_WRITE, partial(self.send_body, reply, True))
            return
        except ConnectionError:
            pass
        if is_resumed:
            self.selector.modify(peer, selectors.EVENT_READ, partial(self.receive, peer))

    def listing(self) -> bytes:
        entry = "<Contents><Key>{}</Key><ETag>1</ETag><Size>{}</Size></Contents>"
        entries = "".join(entry.format(path.name, path.stat().st_size) for path in self.folder.iterdir())
        body = f"<ListBucketResult>{entries}</ListBucketResult>".encode()
        return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


def warm_memory(size: int) -> mmap.mmap:
    """Leaves that much free memory in the kernel's hands, for as long as the result is kept.

    A virtual machine may hand long free stretches back to its host, and whichever trial came to them would
    pay many times the usual cost. So a page of each stretch stays taken.
    """
    held = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
    for at in range(0, size, STRETCH):
        held.madvise(mmap.MADV_DONTNEED, at, STRETCH - mmap.PAGESIZE)
    return held


def rate(batches: Iterable[Any]) -> float:
    began = time.perf_counter()
    return sum(len(next(iter(batch.values()))) for batch in batches) / (time.perf_counter() - began)


def after_first_batch(loader: fl.Loader) -> float:
    batches = iter(loader)
    next(batches)
    return rate(batches)


def pictures(shards: int | None, folder: str) -> fl.Dataset:
    return photos.augmented(photos.decoded(fl.tar(f"{folder}/*.tar").shuffle(shards=shards)))


def rows(shards: int | None, folder: str) -> fl.Dataset:
    table = fl.parquet(f"{folder}/columns-*.parquet")
    return (table.shuffle(shards=shards) if shards else table).batch(8192)


ORDERS = {
    "photos": {"shuffled": partial(pictures, None), "by shards": partial(pictures, 2)},
    "Parquet": {"in order": partial(rows, None), "by shards": partial(rows, 4)},
}


def trial(
    cores: list[int],
    place: str,
    env: dict[str, str],
    measure: Callable[[fl.Loader], float],
    make: Callable[[str], fl.Dataset],
    cache_size: str = "10G",
) -> float:
    dataset = make(place)
    worker = [sys.executable, "-m", "feedline.worker"] if "parquet" in repr(dataset) else ["feedline-worker"]
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        cluster.dispatcher()
        for _ in cores:
            flags = (
                "--dispatcher",
                cluster.address,
                "--threads",
                1,
                "--memory",
                MEMORY,
                "--cache-size",
                cache_size,
            )
            cluster.server(*worker, *flags, env=env, preexec_fn=partial(os.sched_setaffinity, 0, cores))
        with (
            warm_memory(3 << 30),
            fl.Loader(dataset, dispatcher=cluster.address, token=cluster.token) as loader,
        ):
            return measure(loader)


def main() -> None:
    parser = photos.arguments(__doc__)
    parser.add_argument("--delay", type=float, default=0.03, help="seconds added to each request")
    parser.add_argument("--seconds", type=float, default=1.5, help="of each steady trial")
    parser.add_argument("--data", nargs="+", choices=ORDERS, default=[*ORDERS])
    parser.add_argument("--apart", action="store_true", help="keep all else off the workers' cores")
    parser.set_defaults(samples=8000)
    args = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))
    if args.apart:
        os.sched_setaffinity(0, cores[1::2])
        cores = cores[::2]
    with tempfile.TemporaryDirectory() as folder:
        if "photos" in args.data:
            photos.write_shards(photos.jpegs_in(args.photos, args.samples), Path(folder))
        if "Parquet" in args.data:
            tables.prepare(Path(folder))
        os.sync()  # or writing them back would fall into a trial
        store = Bucket(Path(folder), args.delay)
        multiprocessing.get_context("fork").Process(target=store.serve, daemon=True).start()
        places = {
            "local": partial(trial, cores, folder, {}),
            "S3": partial(trial, cores, "s3://data", aws_environment(store.url)),
        }

        def steadily(loader: fl.Loader) -> float:
            rate(loader)
            return photos.steady_rate(photos.endlessly(loader), args.seconds)

        def race(title: str, *how: Any) -> None:
            photos.race({f"{title}: {name}": partial(run, *how) for name, run in places.items()}, args.rounds)

        for data in args.data:
            for order, make in ORDERS[data].items():
                race(f"{data} {order}, first epoch", rate, make)
                race(f"{data} {order}, after a batch", after_first_batch, make)
        if "photos" in args.data:
            race("photos shuffled, later", steadily, ORDERS["photos"]["shuffled"])
            race("photos shuffled, later, no cache", steadily, ORDERS["photos"]["shuffled"], "1M")


if __name__ == "__main__":
    main()
