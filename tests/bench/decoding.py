"""CPU time to decode, crop, resize and flip a photo in each form of JPEG, beside OpenCV.

It prints the milliseconds in Feedline's first epoch, in a later one and in OpenCV, and the last two's ratio.
Needs Pillow, OpenCV and a build with its tests, and takes a folder of JPEGs.
"""

import io
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import cpu
from photos import arguments, jpegs_in
from PIL import Image
from racing.opencv import augmented
from racing.workloads import SIDE

ENGINE = Path(__file__).parents[2] / "build/tests/support/run_pipeline"
FORMS: dict[str, dict[str, Any]] = {
    "4:2:0": {"subsampling": "4:2:0"},
    "4:2:2": {"subsampling": "4:2:2"},
    "4:4:4": {"subsampling": "4:4:4"},
    "grey": {},
    "4:2:0, progressive": {"subsampling": "4:2:0", "progressive": True},
}
STEPS = [
    {"op": "decode_image", "field": "data"},
    {"op": "random_resized_crop", "field": "data", "size": SIDE},
    {"op": "random_flip", "field": "data"},
]


def saved_as(form: str, jpeg: bytes) -> bytes:
    saved = io.BytesIO()
    image = Image.open(io.BytesIO(jpeg)).convert("L" if form == "grey" else "RGB")
    image.save(saved, "JPEG", quality=90, **FORMS[form])
    return saved.getvalue()


def epoch_seconds(pipeline: Path, epoch: int, cache: str) -> float:
    command = [str(ENGINE), str(pipeline), "64", "0", str(epoch), "quiet"]
    before = cpu.of_ended_children()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | {"XDG_CACHE_HOME": cache})
    return cpu.of_ended_children() - before


def feedline_seconds(paths: list[Path]) -> tuple[float, float]:
    """Of the first epoch, which makes the photos' indexes, and of the fourth."""
    pipeline = paths[0].with_name("pipeline.json")
    pipeline.write_text(json.dumps({"source": {"type": "files", "files": [*map(str, paths)]}, "ops": STEPS}))
    with tempfile.TemporaryDirectory() as cache:
        first, *_, last = (epoch_seconds(pipeline, epoch, cache) for epoch in range(4))
    return first, last


def opencv_seconds(paths: list[Path]) -> float:
    before = time.process_time()
    for path in paths:
        augmented(path.read_bytes())
    return time.process_time() - before


def main() -> None:
    options = arguments(__doc__).parse_args()
    jpegs = jpegs_in(options.photos, options.samples)
    for form in FORMS:
        with tempfile.TemporaryDirectory() as folder:
            saved = {jpeg: saved_as(form, jpeg) for jpeg in set(jpegs)}
            paths = [Path(folder, f"{number}.jpg") for number in range(len(jpegs))]
            for number, (jpeg, path) in enumerate(zip(jpegs, paths, strict=True)):
                path.write_bytes(saved[jpeg] + b"%d" % number)  # so that no two share an index
            rounds = [(*feedline_seconds(paths), opencv_seconds(paths)) for _ in range(options.rounds)]
        first, later, theirs = (
            statistics.median(times) * 1000 / len(paths) for times in zip(*rounds, strict=True)
        )
        print(f"| {form} | {first:.2f} | {later:.2f} | {theirs:.2f} | {theirs / later:.1f} |", flush=True)


if __name__ == "__main__":
    main()
