"""Samples keep their form: the order of their keys, and values that are no tensors."""

import collections
import random

import feedline as fl
import numpy as np
import pytest
from feedline._values._packing import unpack
from feedline._values._samples import as_original
from feedline.worker._flatten import flatten
from PIL import Image


def keys(value):
    """A dict's keys in their order, and those of the dicts in it."""
    if isinstance(value, tuple):
        return [keys(item) for item in value]
    return [(key, keys(item)) for key, item in value.items()] if isinstance(value, dict) else None


NESTED = {"z": 1, "m": {"y": [1.5], "b": ({"q": "x", "a": 2},), 3: 0}, "a": np.zeros((2, 2, 3), np.uint8)}


@pytest.mark.parametrize(
    "through",
    [
        lambda it: it,
        lambda it: it.batch(2),
        lambda it: it.map(lambda sample: sample).filter(lambda sample: True).batch(3),
        lambda it: it.cast("z", "int8").resize("a", 4).group_by_length("a", 2).batch(2),
    ],
)
def test_keys_keep_their_order(read, through):
    assert all(keys(it) == keys(NESTED) for it in read(through(fl.from_indexable([NESTED] * 3))))


def test_operators_order_fields_as_they_are_told(read):
    dataset = fl.from_indexable([{"c": 1, "b": 2, "a": 3}])
    assert list(read(dataset.rename({"b": "z"}))[0]) == ["c", "z", "a"]
    assert list(read(dataset.select(["a", "c"]).batch(1))[0]) == ["a", "c"]


def test_each_sample_has_its_own_order_on_any_rank_and_after_a_snapshot(read, shared_cluster, tmp_path):
    draw = random.Random(1)
    samples = [dict.fromkeys(draw.sample("abcde", draw.randint(1, 5)), 0) for _ in range(200)]
    dataset = fl.from_indexable(samples)
    saved = dataset.save(tmp_path / "saved", dispatcher=shared_cluster.address, chunk_records=64)
    assert keys(tuple(read(dataset))) == keys(tuple(read(saved))) == keys(tuple(samples))
    assert keys(tuple(read(dataset, rank=1, world_size=2))) == keys(tuple(samples[1::2]))


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([0, 0.5], "float64"),
        ([np.float32(0.5), 2], "float32"),
        ([[1, 2], [0.5, 1]], "float64"),
        ([np.float32(0.5), np.float16(2), 0.25], "float64"),
    ],
)
def test_a_number_beside_a_float_that_can_hold_it_becomes_one(read, values, dtype):
    (batch,) = read(fl.from_indexable([{"x": value} for value in values]).batch(len(values)))
    assert (batch["x"].dtype, batch["x"].tolist()) == (dtype, values)


def test_a_single_number_can_be_a_sets_member(read):
    assert {sample["x"] for sample in read(fl.from_indexable([{"x": 1}, {"x": 0.5}, {"x": 1}]))} == {1, 0.5}


def test_an_integer_that_no_float_holds_is_refused(read):
    with pytest.raises(fl.Error, match="cannot hold another's 9007199254740993"):
        read(fl.from_indexable([0.5, 2**53 + 1]).batch(2))


def test_large_integers_in_a_list_or_a_column_are_not_rounded(read):
    hashes = [2**63 + 1, 7]
    (sample,) = read(fl.from_indexable([{"x": [hashes]}]))
    assert (sample["x"].dtype, sample["x"].tolist()) == ("uint64", [hashes])
    declared = {"x": {"dtype": "uint64", "shape": [2]}}
    (batch,) = read(fl.from_indexable([{"x": hashes}, {"x": [1, 2]}], fields=declared).batch(2))
    assert batch["x"].tolist() == [hashes, [1, 2]]
    columns = fl.from_indexable([{"x": it} for it in hashes]).map(lambda it: it, batched=True)
    assert [int(it["x"]) for it in read(columns)] == hashes


@pytest.mark.parametrize("numbers", [[2**63 + 1, -1], [2**63 + 1, 0.5]])
def test_a_list_that_no_dtype_holds_is_refused(read, numbers):
    with pytest.raises(fl.Error, match='field "x" need float64, which cannot hold 9223372036854775809'):
        read(fl.from_indexable([{"x": numbers}]))


@pytest.mark.parametrize("value", [2**64, [7, 2**64], [[0.5, 2**64]]])
def test_an_integer_of_over_64_bits_is_refused_by_name(read, value):
    with pytest.raises(fl.Error, match='field "x".*64 bits'):
        read(fl.from_indexable([{"x": value}]))


def test_an_empty_list_takes_the_type_of_the_others(read):
    dataset = fl.from_indexable([{"tags": [], "boxes": []}, {"tags": ["a"], "boxes": [[0.5, 1]]}])
    (batch,), (padded,) = read(dataset.batch(2)), read(dataset.batch(2, pad={"boxes": -1, "tags": ""}))
    assert batch["tags"] == [[], ["a"]] and [it.shape for it in batch["boxes"]] == [(0, 2), (1, 2)]
    assert padded["tags"] == [[""], ["a"]] and padded["boxes"].tolist() == [[[-1, -1]], [[0.5, 1]]]


Pair = collections.namedtuple("Pair", "x y")


def exactly(value):
    """Equal for values of the same types and content."""
    if isinstance(value, dict):
        return [(key, exactly(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [exactly(item) for item in value]
    if isinstance(value, Image.Image):
        return value.mode, value.size, value.tobytes()
    if hasattr(value, "dtype"):
        return type(value), value.dtype, value.shape, value.tolist(), getattr(value, "__dict__", None)
    return type(value), value


def test_a_batch_lists_each_samples_value_where_one_fits_no_tensor(read):
    samples = [
        {"note": None, "size": 3, "objects": [{"a": 1}], "meta": {"k": 1, "j": "x"}, "rings": [[1], [2, 3]]},
        {"note": "n", "size": None, "objects": [], "meta": None, "rings": [[4, 5]]},
    ]
    dataset = fl.from_indexable(samples)
    (batch,) = read(dataset.batch(2))
    assert exactly(batch) == exactly({name: [it[name] for it in samples] for name in samples[0]})
    assert read(dataset.map(lambda it: it))[0]["objects"] == [{"a": 1}] and read(dataset)[0]["note"] is None


def test_lists_of_dicts_have_one_form_whether_or_not_their_lengths_agree(read):
    samples = [[{"role": "user", "ids": np.arange(2)}] * count for count in (1, 1, 2, 0)]
    assert exactly(read(fl.from_indexable(samples).batch(2))) == exactly([samples[:2], samples[2:]])


def test_a_missing_field_is_still_an_error_beside_none(read):
    with pytest.raises(fl.Error, match=r'(?s)some samples have the field "b".*collate_fn'):
        read(fl.from_indexable([{"a": None}, {"a": None, "b": 1}]).batch(2))


def test_named_tuples_reach_functions_batches_and_snapshots(read, shared_cluster, tmp_path):
    Local = collections.namedtuple("Local", "pair")
    dataset = fl.from_indexable([Local(Pair(1, "a"))] * 2).map(
        lambda it: it._replace(pair=it.pair._replace(x=2))
    )
    for each in (dataset, dataset.save(tmp_path / "saved", dispatcher=shared_cluster.address)):
        (batch,) = read(each.batch(2))
        assert (type(batch), type(batch.pair), batch.pair.x.tolist()) == (Local, Pair, [2, 2])


def random_value(draw, depth):
    def several():
        return [random_value(draw, depth - 1) for _ in range(draw.randint(1, 3))]

    leaves = [None, 1, 0.5, True, "é", b"\xff", [], [1, 2], ["a"], np.float32(2), np.ones((1, 2), np.int8)]
    leaves += [Image.new("RGB", (2, 1), "red"), Image.new("CMYK", (1, 1)), [[1], [2, 3]]]
    makers = [
        lambda: tuple(several()),
        lambda: [{"$": it, "b": 1} for it in several()],
        lambda: [np.zeros(1), *several()],
        lambda: Pair(*(several() * 2)[:2]),
        lambda: dict(zip(draw.sample(["z", "a", 7], 3), several(), strict=False)),
    ]
    return draw.choice(makers)() if depth and draw.random() < 0.7 else draw.choice(leaves)


def test_a_collate_function_gets_the_samples_as_they_were(read):
    draw = random.Random(2)
    samples = [random_value(draw, 3) for _ in range(300)]
    batches = read(fl.from_indexable(samples).batch(7), collate_fn=list)
    assert [exactly(it) for batch in batches for it in batch] == [exactly(it) for it in samples]


def test_a_collate_functions_draws_repeat_after_a_resume_and_disturb_nobody(open_loader):
    kept = np.random.default_rng(1)

    def collate(samples, rng, epoch):
        return epoch, len(samples), random.random(), np.random.rand(), rng.random(), kept.random()

    def opened(**options):
        return open_loader(fl.range(30).filter("id", min=3).batch(4), collate_fn=collate, **options)

    before, loader = (
        (random.getstate(), np.random.get_state()[1].tolist(), kept.bit_generator.state),
        opened(),
    )
    batches, states = zip(*[(it, loader.state_dict()) for _ in range(2) for it in loader], strict=True)
    assert before == (random.getstate(), np.random.get_state()[1].tolist(), kept.bit_generator.state)
    assert [it[0] for it in batches] == [0] * 7 + [1] * 7
    others = [
        next(iter(opened(**it))) for it in ({"seed": 1}, *({"rank": n, "world_size": 2} for n in (0, 1)))
    ]
    assert len({draw for it in (*batches, *others) for draw in it[2:]}) == 17 * 4
    resumed = opened()
    resumed.load_state_dict(states[8])
    assert tuple(resumed) == batches[9:]


@pytest.mark.parametrize("dataset", [fl.range(2), fl.range(2).map(dict).batch(2, pad={"id": 0})])
def test_a_collate_function_needs_plain_batches(dataset):
    with pytest.raises(fl.InvalidError, match="collate_fn"):
        fl.Loader(dataset, collate_fn=list)


@pytest.mark.heavy
def test_tv_tensors_keep_their_kind(read):
    torch, v2 = pytest.importorskip("torch"), pytest.importorskip("torchvision.transforms.v2")
    from torchvision import tv_tensors

    def sample(width):
        boxes = tv_tensors.BoundingBoxes([[1, 1, 9, 9]], format="XYXY", canvas_size=(10, width))
        image = tv_tensors.Image(torch.arange(10.0 * width).reshape(1, 10, width))
        return image, {"boxes": boxes, "parts": [{"mask": tv_tensors.Mask(image[0] > 3)}]}

    flip, samples = v2.RandomHorizontalFlip(1), [sample(20), sample(20), sample(30)]
    dataset = fl.from_indexable(samples)
    for flipped in (dataset.map(flip), dataset.map(lambda it: flip(it))):
        assert exactly(read(flipped, output="torch")) == exactly([flip(it) for it in samples])
    assert exactly(read(dataset.batch(3), collate_fn=list)) == exactly([samples])
    assert flip(read(dataset.batch(2), output="torch")[0])[1]["boxes"][1].tolist() == [[11, 1, 19, 9]]
    ((_, targets),) = read(dataset.batch(3), output="torch")
    assert [it.canvas_size for it in targets["boxes"]] == [(10, 20), (10, 20), (10, 30)]


@pytest.mark.heavy
def test_boxes_that_an_operator_moves_get_the_new_canvas(read):
    pytest.importorskip("torchvision")
    from torchvision.tv_tensors import BoundingBoxes

    def resized(form):
        boxes = BoundingBoxes([[2, 2, 8, 8]], format=form, canvas_size=(10, 20))
        dataset = fl.from_indexable([{"image": np.zeros((10, 20, 3), np.uint8), "boxes": boxes}])
        return read(dataset.resize("image", [5, 10], boxes=["boxes"]), output="torch")

    boxes = resized("XYXY")[0]["boxes"]
    assert (boxes.tolist(), boxes.canvas_size) == ([[1, 1, 4, 4]], (5, 10))
    with pytest.raises(fl.Error, match="must be XYXY, but they are XYWH"):
        resized("XYWH")


@pytest.mark.heavy
def test_a_torchvision_transform_works_on_decoded_images(read, tmp_path):
    torch, v2 = pytest.importorskip("torch"), pytest.importorskip("torchvision.transforms.v2")
    from torchvision import transforms

    pixels = np.arange(90, dtype=np.uint8).reshape(5, 6, 3)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    files = fl.files(tmp_path / "a.png")
    scaled = pixels.transpose(2, 0, 1) / 255
    for transform, expected in [
        (v2.RandomHorizontalFlip(1), pixels[:, ::-1]),
        (transforms.Compose([transforms.RandomVerticalFlip(1), transforms.ToTensor()]), scaled[:, ::-1]),
        (v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]), scaled),
        (v2.ToDtype(torch.float32, scale=True), scaled),
    ]:
        np.testing.assert_allclose(read(files.decode_image("data").map(transform))[0]["data"], expected, 1e-6)
    with pytest.raises(fl.Error, match="no image among the fields path, data"):
        read(files.map(v2.Resize(2)))
    with pytest.raises(fl.Error, match='whether "1" is an image, a mask or boxes'):
        read(fl.from_indexable([{"0": pixels, "1": np.ones((1, 4))}]).map(v2.Resize(2)))


def test_damaged_json_gives_a_value_or_an_error():
    draw, outcomes = random.Random(3), set()
    for _ in range(1500):
        ((text,), _) = (it.values() for it in flatten([{"it": random_value(draw, 2)}]))
        at = draw.randrange(len(text))
        try:
            unpack(text[:at] + draw.choice(["", "0", '"', "O", "[]", "-"]) + text[at + 1 :], as_original)
            outcomes.add("value")
        except fl.Error:
            outcomes.add("error")
    assert outcomes == {"value", "error"}
