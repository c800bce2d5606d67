"""What reading Parquet, or Arrow, from a store asks of it."""

import contextlib
import io
import os
import signal
import threading
import time

import feedline as fl
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from clusters import children_of, wait_until

GROUPS, MANY_GROUPS, ROWS, COLUMNS = 6, 30, 4000, 12
URL = "s3://bucket/a.parquet"


def put_table(store, groups=GROUPS, rows=ROWS, as_arrow=False):
    """Returns its columns."""
    values = np.random.default_rng(0).random((COLUMNS, groups * rows))
    with io.BytesIO() as file:
        table = pa.table({f"c{i}": column for i, column in enumerate(values)})
        if as_arrow:
            with pa.ipc.new_file(file, table.schema) as writer:
                writer.write_table(table, rows)
        else:
            pq.write_table(table, file, row_group_size=rows, use_dictionary=False, compression="none")
        store.put("bucket/a.parquet", file.getvalue())
    return values


def second_column(cluster, dataset, **options):
    with fl.Loader(dataset, dispatcher=cluster.address, epochs=1, **options) as loader:
        return np.concatenate([batch["c1"] for batch in loader])


@pytest.mark.parametrize("chosen", [COLUMNS, 3])
def test_a_row_groups_columns_share_requests_and_others_stay_behind(cluster, store, chosen):
    values = put_table(store)
    cluster.dispatcher()
    cluster.python_worker("--threads", 1, "--cache-size", "1M", env=store.env)
    dataset = fl.parquet(URL, columns=[f"c{i}" for i in range(chosen)]).batch(ROWS)
    assert np.array_equal(second_column(cluster, dataset), values[1])
    assert len(store.downloads) < GROUPS * COLUMNS / 2
    assert store.downloaded < 1.5 * values[:chosen].nbytes


ORDERS = {
    "file order": lambda table: table,
    "by shards": lambda table: table.shuffle(shards=2),
    "shuffled": lambda table: table.shuffle(),
    "mixed": lambda table: fl.mix([(table, 1)], samples=MANY_GROUPS * ROWS),
}


@pytest.mark.parametrize(
    ("source", "order"), [*((fl.parquet, it) for it in ORDERS), (fl.arrow, "file order")]
)
def test_one_thread_has_several_row_groups_coming_at_once(cluster, store, source, order):
    values = put_table(store, groups=MANY_GROUPS, as_arrow=source is fl.arrow)
    held, three_at_once, group_bytes = {}, threading.Event(), values.nbytes // MANY_GROUPS

    def hold_back_groups(request, reply):
        if len(reply.body) > group_bytes and request.method == "GET":
            held[request.connection] = len(reply.body)
            if sum([*held.values()]) > 3 * group_bytes:  # neighbours may share a request
                three_at_once.set()
            three_at_once.wait(1)
            del held[request.connection]

    store.script = hold_back_groups
    cluster.dispatcher()
    cluster.python_worker("--threads", 1, env=store.env)
    rows = second_column(cluster, ORDERS[order](source(URL)).batch(100))
    assert np.array_equal(np.sort(rows), np.sort(values[1]))
    assert three_at_once.is_set() and store.downloaded < 1.1 * values.nbytes


def test_the_columns_of_a_group_too_large_to_hold_come_side_by_side(cluster, store):
    values = put_table(store, groups=1, rows=400_000)
    held, four_at_once = set(), threading.Event()

    def hold_back_pages(request, reply):
        if len(reply.body) > 100_000:
            held.add(request.connection)
            if len(held) >= 4:
                four_at_once.set()
            four_at_once.wait(1)
            held.remove(request.connection)

    store.script = hold_back_pages
    cluster.dispatcher()
    cluster.python_worker("--threads", 1, "--memory", "128M", env=store.env)
    assert np.array_equal(second_column(cluster, fl.parquet(URL).batch(ROWS)), values[1])
    assert four_at_once.is_set() and store.downloaded < 1.1 * values.nbytes


def test_a_host_fetches_few_of_the_row_groups_that_other_hosts_read(cluster, store):
    values = put_table(store, groups=200, rows=500)
    cluster.dispatcher()
    for host in "abc":
        cluster.python_worker("--threads", 1, "--cache-dir", host, env=store.env)
    assert np.array_equal(second_column(cluster, fl.parquet(URL).batch(2000)), values[1])
    assert store.downloaded < 1.5 * values.nbytes


def test_slow_steps_do_not_spread_a_row_group_over_the_hosts(cluster, store):
    def dawdle(row):
        if row["c0"] < 0.02:
            time.sleep(0.01)
        return row

    groups = 120
    values = put_table(store, groups=groups, rows=200)
    cluster.dispatcher()
    for host in "abc":
        cluster.python_worker("--threads", 1, "--cache-dir", host, "--allow-code", env=store.env)
    assert np.array_equal(second_column(cluster, fl.parquet(URL).map(dawdle).batch(20)), values[1])
    footers = 4 * groups * COLUMNS * 120  # for the listing, and for each host
    assert store.downloaded < 1.3 * values.nbytes + footers


def start_hosts(cluster, store, *flags):
    cluster.dispatcher()
    hosts = [cluster.python_worker("--threads", 1, "--cache-dir", it, *flags, env=store.env) for it in "abc"]
    wait_until(lambda: len(cluster.state()["workers"]) == len(hosts), "the workers to register")
    return hosts


@pytest.mark.parametrize(
    ("source", "order", "cache_size"),
    [
        (fl.parquet, "file order", "1M"),
        (fl.parquet, "by shards", "1M"),
        (fl.parquet, "file order", "1G"),
        (fl.arrow, "file order", "1M"),
    ],
)
def test_hosts_that_all_need_a_row_group_download_it_once(cluster, store, source, order, cache_size):
    values = put_table(store, groups=3, rows=200_000, as_arrow=source is fl.arrow)
    start_hosts(cluster, store, "--cache-size", cache_size)
    rows = second_column(cluster, ORDERS[order](source(URL)).batch(ROWS))
    assert np.array_equal(np.sort(rows), np.sort(values[1]))
    assert store.downloaded < 1.2 * values.nbytes


def test_processes_with_no_room_in_their_cache_download_only_the_chosen_columns_once(cluster, store):
    values = put_table(store, groups=3, rows=400_000)
    cluster.dispatcher()
    cluster.python_worker("--processes", 3, "--threads", 3, "--cache-size", "1M", env=store.env)
    wait_until(lambda: len(cluster.state()["workers"]) == 3, "the workers to register")
    dataset = fl.parquet(URL, columns=["c1", "c4", "c7"]).batch(ROWS)
    assert np.array_equal(second_column(cluster, dataset, prefetch="1M"), values[1])
    assert store.downloaded < 1.2 * values[:3].nbytes


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_the_others_download_what_a_lost_holder_would_have(cluster, store, stop):
    values = put_table(store, groups=5, rows=200_000)
    [holder] = children_of(start_hosts(cluster, store)[0].pid)
    with fl.Loader(fl.parquet(URL).batch(ROWS), dispatcher=cluster.address, prefetch="8M") as loader:
        batches = iter(loader)
        rows = [next(batches)["c1"].copy()]
        os.kill(holder, stop)
        try:
            rows += [batch["c1"].copy() for batch in batches]
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.kill(holder, signal.SIGCONT)
    assert np.array_equal(np.concatenate(rows), values[1])


def test_a_holder_fetches_nothing_that_it_is_not_allowed(cluster, store):
    values = put_table(store, groups=2, rows=200_000)
    cluster.dispatcher()
    cluster.python_worker("--threads", 1, "--cache-dir", "a", env=store.env)
    env = store.env | {"AWS_ACCESS_KEY_ID": "CONFINED"}
    cluster.python_worker("--threads", 1, "--cache-dir", "b", "--allow", "s3://other", env=env)
    wait_until(lambda: len(cluster.state()["workers"]) == 2, "the workers to register")
    assert np.array_equal(second_column(cluster, fl.parquet(URL).batch(ROWS)), values[1])
    assert not any("CONFINED" in str(request.headers) for request in store.requests)


def test_the_next_shards_do_not_push_out_those_that_are_being_read(cluster, store):
    values = put_table(store, groups=48, rows=25_000)
    cluster.dispatcher()
    cluster.python_worker("--threads", 1, "--cache-size", "1M", "--memory", "224M", env=store.env)
    rows = second_column(cluster, fl.parquet(URL).shuffle(shards=16).batch(ROWS))
    assert np.array_equal(np.sort(rows), np.sort(values[1]))
    assert store.downloaded < 1.1 * values.nbytes


@pytest.mark.parametrize("order", ["file order", "by shards"])
def test_long_footers_are_not_downloaded_again_for_each_row_group(cluster, store, order):
    files, groups, rows, size = 12, 100, 500, 0
    values = np.random.default_rng(0).random((files, COLUMNS, groups * rows))
    names = ["c1", *(f"{i}" * 400 for i in range(1, COLUMNS))]  # a footer repeats them for each group
    for number, columns in enumerate(values):
        with io.BytesIO() as file:
            pq.write_table(pa.table([*columns], names), file, row_group_size=rows, use_dictionary=False)
            store.put(f"bucket/{number}.parquet", file.getvalue())
            size += file.tell()
    cluster.dispatcher()
    cluster.python_worker("--threads", 1, env=store.env)
    read = second_column(cluster, ORDERS[order](fl.parquet("s3://bucket/*.parquet")).batch(5000))
    assert np.array_equal(np.sort(read), np.sort(values[:, 0], None))
    assert store.downloaded < 1.4 * size
    assert len(store.downloads) < (1.1 if order == "file order" else 2.1) * files * groups


@pytest.mark.parametrize("order", ["file order", "by shards"])
def test_row_groups_wait_in_memory_if_the_cache_has_no_room(cluster, store, order):
    values = put_table(store, groups=16, rows=50_000)
    cluster.dispatcher()
    cluster.python_worker("--threads", 1, "--cache-size", "1M", "--memory", "176M", env=store.env)
    rows = second_column(cluster, ORDERS[order](fl.parquet(URL)).batch(ROWS))
    assert np.array_equal(np.sort(rows), np.sort(values[1]))
    assert store.downloaded < 1.3 * values.nbytes


def test_the_cache_keeps_the_rows_and_not_the_download_as_well(cluster, store):
    values = put_table(store, groups=2, rows=100_000)
    cluster.dispatcher()
    cluster.python_worker("--threads", 1, "--cache-dir", "cache", env=store.env)
    dataset = fl.parquet(URL).batch(ROWS)
    for _ in range(2):
        assert np.array_equal(second_column(cluster, dataset), values[1])
    cached = sum(path.stat().st_size for path in (cluster.folder / "cache").rglob("*"))
    assert max(cached, store.downloaded) < 1.1 * values.nbytes


@pytest.mark.heavy
def test_a_hosts_workers_do_not_repeat_a_slow_download(cluster, store):
    values = put_table(store, groups=2, rows=10_000)
    groups_sent = []

    def delay_groups(request, reply):
        if len(reply.body) > values.nbytes / 2 and request.method == "GET":
            groups_sent.append(len(reply.body) * 2 // values.nbytes)
            time.sleep(5)

    store.script = delay_groups
    cluster.dispatcher()
    cluster.python_worker("--processes", 4, "--threads", 1, env=store.env)
    assert np.array_equal(second_column(cluster, fl.parquet(URL).batch(100)), values[1])
    assert sum(groups_sent) == 2


def test_old_timestamps_cost_no_second_download(cluster, store):
    values = np.random.default_rng(0).random((5, 500_000))
    columns = {f"c{i}": column for i, column in enumerate(values)}
    table = pa.table({"time": pa.array(np.arange(500_000), pa.timestamp("us"))} | columns)
    with io.BytesIO() as file:
        pq.write_table(table, file, use_deprecated_int96_timestamps=True, use_dictionary=False)
        store.put("bucket/a.parquet", content := file.getvalue())
    cluster.dispatcher()
    cluster.python_worker("--threads", 1, env=store.env)
    assert np.array_equal(second_column(cluster, fl.parquet(URL).batch(ROWS)), values[1])
    assert store.downloaded < 1.1 * len(content)
