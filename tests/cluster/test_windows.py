"""A window that is smaller than an earlier one."""

import json

import pytest
from clusters import pipeline

# What release 0.1 saved after 13 samples of grouped(10, 4), and what it gave after them.
RELEASED_CHECKPOINT = {
    "version": 1,
    "seed": 0,
    "epoch": 0,
    "position": 0,
    "skip": 13,
    "group": 0,
    "group_start": 0,
    "steps": [
        "lines:275381b5ef07f23f",
        "shuffle:a99d3cdf6cf26a21",
        "group_by_length:3f87a0bb40080220",
        "group_by_length:20810905a0eeeef2",
    ],
    "files": {"count": 1, "hash": "e0635e958140a733"},
}
RELEASED_REST = [22, 19, 23, 2, 13, 3, 7, 0, 12, 1, 18, 17, 10]


def grouped(*windows):
    group = {"op": "group_by_length", "field": "text"}
    ops = (group | {"group": size, "window": window} for size, window in enumerate(windows, 2))
    return pipeline({"type": "lines", "files": "a.txt"}, "shuffle", *ops)


def numbers(elements):
    return [int(element["text"][:2]) for element in elements]


@pytest.fixture
def running(running):
    (running.folder / "a.txt").write_text("".join(f"{i:02}{'x' * (i * 5 % 7)}\n" for i in range(26)))
    return running


@pytest.mark.parametrize("later", [5, 4])
def test_it_is_refused_at_every_try(running, later):
    for _ in range(2):
        reader = running.reader(grouped(10, later), "--checkpoint", running.folder / "place.json")
        assert reader.rest(2) == []
        assert f"ops[2] (group_by_length): a window of {later} cannot follow one of 10" in reader.log


def test_it_starts_no_snapshot(running):
    saving = running.feedline("snapshot", grouped(10, 4), running.folder / "saved")
    assert "cannot follow one of 10" in saving.complaint(2)


@pytest.mark.parametrize("later", [10, 14, 20])
def test_one_that_is_no_smaller_runs(running, later):
    assert sorted(numbers(running.read(grouped(10, later)))) == list(range(26))


def test_a_released_checkpoint_resumes_in_its_order_and_so_do_its_successors(running):
    path = running.folder / "place.json"
    path.write_text(json.dumps(RELEASED_CHECKPOINT))
    first = running.read(grouped(10, 4), "--checkpoint", path, "--take", 5)
    assert numbers(first + running.read(grouped(10, 4), "--checkpoint", path)) == RELEASED_REST
