import math
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import tensorflow as tf
from photos import CORES

from . import workloads
from .workloads import BULK_ROW, COLUMNS, SIDE, Elements

AUTOTUNE = tf.data.AUTOTUNE
WORKER = """
import sys, tensorflow as tf
service = tf.data.experimental.service
service.WorkerServer(service.WorkerConfig(sys.argv[1])).join()
"""


def scalars(dtypes: dict[str, str]) -> dict[str, Any]:
    return {name: tf.io.FixedLenFeature([], tf.as_dtype(dtype)) for name, dtype in dtypes.items()}


def augmented(record: Any) -> tuple[Any, Any]:
    """Decodes only the crop, and resizes without antialiasing."""
    photo = tf.io.parse_single_example(record, scalars({"image": "string", "label": "int64"}))
    corner, size, _ = tf.image.sample_distorted_bounding_box(
        tf.io.extract_jpeg_shape(photo["image"]),
        bounding_boxes=tf.zeros([1, 0, 4]),
        use_image_if_no_bounding_boxes=True,
        min_object_covered=0.0,
        area_range=workloads.CROP_AREA,
        aspect_ratio_range=workloads.CROP_RATIO,
        max_attempts=workloads.CROP_TRIES,
    )
    crop = tf.io.decode_and_crop_jpeg(photo["image"], tf.concat([corner[:2], size[:2]], axis=0), channels=3)
    pixels = tf.cast(tf.image.resize(crop, (SIDE, SIDE)), tf.uint8)
    return tf.image.random_flip_left_right(pixels), photo["label"]


def whole_batches(path: Path, shape: tuple[int, ...]) -> Any:
    """Reads each batch of an .npy file as one record."""
    size = math.prod(shape)
    records = tf.data.FixedLengthRecordDataset(str(path), size, header_bytes=path.stat().st_size % size)
    return records.repeat().map(lambda record: tf.reshape(tf.io.decode_raw(record, tf.uint8), shape))


def dataset(workload: str, data: Path) -> Any:
    batch = workloads.SAMPLES_IN_AN_ELEMENT[workload]
    if workload == "tiny":
        return tf.data.Dataset.range(workloads.TINY_STOP)
    if workload == "bulk":
        return whole_batches(data / "bulk.npy", (batch, *BULK_ROW))
    paths = tf.data.Dataset.from_tensor_slices(workloads.files(data, f"{workload}-*"))
    records = paths.repeat().interleave(tf.data.TFRecordDataset, cycle_length=2)
    if workload == "table":
        return records.batch(batch).map(lambda rows: tf.io.parse_example(rows, scalars(COLUMNS)), AUTOTUNE)
    return records.shuffle(256).map(augmented, AUTOTUNE).batch(batch)


def in_process(workload: str, data: Path) -> Elements:
    yield from dataset(workload, data).prefetch(4)


def from_service(workload: str, data: Path) -> Elements:
    service = tf.data.experimental.service
    dispatcher = service.DispatchServer()
    command = [sys.executable, "-c", WORKER, dispatcher.target.removeprefix("grpc://")]
    workers = [subprocess.Popen(command) for _ in range(CORES)]
    # Where a split would be one row, it is fastest to let every worker read everything.
    sharding = service.ShardingPolicy["OFF" if workload in ("bulk", "tiny") else "DYNAMIC"]
    try:
        while dispatcher._num_workers() < len(workers):
            time.sleep(0.05)
        served = service.distribute(sharding, dispatcher.target, compression=None)
        yield from dataset(workload, data).prefetch(AUTOTUNE).apply(served).prefetch(4)
    finally:
        for worker in workers:
            worker.kill()
