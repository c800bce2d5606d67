"""Pools deal each element to whichever client asks."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from clusters import HELD_BACK, batch, column, counting, pipeline, wait_until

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
    work = definition if least else WORK
    readers = [cluster.reader(work, *PACED, "--epochs", 2, **HELD_BACK) for _ in range(3)]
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


def write_table(path, values):
    path.write_text("id\n" + "".join(f"{value}\n" for value in values))
    return {"type": "csv", "files": str(path.parent / "*.csv"), "fields": {"id": {"dtype": "int64"}}}


@pytest.mark.parametrize(("ops", "mended"), [([], [150]), (["shuffle"], [150]), ([], [])])
def test_a_pool_goes_on_where_it_was_once_its_bad_record_is_mended(cluster, dispatcher, ops, mended):
    write_table(cluster.folder / "a.csv", range(100))
    table = cluster.folder / "b.csv"
    work = pipeline(write_table(table, [*range(100, 150), "x", *range(151, 200)]), *ops)
    before = cluster.reader(work, *POOL).rest(1)
    assert before
    assert cluster.reader(work, *POOL).rest(1) == []
    write_table(table, [*range(100, 150), *mended, *range(151, 200)])
    assert ids(before, cluster.reader(work, *POOL).rest()) == [*range(150), *mended, *range(151, 200)]


def test_a_pool_repeats_nothing_after_a_file_that_could_not_be_indexed(cluster, dispatcher):
    good, whole = (
        gzip.compress(b"".join(b"%d\n" % (first + line) for line in range(100))) for first in (0, 100)
    )
    (cluster.folder / "a.gz").write_bytes(good)
    (cluster.folder / "b.gz").write_bytes(whole[:-20])
    work = pipeline({"type": "lines", "files": str(cluster.folder / "*.gz")})
    before = cluster.read(work, *POOL, "--take", 10)
    for _ in range(2):
        before += map(json.loads, cluster.reader(work, *POOL).rest(1))
    (cluster.folder / "b.gz").write_bytes(whole)
    assert sorted(map(int, column(before + cluster.read(work, *POOL), "text"))) == list(range(200))


def test_a_pool_refuses_a_mending_that_shifts_what_it_has_dealt(cluster, dispatcher):
    table = cluster.folder / "a.csv"
    work = pipeline(write_table(table, [*range(150), "x", *range(151, 200)]), "shuffle")
    before = cluster.reader(work, *POOL).rest(1)
    write_table(table, [*range(150), *range(151, 200)])
    for _ in range(2):
        refused = cluster.reader(work, *POOL)
        assert refused.rest(1) == [] and "samples would repeat or be missed" in refused.log
    write_table(table, range(200))
    assert ids(before, cluster.reader(work, *POOL).rest()) == list(range(200))
