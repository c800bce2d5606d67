"""`pack` with several fields, whole sequences and shuffled rows. test_sequences.py has its plain use."""

import json

import numpy as np
import pytest

PAD = {"ids": 0, "labels": -100}


@pytest.fixture
def sequences(tmp_path):
    """Sequence N, from 1, is all N, and its labels are all -N."""

    def source(lengths, more_labels=()):
        records = (
            {"ids": [number] * length, "labels": [-number] * (length + (number in more_labels))}
            for number, length in enumerate(lengths, 1)
        )
        (tmp_path / "a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        fields = {"ids": {"dtype": "uint16", "shape": [-1]}, "labels": {"dtype": "int64", "shape": [-1]}}
        return {"type": "jsonl", "files": "a.jsonl", "fields": fields}

    return source


def pack(length, field="ids", **settings):
    return {"op": "pack", "field": field, "length": length, **settings}


def lists(rows, name="ids"):
    return [row[name].tolist() for row in rows]


def test_fields_are_packed_alike_and_padded_each_with_its_own(run, sequences):
    rows = run(sequences([3, 2]), pack(4, ["ids", "labels"], pad=PAD))
    assert lists(rows) == [[1, 1, 1, 2], [2, 0, 0, 0]]
    assert lists(rows, "labels") == [[-1, -1, -1, -2], [-2, -100, -100, -100]]
    assert lists(run(sequences([3]), pack(4, pad=9))) == [[1, 1, 1, 9]]


def test_whole_rows_are_the_same_in_every_release(run, sequences):
    rows = run.at_any_split_size(sequences([2, 0, 5, 3, 1, 4, 6]), pack(7, whole=True))
    assert lists(rows) == [[1, 1, 3, 3, 3, 3, 3], [4, 4, 4, 6, 6, 6, 6], [5, 7, 7, 7, 7, 7, 7]]
    assert lists(rows, "segment_ids")[0] == [1, 1, 2, 2, 2, 2, 2]
    assert lists(rows, "positions")[0] == [0, 1, 0, 1, 2, 3, 4]
    # Taking the longest that fits would need a third row.
    rows = run(sequences([4, 4, 3, 3, 3, 3]), pack(10, whole=True))
    assert [sorted(set(row)) for row in lists(rows)] == [[1, 5, 6], [2, 3, 4]]
    rows = run(sequences([1] * 8), pack(1, shuffle=True, window=4))
    assert lists(rows) == [[1], [2], [3], [4], [8], [5], [6], [7]]


DRAWS = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("lengths", "length"),
    [
        (DRAWS.lognormal(3, 0.8, 2048).astype(int).clip(1, 256), 256),
        (DRAWS.integers(50, 120, 1024), 256),
        (DRAWS.integers(10, 90, 1024) * 2, 333),
        (DRAWS.integers(51, 129, 1024), 256),
        (DRAWS.integers(64, 108, 1024), 256),
    ],
    ids=["log-normal", "a third of a row", "never exact", "a fifth to a half", "a quarter to 42%"],
)
def test_whole_sequences_leave_little_padding(run, sequences, lengths, length):
    rows = run(sequences(lengths.tolist()), pack(length, ["ids", "labels"], whole=True, pad=PAD))
    found = []
    for row in rows:
        for segment in range(1, row["segment_ids"].max() + 1):
            ids, positions = (row[name][row["segment_ids"] == segment] for name in ("ids", "positions"))
            assert len(set(ids)) == 1 and positions.tolist() == list(range(len(ids)))
            found.append((ids[0], len(ids)))
        assert np.array_equal(row["labels"], np.where(row["segment_ids"], -row["ids"].astype(int), -100))
    assert sorted(found) == list(enumerate(lengths, 1))
    assert 1 - lengths.sum() / (len(rows) * length) < 0.02
    segments = [row["segment_ids"].max() for row in rows]
    assert abs(np.corrcoef(segments, range(len(rows)))[0, 1]) < 0.25  # long ones do not come first


def test_sequences_of_a_quarter_to_a_half_need_hardly_more_rows_than_they_must(run, sequences):
    """At best the shortest go three to a row that is full, and the others two to a row."""
    lengths = np.random.default_rng(1).integers(65, 129, 1024)
    in_threes = np.sum(np.cumsum(np.sort(lengths) - 256 / 3) <= 0)
    fewest = in_threes / 3 + (len(lengths) - in_threes) / 2
    assert fewest <= len(run(sequences(lengths.tolist()), pack(256, whole=True))) < 1.01 * fewest


def test_shuffle_mixes_the_rows_of_each_window(run, sequences):
    source, step = sequences([4] * 40), pack(2, window=20, shuffle=True)
    plain, mixed = lists(run(source, pack(2, window=20))), lists(run.at_any_split_size(source, step))
    assert mixed != plain and sorted(mixed[:40]) + sorted(mixed[40:]) == plain
    assert mixed != lists(run(source, step, epoch=1)) and mixed != lists(run(source, step, seed=1))


def test_later_steps_see_the_rows(run, sequences):
    rows = run(sequences([3, 2]), pack(4), {"op": "cast", "field": "ids", "dtype": "int64"}, pack(3))
    assert lists(rows) == [[1, 1, 1], [2, 2, 0], [0, 0, 0]]


def test_what_does_not_fit_is_a_bad_record(run, sequences):
    step = pack(4, ["ids", "labels"], whole=True, pad=PAD)
    message = run.failure(sequences([4, 5]), step)
    assert "line 2" in message and "has length 5" in message and '"truncate"' in message
    assert 'field "labels" has length 2, but "ids" has 1' in run.failure(
        sequences([1], more_labels=[1]), step
    )
    rows = run(sequences([1, 5, 2, 3], more_labels=[3]), step, on_error="skip")
    assert lists(rows) == [[1, 4, 4, 4]] and rows.skipped == 2


@pytest.mark.parametrize(
    ("pad", "message"),
    [
        ({}, 'has none for "ids"'),
        ({"pad": 0}, 'has none for "ids"'),
        ({"pad": {"ids": 0}}, 'has none for "labels"'),
        ({"pad": PAD | {"mask": 0}}, '"pad" names "mask"'),
        ({"pad": {"ids": -1, "labels": 0}}, 'field "ids"'),
    ],
)
def test_a_wrong_pad_is_refused_before_any_work(run, sequences, pad, message):
    assert message in run.failure(sequences([]), pack(4, ["ids", "labels"], **pad), exit_code=2)
