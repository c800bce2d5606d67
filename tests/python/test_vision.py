"""Splits, classes and torchvision's transforms from Python, and the manual's programs for images."""

import io
import json
import sys

import feedline as fl
import numpy as np
import pytest
from clusters import ROOT
from PIL import Image
from stored import tar_of

EXAMPLES = ROOT / "docs/examples"
PIXELS = np.asarray(
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 12, 3), np.uint8)).resize((80, 60))
)


def encoded(image, form):
    image.save(saved := io.BytesIO(), form)
    return saved.getvalue()


def tree(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(PIXELS).save(root / name)
    return fl.image_folder(root)


def test_random_split_gives_every_part():
    first, second = fl.range(10).random_split([0.7, 0.3], seed=4)
    assert second == fl.range(10).random_split([0.7, 0.3], 1, 4) and len(first.shuffle()) == 7
    with pytest.raises(fl.InvalidError, match="add up to 1, not to 10"):
        fl.range(10).random_split([1] * 10)


def test_classes_keep_their_labels_when_some_are_empty(tmp_path):
    tree(tmp_path, "b/0.gif", "b c/0.png", "d/0.avif")
    for name in "a", "c", "e", ".cache":
        (tmp_path / name).mkdir()
    dataset = fl.image_folder(tmp_path, allow_empty=True).decode_image("image")
    assert dataset.classes == ["a", "b", "b c", "c", "d", "e"]
    assert [sample["label"] for sample in dataset] == [1, 2, 4]
    assert not hasattr(fl.range(1), "classes")


def labels_after(dataset, state):
    with fl.Loader(dataset, workers=0) as loader:
        loader.load_state_dict(state)
        return [int(sample["label"]) for sample in loader]


def test_a_checkpoint_from_before_gifs_were_listed_says_how_to_resume(tmp_path):
    everything, as_released = (
        tree(tmp_path, "a/0.gif", "a/1.png", "b/0.png"),
        fl.image_folder(tmp_path, formats="torchvision"),
    )
    with fl.Loader(as_released, workers=0) as loader:
        next(iter(loader))
        state = loader.state_dict()
    state["files"] = {key: state["files"][key] for key in ("count", "hash")}
    with pytest.raises(fl.MismatchError, match=r'(?s)left out 1 of these files.*"formats": "torchvision"'):
        labels_after(everything, state)
    assert labels_after(as_released, state) == [1]


def test_a_checkpoint_knows_the_weights(tmp_path):
    np.save(tmp_path / "weights.npy", np.arange(9))
    dataset = fl.range(9).resample(tmp_path / "weights.npy", 30).rename({"id": "label"})
    with fl.Loader(dataset, workers=0) as loader:
        samples = iter(loader)
        next(samples)
        state, rest = loader.state_dict(), [int(sample["label"]) for sample in samples]
    assert len(rest) == 29 and labels_after(dataset, state) == rest
    np.save(tmp_path / "weights.npy", np.arange(9)[::-1])
    with pytest.raises(fl.MismatchError, match="content differs"):
        labels_after(dataset, state)


def test_the_examples(cluster):
    tree(cluster.folder / "pets", *(f"cat/{n}.jpg" for n in range(16)), *(f"dog/{n}.jpg" for n in range(4)))
    counts = cluster.start(sys.executable, EXAMPLES / "classification.py", "pets").rest()
    assert counts == ["train: 10 cat, 8 dog", "validation: 2 cat, 0 dog"]

    mask = Image.fromarray(np.uint8([[0, 15], [1, 255]])).resize((80, 60), Image.NEAREST)
    mask.putpalette(range(0, 255, 5))
    notes = [{"boxes": [[0, 0, 80, 60]] * count, "labels": [3] * count} for count in (2, 0, 1)]
    members = {}
    for number, note in enumerate(notes):
        members[f"{number}.jpg"] = encoded(Image.fromarray(PIXELS), "JPEG")
        members[f"{number}.png"] = encoded(mask, "PNG")
        members[f"{number}.json"] = json.dumps(note).encode()
    (cluster.folder / "a.tar").write_bytes(tar_of(members))
    assert cluster.start(sys.executable, EXAMPLES / "segmentation.py", "a.tar").rest() == ["classes: 0 1 15"]
    assert cluster.start(sys.executable, EXAMPLES / "detection.py", "a.tar").rest() == [
        "3 objects in 3 images"
    ]


@pytest.mark.heavy
def test_a_transform_gives_its_own_values_natively_where_it_can(tmp_path):
    import torch
    from torchvision import transforms as v1
    from torchvision.transforms import v2

    folder, picture = tree(tmp_path, "a/0.png"), Image.fromarray(PIXELS)
    tensor, to_float = v2.functional.pil_to_tensor(picture), v2.ToDtype(torch.float32, scale=True)
    nearest, bicubic = v1.InterpolationMode.NEAREST, v1.InterpolationMode.BICUBIC
    cases = {
        "resize, center_crop, normalize": [
            v1.Resize(40, bicubic),
            v1.CenterCrop(30),
            v1.ToTensor(),
            v1.Normalize(0.5, 0.5),
        ],
        "resize, random_flip, normalize": [
            v2.ToImage(),
            to_float,
            v2.Resize([30]),
            v2.RandomHorizontalFlip(1),
        ],
        "normalize": [v2.PILToTensor(), v2.ToDtype(torch.float32), v2.Normalize([128], [128])],
        "random_crop, normalize, cast": [v2.ToImage(), v2.RandomCrop((66, 86), padding=3), v2.ToPureTensor()],
        "color_jitter, gaussian_blur": [
            v1.RandomApply([v1.ColorJitter((0.5, 0.5))], 1),
            v2.GaussianBlur(5, 1.0),
        ],
        "python(RandomInvert, Grayscale), resize, normalize": [
            v1.RandomInvert(1),
            v1.Grayscale(),
            v1.Resize(9, nearest),
            v1.ToTensor(),
        ],
        "python(Resize), normalize": [v2.Resize((7, 9), nearest), to_float],
        "python(Resize)": [v2.Resize(30, max_size=35)],
        "center_crop, python(Lambda, ToTensor)": [
            v1.CenterCrop(9),
            v1.Lambda(lambda image: image.rotate(90)),
            v1.ToTensor(),
        ],
        "normalize, python(<lambda>, CenterCrop)": [v1.ToTensor(), lambda image: image[:2], v1.CenterCrop(8)],
    }
    for steps, transforms in cases.items():
        dataset = folder.torchvision("image", v1.Compose(transforms))
        assert repr(dataset) == f"<feedline.Dataset: image_folder, decode_image, {steps}>"
        expected = np.asarray(
            v1.Compose(transforms)(tensor if steps == "python(Resize), normalize" else picture)
        )
        made = dataset[0]["image"]
        assert (made.dtype, made.shape) == (expected.dtype, expected.shape), steps
        assert np.abs(made.astype(float) - expected).max() <= (2 if made.dtype == np.uint8 else 4 / 255), (
            steps
        )


@pytest.mark.heavy
def test_the_reference_recipe_is_all_native():
    import torch
    from torchvision import transforms as v1
    from torchvision.transforms import v2

    images = fl.files("*.jpg").decode_image("data")
    expected = (
        images.random_resized_crop("data", (224, 224), interpolation="bicubic")
        .random_flip("data")
        .trivial_augment("data", interpolation="bilinear")
        .rand_augment("data", 3, 5)
        .random_grayscale("data")
        .random_solarize("data", 128, 0.2)
        .normalize("data", [0.5], [0.25], layout="chw")
        .random_erasing("data", 0.1, value="random")
    )
    for version in v1, v2:
        transforms = [
            version.RandomResizedCrop(224, interpolation=v1.InterpolationMode.BICUBIC),
            version.RandomHorizontalFlip(),
            version.TrivialAugmentWide(interpolation=v1.InterpolationMode.BILINEAR),
            version.RandAugment(3, 5),
            version.RandomGrayscale(),
            version.RandomSolarize(128, 0.2),
            version.PILToTensor(),
            version.ConvertImageDtype(torch.float32),
            version.Normalize([0.5], [0.25]),
            version.RandomErasing(0.1, value="random"),
        ]
        assert images.torchvision("data", version.Compose(transforms)) == expected
