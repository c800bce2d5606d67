"""Trainers that read the same dataset and seed share the work, and each still gets its exact epoch."""

import os
from pathlib import Path

import pytest
from clusters import HELD_BACK, TROUBLE, batch, counting, pipeline, trouble, wait_until
from stored import MIB, noise

RECORDS = 600
COSTLY = counting(RECORDS, "shuffle", trouble(sleep=0.0001, draws=1), batch(10))


def start_trainers(cluster, definition, *flags_of_each, worker_flags=TROUBLE, **options):
    """They have all joined before there is a worker, so it does not matter how soon each one started."""
    cluster.dispatcher()
    common = "--format", "digest", *TROUBLE
    trainers = [cluster.reader(definition, *common, *flags, **options) for flags in flags_of_each]
    cluster.wait_for_clients(len(trainers))
    cluster.worker(*worker_flags)
    return trainers


def work_of(cluster):
    """Positions computed, and positions that a trainer got from another's work."""
    iterations = cluster.state()["iterations"]
    return tuple(sum(it[f"positions_{kind}"] for it in iterations) for kind in ("computed", "shared"))


def test_four_trainers_cost_the_work_of_one(cluster):
    flags = "--epochs", 2, "--format", "jsonl", "--step-time", 0.001
    trainers = start_trainers(cluster, COSTLY, *[flags] * 4, **HELD_BACK)
    begun = [trainer.lines(RECORDS // 10 + 1) for trainer in trainers]  # so all are in the second epoch
    epochs = [lines + trainer.rest() for lines, trainer in zip(begun, trainers, strict=True)]
    computed, shared = work_of(cluster)
    assert computed < 1.3 * 2 * RECORDS
    assert computed + shared == 4 * 2 * RECORDS
    assert epochs == [cluster.reader(COSTLY, "--epochs", 2, "--job", "alone").rest()] * 4


def test_groups_of_ranks_share_too(cluster):
    ranks = [("--rank", rank, "--world-size", 2) for rank in (0, 1, 0, 1)]
    first, second, *others = (trainer.rest() for trainer in start_trainers(cluster, COSTLY, *ranks))
    assert work_of(cluster)[0] < 1.3 * RECORDS
    assert others == [first, second]
    assert [digest for step in zip(first, second, strict=True) for digest in step] == cluster.digests(COSTLY)


def test_other_seeds_share_nothing(cluster):
    one, other = (trainer.rest() for trainer in start_trainers(cluster, COSTLY, (), ("--seed", 1)))
    assert one != other
    assert work_of(cluster) == (2 * RECORDS, 0)


@pytest.fixture
def bulky(tmp_path):
    """Eight times the memory that the tests below give a worker."""
    (tmp_path / "noise").write_bytes(noise(MIB))
    source = {"type": "tokens", "files": "noise", "dtype": "uint8", "length": 1 << 16, "stride": 960}
    return pipeline(source, "shuffle", trouble(sleep=0.0001), batch(4))


SMALL_WORKER = *TROUBLE, "--memory", "8M"
PAUSED = "--prefetch", "2M", "--step-time", 0.001


def test_a_trainer_that_stands_still_holds_nobody_up(cluster, bulky):
    fast, slow = start_trainers(cluster, bulky, (), PAUSED, worker_flags=SMALL_WORKER)
    begun = slow.lines(1)
    with slow.frozen():
        epoch = fast.rest()
    assert begun + slow.rest() == epoch == cluster.digests(bulky, "--job", "alone")


def test_a_late_trainer_gets_the_whole_epoch(cluster, bulky):
    (early,) = start_trainers(cluster, bulky, PAUSED, worker_flags=SMALL_WORKER)
    begun = early.lines(128)
    with early.frozen():
        epoch = cluster.digests(bulky)
    assert begun + early.rest() == epoch
    assert len(epoch) == 257


def test_a_trainer_that_leaves_takes_nothing_with_it(cluster):
    stays, leaves, dies = start_trainers(cluster, COSTLY, (), ("--take", 5), PAUSED)
    dies.lines(1)
    dies.crash()
    assert len(leaves.rest()) == 5
    assert stays.rest() == cluster.digests(COSTLY, "--job", "alone")


def test_a_worker_that_is_never_idle_lets_go_of_an_ended_jobs_files(cluster):
    cluster.dispatcher()
    worker = cluster.worker()
    cluster.reader(counting(10**9), "--step-time", 600, "--prefetch", "1K").lines(1)
    (cluster.folder / "brief.txt").write_text("one\ntwo\n")
    assert len(cluster.read(pipeline({"type": "lines", "files": "brief.txt"}))) == 2

    def open_files():
        return [os.path.realpath(path) for path in Path(f"/proc/{worker.pid}/fd").iterdir()]

    # While it is open, deleting it frees no space.
    wait_until(lambda: str(cluster.folder / "brief.txt") not in open_files(), "the file to be closed")
    assert cluster.worker_state(worker)["tasks"]
