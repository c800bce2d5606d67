"""What the benchmarks on photos share: the files, the pipeline's steps, and a consumer.

They import the `feedline` package, and take a folder of JPEGs.
"""

import argparse
import io
import itertools
import os
import statistics
import tarfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

CORES = len(os.sched_getaffinity(0))
BATCH = 64


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("photos", type=Path, help="a folder of JPEGs, which are repeated as needed")
    parser.add_argument("--samples", type=int, default=4000)
    parser.add_argument("--rounds", type=int, default=3)
    return parser


def jpegs_in(folder: Path, samples: int) -> list[bytes]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    if not paths:
        raise SystemExit(f"{folder} has no JPEGs")
    return list(itertools.islice(itertools.cycle(map(Path.read_bytes, paths)), samples))


def write_shards(jpegs: list[bytes], folder: Path, shards: int = 8) -> list[Path]:
    paths = [folder / f"{shard:03}.tar" for shard in range(shards)]
    for shard, path in enumerate(paths):
        with tarfile.open(path, "w") as tar:
            for i in range(shard, len(jpegs), shards):
                for name, body in (f"{i}.jpg", jpegs[i]), (f"{i}.cls", b"%d" % i):
                    member = tarfile.TarInfo(name)
                    member.size = len(body)
                    tar.addfile(member, io.BytesIO(body))
    return paths


def decoded(dataset: Any) -> Any:
    return dataset.cast("cls", dtype="int64").decode_image("jpg").select(["jpg", "cls"])


def augmented(dataset: Any) -> Any:
    return dataset.random_resized_crop("jpg", size=(224, 224)).random_flip("jpg").batch(BATCH)


def endlessly(loader: Iterable[Any]) -> Iterator[Any]:
    return itertools.chain.from_iterable(itertools.repeat(loader))


def steady_rate(batches: Iterator[Any], seconds: float) -> float:
    """Samples a second, after a third as long to drain what was prefetched."""
    next(batches)
    for span in seconds / 3, seconds:
        count, began = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - began) < span:
            next(batches)
            count += BATCH
    return count / elapsed


def race(trials: dict[str, Callable[[], float]], rounds: int) -> None:
    """Runs the trials in turn, and prints each one's median and its ratio to the first's."""
    rates = zip(*([trial() for trial in trials.values()] for _ in range(rounds)), strict=True)
    baseline = 0.0
    for name, seen in zip(trials, rates, strict=True):
        median = statistics.median(seen)
        baseline = baseline or median
        spread = f"({min(seen):,.0f} to {max(seen):,.0f})"
        print(f"{name:42}{median:8,.0f} samples/s  {spread:20}{median / baseline:.2f}")
