"""Races `from_indexable` against PyTorch's DataLoader, on the same datasets, transforms and cores.

    python tests/bench/indexable.py [--photos FOLDER] [--seconds 5] [--rounds 3]

It needs torch, torchvision and an installed feedline. Each trial is a fresh process, and the two take turns.
The last line printed is JSON.
"""

import argparse
import io
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import feedline as fl
import numpy as np
import torch
from PIL import Image
from torchvision import transforms

CORES = len(os.sched_getaffinity(0))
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
SYSTEMS = {
    "feedline": lambda rows: fl.Loader(
        fl.from_indexable(rows).shuffle().batch(BATCH_SIZE), workers=CORES, output="torch"
    ),
    "dataloader": lambda rows: torch.utils.data.DataLoader(
        rows, BATCH_SIZE, shuffle=True, num_workers=CORES, persistent_workers=True
    ),
}


def batches(loader):
    while True:
        yield from loader


def trial(system, workload, flags):
    """Samples a second."""
    stream = batches(SYSTEMS[system](WORKLOADS[workload](flags.photos)))
    next(stream)
    for span in (flags.seconds / 2, flags.seconds):  # the first drains what was prefetched
        count, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < span:
            images, labels = next(stream)
            images.numpy().reshape(-1)[::1024].sum()  # touches every page
            count += len(labels)
    return count / elapsed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--photos", type=Path, help="a folder of JPEGs; by default they are synthetic")
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--trial", nargs=2, help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.trial:
        print(trial(*flags.trial, flags))
        return

    medians = {}
    for workload in WORKLOADS:
        rates = {system: [] for system in SYSTEMS}
        for _ in range(flags.rounds):
            for system, seen in rates.items():
                command = [sys.executable, *sys.argv, "--trial", system, workload]
                seen.append(float(subprocess.check_output(command)))
        ours, theirs = (statistics.median(seen) for seen in rates.values())
        medians[workload] = {"feedline": round(ours), "dataloader": round(theirs)}
        print(f"{workload}: {ours:,.0f} against {theirs:,.0f} samples a second, {ours / theirs:.2f} times")
    print(json.dumps(medians))


if __name__ == "__main__":
    main()
