"""Mixtures: names, shares of tokens, schedules, going on with another mix, and what each part has given."""

import json
import shutil
from collections import Counter

import feedline as fl
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

STARTS = {"web": 0, "code": 100_000, "maths": 200_000}
MEANS = {"web": 1.5, "code": 3, "maths": 2}
FIELDS = {"id": "int64", "ids": {"dtype": "int32", "shape": [-1]}}


def run(dataset, state=None, ranks=1, remix=False, field="id", **options):
    """The values in the order of steps and ranks, and the state after them."""
    batches, states = [], []
    for rank in range(ranks):
        with fl.Loader(dataset, workers=0, rank=rank, world_size=ranks, **options) as loader:
            if state:
                loader.load_state_dict(json.loads(json.dumps(state)), remix=remix)
            batches.append([batch[field] for batch in loader])
            states.append(loader.state_dict())
    assert states == states[:1] * ranks
    steps = zip(*batches, strict=True)
    return [int(it) for step in steps for batch in step for row in batch for it in np.ravel(row)], states[0]


def numbers(samples, **weights):
    parts = {name: (fl.range(STARTS[name], STARTS[name] + 5000), it) for name, it in weights.items()}
    return fl.mix({name: (part.shuffle(), it) for name, (part, it) in parts.items()}, samples)


def of(name, values):
    return [value for value in values if value // 100_000 == STARTS[name] // 100_000]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Each token of a part is one more than the last, and none is 0."""
    folder = tmp_path_factory.mktemp("corpus")
    for name, start in STARTS.items():
        lengths = np.random.default_rng(start).lognormal(MEANS[name], 0.8, 3000).astype(int) + 1
        ends = (start + 1 + lengths.cumsum()).tolist()
        records = (
            {"id": start + at, "ids": [*range(end - length, end)]}
            for at, (end, length) in enumerate(zip(ends, lengths.tolist(), strict=True))
        )
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return folder


def documents(folder, samples, by=None, **weights):
    parts = {name: (fl.jsonl(folder / f"{name}.jsonl", FIELDS), it) for name, it in weights.items()}
    return fl.mix(parts, samples, by=by)


def is_prefix(name, values, first=0):
    return sorted(of(name, values)) == [STARTS[name] + first + at for at in range(len(of(name, values)))]


def test_a_named_part_has_one_order_wherever_it_stands():
    alone = run(numbers(200, code=1).batch(50))[0]
    assert of("code", run(numbers(400, web=1, code=1).batch(50))[0]) == alone


def test_weights_that_differ_in_scale_are_one_mix():
    first, *others = (
        run(numbers(300, web=web, code=code).batch(10), take=11)
        for web, code in [(0.7, 0.3), (70, 30), ([[0, 7]], [[0, 3], [50, 3]])]
    )
    assert others == [first, first]
    assert run(numbers(300, web=7, code=3).batch(10), first[1])[0][:5] != first[0][:5]


def test_a_schedule_counts_from_the_start_of_epoch_0():
    parts = [(fl.range(9), [[0, 1], [150, 0]]), (fl.range(9), [[50, 1]]), (fl.range(0), 0)]
    dataset = fl.mix(parts, 100, part_field="part").batch(50)
    drawn = [part for epoch in (0, 1) for part in run(dataset, epoch=epoch, field="part")[0]]
    assert [sum(drawn[at : at + 50]) for at in range(0, 200, 50)] == [0, 25, 25, 50]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([0, 0], "every part's weight is 0 from record 0"),
        ([[[0, 1], [7, 0]], 0], "every part's weight is 0 from record 7"),
        ([1, [[5, 1], [5, 2]]], "whole records that rise"),
        ([1, [[0.5, 1]]], "whole records that rise"),
        ([1, -1], "weight"),
    ],
)
def test_weights_that_cannot_be_dealt_are_refused(weights, message):
    with pytest.raises(fl.InvalidError, match=message):
        fl.mix([(fl.range(9), weight) for weight in weights], 10)


def test_shares_of_tokens_hold_after_a_parts_filter_and_are_pinned(corpus):
    web, code = (fl.jsonl(corpus / f"{name}.jsonl", FIELDS).shuffle() for name in ("web", "code"))
    parts = {"web": (web.filter("ids", min_length=6), 0.6), "code": (code, 0.4)}
    dataset = fl.mix(parts, 8000, by="ids").batch(100)
    tokens, _ = run(dataset, field="ids")
    assert abs(len(of("web", tokens)) / len(tokens) - 0.6) < 0.02

    before, state = run(dataset, field="ids", take=3)
    assert before + run(dataset, state, field="ids")[0] == tokens
    state["mix"]["parts"]["web"]["rate"] *= 4
    pinned, _ = run(dataset, state, field="ids")
    assert len(of("web", pinned)) / len(pinned) < 0.35


def test_by_a_single_number_counts_the_samples_that_are_kept():
    parts = [(fl.range(1000).shuffle().filter("id", max=99), 1), (fl.range(100_000, 101_000), 1)]
    values, _ = run(fl.mix(parts, 2200, by="id").batch(10))
    assert len(of("web", values)) == len(of("code", values)) == 200


def test_a_tables_column_is_read_for_by_though_nothing_else_needs_it(tmp_path):
    parts = []
    for start, length in (0, 1), (100_000, 3):
        path = tmp_path / f"{start}.parquet"
        pq.write_table(pa.table({"id": range(start, start + 50), "ids": [[7] * length] * 50}), path)
        parts.append((fl.parquet(path), 1))
    values, _ = run(fl.mix(parts, 40, by="ids").select("id").batch(10))
    assert len(of("web", values)) == 30


def test_a_part_that_gives_nothing_cannot_have_a_share():
    parts = {"empty": (fl.range(50).filter("id", min=99), 1), "full": (fl.range(50), 1)}
    with pytest.raises(fl.Error, match=r'datasets\["empty"\]: none of 50 records gave any "id"'):
        run(fl.mix(parts, 10, by="id").batch(1))


def test_another_mix_needs_remix():
    _, state = run(numbers(300, web=1, code=1).batch(10), take=3)
    with pytest.raises(fl.MismatchError, match=r"(?s)other weights.*remix"):
        run(numbers(300, web=2, code=1).batch(10), state)


def test_remixing_again_and_again_repeats_and_loses_nothing():
    mixes = [
        (numbers(1000, web=7, code=3), {"take": 9}),
        (numbers(2000, maths=2, web=1), {"take": 4, "ranks": 3}),
        (numbers(2000, maths=1, web=5), {"take": 0}),
        (numbers(500, code=1, maths=[[0, 1], [700, 3]]), {"ranks": 2}),
        (numbers(400, web=1, code=1, maths=1), {"take": 30}),
    ]
    values, state = [], None
    for dataset, options in mixes:
        more, state = run(dataset.batch(10), state, remix=True, **options)
        values += more
    assert len(values) == 800
    values += run(mixes[-1][0].batch(10), state)[0]
    assert len(values) == 900
    for name in STARTS:
        assert of(name, values) == run(numbers(len(of(name, values)), **{name: 1}).batch(1000))[0]


@pytest.mark.parametrize(("samples", "by"), [(300, None), (1000, None), (1000, "ids")])
def test_a_window_that_is_under_way_is_finished_first(corpus, samples, by):
    def packed(samples, **weights):
        return documents(corpus, samples, by, **weights).pack("ids", 32, window=400).batch(2)

    tokens, state = run(packed(samples, web=1, code=1), field="ids", take=11)
    with pytest.raises(fl.MismatchError, match=r'(?s)without part "code".*weight of 0'):
        run(packed(1500, web=1, maths=1), state, remix=True)
    for dataset, options in [
        (packed(1500, maths=1, code=0, web=1), {"take": 3, "ranks": 2}),
        (packed(1500, code=1, web=3, maths=2), {"take": 150}),
        (packed(1600, web=1, maths=0, code=1), {}),
    ]:
        more, state = run(dataset, state, remix=True, field="ids", **options)
        tokens += more
    tokens = [token for token in tokens if token]
    assert all(of(name, tokens) and is_prefix(name, tokens, first=1) for name in STARTS)


def test_a_part_may_be_dropped_after_a_filter(corpus):
    def kept(**weights):
        return documents(corpus, 500, **weights).filter("ids", min_length=1).batch(7)

    before, state = run(kept(web=1, code=1), take=6)
    after, _ = run(kept(maths=1), state, remix=True)
    assert len(before + after) == 500 and all(is_prefix(name, before + after) for name in STARTS)


def test_a_remix_keeps_every_other_check(corpus, tmp_path):
    _, state = run(documents(corpus, 500, web=1, code=1).batch(10), take=3)
    copy = shutil.copytree(corpus, tmp_path / "copy")
    later = documents(copy, 500, maths=1, code=1).batch(10)
    _, later_state = run(later, state, remix=True, take=3)
    with pytest.raises(fl.MismatchError, match="seed"):
        run(later, state, remix=True, seed=1)
    with pytest.raises(fl.MismatchError, match="no more operators"):
        run(documents(copy, 500, code=1).select("id").batch(10), state, remix=True)
    with pytest.raises(fl.MismatchError, match='part "code" had another source or other steps'):
        run(numbers(500, code=1).batch(10), state, remix=True)

    for name in "code", "web":
        path = copy / f"{name}.jsonl"
        path.write_text(path.read_text().replace("7", "8"))
    with pytest.raises(fl.MismatchError, match=r'part "code".*content differs'):
        run(later, state, remix=True)
    with pytest.raises(fl.MismatchError, match=r'part "web".*content differs'):
        run(documents(copy, 500, web=1).batch(10), later_state, remix=True)


@pytest.mark.parametrize(("inside", "message"), [(True, 'part "a"'), (False, "the steps after the mix")])
def test_a_remix_checks_the_files_that_steps_read(tmp_path, inside, message):
    (tmp_path / "a.txt").write_text("x\ny\n")
    (tmp_path / "words").write_text("x\ny\n")

    def mixed(samples):
        lines, look_up = fl.lines(tmp_path / "a.txt"), lambda it: it.lookup("text", tmp_path / "words")
        dataset = fl.mix({"a": (look_up(lines) if inside else lines, 1)}, samples)
        return (dataset if inside else look_up(dataset)).batch(1)

    _, state = run(mixed(5), take=1, field="text")
    assert run(mixed(4), state, remix=True, field="text")[0] == [1, 0, 1]
    (tmp_path / "words").write_text("y\nx\n")
    with pytest.raises(fl.MismatchError, match=f"{message}.*content differs"):
        run(mixed(4), state, remix=True, field="text")


def test_a_shuffle_of_the_whole_mix_cannot_be_remixed_within_an_epoch():
    _, state = run(numbers(300, web=1, code=1).shuffle().batch(10), take=3)
    with pytest.raises(fl.MismatchError, match="shuffle of the whole mix"):
        run(numbers(300, web=2, code=1).shuffle().batch(10), state, remix=True)


def test_an_earlier_epoch_is_dealt_as_if_there_had_been_no_remix():
    _, state = run(numbers(100, web=1).batch(10), take=3, epoch=1)
    later = numbers(100, web=1, code=1).batch(100)
    with fl.Loader(later, workers=0) as loader:
        loader.load_state_dict(state, remix=True)
        loader.set_epoch(0)
        assert next(iter(loader))["id"].tolist() == run(later)[0]


@pytest.mark.parametrize(
    "damage",
    [{"outline": {}}, {"parts": {}}, {"window": -1}, {"history": {"epoch": 0}}, {"history": 7}],
    ids=str,
)
def test_a_damaged_account_of_the_mix_is_refused(damage):
    _, state = run(numbers(100, web=1).batch(10), take=0)
    with pytest.raises(fl.InvalidError, match="damaged"):
        run(numbers(100, code=1).batch(10), state | {"mix": state["mix"] | damage}, remix=True)


def test_stats_say_what_each_part_has_given(corpus):
    with fl.Loader(documents(corpus, 9000, "ids", web=1, code=1).batch(50), workers=0, take=100) as loader:
        batches = list(loader)
    samples = Counter(int(it) // 100_000 for batch in batches for it in batch["id"])
    tokens = Counter(int(it) // 100_000 for batch in batches for row in batch["ids"] for it in row)
    assert loader.stats().parts == {
        name: fl.PartStats(samples[at], tokens[at], samples[at] / 3000)
        for at, name in enumerate(["web", "code"])
    }


def test_the_records_of_a_packed_row_that_is_skipped_still_count_as_given(corpus):
    def refuse_some(row):
        if row["ids"].sum() % 2:
            raise ValueError("odd")
        return row

    packed = documents(corpus, 500, web=1, code=1).pack("ids", 64).map(refuse_some)
    with fl.Loader(packed.on_error("skip", exceptions=ValueError), workers=0) as loader:
        assert list(loader) and loader.stats().skipped
    assert sum(part.samples for part in loader.stats().parts.values()) == 500


def test_the_records_of_a_packed_row_that_is_filtered_out_still_count_as_given(corpus):
    packed = documents(corpus, 500, web=1, code=1).pack("ids", 64)
    with fl.Loader(packed.filter(lambda row: row["ids"].sum() % 2), workers=0) as loader:
        kept = [row["ids"].tolist() for row in loader]
    assert sum(part.samples for part in loader.stats().parts.values()) == 500
    with fl.Loader(packed, workers=0) as loader:
        assert kept == [row["ids"].tolist() for row in loader if row["ids"].sum() % 2]


@pytest.mark.parametrize("by", [None, "ids"])
def test_packing_shares_of_records_says_once_what_the_tokens_come_to(corpus, caplog, by):
    with fl.Loader(documents(corpus, 2500, by, web=1, code=1).pack("ids", 64), workers=0) as loader:
        tokens = [token for _ in range(2) for row in loader for token in row["ids"].tolist() if token]
    assert [part.tokens for part in loader.stats().parts.values()] == [
        len(of(name, tokens)) for name in ("web", "code")
    ]
    notes = [message for message in caplog.messages if "shares of tokens" in message]
    assert len(notes) == (0 if by else 1)
    for note in notes:
        share = int(note.split("come to about ")[1].split("%")[0])
        assert abs(share - 100 * len(of("web", tokens)) / len(tokens)) < 3
