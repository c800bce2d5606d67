"""Runs pipelines through the worker's engine in one process, with no cluster and no `batch`."""

import json
import os
import subprocess
from itertools import pairwise

import numpy as np
import pytest
from clusters import BUILD, EMULATOR


def decode(tensor):
    """Strings and bytes as Python's, arrays of them as lists, and bfloat16 widened to float32."""
    data, dtype = bytes.fromhex(tensor["data"]), tensor["dtype"]
    if dtype in ("string", "bytes"):
        convert = bytes.decode if dtype == "string" else bytes
        if not tensor["shape"]:
            return convert(data)
        items = [convert(data[start:stop]) for start, stop in pairwise(tensor["offsets"])]
        return np.array(items, object).reshape(tensor["shape"]).tolist()
    if dtype == "bfloat16":
        wide = np.frombuffer(data, np.uint16).astype(np.uint32) << 16
        return wide.view(np.float32).reshape(tensor["shape"])
    return np.frombuffer(data, dtype).reshape(tensor["shape"])


class Samples(list):
    """The samples, with `skipped`, `notes` on those, the sources' `reports`, `declared` and raw `lines`."""


class Engine:
    """Relative paths start in the test's tmp_path. Options: split, seed, epoch, env, and run_pipeline's."""

    def __init__(self, folder):
        self.folder = folder
        self.trouble = BUILD / "tests/support/trouble.so"
        self.program = [*EMULATOR, BUILD / "tests/support/run_pipeline"]
        self.env = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}

    def process(self, source, *ops, on_error="fail", split=64, seed=0, epoch=0, env=None, **options):
        path = self.folder / "pipeline.json"
        path.write_text(json.dumps({"source": source, "ops": ops, "on_error": on_error}))
        command = [*self.program, path, split, seed, epoch, *(f"{k}={v}" for k, v in options.items())]
        done = subprocess.run(
            [*map(str, command)], capture_output=True, text=True, env=self.env | (env or {}), timeout=120
        )
        assert done.returncode in (0, 1, 2), done.stderr
        assert "Sanitizer" not in done.stderr, done.stderr
        return done

    def __call__(self, source, *ops, **options):
        done = self.process(source, *ops, **options)
        assert done.returncode == 0, done.stderr
        *lines, last = done.stdout.split("\n")[:-1]
        samples = Samples({k: decode(v) for k, v in json.loads(line).items()} for line in lines)
        vars(samples).update(json.loads(last), lines=lines)
        return samples

    def failure(self, source, *ops, exit_code=None, **options):
        """The error's text. An invalid pipeline's exit code is 2."""
        done = self.process(source, *ops, **options)
        assert done.returncode in ((exit_code,) if exit_code else (1, 2)), done.stderr or "it succeeded"
        return done.stderr

    def at_any_split_size(self, source, *ops, **options):
        """The samples, having checked that the split size does not show in them."""
        first, *others = (self(source, *ops, split=size, **options) for size in (1, 7, 100_000))
        for other in others:
            assert (other.lines, other.skipped) == (first.lines, first.skipped)
        return first


@pytest.fixture
def run(tmp_path):
    return Engine(tmp_path)


@pytest.fixture
def put(tmp_path):
    def write(*names):
        """Each file holds its own name."""
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(os.fsencode(name))

    return write
