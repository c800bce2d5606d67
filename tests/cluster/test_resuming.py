"""Each kind of step on several ranks: through a fault, to a checkpoint, and on with other ranks."""

import itertools
import json
import random
import signal
from collections import Counter

import numpy as np
import pytest
import tiny_tokenizers as tiny
from clusters import TROUBLE, batch, pipeline, trouble

RECORDS = 1500
FIELDS = {
    "id": {"dtype": "int64"},
    "kind": {"dtype": "int64"},
    "text": {"dtype": "string"},
    "ids": {"dtype": "int64", "shape": [-1]},
    "labels": {"dtype": "int64", "shape": [-1]},
}
# Slow enough that a crash finds splits under way.
SLOW = trouble(sleep=0.0002)
TOKENIZE = {"op": "tokenize", "field": "text", "tokenizer": "tokenizer.json", "eos": "<end>"}


def source(files="*.jsonl"):
    return {"type": "jsonl", "files": files, "fields": FIELDS}


def select(*fields):
    return {"op": "select", "fields": fields}


def pack(field, **settings):
    return {"op": "pack", "field": field, "length": 48, "window": 60, **settings}


def mix(*ops, by=None, **weights):
    parts = [
        {"name": name, "weight": weight, "source": source(f"{name}.jsonl"), "ops": [{"op": "shuffle"}, SLOW]}
        for name, weight in weights.items()
    ]
    return pipeline({"type": "mix", "datasets": parts, "samples": 600} | ({"by": by} if by else {}), *ops)


def shuffled(*ops):
    return pipeline(source(), "shuffle", SLOW, *ops)


SPLIT = {"op": "random_split", "fractions": [0.3, 0.7], "part": 1}
RESAMPLE = {"op": "resample", "weights": "weights.npy", "samples": 1000}
BY_LENGTH = {"op": "batch_by_length", "field": "ids", "budget": 100, "window": 60}
CASES = {
    "by length": shuffled(select("id", "ids"), BY_LENGTH),
    "by key": shuffled(
        select("id", "kind"), {"op": "batch_by_key", "field": "kind", "size": 8, "window": 60}
    ),
    "tokenize": shuffled(TOKENIZE, pack("text", shuffle=True), batch(4)),
    "whole": shuffled(pack(["ids", "labels"], pad={"ids": 0, "labels": -100}, whole=True), batch(4)),
    "schedule": mix(select("id"), batch(5), a=[[0, 3], [200, 0]], b=1, c=[[100, 2]]),
    "by tokens": mix(pack("ids", whole=True, shuffle=True), batch(2), by="ids", a=2, b=1, c=1),
    "random split": pipeline(source(), SPLIT, "shuffle", SLOW, select("id"), batch(8)),
    "resample": pipeline(source(), SPLIT, RESAMPLE, SLOW, select("id"), batch(8)),
}


@pytest.fixture
def corpus(cluster):
    """Each record's `ids` name it."""
    draws = random.Random(0)
    for part, name in enumerate("abc"):
        with (cluster.folder / f"{name}.jsonl").open("w") as file:
            for number in range(part * RECORDS // 3, (part + 1) * RECORDS // 3):
                length = draws.randint(1, 8 * (part + 1))
                record = {"id": number, "kind": number % 3, "text": f"{number}{' ab' * length}"}
                print(
                    json.dumps(record | {"ids": [number + 1] * length, "labels": [-number] * length}),
                    file=file,
                )
    np.save(cluster.folder / "weights.npy", np.arange(RECORDS) % 4.0)
    tiny.byte_level(cluster.folder / "tokenizer.json")


class Servers:
    def __init__(self, cluster, *flags):
        self.cluster, self.dispatcher = cluster, cluster.dispatcher(*flags)
        self.workers = [cluster.worker(*TROUBLE, "--threads", 1) for _ in range(2)]

    def lose_worker(self):
        self.workers.pop().crash()

    def freeze_worker(self):
        self.workers[0].send_signal(signal.SIGSTOP)

    def lose_dispatcher(self):
        self.dispatcher.crash()
        self.dispatcher = self.cluster.dispatcher()


def rows_of(lines):
    batches = map(json.loads, lines)
    return [row for each in batches for row in zip(*each.values(), strict=True)]


def on_ranks(cluster, definition, count, *flags, fault):
    """The rows of all ranks, in the order of the steps. They start from place.json, and leave it anew."""
    place, readers = cluster.folder / "place.json", []
    paths = [cluster.folder / f"{count}-{rank}.json" for rank in range(count)]
    for rank, path in enumerate(paths):
        if place.exists():
            path.write_text(place.read_text())
        words = "--rank", rank, "--world-size", count, "--checkpoint", path, "--prefetch", "64K"
        readers.append(cluster.reader(definition, *words, "--step-time", 0.002, *flags))
    firsts = [reader.lines(2) for reader in readers]
    fault()
    ranks = [first + reader.rest() for first, reader in zip(firsts, readers, strict=True)]
    saved = [json.loads(path.read_text()) for path in paths]
    assert len({(each["epoch"], each["position"], each["skip"]) for each in saved}) == 1
    place.write_text(paths[0].read_text())
    return rows_of(itertools.chain(*zip(*ranks, strict=True)))


each_case = pytest.mark.parametrize(
    "case", [pytest.param(c, marks=[tiny.needs_module] * (c == "tokenize")) for c in CASES]
)


@each_case
def test_the_rows_are_those_of_one_undisturbed_reader(cluster, corpus, case):
    servers = Servers(cluster)
    expected = rows_of(cluster.reader(CASES[case]).rest())
    rows = on_ranks(cluster, CASES[case], 2, "--take", 13, fault=servers.lose_worker)
    rows += on_ranks(cluster, CASES[case], 3, fault=servers.lose_dispatcher)
    assert rows == expected


@each_case
def test_a_frozen_worker_changes_no_row(cluster, corpus, case):
    servers = Servers(cluster, "--worker-timeout", 2)
    expected = rows_of(cluster.reader(CASES[case]).rest())
    assert on_ranks(cluster, CASES[case], 2, fault=servers.freeze_worker) == expected


def test_a_remix_of_packed_rows_repeats_and_loses_nothing(cluster, corpus):
    def packed(**weights):
        return mix(pack("ids", whole=True, shuffle=True), batch(2), by="ids", **weights)

    def documents(rows):
        return [number - 1 for ids, *_ in rows for number, _ in itertools.groupby(ids) if number]

    servers = Servers(cluster)
    orders = [[sample["id"] for sample in cluster.read(mix(select("id"), **{name: 1}))] for name in "abc"]
    rows = on_ranks(cluster, packed(a=1, b=1), 3, "--take", 5, fault=servers.lose_dispatcher)
    rows += on_ranks(cluster, packed(c=[[0, 1], [300, 5]], a=1, b=0), 2, "--remix", fault=servers.lose_worker)

    counts = Counter(number // (RECORDS // 3) for number in documents(rows))
    assert counts.total() == 600 and len(counts) == 3
    assert sorted(documents(rows)) == sorted(n for part in counts for n in orders[part][: counts[part]])
