"""Runs a Python example among the names that the manual takes for granted, then reads its datasets."""

import ast
import sys
from pathlib import Path
from types import SimpleNamespace

import feedline as fl
import numpy as np

# A statement with one of these shows how things were done before Feedline.
OTHER_LOADERS = {"DataLoader", "tf", "wds"}


def as_tf_dataset(dataset, **options):
    """TensorFlow is too large to install for this."""
    with fl.Loader(dataset, **options) as loader:
        elements = list(loader)
    return SimpleNamespace(map=lambda function: [function(element) for element in elements])


fl.Dataset.as_tf_dataset = as_tf_dataset
names = {
    "__name__": "__main__",
    "fl": fl,
    "np": np,
    "model": SimpleNamespace(fit=lambda batches, epochs: batches[0]),
    "train": lambda *tensors: None,
    "train_set": [(np.zeros((3, 8, 8), np.float32), label) for label in range(100)],
}

path = sys.argv[1]
for statement in ast.parse(Path(path).read_text()).body:
    if OTHER_LOADERS & {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}:
        continue
    if isinstance(statement, ast.Expr):
        names[f"line {statement.lineno}"] = eval(
            compile(ast.Expression(statement.value), path, "eval"), names
        )
    else:
        exec(compile(ast.Module([statement], []), path, "exec"), names)

for name, value in names.items():
    if isinstance(value, fl.Dataset):
        with fl.Loader(value, workers=1, take=1) as loader:
            assert list(loader), f"{name} is empty"
