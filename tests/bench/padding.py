"""The padding that group_by_length saves, and how evenly it loads the ranks of a step.

Lengths are log-normal with a median of 200 and a sigma of 0.8, cut at 2,048. Needs Feedline's programs on
PATH.
"""

import json
import math
import random
import subprocess
import tempfile
from pathlib import Path

SEQUENCES, BATCH, RANKS = 65_536, 32, 8


def batches_of(folder: Path, ops: list[dict[str, object]]) -> list[list[int]]:
    """Each batch's lengths. One reader gets the batches that the ranks would get in turn."""
    fields = {"text": {"dtype": "string"}, "length": {"dtype": "int32"}}
    last = [{"op": "select", "fields": ["length"]}, {"op": "batch", "size": BATCH}]
    source = {"type": "csv", "files": "data.csv", "fields": fields}
    (folder / "pipeline.json").write_text(
        json.dumps({"source": source, "ops": [{"op": "shuffle"}, *ops, *last]})
    )
    output = subprocess.check_output(["feedline", "read", folder / "pipeline.json", "--format", "jsonl"])
    return [json.loads(line)["length"] for line in output.splitlines()]


def report(title: str, batches: list[list[int]]) -> None:
    tokens = sum(map(sum, batches))
    padded = [max(batch) * len(batch) for batch in batches]
    slowest = sum(max(padded[step : step + RANKS]) * RANKS for step in range(0, len(padded), RANKS))
    print(f"| {title} | {1 - tokens / sum(padded):.1%} | {1 - tokens / slowest:.1%} |")


def main() -> None:
    rng = random.Random(0)
    lengths = [min(math.ceil(rng.lognormvariate(math.log(200), 0.8)), 2048) for _ in range(SEQUENCES)]
    group = {"op": "group_by_length", "field": "text", "group": BATCH * RANKS}
    few_dropped = {"op": "filter", "field": "length", "min": 30}
    print("| after `shuffle` | padding | with waiting for the step's longest batch |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "data.csv").write_text("length,text\n" + "".join(f"{n},{'x' * n}\n" for n in lengths))
        report("no grouping", batches_of(folder, []))
        for window in 1024, 8192, 65_536:
            report(f"a window of {window:,}", batches_of(folder, [group | {"window": window}]))
        report(
            "a filter that drops 1%, then a window of 8,192",
            batches_of(folder, [few_dropped, group | {"window": 8192}]),
        )


if __name__ == "__main__":
    main()
