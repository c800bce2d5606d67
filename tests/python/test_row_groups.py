"""Decoded row groups: made once, kept within the cache, and fetched by the column."""

import contextlib
import io
import re
import threading
import time
from pathlib import Path

import feedline as fl
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from clusters import children_of, is_sanitized
from scripted_store import aws_environment

MIB = 1 << 20


def write(path, rows, group):
    """About 200 bytes a row once decoded, though the file says far less."""
    ids = np.arange(rows)
    texts = pa.array([str(digit) * 180 for digit in range(7)]).take(ids % 7)
    pq.write_table(
        pa.table({"id": pa.array(ids, mask=ids % 999 == 5), "text": texts}), path, row_group_size=group
    )
    return fl.parquet(path).on_error("skip")


def ids_of(cluster, dataset, each=lambda: None, **options):
    ids = []
    with fl.Loader(dataset.batch(2000), dispatcher=cluster.address, **options) as loader:
        for batch in loader:
            assert [text[-1] for text in batch["text"]] == [str(digit) for digit in batch["id"] % 7]
            ids += batch["id"].tolist()
            each()
    return ids


def cached_bytes(folder):
    size = 0
    for path in folder.glob("*/*"):
        with contextlib.suppress(FileNotFoundError):
            size += path.stat().st_size
    return size


def test_a_table_or_a_group_ten_times_the_cache(cluster, shared_cluster):
    cluster.dispatcher()
    cache = cluster.folder / "small"
    worker = cluster.python_worker(
        "--threads", 2, "--cache-dir", cache, "--cache-size", "2M", "--memory", "2M"
    )
    many, one = write(cluster.folder / "many", 100_000, 9000), write(cluster.folder / "one", 100_000, 100_000)
    sizes = []
    for dataset in [many.shuffle(), many.slice(777, 99_000).shuffle(shards=4), one, one.shuffle()]:
        ids = ids_of(cluster, dataset, lambda: sizes.append(cached_bytes(cache)))
        assert ids == ids_of(shared_cluster, dataset)
    assert sorted(ids) == [number for number in range(100_000) if number % 999 != 5]
    assert MIB < max(sizes) <= 2.25 * MIB and "without caching" not in worker.log


def test_a_shuffle_by_shards_maps_new_groups_in_place_of_old_ones(cluster):
    cluster.dispatcher()
    cache = cluster.folder / "cache"
    worker = cluster.python_worker("--threads", 1, "--cache-dir", cache, "--memory", "32M")
    (process,) = children_of(worker.pid)
    dataset, seen = write(cluster.folder / "table", 100_000, 5000).shuffle(shards=2), []

    def note_mappings():
        time.sleep(0.03)
        seen.append(set(re.findall(rf"{cache}/\S+", Path(f"/proc/{process}/maps").read_text())))

    ids_of(cluster, dataset, note_mappings, prefetch="1M")
    assert max(map(len, seen)) <= 4 < len(set().union(*seen))


def test_no_cache_is_needed(cluster, shared_cluster):
    cluster.dispatcher()
    dataset = write(cluster.folder / "table", 5000, 700).shuffle()
    cluster.python_worker("--threads", 1, "--cache-dir", cluster.folder / "table/cache")
    assert ids_of(cluster, dataset) == ids_of(shared_cluster, dataset)


def test_a_changed_file_or_setting_is_decoded_again(read, tmp_path):
    for value, default in [(1, 5), (2, 5), (2, 6)]:
        if default == 5:
            pq.write_table(pa.table({"x": [value, None]}), tmp_path / "t")
        assert read(fl.parquet(tmp_path / "t", defaults={"x": default}).batch(2))[0]["x"].tolist() == [
            value,
            default,
        ]


@pytest.mark.parametrize("shuffled", [False, True])
def test_workers_download_each_wanted_column_once(cluster, store, shuffled):
    rng, content = np.random.default_rng(0), io.BytesIO()
    table = pa.table({f"c{at}": rng.integers(2**62, size=200_000) for at in range(12)})
    pq.write_table(table, content, row_group_size=50_000, use_dictionary=False)
    store.put("bucket/table/day=1/part.parquet", content.getvalue())
    cluster.dispatcher()
    cluster.python_worker("--threads", 2, env=aws_environment(store.url))
    rows = fl.parquet("s3://bucket/table")
    dataset = (rows.shuffle() if shuffled else rows).select(["c3", "c4", "day"]).batch(1000)
    with fl.Loader(dataset, dispatcher=cluster.address) as loader:
        for _ in range(2):
            batches = list(loader)
    assert np.array_equal(np.sort(np.concatenate([it["c4"] for it in batches])), np.sort(table["c4"]))
    large = [request.sent for request in store.downloads if request.sent > 65536]
    assert len(large) <= 4 + 3 and store.downloaded < 1.1 * 2 * 8 * 200_000 + 2 * MIB, large


def test_ranks_get_their_own_rows(read, tmp_path):
    ids = np.arange(3000)
    lists = [list(range(number % 4)) for number in ids]
    pq.write_table(
        pa.table({"id": ids, "list": lists, "words": [[str(number)] * 2 for number in ids]}), tmp_path / "t"
    )
    for rank in range(3):
        batches = read(fl.parquet(tmp_path / "t").batch(10), rank=rank, world_size=3)
        assert [batch["id"].tolist() for batch in batches] == ids.reshape(-1, 3, 10)[:, rank].tolist()
        for batch in batches:
            assert [it.tolist() for it in batch["list"]] == [lists[number] for number in batch["id"]]
            assert batch["words"] == [[str(number)] * 2 for number in batch["id"]]


@pytest.mark.parametrize("cache_size", ["1G", "1M"])
def test_a_wide_table_is_put_together_from_its_bands(cluster, cache_size):
    """Members of one struct, lists and a bad record fall into different bands."""
    ids = np.arange(300)
    members = pa.StructArray.from_arrays([ids + at for at in range(600)], [f"m{at}" for at in range(600)])
    columns = {f"c{at}": ids * at for at in range(500)} | {"in": members}
    columns |= {"list": [[it] * (it % 3) for it in ids], "id": pa.array(ids, mask=ids == 77)}
    pq.write_table(pa.table(columns), cluster.folder / "wide", row_group_size=200)
    cluster.dispatcher()
    cluster.python_worker("--threads", 2, "--cache-dir", cluster.folder / "own", "--cache-size", cache_size)
    dataset = fl.parquet(cluster.folder / "wide").on_error("skip").shuffle().batch(100)
    with fl.Loader(dataset, dispatcher=cluster.address) as loader:
        batches = list(loader)
    assert sorted(np.concatenate([batch["id"] for batch in batches])) == [it for it in ids if it != 77]
    for batch in batches:
        own = batch["id"]
        assert all(np.array_equal(batch[f"c{at}"], own * at) for at in range(500))
        assert all(np.array_equal(batch[f"in.m{at}"], own + at) for at in range(600))
        assert [it.tolist() for it in batch["list"]] == [[it] * (it % 3) for it in own]


@contextlib.contextmanager
def within_256_mib(cluster, *flags):
    """Starts a worker of two processes, and watches all their memory that the kernel cannot take back."""
    cluster.dispatcher()
    worker = cluster.python_worker("--threads", 2, "--memory", "256M", *flags)
    sizes, is_done = [], threading.Event()

    def watch():
        while not is_done.wait(0.02):
            pids = worker.pid, *children_of(worker.pid)
            text = "".join(Path(f"/proc/{pid}/status").read_text() for pid in pids)
            sizes.append(sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s+(\d+)", text))) >> 10)

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield
    finally:
        is_done.set()
        watcher.join()
    assert is_sanitized(worker) or 64 < max(sizes) < 256


@pytest.mark.heavy
def test_sixteen_thousand_columns_fit_a_small_worker(cluster):
    values = np.random.default_rng(0).random((16_000, 2000), np.float32)
    table = pa.table({f"c{at}": column for at, column in enumerate(values)})
    pq.write_table(table, cluster.folder / "wide", row_group_size=500)
    dataset = fl.parquet(cluster.folder / "wide").batch(50)
    with within_256_mib(cluster), fl.Loader(dataset, dispatcher=cluster.address) as loader:
        assert np.array_equal(np.concatenate([batch["c15999"] for batch in loader]), values[-1])


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("columns", "group_rows", "files", "cache_mib"),
    [
        pytest.param(64, 1 << 21, 1, 5000, id="a group of a gigabyte, with full dictionaries"),
        pytest.param(4, 1 << 25, 1, 256, id="a group of four times the cache"),
        pytest.param(32, 1 << 17, 80, 256, id="ten times the memory and the cache"),
    ],
)
def test_a_large_table_fits_a_small_worker(cluster, columns, group_rows, files, cache_mib):
    numbers = np.arange(group_rows)
    table = pa.table({f"c{at}": numbers for at in range(columns)})
    pq.write_table(table, cluster.folder / "0.parquet", row_group_size=group_rows, write_statistics=False)
    for number in range(1, files):
        (cluster.folder / f"{number}.parquet").hardlink_to(cluster.folder / "0.parquet")
    size, cache, rows = (1 << 18) // columns, cluster.folder / "own", 0
    with (
        within_256_mib(cluster, "--cache-dir", cache, "--cache-size", f"{cache_mib}M"),
        fl.Loader(fl.parquet(cluster.folder / "*.parquet").batch(size), dispatcher=cluster.address) as loader,
    ):
        for batch in loader:
            assert np.array_equal(batch[f"c{columns - 1}"], numbers[rows % group_rows :][:size])
            # One look may count an entry that then makes way for what it counts next.
            assert min(cached_bytes(cache), cached_bytes(cache)) <= (cache_mib + 1) * MIB
            rows += size
    assert rows == files * group_rows


def test_long_texts_among_short_ones_keep_their_places(cluster):
    draw = np.random.default_rng(0)

    def texts(count):
        return [draw.bytes(size) for size in draw.choice([0, 5, (1 << 20) - 1, 1 << 20, 1_500_000], count)]

    columns = {
        "first": texts(12),
        "id": [*range(12)],
        "lists": [texts(2) for _ in range(12)],
        "last": texts(12),
    }
    pq.write_table(pa.table(columns), cluster.folder / "a.parquet")
    cluster.dispatcher()
    cluster.python_worker("--threads", 1)
    with fl.Loader(fl.parquet(cluster.folder / "a.parquet"), dispatcher=cluster.address) as loader:
        rows = [{**row, "lists": [*row["lists"]]} for row in loader]
    assert rows == pa.table(columns).to_pylist()
