"""Stacked, padded and ragged batches."""

import json
import random

import pytest
from clusters import batch, pipeline
from stored import tar_of


def rows(cluster, values, dtype="int32", shape=(-1,)):
    (cluster.folder / "a.jsonl").write_text("".join(json.dumps({"t": value}) + "\n" for value in values))
    return {"type": "jsonl", "files": "a.jsonl", "fields": {"t": {"dtype": dtype, "shape": shape}}}


def batches(cluster, source, *ops, flags=()):
    return [element["t"] for element in cluster.read(pipeline(source, *ops), *flags)]


def test_ragged_and_padded_batches_across_blocks(cluster):
    cluster.up("--workers", 2)
    rng = random.Random(0)
    values = [[i] * rng.randrange(6) for i in range(5000)]
    source, cut = rows(cluster, values), [values[at : at + 7] for at in range(0, 5000, 7)]

    def padded(lists, length):
        return [one + [-1] * (length - len(one)) for one in lists]

    assert batches(cluster, source, batch(7)) == cut
    assert batches(cluster, source, batch(7, pad={"t": -1})) == [padded(b, max(map(len, b))) for b in cut]
    assert batches(cluster, source, batch(7, pad={"t": -1}, pad_to=5)) == [padded(b, 5) for b in cut]


@pytest.mark.parametrize(
    ("values", "dtype", "shape", "pad", "expected"),
    [
        (
            [[[1, 2]], [[3], [4]], []],
            "uint8",
            [-1, -1],
            9,
            [[[1, 2], [9, 9]], [[3, 9], [4, 9]], [[9, 9], [9, 9]]],
        ),
        ([["a", "é"], []], "string", [-1], "<pad>", [["a", "é"], ["<pad>", "<pad>"]]),
        ([[0.5], []], "float16", [-1], "nan", [[0.5], [None]]),
        ([[False], []], "bool", [-1], True, [[False], [True]]),
        ([[], []], "int8", [-1], 1, [[], []]),
    ],
)
def test_padding_of_every_kind(cluster, values, dtype, shape, pad, expected):
    assert batches(cluster, rows(cluster, values, dtype, shape), batch(8, pad={"t": pad})) == [expected]


def test_a_ragged_field_is_a_list_even_when_its_lengths_agree(cluster):
    summary = cluster.feedline("read", pipeline(rows(cluster, [[1], [2]]), batch(2))).rest()
    assert "list of int32 [1]" in summary[0]


@pytest.mark.parametrize(
    ("settings", "exit_code", "message"),
    [
        ({"pad": {"t": -1}}, 2, "-1, is not one that uint8 can hold"),
        ({"pad": {"t": "nan"}}, 2, "is not one that uint8 can hold"),
        ({"pad": {"u": 0}}, 2, 'no field "u"'),
        ({"pad": {"t": 0}, "pad_to": 2}, 1, '"max_length"'),
    ],
)
def test_padding_that_cannot_work_says_why(cluster, settings, exit_code, message):
    definition = pipeline(rows(cluster, [[1, 2, 3]], "uint8"), batch(2, **settings))
    assert message in cluster.reader(definition).complaint(exit_code)


def test_samples_whose_fields_differ_need_select(cluster):
    (cluster.folder / "a.tar").write_bytes(tar_of(dict.fromkeys(["a.txt", "b.txt", "b.json", "c.txt"], b"")))
    source = {"type": "tar", "files": "a.tar"}
    cluster.up()
    assert [len(sample) for sample in cluster.read(pipeline(source))] == [2, 3, 2]
    complaint = cluster.reader(pipeline(source, batch(3))).complaint()
    assert '"json"' in complaint
    assert '"select"' in complaint
    (element,) = cluster.read(pipeline(source, {"op": "select", "fields": ["__key__", "txt"]}, batch(3)))
    assert element["__key__"] == ["a", "b", "c"]


def test_the_ranks_of_a_step_get_similar_lengths(cluster):
    cluster.up()
    source = rows(cluster, [[1] * (i // 8) for i in range(256)])
    ops = "shuffle", {"op": "group_by_length", "field": "t", "group": 8}, batch(4)
    first, second = (batches(cluster, source, *ops, flags=("--rank", r, "--world-size", 2)) for r in (0, 1))
    lengths = [{len(t) for t in mine + theirs} for mine, theirs in zip(first, second, strict=True)]
    assert sorted(map(tuple, lengths)) == [(length,) for length in range(32)]
