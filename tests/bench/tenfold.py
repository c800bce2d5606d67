"""CPU time and peak memory at a usual size and at ten times that, for each thing that has a limit.

Each run has a new dispatcher, worker and reader. Time is the sum of theirs, and memory the largest of their
peak resident sets. Needs Feedline's programs on PATH, and Pillow.
"""

import argparse
import base64
import contextlib
import io
import json
import random
import re
import resource
import socket
import struct
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from growth import address_of, start, usage_of
from PIL import Image
from reporting import hardware, print_head, print_row

Pipeline = dict[str, Any]
HELLO = struct.pack("<HHII8s", 1, 0, 5, 0, b"FEEDLINE") + b"\x82\1\1\2\1"


def pipeline(source: Pipeline, *ops: Pipeline, batch: int = 256) -> Pipeline:
    return {"source": source, "ops": [*ops, {"op": "batch", "size": batch}]}


def counting(stop: int, *ops: Pipeline, batch: int = 256) -> Pipeline:
    return pipeline({"type": "range", "stop": stop}, *ops, batch=batch)


def files(folder: Path, count: int) -> Pipeline:
    for i in range(count):
        (folder / f"{i}.txt").write_text("line\n" * 10)
    return pipeline({"type": "lines", "files": "*.txt"}, {"op": "shuffle"})


def fields(folder: Path, count: int) -> Pipeline:
    names = [f"feature_{i}" for i in range(count)]
    (folder / "a.csv").write_text(",".join(names) + "\n" + (",".join(["1"] * count) + "\n") * 2000)
    return pipeline({"type": "csv", "files": "a.csv", "fields": {name: {"dtype": "int32"} for name in names}})


def moved_fields(folder: Path, count: int) -> Pipeline:
    table = fields(folder, count)["source"]
    renamed = {name: name.upper() for name in table["fields"]}
    return pipeline(
        table, {"op": "rename", "fields": renamed}, {"op": "select", "fields": [*renamed.values()][::-1]}
    )


def operators(folder: Path, count: int) -> Pipeline:
    casts = [{"op": "cast", "field": "id", "dtype": ("int32", "int64")[i % 2]} for i in range(count)]
    return counting(200_000, *casts)


def record_size(folder: Path, megabytes: int) -> Pipeline:
    (folder / "a.txt").write_text(("x" * (megabytes << 20) + "\n") * 20)
    return pipeline({"type": "lines", "files": "a.txt"}, batch=1)


def image_size(folder: Path, megapixels: int) -> Pipeline:
    side = int(megapixels**0.5 * 1000)
    Image.effect_noise((side // 8,) * 2, 60).resize((side, side)).convert("RGB").save(
        data := io.BytesIO(), "JPEG"
    )
    for i in range(10):
        (folder / f"{i}.jpg").write_bytes(data.getvalue())
    decode, resize = {"op": "decode_image", "field": "data"}, {"op": "resize", "field": "data", "size": 224}
    return pipeline({"type": "files", "files": "*.jpg"}, decode, resize)


def batch_size(folder: Path, size: int) -> Pipeline:
    with (folder / "a.bin").open("wb") as file:
        file.truncate(size * 20 * 2048)
    return pipeline({"type": "tokens", "files": "a.bin", "dtype": "uint16", "length": 1024}, batch=size)


def pipeline_size(folder: Path, megabytes: int) -> Pipeline:
    pickle = base64.b64encode(random.randbytes(megabytes * 3 << 18)).decode()
    (folder / "a.csv").write_text("a\n1\n")
    return pipeline({"type": "csv", "files": "a.csv", "missing": [pickle]})


def connections(folder: Path, count: int) -> Pipeline:
    return counting(1000)


CASES: dict[Callable[[Path, int], Pipeline], tuple[int, str]] = {
    files: (1000, "files of 10 lines, shuffled"),
    fields: (300, "fields in 2,000 rows of CSV"),
    moved_fields: (300, "such fields, all renamed and selected"),
    operators: (20, "operators on 200,000 samples"),
    record_size: (1, "MiB in each of 20 records"),
    image_size: (4, "megapixels in each of 10 JPEGs, resized"),
    batch_size: (1000, "samples of 2 KiB in each of 20 batches"),
    pipeline_size: (5, "MiB of base64 in a pipeline"),
    connections: (1000, "other connections to the dispatcher"),
}


@contextlib.contextmanager
def connected(address: str, count: int) -> Iterator[None]:
    host, _, port = address.rpartition(":")
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            connection = stack.enter_context(socket.create_connection((host, int(port))))
            connection.sendall(HELLO)
            if connection.recv(4096)[0] != HELLO[0]:
                raise SystemExit("a connection was refused")
        yield


def measure(folder: Path, idle_connections: int) -> tuple[float, float]:
    servers = [start("feedline-dispatcher", "--listen", "127.0.0.1:0", "--db", folder / "state.db")]
    usages = []
    try:
        where = "--dispatcher", address_of(servers[0])
        servers.append(start("feedline-worker", *where, "--cache-dir", folder / "cache", "--threads", "2"))
        with connected(where[1], idle_connections):
            reader = start("feedline", "read", folder / "pipeline.json", *where)
            summary = reader.stdout.read() if reader.stdout else ""
            usages.append(usage_of(reader))
        if reader.returncode or not re.search(r"samples +[1-9]", summary):
            raise SystemExit("the reader failed")
    finally:
        for server in reversed(servers):
            server.terminate()
            usages.append(usage_of(server))
    return sum(seconds for seconds, _ in usages), max(peak for _, peak in usages)


def write_input(case: Callable[[Path, int], Pipeline], folder: Path, size: int) -> None:
    (folder / "pipeline.json").write_text(json.dumps(case(folder, size)))


def run(case: Callable[[Path, int], Pipeline], size: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        # In another process, because a child's peak memory is never less than its parent's.
        with ProcessPoolExecutor(1) as writer:
            writer.submit(write_input, case, Path(folder), size).result()
        return measure(Path(folder), size if case is connections else 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[case.__name__ for case in CASES])
    only = parser.parse_args().only
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    print(hardware())
    print_head("usual size", "CPU s", "at ten times", "MiB", "at ten times")
    for case, (size, what) in CASES.items():
        if not only or case.__name__ in only:
            (seconds, peak), (more_seconds, higher_peak) = run(case, size), run(case, size * 10)
            print_row(
                f"{size:,} {what}",
                f"{seconds:.2f}",
                f"{more_seconds:.2f}",
                f"{peak:.0f}",
                f"{higher_peak:.0f}",
            )


if __name__ == "__main__":
    main()
