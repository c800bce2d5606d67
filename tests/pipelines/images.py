"""Images for the tests, and shorthands for pipelines whose field is `data`."""

import io
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image


def op(name, **settings):
    return {"op": name, "field": "data", **settings}


DECODE = op("decode_image")


def photo(height, width, channels=3, seed=0):
    """Detail at every scale, as a photograph has."""
    rng = np.random.default_rng(seed)

    def layer(grain):
        noise = rng.normal(0, 28, (height // grain + 1, width // grain + 1)).astype(np.float32)
        return np.asarray(Image.fromarray(noise).resize((width, height), Image.BICUBIC))

    light = 128 + layer(1) + layer(3) + layer(9)
    return np.stack([light + layer(27) for _ in range(channels)], -1).clip(0, 255).astype(np.uint8)


def encode(image, form, **options):
    saved = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(saved, form, **options)
    return saved.getvalue()


def pillow(data, mode="RGB"):
    return Image.open(io.BytesIO(data)).convert(mode)


def distance(image, expected):
    assert image.shape == np.shape(expected)
    return np.abs(image - np.asarray(expected, int))


def files(run, contents):
    folder = Path(tempfile.mkdtemp(dir=run.folder))
    for number, data in enumerate(contents):
        (folder / f"{number:03}.bin").write_bytes(data)
    return {"type": "files", "files": [f"{folder}/*.bin"]}


def arrays(run, images):
    """A source whose types are known before any data is read."""
    np.save(run.folder / "images.npy", images)
    return {"type": "npy", "fields": {"data": "images.npy"}}


def results(run, source, *ops, **options):
    return [sample["data"] for sample in run(source, *ops, **options)]
