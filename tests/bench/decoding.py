"""CPU time to decode, crop, resize and flip a photo in each form of JPEG, beside OpenCV.

Needs Pillow, OpenCV and a build with its tests, and takes a folder of JPEGs.
"""

import io
import json
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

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


def feedline_seconds(paths: list[Path]) -> float:
    pipeline = paths[0].with_name("pipeline.json")
    pipeline.write_text(json.dumps({"source": {"type": "files", "files": [*map(str, paths)]}, "ops": STEPS}))
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([ENGINE, pipeline, "64", "0", "0", "quiet"], check=True, stdout=subprocess.DEVNULL)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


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
            copies = {jpeg: Path(folder, f"{number}.jpg") for number, jpeg in enumerate(jpegs)}
            for jpeg, path in copies.items():
                path.write_bytes(saved_as(form, jpeg))
            paths = [copies[jpeg] for jpeg in jpegs]
            rounds = [(feedline_seconds(paths), opencv_seconds(paths)) for _ in range(options.rounds)]
        ours, theirs = (statistics.median(times) * 1000 / len(paths) for times in zip(*rounds, strict=True))
        print(f"| {form} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.1f} |", flush=True)


if __name__ == "__main__":
    main()
