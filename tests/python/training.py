"""What the trainers' tests share. As a script, it runs one of their functions on a rank."""

import json
import sys
from pathlib import Path

import feedline as fl

# One has a length, and the other's filter hides it.
DATASETS = {
    "length": fl.range(37).shuffle().batch(4),
    "none": fl.range(37).shuffle().filter("id", min=0).batch(4),
}


def epochs(loader, count=3):
    return [batch["id"].tolist() for _ in range(count) for batch in loader]


def on_two_ranks(cluster, function):
    """What `function(folder)` returned on each."""
    arguments = __file__, function.__module__, function.__name__, cluster.folder
    path = [cluster.env["PYTHONPATH"], str(Path(__file__).parents[1] / "support")]
    env = {"PYTHONPATH": ":".join(path), "ACCELERATE_USE_CPU": "true"}
    cluster.train(*arguments, ranks=2, env=env).rest()
    return [json.loads((cluster.folder / f"rank{rank}.json").read_text()) for rank in range(2)]


def interleaved(ranks):
    """All ranks' batches as one list of ids, in the order of the steps."""
    return [number for step in zip(*ranks, strict=True) for batch in step for number in batch]


if __name__ == "__main__":
    import importlib
    import os

    module, name, folder = sys.argv[1:]
    result = getattr(importlib.import_module(module), name)(Path(folder))
    Path(folder, f"rank{os.environ['RANK']}.json").write_text(json.dumps(result))
