from pathlib import Path

import grain
from photos import CORES

from . import jpegs
from .opencv import augmented
from .workloads import SAMPLES_IN_AN_ELEMENT, Elements


def elements(workload: str, data: Path) -> Elements:
    """Threads that each make whole batches: processes would add a copy, and the work releases the GIL."""
    photos = grain.MapDataset.source(list(enumerate(jpegs.load(data)))).shuffle(seed=0).repeat()
    batches = photos.map(lambda photo: (augmented(photo[1]), photo[0])).batch(SAMPLES_IN_AN_ELEMENT[workload])
    yield from batches.to_iter_dataset(grain.ReadOptions(num_threads=CORES, prefetch_buffer_size=2 * CORES))
