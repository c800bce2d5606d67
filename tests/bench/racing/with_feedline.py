from pathlib import Path

import feedline as fl
from photos import CORES, endlessly

from .workloads import COLUMNS, SAMPLES_IN_AN_ELEMENT, SIDE, TINY_STOP, Elements, files


def dataset(workload: str, data: Path) -> fl.Dataset:
    if workload == "tiny":
        return fl.range(TINY_STOP)
    if workload == "bulk":
        samples = fl.npy({"x": data / "bulk.npy"})
    elif workload == "table":
        fields = {name: {"dtype": dtype} for name, dtype in COLUMNS.items()}
        samples = fl.tfrecord(files(data, "table-*")).parse_example(fields)
    else:
        samples = (
            fl.tfrecord(files(data, "photos-*"))
            .shuffle()
            .parse_example({"image": {"dtype": "bytes"}, "label": {"dtype": "int64"}})
            .decode_image("image")
            .random_resized_crop("image", size=(SIDE, SIDE))
            .random_flip("image")
        )
    return samples.batch(SAMPLES_IN_AN_ELEMENT[workload])


def elements(workload: str, data: Path, transfer: str = "auto") -> Elements:
    with fl.Loader(dataset(workload, data), workers=CORES, transfer=transfer) as loader:
        yield from endlessly(loader)


def over_tcp(workload: str, data: Path) -> Elements:
    return elements(workload, data, "tcp")
