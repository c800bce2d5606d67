"""The CPU time that two workers spend on one trainer's epochs of photos, and on four trainers'."""

import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import cpu
import feedline as fl
import photos

sys.path.append(str(Path(__file__).parents[1] / "support"))
from clusters import Cluster


def trial(pipeline: dict[str, Any], trainers: int, apart: float, transfer: str) -> float:
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        cluster.dispatcher()
        workers = [cluster.worker("--threads", 1) for _ in range(2)]
        readers = []
        for _ in range(trainers):
            readers.append(cluster.feedline("read", pipeline, "--epochs", 2, "--transfer", transfer))
            time.sleep(apart)
        for reader in readers:
            reader.rest()
        return sum(cpu.of_family(worker.pid) for worker in workers)


def main() -> None:
    parser = photos.arguments(__doc__)
    parser.add_argument("--apart", type=float, default=0.2, help="seconds between the trainers' starts")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        shards = fl.tar(photos.write_shards(photos.jpegs_in(args.photos, args.samples), Path(folder)))
        pipeline = photos.augmented(photos.decoded(shards.shuffle())).to_dict()
        for transfer in "shm", "tcp":
            one, four = (
                statistics.median(trial(pipeline, trainers, args.apart, transfer) for _ in range(args.rounds))
                for trainers in (1, 4)
            )
            print(f"{transfer}: one trainer {one:.2f} s, four {four:.2f} s: {four / one:.2f} times")


if __name__ == "__main__":
    main()
