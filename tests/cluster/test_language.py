"""Tokenizing and packing on a cluster: faults, checkpoints, the tokenizer's file, and warnings."""

import random
import re
import shutil

import pytest
import tiny_tokenizers as tiny
from clusters import TROUBLE, batch, pipeline, trouble

LINES = {"type": "lines", "files": "corpus.txt"}
TOKENIZE = {"op": "tokenize", "field": "text", "tokenizer": "tokenizer.json", "eos": "<end>"}

pytestmark = tiny.needs_module


def pack(length, **settings):
    return {"op": "pack", "field": "text", "length": length, **settings}


@pytest.fixture
def corpus(cluster):
    draws = random.Random(0)
    lines = (f"{number}{' ab' * draws.randrange(20)}\n" for number in range(3000))
    (cluster.folder / "corpus.txt").write_text("".join(lines))
    tiny.byte_level(cluster.folder / "tokenizer.json")


@pytest.mark.parametrize("lost", ["worker", "dispatcher"])
def test_the_rows_stay_the_same_through_a_fault(cluster, corpus, lost):
    def rows(sleep):
        steps = (
            "shuffle",
            trouble(sleep=sleep),
            TOKENIZE,
            pack(64, whole=True, shuffle=True, window=100),
            batch(4),
        )
        return pipeline(LINES, *steps)

    dispatcher = cluster.dispatcher()
    worker, _ = cluster.worker(*TROUBLE), cluster.worker(*TROUBLE)
    expected = cluster.digests(rows(0))
    reader = cluster.reader(rows(0.0002), "--format", "digest", "--prefetch", "64K", "--step-time", 0.001)
    seen = reader.lines(10)
    (worker if lost == "worker" else dispatcher).crash()
    if lost == "dispatcher":
        cluster.dispatcher()
    assert seen + reader.rest() == expected


def test_a_checkpoint_follows_the_tokenizers_content(cluster, corpus):
    def rows(tokenizer):
        return pipeline(LINES, "shuffle", TOKENIZE | {"tokenizer": tokenizer}, pack(64, whole=True), batch(4))

    cluster.dispatcher()
    cluster.worker()
    expected = cluster.digests(rows("tokenizer.json"))
    seen = cluster.digests(rows("tokenizer.json"), "--take", 9, "--checkpoint", "saved.json")
    tiny.byte_level(cluster.folder / "other.json", merges=("b a", "ba ba", "Ġ ba"))  # of the same size
    assert "content differs" in cluster.reader(rows("other.json"), "--checkpoint", "saved.json").complaint()
    shutil.move(cluster.folder / "tokenizer.json", cluster.folder / "moved.json")
    assert seen + cluster.digests(rows("moved.json"), "--checkpoint", "saved.json") == expected


def test_the_tokenizer_must_be_allowed(cluster, corpus):
    (data := cluster.folder / "data").mkdir()
    shutil.move(cluster.folder / "corpus.txt", data)
    cluster.dispatcher()
    cluster.worker("--allow", data)
    complaint = cluster.reader(pipeline(LINES | {"files": "data/corpus.txt"}, TOKENIZE)).complaint()
    assert "tokenizer.json" in complaint and "--allow" in complaint


def test_much_padding_is_reported_once_with_its_cure(cluster, corpus):
    def warnings(lines, *step, **settings):
        (cluster.folder / "corpus.txt").write_text(lines)
        reader = cluster.reader(pipeline(LINES, TOKENIZE, pack(*step, **settings)), "--epochs", 2)
        reader.rest()
        return re.findall("pack: .*", reader.log)

    cluster.dispatcher()
    cluster.worker()
    short = "123456789\n" * 8192
    [warning] = warnings(short, 8192)
    assert "37% of the rows so far is padding" in warning and 'Raise "window" from 1024 to 131072' in warning
    assert warnings(short, 8192, window=131072) == warnings(short, 100) == []
    [warning] = warnings(short[:1000], 16, whole=True)
    assert "37%" in warning and 'Raise "length"' in warning
