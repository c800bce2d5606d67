"""Augmenting photos from a snapshot of them, decoded and resized, beside doing all of it from the JPEGs.

The snapshot's row is different work: it decodes nothing, and crops from 256-pixel images.
"""

import os
import tempfile
import time
from functools import partial
from pathlib import Path

import feedline as fl
import photos


def rate(dataset: fl.Dataset, seconds: float) -> float:
    with fl.Loader(photos.augmented(dataset), workers=photos.CORES) as loader:
        return photos.steady_rate(photos.endlessly(loader), seconds)


def main() -> None:
    parser = photos.arguments(__doc__)
    parser.add_argument("--seconds", type=float, default=6)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        shards = fl.tar(photos.write_shards(photos.jpegs_in(args.photos, args.samples), Path(folder)))
        began = time.perf_counter()
        saved = photos.decoded(shards).resize("jpg", size=256).save(f"{folder}/saved", workers=photos.CORES)
        size = sum(path.stat().st_size for path in Path(folder, "saved").iterdir())
        print(f"saved {size / 1e6:,.0f} MB in {time.perf_counter() - began:.1f} s")
        trials = {
            "from the JPEGs": partial(rate, photos.decoded(shards.shuffle()), args.seconds),
            "from the snapshot": partial(rate, saved.shuffle(), args.seconds),
        }
        photos.race(trials, args.rounds)


if __name__ == "__main__":
    main()
