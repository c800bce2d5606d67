"""A document of 100 MB gives the right ids, and keeps a worker within twice its memory."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import feedline as fl
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tiny_tokenizers as tiny
from clusters import children_of, is_sanitized, peak_mib, wait_until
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


def tokenized(cluster, pattern="a.jsonl"):
    tokenizer = tiny.byte_level(cluster.folder / "tokenizer.json")
    return fl.jsonl(cluster.folder / pattern, {"text": "string"}).tokenize("text", tokenizer)


def hashes(rows):
    return [hash(row.tobytes()) for row in rows]


def in_rows(ids, length):
    return np.pad(ids, (0, -len(ids) % length)).reshape(-1, length)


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
    dataset, expected = tokenized(cluster), [ids]
    if length:
        dataset, expected = dataset.pack("text", length, shuffle=shuffle), in_rows(ids, length)

    cluster.dispatcher()
    worker = cluster.worker("--memory", "256M")
    rows = []
    with fl.Loader(dataset.batch(64), dispatcher=cluster.address) as loader:
        for batch in loader:
            rows += hashes(batch["text"])
            if length:
                is_text = batch["text"] != 0
                assert np.array_equal(batch["segment_ids"], is_text)
                assert np.array_equal(batch["positions"], np.arange(length) * is_text)
    in_order = sorted if shuffle else list
    assert in_order(rows) == in_order(hashes(expected))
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
                rows += hashes(batch["text"])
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
    dataset, expected = tokenized(cluster, "*.jsonl").pack("text", 2048, window=1), in_rows(ids, 2048)
    if filtered:
        dataset = dataset.filter("text", min_length=2048)

    cluster.dispatcher()
    worker = cluster.worker("--memory", "256M", "--threads", 3)
    rows = read_in_step(cluster, dataset.batch(64), ranks, transfer="tcp")
    assert sorted(rows) == sorted(hashes(expected) * copies)
    assert is_sanitized(worker) or peak_mib(worker) < 2 * 256


def write_corpus(folder, count):
    """A huge document between two files of short ones. Returns each one's ids."""
    words = KINDS["non-Latin"]
    drawn = [" ab", *random.Random(1).choices(list(words), k=800)]
    for name in "ac":
        (folder / f"{name}.jsonl").write_text((json.dumps({"text": "".join(drawn)}) + "\n") * count)
    short = [np.array([each for word in drawn for each in words[word]], np.int32)] * count
    return [*short, write_document(folder / "b.jsonl", words), *short]


def packed(documents):
    windows = (np.concatenate(documents[at : at + 1024]) for at in range(0, len(documents), 1024))
    return [row for window in windows for row in hashes(in_rows(window, 2048))]


@pytest.mark.parametrize(
    ("ranks", "transfer"),
    [
        (2, "tcp"),
        *(pytest.param(*it, marks=pytest.mark.heavy) for it in [(1, "shm"), (2, "shm"), (4, "tcp")]),
    ],
)
def test_the_blocks_of_short_documents_make_way(cluster, ranks, transfer):
    expected = packed(write_corpus(cluster.folder, 16_500))
    cluster.dispatcher()
    worker = cluster.worker("--memory", "256M", "--threads", 3)
    dataset = tokenized(cluster, "*.jsonl").pack("text", 2048).batch(64)
    assert sorted(read_in_step(cluster, dataset, ranks, transfer=transfer)) == sorted(expected)
    assert is_sanitized(worker) or peak_mib(worker) < 2 * 256


@pytest.mark.heavy
def test_a_huge_document_in_a_row_group(cluster):
    expected = packed(write_corpus(cluster.folder, 16_500))
    lines = [line for name in "abc" for line in (cluster.folder / f"{name}.jsonl").read_text().splitlines()]
    table = pa.table({"text": [json.loads(line)["text"] for line in lines]})
    pq.write_table(table, cluster.folder / "a.parquet", row_group_size=1000)
    dataset = fl.parquet(cluster.folder / "a.parquet").tokenize(
        "text", tiny.byte_level(cluster.folder / "t.json")
    )
    cluster.dispatcher()
    worker = cluster.python_worker("--threads", 1, "--memory", "256M")
    assert read_in_step(cluster, dataset.pack("text", 2048).batch(64), 1) == expected
    [process] = children_of(worker.pid)
    sizes = dict(line.split(":", 1) for line in Path(f"/proc/{process}/status").read_text().splitlines())
    peak, libraries = (int(sizes[name].split()[0]) >> 10 for name in ["VmHWM", "RssFile"])
    assert is_sanitized(worker) or peak - libraries < 2 * 256


@pytest.mark.heavy
def test_the_blocks_that_a_slow_trainer_keeps_make_way(cluster):
    documents = write_corpus(cluster.folder, 25_000)
    cluster.dispatcher()
    worker = cluster.worker("--memory", "256M", "--threads", 3)
    with fl.Loader(tokenized(cluster, "*.jsonl").batch(64), dispatcher=cluster.address) as loader:
        kept = list(loader)
    assert [row for batch in kept for row in hashes(batch["text"])] == hashes(documents)
    assert is_sanitized(worker) or peak_mib(worker) < 2 * 256


@pytest.mark.heavy
def test_trainers_that_share_a_job_each_get_the_rows_that_the_other_took(cluster):
    expected = hashes(in_rows(write_document(cluster.folder / "a.jsonl", KINDS["non-Latin"]), 2048))
    dataset = tokenized(cluster).pack("text", 2048).batch(64)
    cluster.dispatcher()
    cluster.worker("--memory", "256M")
    with ThreadPoolExecutor(2) as threads:
        for rows in threads.map(lambda _: read_in_step(cluster, dataset, 2, job="shared"), range(2)):
            assert sorted(rows) == sorted(expected)


def test_a_text_that_another_field_shares_is_left_whole(cluster):
    text = " ab" * 23_000_000
    (cluster.folder / "a.jsonl").write_text(json.dumps({"text": text}))
    dataset = fl.jsonl(cluster.folder / "a.jsonl", {"text": "string"}).copy("text", "ids")
    dataset = dataset.tokenize("ids", tiny.byte_level(cluster.folder / "tokenizer.json"))
    cluster.dispatcher()
    cluster.worker()
    with fl.Loader(dataset, dispatcher=cluster.address) as loader:
        [sample] = loader
    assert hash(sample["text"]) == hash(text)
    assert np.array_equal(sample["ids"], np.full(23_000_000, 258))


@pytest.mark.heavy
def test_a_rank_on_a_slow_link_keeps_no_other_from_a_huge_block(cluster):
    ids = write_document(cluster.folder / "a.jsonl", KINDS["prose"])
    dataset = tokenized(cluster).pack("text", 2048).batch(64)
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
