"""Mixtures on a cluster: measuring through faults, `read --remix`, and `status`."""

import json

import pytest
from clusters import TROUBLE, batch, column, pipeline, trouble, wait_until

# What release 0.1 saved after 7 samples of RELEASED_MIX, and what it gave after them.
RELEASED_MIX = {
    "type": "mix",
    "samples": 14,
    "datasets": [
        {"weight": 0.7, "source": {"type": "range", "stop": 6}, "ops": [{"op": "shuffle"}]},
        {"weight": 0.3, "source": {"type": "range", "start": 10, "stop": 19}, "ops": [{"op": "shuffle"}]},
    ],
}
RELEASED_CHECKPOINT = {
    "version": 1,
    "seed": 0,
    "epoch": 0,
    "position": 7,
    "skip": 0,
    "group": 0,
    "group_start": 0,
    "steps": ["mix:75579a042971f550"],
    "files": {"count": 0, "hash": "7b5d7d8498e3c269"},
}
RELEASED_REST = [4, 16, 3, 2, 14, 1, 0]


def mix(samples, *ops, settings=None, **weights):
    starts = {"a": 0, "b": 10_000, "c": 20_000}
    parts = [
        {"name": name, "weight": weight, "ops": ops}
        | {"source": {"type": "range", "start": starts[name], "stop": starts[name] + 1000}}
        for name, weight in weights.items()
    ]
    return pipeline({"type": "mix", "datasets": parts, "samples": samples} | (settings or {}), batch(10))


@pytest.mark.parametrize("by_id", [False, True])
def test_read_goes_on_with_another_mix(running, by_id):
    place = "--checkpoint", running.folder / "place.json"
    before = column(running.read(mix(100, a=1, b=1), *place, "--take", 4))
    later = mix(100, c=1, a=2)
    dataset = ["--dataset", *running.feedline("register", later).rest()] if by_id else [later]
    command = "read", *dataset, "--format", "jsonl", *place
    assert "remix" in running.feedline(*command).complaint()
    lines = running.feedline(*command, "--remix", "--take", 3).rest() + running.feedline(*command).rest()
    after = column(map(json.loads, lines))
    assert sorted(before + after) == [*range(60), *range(10_000, 10_020), *range(20_000, 20_020)]


def test_a_released_checkpoint_resumes_and_can_then_be_remixed(running):
    path = running.folder / "place.json"
    path.write_text(json.dumps(RELEASED_CHECKPOINT))
    longer = pipeline(RELEASED_MIX | {"samples": 15})
    assert "resume it once" in running.reader(longer, "--checkpoint", path, "--remix").complaint()
    assert (
        column(running.read(pipeline(RELEASED_MIX), "--checkpoint", path, "--take", 6)) == RELEASED_REST[:6]
    )
    assert len(running.read(longer, "--checkpoint", path, "--remix")) == 2


@pytest.mark.parametrize("lost", ["worker", "dispatcher"])
@pytest.mark.parametrize("taken", [0, 10], ids=["measuring", "reading"])
def test_shares_by_a_field_stay_the_same_through_a_crash(cluster, lost, taken):
    def work(sleep):
        ops = trouble(sleep=sleep, draws=1), {"op": "filter", "field": "id", "min": 500}
        return mix(1500, *ops, settings={"by": "id"}, a=1, b=2)

    dispatcher, worker = cluster.dispatcher(), cluster.worker(*TROUBLE)
    expected = cluster.digests(work(0))
    reader = cluster.reader(work(0.0001), "--format", "digest", "--prefetch", "64K", "--step-time", 0.001)
    wait_until(lambda: len(cluster.state()["jobs"]) == 2)
    seen = reader.lines(taken)
    (worker if lost == "worker" else dispatcher).crash()
    if lost == "dispatcher":
        cluster.dispatcher()
    cluster.worker(*TROUBLE)
    assert seen + reader.rest() == expected


def test_status_shows_each_part_for_all_ranks_together(cluster):
    cluster.dispatcher()
    work = mix(2000, settings={"by": "id"}, a=3, b=1)
    ranks = [cluster.reader(work, "--rank", rank, "--world-size", 2) for rank in range(2)]
    cluster.wait_for_clients(2)
    cluster.worker()
    assert [len(rank.rest()) for rank in ranks] == [100, 100]
    text = "\n".join(cluster.feedline("status").rest())
    assert "part      a: 1500 samples, 1500 tokens, 1.50 passes" in text
    assert "part      b: 500 samples, 500 tokens, 0.50 passes" in text
