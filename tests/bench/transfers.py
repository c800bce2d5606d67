"""What each transfer, compression and TLS cost, beside a bare loopback socket.

`transfers`: one worker feeds one reader, and the CPU time is that of every process.
`reader`: 1 or 64 workers feed one reader by tcp, and the CPU time is the reader's alone.

Batches are 8 MiB of token ids. Needs NumPy, openssl, and Feedline's programs on PATH.
"""

import argparse
import contextlib
import json
import os
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cpu
import numpy as np

FILE_BYTES = 256 << 20
BATCH_BYTES = 8 << 20
LINKS = 16  # to the one file, so that an epoch has work for every worker
SERVER_TLS = ["--tls-cert=host.pem", "--tls-key=host.key"]
CLIENT_TLS = ["--tls-ca=host.pem"]


def make_data() -> None:
    ids = np.random.default_rng(0).zipf(1.2, FILE_BYTES // 4) % 50_000
    ids.astype(np.int32).tofile("tokens.bin")
    for number in range(LINKS):
        os.link("tokens.bin", f"link-{number}.bin")
    for name, files in ("pipeline.json", "tokens.bin"), ("long.json", "link-*.bin"):
        source = {"type": "tokens", "files": [files], "dtype": "int32", "length": BATCH_BYTES // 4 // 32}
        Path(name).write_text(json.dumps({"source": source, "ops": [{"op": "batch", "size": 32}]}))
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


@contextlib.contextmanager
def cluster(flags: list[str], workers: int = 1, *worker_flags: str) -> Iterator[str]:
    """Gives the flag that names its dispatcher."""
    with contextlib.ExitStack() as servers:
        where = f"--dispatcher={servers.enter_context(server('feedline-dispatcher', *flags))}"
        for _ in range(workers):
            servers.enter_context(
                server("feedline-worker", where, "--cache-dir=cache", *flags, *worker_flags)
            )
        yield where


def feedline(server_flags: list[str], reader_flags: list[str], epochs: int) -> float:
    with cluster(server_flags) as where:
        began = time.monotonic()
        read = ["feedline", "read", "pipeline.json", where, f"--epochs={epochs}"]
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
    return time.process_time() + cpu.of_ended_children()


def measure(run: Callable[[int], float], epochs: int) -> tuple[float, float]:
    gigabytes, cpu_before = epochs * FILE_BYTES / 1e9, cpu_seconds()
    return gigabytes / run(epochs), (cpu_seconds() - cpu_before) / gigabytes


def compare_transfers(repeats: int) -> None:
    setups: dict[str, tuple[Callable[[int], float], int]] = {
        "a bare socket": (bare_socket, 12),
        "`shm`": (partial(feedline, [], ["--transfer=shm"]), 12),
        "`tcp`": (partial(feedline, [], ["--transfer=tcp"]), 12),
        "`tcp`, zstd": (partial(feedline, [], ["--transfer=tcp", "--compression=zstd"]), 2),
        "`shm`, TLS": (partial(feedline, SERVER_TLS, ["--transfer=shm", *CLIENT_TLS]), 12),
        "`tcp`, TLS": (partial(feedline, SERVER_TLS, ["--transfer=tcp", *CLIENT_TLS]), 12),
    }
    print("| transfer | GB/s | CPU seconds a GB |\n|---|---|---|")
    for name, setup in setups.items():
        rate, cost = map(statistics.median, zip(*(measure(*setup) for _ in range(repeats)), strict=True))
        print(f"| {name} | {rate:.2f} | {cost:.2f} |", flush=True)


def count_sockets(pid: int) -> int:
    try:
        return sum(os.readlink(fd).startswith("socket:") for fd in Path(f"/proc/{pid}/fd").iterdir())
    except OSError:  # one was closed meanwhile
        return 0


def measure_reader(flags: list[str], epochs: int) -> tuple[int, float, float]:
    """Its connections to workers, GB a second, and its CPU seconds for a GB."""
    read = ["feedline", "read", "long.json", "--transfer=tcp", f"--epochs={epochs}", "--log-level=warning"]
    gigabytes, sockets, began, cpu_before = (
        epochs * LINKS * FILE_BYTES / 1e9,
        0,
        time.monotonic(),
        cpu.of_ended_children(),
    )
    with subprocess.Popen([*read, *flags], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as reader:
        while reader.poll() is None:
            sockets = max(sockets, count_sockets(reader.pid))
            time.sleep(0.05)
    if reader.returncode:
        raise subprocess.CalledProcessError(reader.returncode, read)
    cost = (cpu.of_ended_children() - cpu_before) / gigabytes
    return sockets - 1, gigabytes / (time.monotonic() - began), cost


def compare_connections(repeats: int, epochs: int) -> None:
    print("| transfer | connections | GB/s | the reader's CPU seconds a GB |\n|---|---|---|---|")
    for name, server_flags, reader_flags in ("`tcp`", [], []), ("`tcp`, TLS", SERVER_TLS, CLIENT_TLS):
        for workers in 1, 64:
            with cluster(server_flags, workers, "--threads=1", "--memory=128M") as where:
                runs = [measure_reader([where, *reader_flags], epochs) for _ in range(repeats)]
            connections, rate, cost = map(statistics.median, zip(*runs, strict=True))
            print(f"| {name} | {connections:.0f} | {rate:.2f} | {cost:.3f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", nargs="?", choices=["transfers", "reader"], default="transfers")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each setup (default 3)")
    parser.add_argument("--epochs", type=int, default=3, help="of 4 GiB, in a run of `reader` (default 3)")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        make_data()
        print(f"{len(os.sched_getaffinity(0))} cores; medians of {arguments.repeats}\n")
        if arguments.table == "transfers":
            compare_transfers(arguments.repeats)
        else:
            compare_connections(arguments.repeats, arguments.epochs)


if __name__ == "__main__":
    main()
