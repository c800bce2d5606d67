"""Small files under the names that the manual's examples use."""

import gzip
import io
import json
import subprocess

import numpy as np
import tensorflow_files as tf
import tiny_tokenizers
from clusters import counting, pipeline
from megatron_files import write_pair
from PIL import Image
from recordings import film, recording, sweep
from stored import tar_of

# An operator that stands alone in the manual gets the source that has its field.
SOURCE_OF_FIELD = {
    "record": {"type": "tfrecord", "files": "train-*.tfrecord"},
    "image": {"type": "image_folder", "root": "train"},
    "tokens": {
        "type": "jsonl",
        "files": "train-*.jsonl.zst",
        "fields": {"tokens": {"dtype": "int32", "shape": [-1]}, "audio": {"dtype": "float32", "shape": [-1]}},
    },
}


def photo(width=48):
    jpeg = io.BytesIO()
    Image.radial_gradient("L").resize((width, 32)).convert("RGB").save(jpeg, "JPEG")
    return jpeg.getvalue()


def tar(**members):
    return tar_of({f"sample.{extension}": content for extension, content in members.items()})


def json_lines(values):
    return "".join(f"{json.dumps(value)}\n" for value in values).encode()


def zstd(content):
    return subprocess.run(["zstd"], input=content, stdout=subprocess.PIPE, check=True).stdout


def make_files(folder):
    jpeg = photo()
    record = tf.example(image=tf.texts(jpeg), label=tf.integers(1), boxes=tf.floats(0, 0, 1, 1))
    record += tf.feature_lists(frames=[tf.floats(*range(128))])
    sequences = ({"tokens": [1] * n, "audio": [0.5] * n, "meta": {"score": 1}} for n in range(1, 40))
    photos = pipeline(SOURCE_OF_FIELD["image"], {"op": "decode_image", "field": "image"})
    contents = {
        **{
            f"train-{n:03}.tar": tar(jpg=photo(32 + n % 4), cls=b"1", txt=b"a dot\na spot")
            for n in range(128)
        },
        **{f"train/{label}/{n}.jpg": jpeg for label in ("cat", "dog") for n in range(4)},
        "data/train/0.jpg": jpeg,
        "objects-0.tar": tar(jpg=jpeg, png=jpeg, json=b'{"boxes": [[2, 2, 40, 30]], "labels": [1]}'),
        "speech-0.tar": tar(flac=recording(sweep(8000, 8000), 8000, "flac")),
        "films-0.tar": tar(mp4=film(8)),
        "train-0.tfrecord": tf.tfrecord(record, record),
        "train-0.bin": np.arange(4096, dtype=np.uint16).tobytes(),
        "train-0.jsonl.zst": zstd(json_lines(sequences)),
        "trips-0.csv.gz": gzip.compress(b"id,fare,note\n1,NA,late\n2,7.5,rain\n"),
        "web-0.txt": b"one\ntwo\n",
        "books.jsonl": json_lines([{"body": "three"}]),
        "pipeline.json": json_lines([counting(10)]),
        "train.json": json_lines([photos]),
        "my_project.py": b"",
        "Makefile": b"experiments:\n\tfeedline read pipeline.json\n",
        "start-three-workers.sh": b"#!/bin/sh\nfeedline read pipeline.json --workers 3\n",
    }
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    tiny_tokenizers.byte_level(folder / "tokenizer.json")
    write_pair(folder / "corpus-0", [[[1, 2, 3]]])
    (folder / "start-three-workers.sh").chmod(0o755)
    return folder
