"""Feeds an epoch through a dispatcher and two workers, kills one of them halfway, and checks what arrived.

Without an argument it feeds Fashion-MNIST (Zalando Research, MIT licence) from Debian's package
dataset-fashion-mnist. Feedline's programs must be on PATH; `./dev demo` sees to both.
"""

import argparse
import gzip
import json
import struct
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
SIDE = 28
BATCH_SIZE = 250
LONGEST_PASS_SECONDS = 20


class Cluster(ExitStack):
    """A dispatcher and two workers. Its buffers are small, so that work is left to do when a worker dies."""

    def start(self, *command: str) -> subprocess.Popen[str]:
        process = self.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        self.callback(process.terminate)
        return process

    def serve(self, *command: str) -> tuple[subprocess.Popen[str], str]:
        process = self.start(*command, "--log-level", "warning")
        address = next(lines_of(process)).removeprefix("listening on ")
        print(f"started {command[0]} on {address}")
        return process, address

    def launch(self) -> None:
        _, self.address = self.serve("feedline-dispatcher", "--listen", "127.0.0.1:0")
        worker = "feedline-worker", "--dispatcher", self.address, "--memory", "8M"
        self.workers = [self.serve(*worker) for _ in range(2)]

    def read(self, pipeline: Path, *flags: str) -> subprocess.Popen[str]:
        where = "--dispatcher", self.address
        return self.start("feedline", "read", str(pipeline), *where, "--prefetch", "4M", *flags)

    def read_and_kill(self, pipeline: Path, elements: int, *flags: str) -> Iterator[str]:
        for count, line in enumerate(lines_of(self.read(pipeline, *flags))):
            if count == elements // 2:
                worker, address = self.workers[0]
                worker.kill()
                print(f"killed the worker on {address} with SIGKILL, after {count} of {elements} elements")
            yield line


def lines_of(process: subprocess.Popen[str]) -> Iterator[str]:
    """If the process fails, so does the demo: it has said why on stderr."""
    for line in process.stdout or ():
        yield line.rstrip("\n")
    if process.wait():
        sys.exit(process.returncode)


def write_npy(path: Path, dtype: str, shape: tuple[int, ...], data: bytes) -> None:
    header = repr({"descr": dtype, "fortran_order": False, "shape": shape}).ljust(117) + "\n"
    path.write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data)


def write_fashion_mnist(folder: Path, images: bytes, labels: bytes) -> Path:
    count = len(labels)
    write_npy(folder / "image.npy", "|u1", (count, SIDE * SIDE), images)
    write_npy(folder / "label.npy", "|u1", (count,), labels)
    write_npy(folder / "number.npy", "<i4", (count,), struct.pack(f"<{count}i", *range(count)))
    source = {"type": "npy", "fields": {name: f"{name}.npy" for name in ("image", "label", "number")}}
    ops = [{"op": "shuffle"}, {"op": "batch", "size": BATCH_SIZE}]
    pipeline = folder / "pipeline.json"
    pipeline.write_text(json.dumps({"source": source, "ops": ops}))
    return pipeline


def count_fashion_mnist(cluster: Cluster) -> bool:
    # IDX files: a header of 16 or 8 bytes, then the items.
    images = gzip.decompress((FASHION_MNIST / "train-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((FASHION_MNIST / "train-labels-idx1-ubyte.gz").read_bytes())[8:]
    folder = Path(cluster.enter_context(tempfile.TemporaryDirectory()))
    pipeline = write_fashion_mnist(folder, images, labels)
    print(f"feeding Fashion-MNIST's {len(labels)} images, shuffled, in batches of {BATCH_SIZE}")

    arrivals: Counter[int] = Counter()
    damaged = 0
    for line in cluster.read_and_kill(pipeline, len(labels) // BATCH_SIZE, "--format", "jsonl"):
        batch = json.loads(line)
        arrivals.update(batch["number"])
        for number, image, label in zip(batch["number"], batch["image"], batch["label"], strict=True):
            original = images[number * SIDE * SIDE : (number + 1) * SIDE * SIDE]
            damaged += (bytes(image), label) != (original, labels[number])

    times = Counter(min(arrivals[number], 2) for number in range(len(labels)))
    print(f"arrived once: {times[1]}, missing: {times[0]}, repeated: {times[2]}, damaged: {damaged}")
    return times[1] == len(labels) == arrivals.total() and not damaged


def compare_passes(cluster: Cluster, pipeline: Path) -> bool:
    """Nothing is known of this pipeline's samples, so an undisturbed pass says what should arrive."""
    print(f"feeding {pipeline} undisturbed, for an epoch or {LONGEST_PASS_SECONDS} s")
    expected = []
    reader, start = cluster.read(pipeline, "--format", "digest"), time.monotonic()
    for digest in lines_of(reader):
        expected.append(digest)
        if time.monotonic() - start > LONGEST_PASS_SECONDS:
            reader.terminate()
            break

    print(f"feeding those {len(expected)} elements again")
    flags = "--format", "digest", "--take", str(len(expected))
    arrived = list(cluster.read_and_kill(pipeline, len(expected), *flags))
    same = sum(first == second for first, second in zip(expected, arrived, strict=False))
    print(f"arrived once, in order, byte for byte: {same} of {len(expected)}")
    return arrived == expected


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipeline", nargs="?", type=Path, help="a pipeline's JSON file")
    pipeline = parser.parse_args().pipeline
    if not pipeline and not FASHION_MNIST.is_dir():
        parser.error(f"name a pipeline, or put Fashion-MNIST's train-*.gz files in {FASHION_MNIST}")
    with Cluster() as cluster:
        cluster.launch()
        intact = compare_passes(cluster, pipeline) if pipeline else count_fashion_mnist(cluster)
    return 0 if intact else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
