"""How CPU time and peak memory grow with the number of records.

For each source and size, a new dispatcher and worker index the files, shuffle them and feed one reader.
Memory is each process's peak resident set, which counts mapped indexes and shared blocks, and is never
less than this script's own. Needs Feedline's programs on PATH.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

FIELDS = {"id": {"dtype": "int64"}, "score": {"dtype": "float32"}, "name": {"dtype": "string"}}
RECORDS_IN_A_FILE = 250_000

ROWS: dict[str, Callable[[int], str]] = {
    "lines": lambda i: f"this is line number {i}\n",
    "csv": lambda i: f'{i},{i % 1000 / 8},"name, {i}"\n',
    "jsonl": lambda i: f'{{"id": {i}, "score": {i % 1000 / 8}, "name": "name {i}"}}\n',
}


def write_pipeline(folder: Path, kind: str, records: int) -> Path:
    for first in range(0, records, RECORDS_IN_A_FILE):
        with (folder / f"{first:012}.data").open("w") as file:
            file.write("id,score,name\n" if kind == "csv" else "")
            file.writelines(map(ROWS[kind], range(first, min(first + RECORDS_IN_A_FILE, records))))
    source = {"type": kind, "files": "*.data", **({} if kind == "lines" else {"fields": FIELDS})}
    path = folder / "pipeline.json"
    path.write_text(json.dumps({"source": source, "ops": [{"op": "shuffle"}, {"op": "batch", "size": 1024}]}))
    return path


def start(*command: str | Path) -> subprocess.Popen[str]:
    return subprocess.Popen([*command, "--log-level", "warning"], stdout=subprocess.PIPE, text=True)


def address_of(server: subprocess.Popen[str]) -> str:
    assert server.stdout
    return str(server.stdout.readline().split()[-1])


def usage_of(process: subprocess.Popen[str]) -> tuple[float, float]:
    """Waits for its end, and gives its CPU seconds and peak MiB."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure(folder: Path, kind: str, records: int) -> list[tuple[float, float]]:
    pipeline = write_pipeline(folder, kind, records)
    servers = [start("feedline-dispatcher", "--listen", "127.0.0.1:0", "--db", folder / "state.db")]
    usages = []
    try:
        where = "--dispatcher", address_of(servers[0])
        servers.append(start("feedline-worker", *where, "--cache-dir", folder / "cache", "--memory", "64M"))
        reader = start("feedline", "read", pipeline, *where, "--prefetch", "16M")
        usages.append(usage_of(reader))
        if not reader.stdout or f"samples   {records}\n" not in reader.stdout.read():
            raise SystemExit("the reader did not get every record")
    finally:
        for server in reversed(servers):
            server.terminate()
            usages.append(usage_of(server))
    return usages


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, nargs="+", default=[1, 3, 10])
    parser.add_argument("--sources", choices=ROWS, nargs="+", default=list(ROWS))
    options = parser.parse_args()
    print("| source | records | CPU s | µs a record | reader MiB | worker MiB | dispatcher MiB |")
    print("|---" * 7 + "|")
    for kind in options.sources:
        for millions in options.millions:
            with tempfile.TemporaryDirectory() as folder:
                usages = measure(Path(folder), kind, int(millions * 1e6))
            seconds = sum(cpu for cpu, _ in usages)
            peaks = " | ".join(f"{peak:.0f}" for _, peak in usages)
            print(
                f"| {kind} | {millions:g} M | {seconds:.1f} | {seconds / millions:.2f} | {peaks} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
