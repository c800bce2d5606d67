import itertools
import random
from pathlib import Path
from typing import Any

import numpy as np
from photos import CORES
from spdl.pipeline import PipelineBuilder

from . import jpegs
from .opencv import augmented
from .workloads import SAMPLES_IN_AN_ELEMENT, Elements


def elements(workload: str, data: Path) -> Elements:
    """Whole batches go through the pipeline, which spares its event loop a task for each photo."""
    photos = jpegs.load(data)

    def load_batch(labels: list[int]) -> tuple[Any, Any]:
        return np.stack([augmented(photos[label]) for label in labels]), np.array(labels)

    batches = (random.sample(range(len(photos)), SAMPLES_IN_AN_ELEMENT[workload]) for _ in itertools.count())
    builder = PipelineBuilder().add_source(batches).pipe(load_batch, concurrency=CORES).add_sink(4)
    pipeline = builder.build(num_threads=CORES)
    with pipeline.auto_stop():
        yield from pipeline
