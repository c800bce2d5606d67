"""Photos from an S3 store on loopback that adds 30 ms to every request, beside local files.

"First epoch" starts with empty caches, and counts from the start: listing, indexing and downloading included.
"Never cached" gives the workers a cache that holds only indexes, so that every photo is a request of its own.
The store runs on the same cores as the workers.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import feedline as fl
import photos

sys.path.append(str(Path(__file__).parents[1] / "support"))
from clusters import Cluster
from scripted_store import Store


def serve(shards: list[Path], delay: float, pipe: Connection) -> None:
    with Store() as store:
        for shard in shards:
            store.put(f"photos/{shard.name}", shard.read_bytes())
        store.script = lambda request, reply: time.sleep(delay)
        pipe.send(store.env)
        pipe.recv()


def trial(files: str, env: dict[str, str], cache_size: str, seconds: float | None) -> float:
    dataset = photos.augmented(photos.decoded(fl.tar(files).shuffle(shards=None if seconds else 2)))
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        cluster.dispatcher()
        for _ in range(photos.CORES):
            cluster.worker("--threads", 1, "--cache-size", cache_size, env=env)
        began = time.perf_counter()
        with fl.Loader(dataset, dispatcher=cluster.address) as loader:
            if seconds:
                return photos.steady_rate(photos.endlessly(loader), seconds)
            return sum(len(batch["cls"]) for batch in loader) / (time.perf_counter() - began)


def main() -> None:
    parser = photos.arguments(__doc__)
    parser.add_argument("--delay", type=float, default=0.03, help="seconds added to each request")
    parser.add_argument("--seconds", type=float, default=6)
    args = parser.parse_args()
    os.environ.pop("FEEDLINE_TOKEN", None)
    with tempfile.TemporaryDirectory() as folder:
        shards = photos.write_shards(photos.jpegs_in(args.photos, args.samples), Path(folder))
        ours, theirs = multiprocessing.Pipe()
        multiprocessing.Process(target=serve, args=(shards, args.delay, theirs), daemon=True).start()
        local, remote = (
            partial(trial, f"{folder}/*.tar", {}),
            partial(trial, "s3://photos/*.tar", ours.recv()),
        )
        first = {
            "local, first epoch": partial(local, "10G", None),
            "S3, first epoch": partial(remote, "10G", None),
        }
        steady = {
            "local, steady": partial(local, "10G", args.seconds),
            "S3, steady": partial(remote, "10G", args.seconds),
            "S3, steady, never cached": partial(remote, "1M", args.seconds),
        }
        photos.race(first, args.rounds)
        photos.race(steady, args.rounds)


if __name__ == "__main__":
    main()
