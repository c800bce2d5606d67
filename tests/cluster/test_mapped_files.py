"""A local file that is read again and again is mapped, if the worker's memory allows."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from clusters import pipeline


@pytest.fixture
def rows(cluster):
    np.save(
        path := cluster.folder / "rows.npy",
        np.random.default_rng(0).integers(256, size=(40, 100_003), dtype=np.uint8),
    )
    cluster.dispatcher()
    return path, pipeline({"type": "npy", "fields": {"row": str(path)}})


@pytest.mark.parametrize("memory", ["3M", "8M"])
def test_later_epochs_give_the_same_bytes(cluster, rows, memory):
    path, work = rows
    worker = cluster.worker("--memory", memory)
    first = cluster.digests(work)
    assert cluster.digests(work, "--epochs", 7) == first * 7
    assert memory == "8M" or str(path) not in Path(f"/proc/{worker.pid}/maps").read_text()


def test_a_file_that_shrinks_under_its_mapping_is_an_error(cluster, rows):
    path, work = rows
    kind = subprocess.check_output(["stat", "--file-system", "--format=%T", path], text=True).strip()
    if kind not in ("ext2/ext3", "xfs", "btrfs", "tmpfs", "overlayfs"):
        pytest.skip(f"files on {kind} may not be mapped")
    worker = cluster.worker()
    reader = cluster.reader(work, "--format", "digest", "--epochs", 10**6)
    reader.lines(40 * 8)
    assert str(path) in Path(f"/proc/{worker.pid}/maps").read_text()
    os.truncate(path, 1_000_000)
    assert str(path) in reader.complaint()
