"""What a whole cluster downloads, and what it tells of its credentials."""

import gzip
import itertools
import threading

import pytest
from clusters import PATIENCE, batch, pipeline, wait_until
from scripted_store import Reply, complaint
from stored import MIB, archive, cache_entries, files, noise, tars

BY_SHARDS = {"op": "shuffle", "shards": 4}


def put_shards(store, count, size, record_size, pack=bytes):
    """Returns their total size."""
    bodies = [noise(record_size, seed) for seed in range(size // record_size)]
    content = pack(archive(bodies))
    for i in range(count):
        store.put(f"bucket/{i:02}.tar", content)
    return count * len(content)


@pytest.mark.parametrize(
    ("record_size", "pack", "cache"),
    [
        (100_000, bytes, "1G"),
        (3000, bytes, "1G"),
        pytest.param(100_000, bytes, "24M", marks=pytest.mark.heavy),
        pytest.param(1000, bytes, "64M", marks=pytest.mark.heavy),
        pytest.param(100_000, gzip.compress, "64M", marks=pytest.mark.heavy),
    ],
)
def test_workers_on_separate_caches_download_each_byte_about_once(cluster, store, record_size, pack, cache):
    total = put_shards(store, 6 if cache == "1G" else 64, 2 * MIB + 100_000, record_size, pack)
    cluster.dispatcher()
    for i in range(4):
        cluster.worker("--threads", 1, "--cache-dir", f"cache-{i}", "--cache-size", cache, env=store.env)
    for epoch in range(2):
        store.requests.clear()
        definition = pipeline(tars("s3://bucket/*.tar"), BY_SHARDS, batch(16))
        # A cache must hold what is being read ahead too, and these files are small.
        assert cluster.digests(definition, "--epoch", epoch, "--prefetch", "1M")
        print(f"epoch {epoch}: {store.downloaded / total:.2f} times, in {len(store.downloads)} requests")
        assert (epoch == 0) * 0.99 <= store.downloaded / total < 1.3


def test_a_holder_fetches_again_for_others_what_its_cache_has_lost(cluster, store):
    total = put_shards(store, 2, MIB, 1000)
    cluster.dispatcher()
    flags = "--threads", 1, "--log-level", "debug"
    cluster.worker(*flags, "--cache-dir", "holder", env=store.env)
    definition = pipeline(tars("s3://bucket/*.tar"), "shuffle", batch(16))
    cluster.reader(definition, "--format", "digest", "--step-time", 999).lines(1)  # keeps the job
    for entry in cache_entries(cluster.folder):
        if entry.stat().st_size > MIB:
            entry.unlink()
    store.requests.clear()
    others = [cluster.worker(*flags, "--cache-dir", f"other-{i}", env=store.env) for i in range(3)]
    cluster.digests(definition, "--epoch", 1, "--prefetch", "200K")  # small splits, for all workers
    assert sum(request.sent for request in store.downloads if request.sent > MIB) == total
    assert store.downloaded < 1.1 * total  # a few records come by themselves, until their chunk proves wanted
    assert not any("slow to fetch" in worker.log for worker in others)


def test_a_split_that_waits_for_a_thread_is_already_being_fetched(cluster, store):
    """The only thread is stuck on the first split's first record, yet the second split is requested."""
    for i in range(64):
        store.put(f"bucket/{i:02}", b"content")

    def is_asked_for_the_second_split():
        return any(request.path == "bucket/16" for request in store.downloads)

    store.script = lambda request, reply: (
        request.path == "bucket/00" and not wait_until(is_asked_for_the_second_split)
    )
    cluster.dispatcher()
    cluster.worker("--threads", 1, env=store.env)
    assert len(cluster.read(pipeline(files("s3://bucket/*")))) == 64
    assert [request.path for request in store.downloads].count("bucket/00") == 1


def test_splits_go_on_while_the_files_after_them_are_slow_to_come(cluster, store):
    for i in range(3):
        store.put(f"bucket/{i}.tar", archive([b"content"] * 500))
    release = threading.Event()
    store.script = lambda request, reply: (
        request.path[-5:] in ("1.tar", "2.tar") and not release.wait(2 * PATIENCE)
    )
    cluster.dispatcher()
    cluster.worker("--threads", 1, env=store.env)
    reader = cluster.reader(pipeline(tars("s3://bucket/*.tar")), "--prefetch", "1K", "--step-time", 1e-6)
    reader.lines(400)
    assert wait_until(lambda: [it.sent for it in store.downloads if it.path == "bucket/1.tar"]) == [0]
    release.set()
    assert len(reader.rest()) == 1100


def test_a_holder_without_a_cache_still_shares_its_indexes(cluster, store):
    total = put_shards(store, 2, MIB, 10_000)
    cluster.dispatcher()
    flags = "--threads", 1, "--cache-dir", "/dev/null/cache", "--memory", "1M"
    cluster.worker(*flags, env=store.env)
    definition = pipeline(tars("s3://bucket/*.tar"), "shuffle")
    cluster.reader(definition, "--format", "digest", "--step-time", 999).lines(1)  # keeps the job
    store.requests.clear()
    other = cluster.worker(*flags, env=store.env)
    epochs = itertools.count(1)

    def both_have_worked():  # the first may take all of a short epoch's splits
        cluster.digests(definition, "--epoch", next(epochs), "--prefetch", "200K")
        return cluster.worker_state(other)["splits_computed"]

    wait_until(both_have_worked)
    assert max(request.sent for request in store.downloads) < total // 4  # records, and no scan


def test_the_death_of_the_worker_that_holds_the_files_costs_only_downloads(cluster, store):
    put_shards(store, 4, MIB, 50_000)
    definition = pipeline(tars("s3://bucket/*.tar"), "shuffle")
    wanted = cluster.digests(definition, env=store.env)
    cluster.dispatcher()
    holder = cluster.worker("--cache-dir", "one", env=store.env)
    reader = cluster.reader(definition, "--format", "digest", "--prefetch", "100K", "--step-time", 0.001)
    first = reader.lines(1)
    holder.crash()
    cluster.worker("--cache-dir", "other", env=store.env)
    assert first + reader.rest() == wanted


def test_credentials_stay_in_the_worker(cluster, store):
    secrets = {
        name: f"PRIVATE-{name}"
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
    }
    store.put("bucket/good.tar", archive([b"content"]))
    store.script = lambda request, reply: (
        "bad" in request.path and complaint(400, "Odd", request.headers.values())
    )
    cluster.dispatcher("--log-level", "debug")
    worker = cluster.worker("--log-level", "debug", env=store.env | secrets)
    assert len(cluster.read(pipeline(tars("s3://bucket/good.tar")))) == 1
    assert "Credential=****" in cluster.reader(pipeline(tars("s3://bucket/bad.tar"))).complaint()
    assert "PRIVATE" not in str([cluster.state(), cluster.worker_state(worker)])
    for path in cluster.folder.rglob("*"):  # every log, the database and the cache
        assert not path.is_file() or b"PRIVATE" not in path.read_bytes(), path


@pytest.mark.parametrize("cache", ["16M", "4G"])
def test_a_few_windows_of_large_files_download_little_more_than_themselves(cluster, store, cache):
    content = bytes(128 * MIB)
    for i in range(4):
        store.put(f"bucket/{i}", content)
    cluster.dispatcher()
    cluster.worker("--cache-size", cache, env=store.env)
    source = {"type": "tokens", "files": ["s3://bucket/*"], "dtype": "uint16", "length": 1024}
    assert (
        len(cluster.digests(pipeline(source, "shuffle", batch(16)), "--take", 5, "--prefetch", "100K")) == 5
    )
    assert store.downloaded < MIB


@pytest.mark.heavy
def test_a_rate_limit_may_outlast_the_readers_timeout(cluster, store):
    store.put("bucket/f", b"content")
    limited = set()

    def limit_each_kind_once(request, reply):
        is_first = bool(request.query) not in limited
        limited.add(bool(request.query))
        return is_first and Reply(429, {"Retry-After": "6"})

    store.script = limit_each_kind_once
    cluster.dispatcher()
    worker = cluster.worker(env=store.env)
    assert len(cluster.read(pipeline(files("s3://bucket/*")), "--timeout", 5)) == 1
    assert "limits the rate of requests; waiting 6 s" in worker.log
