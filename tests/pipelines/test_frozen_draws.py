"""Orders and random draws, which are the same in every release. If one of these fails, mend the code."""

import numpy as np
import pytest
from clusters import TROUBLE, trouble
from images import arrays, op, results

SHUFFLE = {"op": "shuffle"}
SLICE = {"op": "slice", "start": 2, "stop": 11}
DRAW = trouble(draws=1)
RESIZED_CROP = op("random_resized_crop", size=[128, 128])
FLIP = op("random_flip")
LARGE_SEED = 2**63 + 5


def numbers(stop, start=0):
    return {"type": "range", "start": start, "stop": stop}


def values(samples, field="id"):
    return [int(sample[field]) for sample in samples]


def mix(samples, *parts):
    datasets = [{"weight": weight, "source": source, "ops": ops} for weight, source, *ops in parts]
    return {"type": "mix", "datasets": datasets, "samples": samples}


@pytest.fixture
def shards(tmp_path):
    """Six files, of which number N holds the ids from 10 N."""
    for shard, count in enumerate([3, 1, 0, 4, 2, 3]):
        (tmp_path / f"{shard}.jsonl").write_text(
            "".join(f'{{"id": {10 * shard + i}}}\n' for i in range(count))
        )
    return {"type": "jsonl", "files": "*.jsonl", "fields": {"id": {"dtype": "int64"}}}


@pytest.fixture
def maps(run):
    """Images of 40 by 60 pixels, each of which holds its row and column, counted from 1."""
    one = np.moveaxis(np.indices((40, 60), np.uint8) + 1, 0, -1)
    return lambda count: arrays(run, np.stack([one] * count))


@pytest.mark.parametrize(
    ("size", "seed", "epoch", "expected"),
    [
        (2, 0, 0, [0, 1]),
        (10, 0, 0, [5, 8, 7, 2, 0, 4, 1, 6, 9, 3]),
        (10, 0, 1, [1, 2, 9, 8, 6, 3, 0, 4, 7, 5]),
        (10, 1, 0, [9, 4, 0, 5, 1, 8, 7, 6, 3, 2]),
        (10, LARGE_SEED, 1000, [6, 7, 1, 8, 4, 9, 5, 2, 3, 0]),
        (256, 0, 0, [5, 8, 238, 150, 196, 224, 168, 183, 41, 210]),
        (257, 0, 0, [117, 85, 30, 162, 13, 242, 218, 37, 57, 240]),
        (257, 1, 2, [208, 10, 226, 90, 149, 37, 157, 136, 124, 156]),
        (
            1_281_167,
            7,
            3,
            [843840, 327227, 645492, 1197410, 179475, 206241, 1020454, 832945, 1004214, 1248311],
        ),
    ],
)
def test_shuffle(run, size, seed, epoch, expected):
    assert values(run(numbers(size), SHUFFLE, seed=seed, epoch=epoch, stop=10)) == expected


@pytest.mark.parametrize(
    ("size", "seed", "epoch", "expected"),
    [
        (2**32 + 1, 0, 0, [3060820325, 1713556424, 2477743905]),
        (10**12, 1, 2, [794327707838, 310995643283, 879134525876]),
        (2**62, LARGE_SEED, 1000, [1774795926342946487, 4524394773913654437, 655519289374345671]),
    ],
)
def test_a_huge_shuffle(run, size, seed, epoch, expected):
    assert values(run(numbers(size), SHUFFLE, seed=seed, epoch=epoch, stop=3)) == expected


@pytest.mark.parametrize(
    ("size", "fractions", "part", "seed", "expected"),
    [
        (20, [0.7, 0.3], 1, 0, [1, 3, 6, 7, 8, 17, 17, 7]),
        (1000, [0.5, 0.3, 0.2], 2, 7, [3, 11, 13, 15, 16, 18, 18, 28]),
        (10**15 + 1, [0.01, 0.99], 0, 0, [9, 24, 100, 130, 187, 240, 470270032246269, 67042538132967]),
    ],
)
def test_random_split(run, size, fractions, part, seed, expected):
    split = {"op": "random_split", "fractions": fractions, "part": part, "seed": seed}
    assert (
        values(run(numbers(size), split, stop=6)) + values(run(numbers(size), split, SHUFFLE, stop=2))
        == expected
    )


def test_resample(run, tmp_path):
    np.save(tmp_path / "weights.npy", np.arange(10) / 3)
    draws = {"op": "resample", "weights": "weights.npy"}
    assert values(run(numbers(10), draws, seed=LARGE_SEED, epoch=2)) == [7, 9, 9, 3, 8, 4, 6, 8, 8, 7]


def test_the_end_of_a_shuffle(run):
    assert values(run(numbers(1000), SHUFFLE))[-10:] == [963, 131, 337, 640, 407, 499, 820, 273, 663, 655]


@pytest.mark.parametrize(
    ("ops", "seed", "epoch", "expected"),
    [
        ([SHUFFLE], 0, 0, [31, 40, 33, 2, 0, 50, 1, 32, 41, 52, 30, 10, 51]),
        ([SHUFFLE | {"shards": 1}], 0, 0, [10, 32, 33, 31, 30, 52, 51, 50, 40, 41, 0, 2, 1]),
        ([SHUFFLE | {"shards": 2}], 0, 0, [10, 50, 31, 52, 51, 32, 30, 33, 0, 2, 41, 40, 1]),
        ([SHUFFLE | {"shards": 2}], 1, 2, [0, 2, 10, 1, 31, 41, 32, 33, 40, 30, 52, 50, 51]),
        ([SHUFFLE | {"shards": 99}], 0, 0, [50, 40, 52, 31, 10, 0, 30, 51, 41, 2, 33, 32, 1]),
        ([SLICE], 1, 2, [2, 10, 30, 31, 32, 33, 40, 41, 50]),
        ([SLICE, SHUFFLE], 1, 2, [2, 41, 50, 10, 40, 32, 33, 30, 31]),
        ([SLICE, SHUFFLE | {"shards": 2}], 1, 2, [2, 10, 31, 41, 32, 33, 40, 30, 50]),
    ],
)
def test_shuffles_and_slices_of_files(run, shards, ops, seed, epoch, expected):
    assert values(run(shards, *ops, seed=seed, epoch=epoch)) == expected


@pytest.mark.parametrize(
    ("weights", "epoch", "expected"),
    [
        ((1, 1), 0, "0101010101010101010101010101010101010"),
        ((5, 3, 2), 0, "0102010201010201020101020102010102010"),
        ((0.7, 0.21, 0.09), 0, "0100020010010001002001000100200100010"),
        ((0.7, 0.21, 0.09), 12345, "1001002000100100100020010010002001001"),
        ((1, 2, 3, 4, 5), 1, "0434213442134320434213442134320434213"),
    ],
)
def test_a_mixs_schedule(run, weights, epoch, expected):
    parts = [(weight, numbers(part + 1, part)) for part, weight in enumerate(weights)]
    assert "".join(map(str, values(run(mix(37, *parts), epoch=epoch)))) == expected


@pytest.mark.parametrize(
    ("ops", "epoch", "expected"),
    [
        ([], 0, [2, 10, 0, 3, 11, 1, 3, 12, 0, 2, 13, 1, 0, 11, 1]),
        ([], 3, [1, 11, 2, 3, 12, 2, 0, 13, 1, 2, 10, 3, 0, 11, 1]),
        ([SHUFFLE], 3, [1, 0, 1, 10, 2, 1, 13, 11, 0, 11, 3, 12, 2, 3, 2]),
    ],
)
def test_a_mixs_shuffles(run, ops, epoch, expected):
    source = mix(15, (2, numbers(4), SHUFFLE), (1, numbers(14, 10), SHUFFLE))
    assert values(run(source, *ops, seed=1, epoch=epoch)) == expected


@pytest.mark.parametrize(
    ("source", "ops", "seed", "epoch", "expected"),
    [
        (numbers(2), [DRAW], 0, 0, [393756402172796062, 377175055546601868]),
        (numbers(2), [DRAW], 0, 1, [14432011031003545253, 15860764316923948010]),
        (numbers(2), [DRAW], LARGE_SEED, 0, [15292888037778505949, 15087752668482835649]),
        (numbers(2), [SHUFFLE, DRAW], 0, 0, [8655352838506545229, 11799713515056060090]),
        (numbers(2), [trouble(), DRAW], 0, 0, [8655352838506545229, 11799713515056060090]),
        (
            mix(2, (1, numbers(2), DRAW), (1, numbers(2), DRAW)),
            [],
            0,
            0,
            [15162569145039612868, 15591200822293478179],
        ),
    ],
)
def test_an_operators_draws(run, source, ops, seed, epoch, expected):
    assert values(run(source, *ops, seed=seed, epoch=epoch, plugin=TROUBLE[1]), "draw") == expected


def corners(image):
    """The first and the last pixel's row and column. Enlarging leaves them as they were."""
    return tuple(int(number) for number in (*image[0, 0], *image[-1, -1]))


@pytest.mark.parametrize(
    ("crop", "seed", "epoch", "expected"),
    [
        (
            RESIZED_CROP,
            0,
            0,
            [(8, 18, 32, 37), (5, 34, 28, 60), (2, 6, 39, 48), (4, 1, 31, 29), (20, 29, 40, 52)],
        ),
        (
            RESIZED_CROP,
            1,
            2,
            [(7, 14, 34, 50), (5, 7, 36, 47), (6, 30, 28, 59), (4, 23, 34, 47), (2, 10, 35, 35)],
        ),
        (
            RESIZED_CROP | {"scale": [0.5, 0.9], "ratio": [0.5, 3]},
            0,
            0,
            [(2, 6, 40, 47), (4, 10, 30, 60), (4, 1, 35, 58), (1, 8, 40, 53), (14, 10, 40, 58)],
        ),
        (
            op("random_crop", size=[10, 20]),
            0,
            0,
            [(5, 7, 14, 26), (28, 16, 37, 35), (21, 30, 30, 49), (30, 8, 39, 27), (5, 30, 14, 49)],
        ),
        (
            op("random_crop", size=[10, 20], padding=2),
            1,
            2,
            [(12, 42, 0, 0), (16, 1, 25, 20), (7, 41, 16, 60), (8, 4, 17, 23), (31, 33, 40, 52)],
        ),
    ],
)
def test_crops(run, maps, crop, seed, epoch, expected):
    assert [corners(image) for image in results(run, maps(5), crop, seed=seed, epoch=epoch)] == expected


@pytest.mark.parametrize(
    ("ops", "seed", "epoch", "expected"),
    [
        ([FLIP], 0, 0, "<>>><>><>>>>><><<<><<>><<><>><<<"),
        ([FLIP | {"probability": 0.2}], 1, 2, ">>>>>><<<>>>>>><>><>>>>><>><>>>>"),
        ([op("random_crop", size=[10, 20]), FLIP], 0, 0, "><<><><><<<<><<>>><<<><><>><<>>>"),
    ],
)
def test_flips(run, maps, ops, seed, epoch, expected):
    boxes = map(corners, results(run, maps(32), *ops, seed=seed, epoch=epoch))
    assert "".join("<" if left > right else ">" for _, left, _, right in boxes) == expected


@pytest.mark.parametrize(
    ("seed", "epoch", "expected"),
    [
        (0, 0, "7 14 3 10 17 6 5 12 1 8 15 4 11 18 16 9 2 13 0 21 23 19 22 25 20 24"),
        (1, 2, "7 14 3 10 17 6 1 8 15 4 11 18 12 5 16 9 2 13 0 21 24 20 22 25 19 23"),
    ],
)
def test_group_by_length(run, tmp_path, seed, epoch, expected):
    (tmp_path / "a.txt").write_text("".join(f"{i:02}{'x' * (i * 5 % 7)}\n" for i in range(26)))
    group = {"op": "group_by_length", "field": "text", "group": 2, "window": 19}
    samples = run({"type": "lines", "files": "a.txt"}, group, seed=seed, epoch=epoch)
    assert " ".join(str(int(sample["text"][:2])) for sample in samples) == expected


def test_whole_sequences_that_are_traded_between_rows(run, tmp_path):
    lengths = [17 + number * 7 % 16 for number in range(40)]  # a quarter to a half of a row
    (tmp_path / "a.jsonl").write_text("".join(f'{{"id": {[i] * n}}}\n' for i, n in enumerate(lengths, 1)))
    source = {"type": "jsonl", "files": "a.jsonl", "fields": {"id": {"dtype": "int32", "shape": [-1]}}}
    rows = run(source, {"op": "pack", "field": "id", "length": 64, "whole": True})
    members = (" ".join(str(it) for it in dict.fromkeys(row["id"].tolist()) if it) for row in rows)
    assert ", ".join(members) == (
        "2 11 33, 3 37, 5 39, 8 9 15, 10 28, 12 14, 16 17 29, 18 22 38, 7 19, "
        "21 32, 13 25 40, 26 30, 1 4 27, 20 24 34, 23 35, 6 31 36"
    )
