"""Workers with uneven loads on one host: fixed thread counts beside a shared pool.

make starts each worker, and the worker stops once its own dataset has been read. Needs Pillow, make, and
Feedline's programs on PATH.
"""

import argparse
import io
import json
import os
import random
import re
import statistics
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import cpu
from PIL import Image

LOADS = {"a": 10, "b": 3, "c": 2, "d": 1}  # shards a core
PHOTOS_IN_SHARD = 400

MAKEFILE = """\
all: {workers}
{workers}:
\t+@feedline-worker --tag $@ --threads $(THREADS) --event-log $@.jsonl --log-level warning >/dev/null & \\
\tfeedline read $@.json --worker-tag $@ >/dev/null; code=$$?; kill $$!; wait $$! && exit $$code
"""


class Result(NamedTuple):
    seconds: float
    cpu_percent: float
    saturation_percent: float
    oversubscribed_percent: float
    peak_jobs: float


def make_data(folder: Path, cores: int) -> None:
    noise = Image.frombytes("RGB", (160, 120), random.Random(0).randbytes(160 * 120 * 3))
    photo = io.BytesIO()
    noise.resize((800, 600), Image.Resampling.BICUBIC).save(photo, "JPEG", quality=90)
    with tarfile.open(folder / "shard.tar", "w") as shard:
        for number in range(PHOTOS_IN_SHARD):
            member = tarfile.TarInfo(f"{number}.jpg")
            member.size = len(photo.getvalue())
            shard.addfile(member, io.BytesIO(photo.getvalue()))
    # Small outputs keep the readers, which hold no slots, off the cores.
    ops = [
        {"op": "decode_image", "field": "jpg"},
        {"op": "resize", "field": "jpg", "size": [32, 32]},
        {"op": "batch", "size": 10},
    ]
    for worker, load in LOADS.items():
        for number in range(load * cores):
            os.link(folder / "shard.tar", folder / f"{worker}-{number}.tar")
        source = {"type": "tar", "files": [f"{worker}-*.tar"]}
        (folder / f"{worker}.json").write_text(json.dumps({"source": source, "ops": ops}))
    (folder / "Makefile").write_text(MAKEFILE.format(workers=" ".join(LOADS)))


def measure(command: list[str], folder: Path, env: dict[str, str], cores: int) -> Result:
    began, cpu_before = time.monotonic(), cpu.of_ended_children()
    subprocess.run(command, cwd=folder, env=env, check=True)
    seconds, cpu_seconds = time.monotonic() - began, cpu.of_ended_children() - cpu_before

    logs = sorted(folder.glob("*.jsonl"))
    report = subprocess.check_output(
        ["feedline", "jobserver", "report", f"--slots={cores}", *logs], text=True
    )
    for log in logs:
        log.unlink()
    figures = re.search(r"saturation +(\S+)%\noversubscribed +(\S+)%.* (\d+) running", report)
    if not figures:
        raise SystemExit(f"unexpected report:\n{report}")
    return Result(seconds, 100 * cpu_seconds / seconds / cores, *map(float, figures.groups()))


def compare(folder: Path, env: dict[str, str], cores: int, repeats: int) -> None:
    even = max(cores // len(LOADS), 1)
    setups = {
        f"fixed, {even} each": ["make", f"-j{cores}", f"THREADS={even}"],
        f"fixed, {cores} each": ["make", f"-j{cores}", f"THREADS={cores}"],
        f"pool of {cores}": ["feedline", "jobserver", f"--slots={cores}", "--", "make", f"THREADS={cores}"],
    }
    print(f"{cores} cores; loads of {':'.join(map(str, LOADS.values()))}; medians of {repeats}\n")
    print("| threads | seconds | CPU busy | saturation | oversubscribed | peak jobs |")
    print("|---|---|---|---|---|---|")
    for name, command in setups.items():
        runs = [measure(command, folder, env, cores) for _ in range(repeats)]
        median = Result(*map(statistics.median, zip(*runs, strict=True)))
        print(
            f"| {name} | {median.seconds:.1f} | {median.cpu_percent:.0f}% | {median.saturation_percent:.0f}% "
            f"| {median.oversubscribed_percent:.0f}% of the time | {median.peak_jobs:.0f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="runs of each setup (default 3)")
    repeats = parser.parse_args().repeats
    cores = len(os.sched_getaffinity(0))
    env = {name: value for name, value in os.environ.items() if not name.startswith(("FEEDLINE_", "MAKE"))}
    dispatch = ["feedline-dispatcher", "--listen", "127.0.0.1:0", "--log-level", "warning"]
    with (
        tempfile.TemporaryDirectory() as name,
        subprocess.Popen(dispatch, cwd=name, env=env, stdout=subprocess.PIPE, text=True) as dispatcher,
    ):
        try:
            assert dispatcher.stdout
            env["FEEDLINE_DISPATCHER"] = dispatcher.stdout.readline().split()[-1]
            env["XDG_CACHE_HOME"] = name
            make_data(Path(name), cores)
            compare(Path(name), env, cores, repeats)
        finally:
            dispatcher.terminate()


if __name__ == "__main__":
    main()
