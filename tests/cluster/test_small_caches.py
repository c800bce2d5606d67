"""A first epoch downloads little more than its files, though the caches have no room for them."""

import io

import numpy as np
import pytest
from clusters import batch, pipeline
from stored import MIB, archive, noise
from tensorflow_files import tfrecord

RECORD = b"x" * 50_000
RECORDS = 50  # in a file, which is then over a chunk
FILES = ["s3://bucket/*"]
ORDERS = {"in order": [], "by shards": [{"op": "shuffle", "shards": 2}], "shuffled": ["shuffle"]}


def npy(rows):
    with io.BytesIO() as out:
        np.save(out, np.zeros((rows, len(RECORD)), np.uint8))
        return out.getvalue()


SOURCES = {
    "tar": (lambda count: archive([noise(len(RECORD), i) for i in range(count)]), {"files": FILES}),
    "tfrecord": (lambda count: tfrecord(RECORD) * count, {"files": FILES}),
    "lines": (lambda count: b"%s\n" % RECORD * count, {"files": FILES}),
    "jsonl": (
        lambda count: b'{"a": "%s"}\n' % RECORD * count,
        {"files": FILES, "fields": {"a": {"dtype": "string"}}},
    ),
    "csv": (lambda count: b"a,b\n" + b"1,%s\n" % RECORD * count, {"files": FILES}),
    "npy": (npy, {"fields": {"a": "s3://bucket/0"}}),
    "tokens": (lambda count: RECORD * count, {"files": FILES, "dtype": "uint16", "length": len(RECORD) // 2}),
}


def times_downloaded(cluster, store, kind, order, files, records, cache, memory):
    """By two workers. A cache must take a chunk or two, or else the queue of downloads keeps these few."""
    make, settings = SOURCES[kind]
    files, records = (1, files * records) if kind == "npy" else (files, records)
    content = make(records)
    for i in range(files):
        store.put(f"bucket/{i}", content)
    cluster.dispatcher()
    for i in range(2):
        room = "--cache-dir", f"cache-{i}", "--cache-size", cache, "--memory", memory
        cluster.worker("--threads", 1, *room, env=store.env)
    definition = pipeline({"type": kind, **settings}, *ORDERS[order], batch(10))
    assert len(cluster.digests(definition, "--prefetch", "2M")) == files * records // 10
    return store.downloaded / (files * len(content))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("kind", SOURCES)
def test_files_wait_in_memory_for_their_records(cluster, store, kind, order):
    assert 0.98 < times_downloaded(cluster, store, kind, order, 8, RECORDS, "5M", "64M") < 1.2


@pytest.mark.parametrize("order", ["in order", "by shards"])
def test_files_that_have_been_read_leave_memory_to_the_next(cluster, store, order):
    assert times_downloaded(cluster, store, "lines", order, 40, RECORDS, "5M", "32M") < 1.5


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("kind", ["tar", "tfrecord"])
def test_files_that_fit_nowhere_are_indexed_by_their_headers(cluster, store, kind, order):
    assert times_downloaded(cluster, store, kind, order, 2, 6 * RECORDS, "5M", "8M") < 1.4


def test_an_exact_shuffle_stops_filling_the_cache_before_it_evicts(cluster, store):
    assert times_downloaded(cluster, store, "tar", "shuffled", 8, 6 * RECORDS, "32M", "2M") < 1.3
    cached = sum(request.sent for request in store.downloads if request.sent > MIB)
    assert cached >= 16 * MIB
