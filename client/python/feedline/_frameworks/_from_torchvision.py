"""The work behind `Dataset.torchvision`: native steps for as much of a transform as they cover.

It goes by the transforms' names and attributes, which v1 and v2 share, and so never imports torchvision.
"""

import contextlib
import importlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _settings
from .._catalogue import described
from .._dataset import Dataset
from .._errors import InvalidError

_NativeStep = tuple[str, dict[str, Any]]

MAKE_TENSORS = {"ToTensor", "ToImage", "PILToTensor"}
NEED_TENSORS = {"ToDtype", "ConvertImageDtype", "Normalize", "LinearTransformation", "GaussianNoise"}
# These give the kind of image that they get, so native steps can take over again after them.
_KEEP_THE_KIND = {
    *("AugMix", "AutoAugment", "CenterCrop", "ColorJitter", "ElasticTransform", "GaussianBlur", "Grayscale"),
    *("JPEG", "Pad", "RandAugment", "RandomAdjustSharpness", "RandomAffine", "RandomAutocontrast", "RGB"),
    *("RandomChannelPermutation", "RandomCrop", "RandomEqualize", "RandomErasing", "RandomGrayscale"),
    *("RandomHorizontalFlip", "RandomInvert", "RandomPerspective", "RandomPhotometricDistort", "Resize"),
    *("RandomPosterize", "RandomResize", "RandomResizedCrop", "RandomRotation", "RandomShortestSize"),
    *("RandomSolarize", "RandomVerticalFlip", "RandomZoomOut", "ScaleJitter", "TrivialAugmentWide"),
}
# A transform's step, and the attributes that are its settings.
_PLAIN = {
    "CenterCrop": ("center_crop", "size"),
    "ColorJitter": ("color_jitter", "brightness", "contrast", "saturation", "hue"),
    "GaussianBlur": ("gaussian_blur", "kernel_size", "sigma"),
    "RandAugment": ("rand_augment", "num_ops", "magnitude", "num_magnitude_bins", "fill"),
    "RandomCrop": ("random_crop", "size"),
    "RandomErasing": ("random_erasing", "p", "scale", "ratio", "value"),
    "RandomGrayscale": ("random_grayscale", "p"),
    "RandomHorizontalFlip": ("random_flip", "p"),
    "RandomResizedCrop": ("random_resized_crop", "size", "scale", "ratio"),
    "RandomSolarize": ("random_solarize", "threshold", "p"),
    "Resize": ("resize", "size"),
    "TrivialAugmentWide": ("trivial_augment", "num_magnitude_bins", "fill"),
}
_PILLOW_FILTERS = {0: "nearest", 2: "bilinear", 3: "bicubic"}


def _name(transform: object) -> str:
    """Empty for what is not torchvision's own, such as a subclass."""
    kind = type(transform)
    is_own = kind.__module__.startswith(("torchvision.transforms.", "torch.nn.modules.container"))
    return kind.__name__ if is_own else ""


def _flatten(transform: Any) -> Iterator[Any]:
    if _name(transform) in ("Compose", "Sequential"):
        for inner in getattr(transform, "transforms", transform):
            yield from _flatten(inner)
    elif _name(transform) not in ("ToPureTensor", "Identity"):
        yield transform


def _keeps_the_kind(transform: Any) -> bool:
    if _name(transform) in ("RandomApply", "RandomChoice", "RandomOrder"):
        return all(_keeps_the_kind(each) for inner in transform.transforms for each in _flatten(inner))
    return _name(transform) in _KEEP_THE_KIND


def _expects_a_tensor(transforms: list[Any]) -> bool:
    for transform in transforms:
        is_v1_erasing = _name(transform) == "RandomErasing" and ".v2." not in type(transform).__module__
        if _name(transform) in MAKE_TENSORS | NEED_TENSORS or is_v1_erasing:
            return _name(transform) not in MAKE_TENSORS
    return False


def _interpolation(transform: Any, on_pillow: bool) -> str:
    """One that no step has, where torchvision's differs from Pillow's."""
    mode = getattr(transform.interpolation, "value", transform.interpolation)
    mode = str(_PILLOW_FILTERS.get(mode, mode))
    is_resize = hasattr(transform, "antialias")
    if (
        is_resize
        and not on_pillow
        and mode != "nearest-exact"
        and (mode == "nearest" or not transform.antialias)
    ):
        return "torch's own"
    return mode.removesuffix("-exact")


def _native_step(transform: Any, on_pillow: bool) -> _NativeStep | None:
    name = _name(transform)
    if name == "RandomApply":
        inner = [_native_step(each, on_pillow) for part in transform.transforms for each in _flatten(part)]
        if len(inner) != 1 or not inner[0]:
            return None
        op, settings = inner[0]
        return op, settings | {"probability": transform.p * settings.get("probability", 1)}
    if name not in _PLAIN:
        return None
    op, *attributes = _PLAIN[name]
    settings = {"probability" if each == "p" else each: getattr(transform, each) for each in attributes}
    if hasattr(transform, "interpolation"):
        settings["interpolation"] = _interpolation(transform, on_pillow)
    if np.shape(settings.get("size", 0)) == (1,):
        settings["size"] = settings["size"][0]
    if name == "RandomErasing" and transform.value is None:
        settings["value"] = "random"
    if name == "RandomCrop":
        paddings = set(np.ravel(transform.padding or 0).tolist())
        is_black = transform.padding_mode == "constant" and not np.any(transform.fill)
        if transform.pad_if_needed or len(paddings) > 1 or not (is_black or paddings == {0}):
            return None
        settings["padding"] = paddings.pop()
    return None if getattr(transform, "max_size", None) else (op, settings)


@dataclass
class _InPython:
    """Runs transforms on one field, on a worker."""

    field: _settings.Name
    transforms: list[Any]
    on_pillow: bool
    channels_last: bool  # the field has, as it arrives
    keeps_layout: bool  # and as it leaves

    def __call__(self, sample: Any) -> Any:
        image = self._as_expected(sample[self.field])
        for transform in self.transforms:
            image = transform(image)
        changed: Any = list(sample) if isinstance(sample, tuple) else sample
        changed[self.field] = self._as_field(image)
        return tuple(changed) if isinstance(sample, tuple) else changed

    def _as_expected(self, value: Any) -> Any:
        if isinstance(value, bytes):
            raise InvalidError(f'field "{self.field}" is still encoded: put decode_image before torchvision')
        if type(value).__module__.startswith("PIL.") and self.on_pillow:
            return value
        array = np.atleast_3d(np.array(value))
        if self.on_pillow and array.ndim == 3 and array.dtype == np.uint8:
            return importlib.import_module("PIL.Image").fromarray(
                array[..., 0] if array.shape[2] == 1 else array
            )
        tensor = importlib.import_module("torch").from_numpy(array)
        return tensor.movedim(-1, -3).contiguous() if self.channels_last else tensor

    def _as_field(self, image: Any) -> Any:
        if type(image).__module__.startswith("PIL."):
            return np.atleast_3d(np.asarray(image))
        if not isinstance(image, importlib.import_module("torch").Tensor):
            return image
        with contextlib.suppress(TypeError):  # NumPy has no bfloat16
            return (image.movedim(-3, -1) if self.keeps_layout else image).contiguous().numpy()
        return image


class _Translation:
    """The field stays uint8 with its channels last for as long as it can, whatever transforms would see."""

    def __init__(self, dataset: Dataset, field: _settings.Name, on_pillow: bool) -> None:
        self._dataset, self._field = dataset, field
        self._on_pillow = on_pillow
        self._dtype, self._white = "uint8", 255  # of the tensor that the next transform would see
        self._is_converted = False  # the field is that tensor
        self._waiting: list[Any] = []  # for one Python step

    def run(self, transforms: list[Any]) -> Dataset:
        for at, transform in enumerate(transforms):
            if self._change_type(transform) or self._add_native(transform):
                continue
            if self._dtype != "uint8":
                self._convert()
            if self._is_converted or not _keeps_the_kind(transform):
                self._waiting += transforms[at:]
                self._add_python(keeps_layout=False)
                return self._dataset
            self._waiting.append(transform)
        self._add_python()
        if not self._on_pillow:
            self._convert()
        return self._dataset

    def _apply(self, op: str, **settings: Any) -> None:
        self._dataset = self._dataset.apply(op, field=_settings.name(self._field), **settings)

    def _add_python(self, keeps_layout: bool = True) -> None:
        if self._waiting:
            function = _InPython(
                self._field, self._waiting, self._on_pillow, not self._is_converted, keeps_layout
            )
            self._dataset = self._dataset.map(function)
            names = (getattr(each, "__name__", type(each).__name__) for each in self._waiting)
            self._dataset._pipeline["ops"][-1]["code"].label = f"python({', '.join(names)})"
            self._waiting = []

    def _convert(self, mean: Any = 0, std: Any = 1) -> None:
        if not self._is_converted:
            self._add_python()
            mean, std = (np.asarray(each, float) / self._white for each in (mean, std))
            dtype = "float16" if self._dtype == "uint8" else self._dtype
            self._apply("normalize", mean=mean, std=std, dtype=dtype, layout="chw")
            if self._dtype == "uint8":
                self._apply("cast", dtype="uint8")
            self._is_converted = True

    def _change_type(self, transform: Any) -> bool:
        name, is_uint8 = _name(transform), self._dtype == "uint8"
        on_pillow, dtype, white = False, self._dtype, self._white
        if self._is_converted:
            return name == "ToImage"
        if name == "Normalize" and not is_uint8:
            self._convert(transform.mean, transform.std)
            return True
        if name == "ToPILImage" and is_uint8 and transform.mode is None:
            on_pillow = True
        elif name == "ToTensor" and self._on_pillow:
            dtype, white = "float32", 1
        elif name in ("ToDtype", "ConvertImageDtype") and not self._on_pillow:
            dtype = str(transform.dtype).removeprefix("torch.")
            if dtype not in ("float16", "bfloat16", "float32", "float64", self._dtype):
                return False
            white = 1 if is_uint8 and dtype != "uint8" and getattr(transform, "scale", True) else white
        elif name != "ToImage" and not (name == "PILToTensor" and self._on_pillow):
            return False
        self._add_python()
        self._on_pillow, self._dtype, self._white = on_pillow, dtype, white
        return True

    def _add_native(self, transform: Any) -> bool:
        if not (step := _native_step(transform, self._on_pillow)):
            return False
        op, settings = step
        is_float = self._dtype != "uint8"
        if op == "random_erasing":
            if settings["value"] == "random" and not is_float:
                return False
        elif self._is_converted or (is_float and not _suits_floats(op, settings, self._white)):
            return False
        try:
            Dataset({"source": {"type": "files", "files": "*"}}).apply(op, field="any", **settings)
        except InvalidError:
            return False  # the step lacks one of these settings or values
        if op == "random_erasing" and is_float:
            self._convert()
        self._add_python()
        self._apply(op, **settings)
        return True


def _suits_floats(op: str, settings: dict[str, Any], white: int) -> bool:
    """Whether it makes no more than a rounding's difference that the step works on uint8."""
    if op in ("color_jitter", "rand_augment", "trivial_augment"):
        return white == 1 and not np.any(settings.get("fill"))
    return op != "random_solarize" and settings.get("interpolation") != "bicubic"  # floats keep its overshoot


def _is_encoded(dataset: Dataset) -> bool:
    """Whether all the fields are still as a source of files gave them."""
    has_files = dataset._pipeline["source"]["type"] in ("files", "image_folder", "tar")
    return has_files and all(described(op).role != "MAPS" for op in dataset._pipeline.get("ops", ()))


def translate(dataset: Dataset, field: _settings.Name, transform: Any) -> Dataset:
    if not callable(transform):
        raise InvalidError(f"torchvision takes a field and a transform, not {transform!r:.100}")
    transforms = list(_flatten(transform))
    decoded = dataset.decode_image(field) if _is_encoded(dataset) else dataset
    return _Translation(decoded, field, on_pillow=not _expects_a_tensor(transforms)).run(transforms)
