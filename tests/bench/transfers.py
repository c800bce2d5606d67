"""What each transfer, compression and TLS cost, beside a bare loopback socket.

One worker feeds one reader batches of 8 MiB of token ids. Needs NumPy, openssl, and
Feedline's programs on PATH.
"""

import argparse
import contextlib
import json
import os
import resource
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

FILE_BYTES = 256 << 20
BATCH_BYTES = 8 << 20
SERVER_TLS = ["--tls-cert=host.pem", "--tls-key=host.key"]
CLIENT_TLS = ["--tls-ca=host.pem"]


def make_data() -> None:
    ids = np.random.default_rng(0).zipf(1.2, FILE_BYTES // 4) % 50_000
    ids.astype(np.int32).tofile("tokens.bin")
    source = {"type": "tokens", "files": ["tokens.bin"], "dtype": "int32", "length": BATCH_BYTES // 4 // 32}
    Path("pipeline.json").write_text(json.dumps({"source": source, "ops": [{"op": "batch", "size": 32}]}))
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    subprocess.run(
        [*certify.split(), "-keyout", "host.key", "-out", "host.pem"], check=True, capture_output=True
    )


@contextlib.contextmanager
def server(*command: str) -> Iterator[str]:
    words = [*command, "--listen=localhost:0", "--log-level=warning"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()


def feedline(server_flags: list[str], reader_flags: list[str], epochs: int) -> float:
    with (
        server("feedline-dispatcher", *server_flags) as address,
        server("feedline-worker", f"--dispatcher={address}", "--cache-dir=cache", *server_flags),
    ):
        began = time.monotonic()
        read = ["feedline", "read", "pipeline.json", f"--dispatcher={address}", f"--epochs={epochs}"]
        subprocess.run([*read, *reader_flags], check=True, stdout=subprocess.DEVNULL)
        return time.monotonic() - began


def bare_socket(epochs: int) -> float:
    batches, sent, room = epochs * FILE_BYTES // BATCH_BYTES, os.urandom(BATCH_BYTES), bytearray(BATCH_BYTES)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        sender, (receiver, _) = socket.create_connection(listener.getsockname()), listener.accept()

    def send() -> None:
        with sender:
            for _ in range(batches):
                sender.sendall(sent)

    began = time.monotonic()
    threading.Thread(target=send).start()
    with receiver:
        while receiver.recv_into(room, BATCH_BYTES, socket.MSG_WAITALL):
            pass
    return time.monotonic() - began


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def measure(run: Callable[[int], float], epochs: int) -> tuple[float, float]:
    gigabytes, cpu_before = epochs * FILE_BYTES / 1e9, cpu_seconds()
    return gigabytes / run(epochs), (cpu_seconds() - cpu_before) / gigabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="runs of each setup (default 3)")
    repeats = parser.parse_args().repeats
    setups: dict[str, tuple[Callable[[int], float], int]] = {
        "a bare socket": (bare_socket, 12),
        "`shm`": (partial(feedline, [], ["--transfer=shm"]), 12),
        "`tcp`": (partial(feedline, [], ["--transfer=tcp"]), 12),
        "`tcp`, zstd": (partial(feedline, [], ["--transfer=tcp", "--compression=zstd"]), 2),
        "`shm`, TLS": (partial(feedline, SERVER_TLS, ["--transfer=shm", *CLIENT_TLS]), 12),
        "`tcp`, TLS": (partial(feedline, SERVER_TLS, ["--transfer=tcp", *CLIENT_TLS]), 1),
    }
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        make_data()
        print(f"{len(os.sched_getaffinity(0))} cores; medians of {repeats}\n")
        print("| transfer | GB/s | CPU seconds a GB |\n|---|---|---|")
        for name, setup in setups.items():
            rate, cost = map(statistics.median, zip(*(measure(*setup) for _ in range(repeats)), strict=True))
            print(f"| {name} | {rate:.2f} | {cost:.2f} |", flush=True)


if __name__ == "__main__":
    main()
