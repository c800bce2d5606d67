"""Races `from_indexable` against PyTorch's DataLoader, on the same datasets, transforms and cores.

    python tests/bench/indexable.py [--photos FOLDER] [--seconds 5] [--rounds 3]

It needs torch, torchvision and feedline. Each trial is a process of its own, and the two take turns.
The last line printed is JSON.
"""

import argparse
import io
import json
import multiprocessing
import os
import statistics
import sys
import time
import warnings
from pathlib import Path

import cpu
import feedline as fl
import numpy as np
import torch
from photos import CORES, endlessly
from PIL import Image
from torchvision import transforms

BATCH_SIZE = 64


class Photos(torch.utils.data.Dataset):
    """ImageNet's recipe, on JPEGs that are held in memory."""

    def __init__(self, folder):
        self.jpegs = [path.read_bytes() for path in sorted(folder.glob("*.[jJ][pP]*"))] if folder else []
        for seed in range(0 if self.jpegs else 32):
            coarse = np.random.default_rng(seed).integers(0, 256, (60, 80, 3), np.uint8)
            Image.fromarray(coarse).resize((500, 375)).save(jpeg := io.BytesIO(), "JPEG", quality=90)
            self.jpegs.append(jpeg.getvalue())
        self.transform = recipe(transforms.RandomResizedCrop(224))

    def __len__(self):
        return 20_000

    def __getitem__(self, at):
        return self.transform(Image.open(io.BytesIO(self.jpegs[at % len(self.jpegs)])).convert("RGB")), at


class Thumbnails(torch.utils.data.Dataset):
    """CIFAR-10's recipe and size, where the cost of each item counts."""

    def __init__(self, folder):
        self.images = np.random.default_rng(0).integers(0, 256, (50_000, 32, 32, 3), np.uint8)
        self.transform = recipe(transforms.RandomCrop(32, padding=4))

    def __len__(self):
        return len(self.images)

    def __getitem__(self, at):
        return self.transform(Image.fromarray(self.images[at])), at


def recipe(crop):
    normalize = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    return transforms.Compose([crop, transforms.RandomHorizontalFlip(), transforms.ToTensor(), normalize])


WORKLOADS = {"photos": Photos, "thumbnails": Thumbnails}


def feedline(rows, workers):
    return fl.Loader(fl.from_indexable(rows).shuffle().batch(BATCH_SIZE), workers=workers, output="torch")


def dataloader(rows, workers):
    return torch.utils.data.DataLoader(
        rows, BATCH_SIZE, shuffle=True, num_workers=workers, persistent_workers=True, prefetch_factor=4
    )


# DataLoader's workers take turns, so one more than there are cores sometimes fills the gaps.
ENTRANTS = [(feedline, CORES), (dataloader, CORES), (dataloader, CORES + 1)]


def trial(loader, seconds):
    """Samples a second, and microseconds of CPU for each."""
    torch.set_num_threads(1)
    stream = endlessly(loader)
    next(stream)
    for span in (2, seconds):  # the first lets every worker start
        count, before, start = 0, cpu.of_family(os.getpid()), time.perf_counter()
        while (elapsed := time.perf_counter() - start) < span:
            images, labels = next(stream)
            images.numpy().reshape(-1)[::1024].sum()  # touches every page
            count += len(labels)
    return count / elapsed, (cpu.of_family(os.getpid()) - before) / count * 1e6


def trial_in_child(make_loader, rows, workers, seconds):
    """A fork, which spares each trial the import of torch."""
    results, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sender.send(trial(make_loader(rows, workers), seconds))
    )
    child.start()
    sender.close()
    child.join()
    return results.recv()


def race(rows, flags):
    """Each system's medians, with its fastest number of workers."""
    trials = {entrant: [] for entrant in ENTRANTS}
    for _ in range(flags.rounds):
        for (make_loader, workers), seen in trials.items():
            seen.append(trial_in_child(make_loader, rows, workers, flags.seconds))
    results = []
    for (make_loader, workers), seen in trials.items():
        rate, cost = (round(statistics.median(column)) for column in zip(*seen, strict=True))
        print(f"  {make_loader.__name__}, {workers} workers: {rate:,} samples/s, {cost:,} µs of CPU each")
        results.append((rate, make_loader.__name__))
    return {system: rate for rate, system in sorted(results)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--photos", type=Path, help="a folder of JPEGs; by default they are synthetic")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--rounds", type=int, default=3)
    flags = parser.parse_args()
    warnings.filterwarnings("ignore", "This DataLoader will create")
    sys.stdout.reconfigure(line_buffering=True)

    results = {}
    for workload in flags.workloads:
        print(workload)
        best = results[workload] = race(WORKLOADS[workload](flags.photos), flags)
        print(f"  {best['feedline'] / best['dataloader']:.2f} times DataLoader's best")
    print(json.dumps(results))


if __name__ == "__main__":
    main()
