import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import ray
from photos import CORES

from . import jpegs
from .opencv import augmented
from .workloads import SAMPLES_IN_AN_ELEMENT, Elements

# Starting an epoch takes it a while, so an epoch is made to outlast a trial.
REPEATS = 50


def augmented_batch(batch: dict[str, Any]) -> dict[str, Any]:
    return {"image": np.stack([augmented(jpeg) for jpeg in batch["jpeg"]]), "label": batch["label"]}


def elements(workload: str, data: Path) -> Elements:
    # Even with the dashboard and usage statistics off, this server would call clouds' metadata addresses.
    ray._private.node.Node.start_api_server = lambda *arguments, **options: None
    size = SAMPLES_IN_AN_ELEMENT[workload]
    rows = [{"jpeg": jpeg, "label": label} for label, jpeg in enumerate(jpegs.load(data))]
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        ray.init("local", num_cpus=CORES, include_dashboard=False, _temp_dir=folder),
    ):
        ray.data.DataContext.get_current().enable_progress_bars = False
        blocks = ray.data.from_items(rows, override_num_blocks=len(rows) // (4 * size)).to_arrow_refs()
        photos = ray.data.from_arrow_refs(blocks * REPEATS).randomize_block_order()
        batches = photos.map_batches(augmented_batch, batch_size=None)
        while True:
            yield from batches.iter_batches(batch_size=size, prefetch_batches=4)
