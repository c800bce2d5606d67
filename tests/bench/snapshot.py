"""Augmenting photos from a snapshot of them, decoded and resized, beside doing all of it from the JPEGs.

The snapshot's row is different work: it decodes nothing, and crops from 256-pixel images.
With --tensorflow, tf.data service on the JPEGs is the baseline.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import photos

TF_WORKER = """
import sys, tensorflow as tf
service = tf.data.experimental.service
service.WorkerServer(service.WorkerConfig(sys.argv[1])).join()
"""


def run_tf_service(jpegs: list[bytes], folder: Path, seconds: float) -> float:
    """At its fastest: cropping while it decodes, without antialiasing or compression."""
    import tensorflow as tf

    files = [str(folder / f"{shard}.tfrecord") for shard in range(8)]
    for shard, file in enumerate(files):
        with tf.io.TFRecordWriter(file) as writer:
            for jpeg in jpegs[shard :: len(files)]:
                writer.write(jpeg)

    def augment(jpeg: Any) -> Any:
        corner, extent, _ = tf.image.sample_distorted_bounding_box(
            tf.io.extract_jpeg_shape(jpeg),
            tf.zeros([1, 0, 4]),
            min_object_covered=0.0,
            area_range=[0.08, 1.0],
            max_attempts=10,
            use_image_if_no_bounding_boxes=True,
        )
        crop = tf.io.decode_and_crop_jpeg(jpeg, tf.concat([corner[:2], extent[:2]], 0), channels=3)
        return tf.image.random_flip_left_right(tf.cast(tf.image.resize(crop, [224, 224]), tf.uint8))

    service = tf.data.experimental.service
    dispatcher = service.DispatchServer()
    records = tf.data.Dataset.from_tensor_slices(files).repeat().interleave(tf.data.TFRecordDataset, 2)
    batches = (
        records.shuffle(256).map(augment, tf.data.AUTOTUNE).batch(photos.BATCH).prefetch(tf.data.AUTOTUNE)
    )
    shared = batches.apply(
        service.distribute(service.ShardingPolicy.DYNAMIC, dispatcher.target, compression=None)
    )
    with contextlib.ExitStack() as workers:
        for _ in range(photos.CORES):
            command = [sys.executable, "-c", TF_WORKER, dispatcher.target.partition("://")[2]]
            workers.callback(subprocess.Popen(command).kill)
        while dispatcher._num_workers() < photos.CORES:
            time.sleep(0.1)
        return photos.steady_rate(iter(shared.prefetch(4)), seconds)


def tf_service(python: str, folder: str) -> float:
    command = [python, __file__, *sys.argv[1:], "--as-tensorflow-in", folder]
    return float(subprocess.run(command, check=True, capture_output=True).stdout.split()[-1])


def main() -> None:
    parser = photos.arguments(__doc__)
    parser.add_argument("--seconds", type=float, default=6)
    parser.add_argument("--tensorflow", metavar="PYTHON", help="an interpreter that has it")
    parser.add_argument("--as-tensorflow-in", type=Path, metavar="DIR", help="used by --tensorflow")
    args = parser.parse_args()
    jpegs = photos.jpegs_in(args.photos, args.samples)
    if args.as_tensorflow_in:
        print(run_tf_service(jpegs, args.as_tensorflow_in, args.seconds), flush=True)
        os._exit(0)  # TensorFlow's client would wait for the workers that it has lost

    import feedline as fl

    def feedline(dataset: fl.Dataset) -> float:
        with fl.Loader(photos.augmented(dataset), workers=photos.CORES) as loader:
            return photos.steady_rate(photos.endlessly(loader), args.seconds)

    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        shards = fl.tar(photos.write_shards(jpegs, Path(folder)))
        began = time.perf_counter()
        saved = photos.decoded(shards).resize("jpg", size=256).save(f"{folder}/saved", workers=photos.CORES)
        size = sum(path.stat().st_size for path in Path(folder, "saved").iterdir())
        print(f"saved {size / 1e6:,.0f} MB in {time.perf_counter() - began:.1f} s")
        trials: dict[str, Callable[[], float]] = {}
        if args.tensorflow:
            trials["tf.data service, from the JPEGs"] = partial(tf_service, args.tensorflow, folder)
        trials["Feedline, from the JPEGs"] = partial(feedline, photos.decoded(shards.shuffle()))
        trials["Feedline, from the snapshot"] = partial(feedline, saved.shuffle())
        photos.race(trials, args.rounds)


if __name__ == "__main__":
    main()
