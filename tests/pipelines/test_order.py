"""slice, shuffle, mix and skipping, and that the size of splits never shows in what comes out."""

import json
import random
from collections import Counter

import pytest

SHUFFLE = {"op": "shuffle"}


def numbers(start, stop):
    return {"type": "range", "start": start, "stop": stop}


def ids(samples):
    return [int(sample["id"]) for sample in samples]


def mix(samples, *parts):
    datasets = [{"weight": weight, "source": source, "ops": ops} for weight, source, *ops in parts]
    return {"type": "mix", "datasets": datasets, "samples": samples}


@pytest.fixture
def shards(tmp_path):
    """Shard N holds the ids from 100 N."""

    def source(*counts):
        for shard, count in enumerate(counts):
            lines = [f"{100 * shard + i}\n" for i in range(count)]
            (tmp_path / f"{shard:02}.csv").write_text("".join(["id\n", *lines]))
        return {"type": "csv", "files": "*.csv", "fields": {"id": {"dtype": "int64"}}}

    return source


@pytest.mark.parametrize(
    "bounds",
    [{}, {"start": 4}, {"stop": 6}, {"start": 3, "stop": 3}, {"start": 9, "stop": 99}, {"start": 99}],
)
@pytest.mark.parametrize("shuffle", [[], [SHUFFLE], [SHUFFLE | {"shards": 2}]])
def test_slice_picks_the_same_records_however_they_are_shuffled(run, shards, bounds, shuffle):
    every = [*range(5), *range(200, 204), *range(300, 303)]
    seen = ids(run(shards(5, 0, 4, 3), {"op": "slice", **bounds}, *shuffle, epoch=3))
    assert (sorted(seen) if shuffle else seen) == every[bounds.get("start") : bounds.get("stop")]


def test_shuffle_is_global_and_new_for_each_seed_and_epoch(run, shards):
    source = shards(*[50] * 8)
    orders = [ids(run(source, SHUFFLE, **options)) for options in ({}, {"seed": 1}, {"epoch": 1})]
    assert len({tuple(order) for order in orders}) == 3
    for order in orders:
        assert sorted(order) == ids(run(source))
        assert len({i // 100 for i in order[:60]}) == 8


def test_shuffle_by_shards_mixes_that_many_files_at_a_time(run, shards):
    source, first_groups = shards(*[50] * 8), set()
    for epoch in range(3):
        order = ids(run(source, SHUFFLE | {"shards": 3}, epoch=epoch))
        assert sorted(order) == ids(run(source))
        files = [frozenset(i // 100 for i in order[at : at + 150]) for at in (0, 150, 300)]
        assert list(map(len, files)) == [3, 3, 2]
        assert {i // 100 for i in order[:30]} == files[0]
        first_groups.add(files[0])
    assert len(first_groups) > 1


def test_every_stretch_of_a_mix_follows_its_weights(run):
    parts = [(weight, numbers(1000 * i, 1000 * i + 1000)) for i, weight in enumerate([0.5, 0.3, 0.2])]
    seen = ids(run(mix(1000, *parts)))
    assert len(set(seen)) == 1000
    for start in range(0, 1000, 50):
        assert Counter(i // 1000 for i in seen[start : start + 50]) == {0: 25, 1: 15, 2: 10}


def test_parts_start_again_reshuffled_and_carry_on_across_epochs(run):
    source = mix(60, (1, numbers(0, 20), SHUFFLE), (1, numbers(100, 1000)))
    seen = ids(run(source)) + ids(run(source, epoch=1))
    assert [i for i in seen if i >= 100] == list(range(100, 160))
    small = [i for i in seen if i < 100]
    passes = {tuple(small[at : at + 20]) for at in (0, 20, 40)}
    assert [sorted(one) for one in passes] == [list(range(20))] * 3


@pytest.mark.parametrize("order", [1, -1])
def test_a_part_that_declares_no_fields_may_stand_anywhere_in_a_mix(run, tmp_path, order):
    (tmp_path / "a.csv").write_text("text\n1\n2\n")
    (tmp_path / "a.txt").write_text("3\n4\n")
    parts = [(1, {"type": "csv", "files": "a.csv"}), (1, {"type": "lines", "files": "a.txt"})]
    samples = run(mix(4, *parts[::order]), {"op": "cast", "field": "text", "dtype": "int8"})
    assert sorted(sample["text"] for sample in samples) == [1, 2, 3, 4]


def test_a_mix_counts_records_before_any_filter(run):
    few = {"op": "filter", "field": "id", "max": 1}
    assert sorted(ids(run(mix(10, (1, numbers(0, 5), few), (1, numbers(10, 15)))))) == [0, 1, *range(10, 15)]


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ((numbers(0, 5), {"op": "rename", "fields": {"id": "x"}}), "`select` or `rename`"),
        ((numbers(0, 5), {"op": "cast", "field": "id", "dtype": "int8"}), "use `cast`"),
        ((numbers(0, 0),), "no records"),
    ],
)
def test_a_part_that_does_not_fit_is_named(run, part, message):
    error = run.failure(mix(10, (1, numbers(0, 5)), (1, *part)))
    assert "datasets[1]" in error
    assert message in error


def test_skipping_counts_every_bad_record_and_names_the_first(run, tmp_path):
    (tmp_path / "a.txt").write_text("".join(f"{i if i % 10 else 'x'}\n" for i in range(200)))
    cast = {"op": "cast", "field": "text", "dtype": "int32"}
    kept = run({"type": "lines", "files": "a.txt"}, cast, on_error="skip", split=1000)
    assert [int(sample["text"]) for sample in kept] == [i for i in range(200) if i % 10]
    assert kept.skipped == 20
    assert [note.partition("a.txt, ")[2].partition(": cast")[0] for note in kept.notes] == [
        f"line {line}" for line in (1, 11, 21, 31, 41)
    ]


def random_dataset(rng, folder, name):
    for shard in range(rng.randint(1, 6)):
        rows = [
            {"id": rng.randrange(1000), "t": [rng.randrange(258) for _ in range(rng.randrange(9))]}
            for _ in range(rng.choice([0, 1, 30, 150]) if shard else 40)
        ]
        lines = [json.dumps(row) if rng.random() < 0.97 else rng.choice(["", "{"]) for row in rows]
        (folder / f"{name}-{shard}.jsonl").write_text("\n".join(lines))
    fields = {"id": {"dtype": "int64"}, "t": {"dtype": "int32", "shape": [-1]}}
    ops = [
        {"op": "slice", "start": rng.randrange(10), "stop": rng.randrange(30, 500)},
        rng.choice([SHUFFLE, SHUFFLE | {"shards": rng.randint(1, 3)}]),
        {"op": "filter", "field": "id", "min": rng.randrange(500)},
    ]
    return {"type": "jsonl", "files": f"{name}-*", "fields": fields}, *(
        op for op in ops if rng.random() < 0.6
    )


@pytest.mark.parametrize("seed", range(30))
def test_a_random_pipeline_gives_the_same_for_any_split_size(run, tmp_path, seed):
    rng = random.Random(seed)
    source, *ops = random_dataset(rng, tmp_path, "a")
    if rng.random() < 0.4:
        source, ops = mix(300, (rng.random(), source, *ops), (0.5, *random_dataset(rng, tmp_path, "b"))), []
    choices = [
        {"op": "cast", "field": "t", "dtype": "uint8"},
        {"op": "filter", "field": "t", "min_length": 2},
        {"op": "select", "fields": ["t"]},
        {"op": "group_by_length", "field": "t", "group": rng.randint(1, 9), "window": rng.randint(1, 20)},
        {"op": "pack", "field": "t", "length": rng.randint(2, 20), "window": rng.randint(1, 20)},
    ]
    ops += rng.sample(choices, rng.randint(0, 4))
    assert run.at_any_split_size(source, *ops, on_error="skip", seed=seed, epoch=seed % 3)


def test_a_plugins_status_counts_even_if_it_gives_no_reason(run):
    bad_record, failed = ({"op": "trouble", "refuses": status} for status in (5, 3))
    kept = run(numbers(0, 3), bad_record, on_error="skip", plugin=run.trouble)
    assert kept.notes == [f"id {i}: trouble: it failed, and gave no reason" for i in range(3)]
    error = run.failure(numbers(0, 3), failed, on_error="skip", plugin=run.trouble, exit_code=1)
    assert error == "id 0: trouble: it failed, and gave no reason\n"
