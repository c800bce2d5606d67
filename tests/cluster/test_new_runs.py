"""A new run sees the files as they are now, and the ranks of one run agree on them."""

import json
import sqlite3
from contextlib import closing

import pytest
from clusters import column, pipeline, wait_until

LINES = pipeline({"type": "lines", "files": "*.txt"})


@pytest.fixture
def dispatcher(cluster):
    dispatcher = cluster.dispatcher("--retention", 0.2)
    cluster.worker()
    add_file(cluster, "a")
    return dispatcher


def add_file(cluster, name):
    (cluster.folder / f"{name}.txt").write_text(f"{name}\n" * 10)


def seen(cluster, *flags):
    return "".join(column(cluster.read(LINES, *flags), "text"))


def going_on(cluster, *flags):
    reader = cluster.reader(LINES, "--step-time", 1000, *flags)
    assert json.loads(reader.lines(1)[0]) == {"text": "a"}
    return reader


def rank(number):
    return "--rank", number, "--world-size", 2


def open_jobs(cluster):
    return [job for job in cluster.state()["jobs"] if job["open"]]


def stored(cluster, table):
    with closing(sqlite3.connect(cluster.database)) as database:
        return database.execute(f"SELECT * FROM {table}").fetchall()


@pytest.mark.parametrize("name", [(), ("--job", "named")])
def test_a_new_run_shares_an_open_job_only_while_the_files_are_the_same(cluster, dispatcher, name):
    going_on(cluster, *name)
    second = going_on(cluster, *name)
    assert (len(cluster.state()["jobs"]), len(cluster.state()["iterations"]), second.remarks) == (1, 1, "")
    add_file(cluster, "b")
    assert seen(cluster, *name) == "a" * 10 + "b" * 10


def test_also_after_the_dispatcher_has_restarted(cluster, dispatcher):
    going_on(cluster)
    dispatcher.end()
    cluster.dispatcher()
    add_file(cluster, "b")
    assert seen(cluster) == "a" * 10 + "b" * 10


def test_a_late_rank_gets_its_own_runs_files(cluster, dispatcher):
    going_on(cluster, *rank(0))
    add_file(cluster, "b")
    assert seen(cluster, *rank(1)) == "a" * 5
    going_on(cluster, *rank(1))  # of a second run
    add_file(cluster, "c")
    assert seen(cluster, *rank(0)) == "a" * 5 + "b" * 5


def test_also_where_its_run_shares_anothers_job(cluster, dispatcher):
    going_on(cluster, *rank(0)), going_on(cluster, *rank(1)), going_on(cluster, *rank(0))
    add_file(cluster, "b")
    assert seen(cluster, *rank(1)) == "a" * 5


def test_a_restarted_rank_leaves_no_seat_for_a_new_run(cluster, dispatcher):
    first = going_on(cluster, *rank(0))
    going_on(cluster, *rank(1))
    first.end()
    going_on(cluster, *rank(0))
    add_file(cluster, "b")
    assert seen(cluster, *rank(1)) == "a" * 5 + "b" * 5


def test_a_rank_that_left_before_a_restart_leaves_no_seat_either(cluster, dispatcher):
    stays = going_on(cluster, *rank(0))
    assert seen(cluster, *rank(1)) == "a" * 5
    dispatcher.crash()
    cluster.dispatcher()
    wait_until(lambda: any(client["connected"] for client in cluster.clients()))
    add_file(cluster, "b")
    assert seen(cluster, *rank(1)) == "a" * 5 + "b" * 5
    assert stays.poll() is None


def test_a_late_rank_waits_for_its_run_to_find_the_restarted_dispatcher(cluster, dispatcher):
    first = going_on(cluster, *rank(0))
    wait_until(lambda: stored(cluster, "listings"))
    add_file(cluster, "b")
    with first.frozen():
        dispatcher.crash()
        cluster.dispatcher("--worker-timeout", 300)
        late = cluster.reader(LINES, *rank(1))
        late.wait_for_log("other ranks have lost their connections")
    assert [json.loads(line)["text"] for line in late.rest()] == ["a"] * 5


POOL = "--pool", "--job", "shared"


def test_a_pool_between_epochs_lists_again_and_repeats_no_epoch(cluster):
    cluster.dispatcher(), cluster.worker(), add_file(cluster, "a")
    assert seen(cluster, *POOL) == "a" * 10
    add_file(cluster, "b")
    assert seen(cluster, *POOL) == ""
    assert sorted(seen(cluster, *POOL, "--epoch", 1)) == ["a"] * 10 + ["b"] * 10


def test_a_pools_later_epoch_does_not_finish_an_earlier_one(cluster, dispatcher):
    going_on(cluster, *POOL, "--epoch", 9)  # keeps the pool in use
    assert seen(cluster, *POOL, "--epoch", 1, "--take", 3) == "aaa"
    assert [seen(cluster, *POOL, "--epoch", epoch) for epoch in (3, 0)] == ["a" * 10] * 2
    wait_until(lambda: open_jobs(cluster)[0]["finished_epochs"] == 1)
    assert [len(seen(cluster, *POOL, "--epoch", epoch)) for epoch in range(4)] == [0, 7, 10, 0]
