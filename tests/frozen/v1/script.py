"""A user's script. For each dataset it prints a state, new or given, and the batches that follow."""

import json
import sys

import feedline as fl


def jitter(sample, rng):
    return {"id": sample["id"], "noise": rng.bit_generator.random_raw() % 1000}


# As to_dict() gives the steps that only Python's workers have.
SAVED = {
    "source": {"type": "parquet", "files": "data/table.parquet", "columns": ["n"], "defaults": {"n": -1}},
    "ops": [
        {"op": "python_filter", "function": "builtins:bool"},
        {
            "op": "python_map",
            "function": "builtins:dict",
            "fields": {"n": {"dtype": "int32"}},
            "window": 4,
            "changes_count": True,
        },
        {"op": "batch", "size": 3},
    ],
}


DATASETS = {
    "native": fl.lines("data/*.txt").shuffle(shards=2).batch(4),
    "indexable": fl.from_indexable([{"n": n * n} for n in range(9)]).shuffle().batch(2),
    "functions": fl.range(12).shuffle().filter(lambda sample: sample["id"] % 3).map(jitter).batch(2),
    "saved": fl.Dataset.from_dict(SAVED),
}


def plain(batch):
    return {name: values if isinstance(values, list) else values.tolist() for name, values in batch.items()}


def read(dataset, state):
    with fl.Loader(dataset, seed=3, workers=1) as loader:
        if state:
            loader.load_state_dict(state)
            batches = iter(loader)
        else:
            loader.set_epoch(2)
            next(batches := iter(loader))
            state = loader.state_dict()
        return {"state": state, "batches": [plain(batch) for batch in batches]}


if __name__ == "__main__":
    states = json.loads(sys.argv[1]) if sys.argv[1:] else {}
    print(json.dumps({name: read(dataset, states.get(name)) for name, dataset in DATASETS.items()}))
