"""A document of 100 MB gives the right ids, and keeps a worker within twice its memory."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import feedline as fl
import numpy as np
import pytest
import tiny_tokenizers as tiny
from clusters import is_sanitized, peak_mib, wait_until
from wiretap import Wiretap

pytestmark = tiny.needs_module

# Words and their ids. Each kind has about as many ids for a byte as GPT-2 gives it.
KINDS = {
    "prose": {" ab": [258], " abababab": [32, 257, 257]},
    "code": {" ab": [258], ",": [44]},
    "non-Latin": {" ab": [258], " да": list(" да".encode())},
}


def case(kind, length=None, shuffle=False):
    is_usual = (kind, length) == ("code", 2048)
    return pytest.param(kind, length, shuffle, marks=[] if is_usual else [pytest.mark.heavy])


def write_document(path, words):
    """Returns its ids."""
    drawn = [" ab", *random.Random(0).choices(list(words), k=100_003)]
    copies = 10**8 // len("".join(drawn).encode())
    path.write_text(json.dumps({"text": "".join(drawn) * copies}))
    return np.tile(np.array([each for word in drawn for each in words[word]], np.int32), copies)


@pytest.mark.parametrize(
    ("kind", "length", "shuffle"),
    [
        *map(case, KINDS),
        *(case(kind, 2048) for kind in KINDS),
        case("code", 128),
        case("non-Latin", 512, shuffle=True),
    ],
)
def test_a_huge_document(cluster, kind, length, shuffle):
    ids = write_document(cluster.folder / "a.jsonl", KINDS[kind])
    tokenizer = tiny.byte_level(cluster.folder / "tokenizer.json")
    dataset = fl.jsonl(cluster.folder / "a.jsonl", {"text": "string"}).tokenize("text", tokenizer)
    expected = [ids]
    if length:
        dataset = dataset.pack("text", length, shuffle=shuffle)
        expected = np.pad(ids, (0, -len(ids) % length)).reshape(-1, length)

    cluster.dispatcher()
    worker = cluster.worker("--memory", "256M")
    rows = []
    with fl.Loader(dataset.batch(64), dispatcher=cluster.address) as loader:
        for batch in loader:
            rows += [hash(row.tobytes()) for row in batch["text"]]
            if length:
                is_text = batch["text"] != 0
                assert np.array_equal(batch["segment_ids"], is_text)
                assert np.array_equal(batch["positions"], np.arange(length) * is_text)
    in_order = sorted if shuffle else list
    assert in_order(rows) == in_order(hash(row.tobytes()) for row in expected)
    assert is_sanitized(worker) or peak_mib(worker) < 2 * 256


def test_indexing_holds_little_of_a_huge_document(cluster):
    write_document(cluster.folder / "a.jsonl", KINDS["prose"])
    cluster.dispatcher()
    worker = cluster.worker()
    dataset = fl.jsonl(cluster.folder / "a.jsonl", {"text": "string"}).slice(1, None)
    with fl.Loader(dataset, dispatcher=cluster.address) as loader:
        assert list(loader) == []
    assert is_sanitized(worker) or peak_mib(worker) < 80


def read_in_step(cluster, dataset, ranks, **options):
    """Each rank waits for the others after each batch, as in training. Returns the hashes of their rows."""
    step = threading.Barrier(ranks, timeout=120)

    def read(rank):
        rows = []
        with fl.Loader(dataset, dispatcher=cluster.address, rank=rank, world_size=ranks, **options) as loader:
            for batch in loader:
                rows += [hash(row.tobytes()) for row in batch["text"]]
                step.wait()
        return rows

    with ThreadPoolExecutor(ranks) as threads:
        return [row for rows in threads.map(read, range(ranks)) for row in rows]


@pytest.mark.parametrize(
    ("copies", "filtered", "ranks"),
    [
        pytest.param(1, True, 4, id="filtered-for-ranks"),
        pytest.param(3, False, 1, id="several", marks=pytest.mark.heavy),
    ],
)
def test_huge_documents_are_not_held_twice(cluster, copies, filtered, ranks):
    ids = write_document(cluster.folder / "a.jsonl", KINDS["non-Latin"])
    for copy in range(1, copies):
        (cluster.folder / f"{copy}.jsonl").hardlink_to(cluster.folder / "a.jsonl")
    tokenizer = tiny.byte_level(cluster.folder / "tokenizer.json")
    dataset = fl.jsonl(cluster.folder / "*.jsonl", {"text": "string"}).tokenize("text", tokenizer)
    dataset = dataset.pack("text", 2048, window=1)
    if filtered:
        dataset = dataset.filter("text", min_length=2048)
    expected = np.pad(ids, (0, -len(ids) % 2048)).reshape(-1, 2048)

    cluster.dispatcher()
    worker = cluster.worker("--memory", "256M", "--threads", 3)
    rows = read_in_step(cluster, dataset.batch(64), ranks, transfer="tcp")
    assert sorted(rows) == sorted([hash(row.tobytes()) for row in expected] * copies)
    assert is_sanitized(worker) or peak_mib(worker) < 2 * 256


@pytest.mark.heavy
def test_a_rank_on_a_slow_link_keeps_no_other_from_a_huge_block(cluster):
    ids = write_document(cluster.folder / "a.jsonl", KINDS["prose"])
    tokenizer = tiny.byte_level(cluster.folder / "tokenizer.json")
    dataset = fl.jsonl(cluster.folder / "a.jsonl", {"text": "string"}).tokenize("text", tokenizer)
    dataset = dataset.pack("text", 2048).batch(64)
    cluster.dispatcher()
    with Wiretap() as tap:
        tap.bytes_a_second = 1e6
        cluster.worker("--listen", tap.behind, "--advertise", f"127.0.0.1:{tap.port}")
        cluster.reader(dataset.to_dict(), "--rank", 0, "--world-size", 2, "--transfer", "tcp")
        wait_until(lambda: sum(map(len, tap.received)) > 1e6, "rank 0's rows to be on their way")
        with fl.Loader(dataset, dispatcher=cluster.address, rank=1, world_size=2, transfer="shm") as loader:
            rows = sum(len(batch["text"]) for batch in loader)
        assert sum(map(len, tap.received)) < ids.nbytes / 2, "rank 0 had all of its rows first"
    assert abs(rows - len(ids) / 2048 / 2) <= 1
