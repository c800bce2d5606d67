"""Writes the workloads' files. It needs none of the systems."""

import functools
import io
import struct
from collections.abc import Iterable
from pathlib import Path

import google_crc32c
import numpy as np
import photos
from PIL import Image

from .workloads import BULK_ROW, COLUMNS

SHARDS = 8
PHOTOS = 4000
TABLE_ROWS = 400_000
BULK_ROWS = 4096


def with_checksum(body: bytes) -> bytes:
    crc = google_crc32c.value(body)
    return body + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def write_tfrecords(records: list[bytes], data: Path, name: str) -> None:
    for shard in range(SHARDS):
        with (data / f"{name}-{shard}.tfrecord").open("wb") as file:
            for record in records[shard::SHARDS]:
                file.write(with_checksum(struct.pack("<Q", len(record))) + with_checksum(record))


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(tag: int, body: bytes) -> bytes:
    return bytes([tag << 3 | 2]) + varint(len(body)) + body


def feature(name: str, value: bytes | float | int) -> bytes:
    if isinstance(value, bytes):
        values = field(1, field(1, value))
    elif isinstance(value, float):
        values = field(2, field(1, struct.pack("<f", value)))
    else:
        values = field(3, field(1, varint(value)))
    return field(1, field(1, name.encode()) + field(2, values))


def example(features: Iterable[bytes]) -> bytes:
    return field(1, b"".join(features))


def table_rows(random: np.random.Generator) -> list[bytes]:
    """Each column draws from a pool of values, since encoding every one would take minutes."""
    pool, columns = 4096, []
    for name, dtype in COLUMNS.items():
        values = random.random(pool) if dtype == "float32" else random.integers(1 << 24, size=pool)
        encoded = np.array(list(map(functools.partial(feature, name), values.tolist())), object)
        columns.append(encoded[random.integers(pool, size=TABLE_ROWS)])
    return list(map(example, zip(*columns, strict=True)))


def made_up_photo(random: np.random.Generator) -> bytes:
    """Noise at several scales, which compresses about as a photo does."""
    size = [(500, 375), (375, 500), (500, 333), (640, 480)][random.integers(4)]
    pixels = np.full((size[1], size[0], 3), 128.0)
    for grain, strength in (64, 0.6), (16, 0.3), (4, 0.2), (1, 0.1):
        noise = random.integers(256, size=(size[1] // grain, size[0] // grain, 3), dtype=np.uint8)
        pixels += strength * (np.asarray(Image.fromarray(noise).resize(size), float) - 128)
    jpeg = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(jpeg, "JPEG", quality=90)
    return jpeg.getvalue()


def prepare(data: Path, photo_folder: Path | None) -> None:
    data.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    if photo_folder:
        jpegs = photos.jpegs_in(photo_folder, PHOTOS)
    else:
        jpegs = [made_up_photo(random) for _ in range(50)] * (PHOTOS // 50)
    photos.write_shards(jpegs, data, SHARDS)
    labelled = [example([feature("image", jpeg), feature("label", i)]) for i, jpeg in enumerate(jpegs)]
    write_tfrecords(labelled, data, "photos")
    write_tfrecords(table_rows(random), data, "table")
    np.save(data / "bulk.npy", random.integers(256, size=(BULK_ROWS, *BULK_ROW), dtype=np.uint8))
