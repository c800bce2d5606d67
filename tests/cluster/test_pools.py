"""Pools deal each element to whichever client asks."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from clusters import batch, column, counting, wait_until

SAMPLES = 4000
WORK = counting(SAMPLES, "shuffle", batch(20))
POOL = "--job", "shared", "--pool"
PACED = *POOL, "--step-time", 0.005


def ids(*line_lists):
    return sorted(column(json.loads(line) for lines in line_lists for line in lines))


@pytest.fixture
def dispatcher(cluster):
    dispatcher = cluster.dispatcher()
    cluster.worker()
    return dispatcher


@pytest.mark.parametrize("least", [0, 1000])
def test_clients_share_each_epoch_through_a_restart(cluster, dispatcher, least):
    definition = counting(SAMPLES, "shuffle", {"op": "filter", "field": "id", "min": least}, batch(20))
    readers = [cluster.reader(definition if least else WORK, *PACED, "--epochs", 2) for _ in range(3)]
    early = [reader.lines(2) for reader in readers]
    dispatcher.crash()
    cluster.dispatcher()
    with ThreadPoolExecutor() as threads:
        late = list(threads.map(lambda reader: reader.rest(), readers))
    assert ids(*early, *late) == sorted([*range(least, SAMPLES)] * 2)


def test_a_clean_close_repeats_nothing_and_a_latecomer_gets_an_empty_epoch(cluster, dispatcher):
    first = cluster.reader(WORK, *POOL, "--take", 7).rest()
    second = cluster.reader(WORK, *POOL).rest()
    assert ids(first, second) == list(range(SAMPLES))
    late = cluster.reader(WORK, *POOL)
    assert late.rest() == []
    assert "epoch 0 is empty here" in late.log


def test_what_a_lost_client_had_not_acknowledged_goes_to_the_others(cluster, dispatcher):
    lost = cluster.reader(WORK, *POOL, "--keep-alive", 0.5, "--step-time", 60)
    unfinished = lost.lines(1)
    lost.crash()
    rest = cluster.reader(WORK, *POOL).rest()
    assert ids(rest) == list(range(SAMPLES))
    assert unfinished[0] in rest


def test_a_paused_client_hoards_little_and_holds_up_no_epoch(cluster, dispatcher):
    paused = cluster.reader(WORK, *POOL, "--step-time", 60)
    first = paused.lines(1)
    assert wait_until(lambda: cluster.state()["iterations"][0]["dealt_until"]) <= 3 * 20
    assert ids(first, cluster.reader(WORK, *POOL).rest()) == list(range(SAMPLES))


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--pool"], "job"),
        ([*POOL, "--rank", 0, "--world-size", 2], "rank"),
        ([*POOL, "--checkpoint", "at.json"], "checkpoint"),
    ],
)
def test_a_pool_needs_a_name_and_refuses_ranks_and_checkpoints(cluster, flags, complaint):
    assert complaint in cluster.reader(WORK, *flags).complaint(2)
