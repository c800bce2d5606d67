"""A torchvision transform that is handed straight to `map`. Its v2 ones silently ignore arrays."""

import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from .._errors import Error
from .._frameworks._from_torchvision import MAKE_TENSORS, NEED_TENSORS
from .._values import _kinds, _samples
from .._values._structure import rebuild
from ._step import Sample

_TAKE_ARRAYS = frozenset({"ToTensor", "ToImage", "ToPILImage"})
_NEED_TENSORS = NEED_TENSORS | {"RandomErasing"}


def _is_from(package: str, value: object) -> bool:
    return any((kind.__module__ or "").startswith(package) for kind in type(value).__mro__)


def is_transform(function: object) -> bool:
    return any(_is_from("torchvision.transforms", it) for it in _steps(function))


def _steps(transform: Any) -> Iterator[Any]:
    yield transform
    if _is_from("torchvision.transforms", transform):
        for inner in getattr(transform, "transforms", ()):
            yield from _steps(inner)
    elif type(transform).__name__ == "Sequential" and _is_from("torch.nn", transform):
        for inner in transform:
            yield from _steps(inner)


def apply(transform: Any, call: Callable[[Any], Any], sample: Sample) -> Any:
    """Gives the transform tensors and images as Python made them, and arrays as the images that they are."""
    steps = [it for it in _steps(transform) if _is_from("torchvision.transforms", it)]
    names = [type(it).__name__ for it in steps if type(it).__name__ != "Compose"]
    fields, kinds = sample
    values = {
        name: _samples.value_of(field, _kinds.parse(kinds.get(name, "")), _samples.as_original)
        for name, field in fields.items()
    }
    images = [name for name, value in values.items() if _is_image(value)]
    if not images:
        images = _find_images(values)
        if not _TAKE_ARRAYS.intersection(names[:1]):
            wants_tensor = bool(_NEED_TENSORS.intersection(names)) and not MAKE_TENSORS.intersection(names)
            values |= {name: _to_image(name, values[name], wants_tensor) for name in images}
    containers = _samples.containers_of(kinds, lists=False)
    if any(_is_from("torchvision.transforms.v2", it) for it in steps) and not _has_v1_steps(steps):
        return call(rebuild(values, containers))
    if len(images) > 1:
        raise Error(
            f"the transform takes one image, but the sample has {', '.join(images)}: use a v2 transform"
        )
    return rebuild(values | {images[0]: call(values[images[0]])}, containers)


def _has_v1_steps(steps: list[Any]) -> bool:
    """Those take one image and not a whole sample."""
    return any(
        not _is_from("torchvision.transforms.v2", it) and type(it).__name__ != "Compose" for it in steps
    )


def _is_image(value: Any) -> bool:
    tv_tensors = sys.modules.get("torchvision.tv_tensors")
    if tv_tensors and isinstance(value, tv_tensors.TVTensor):
        return isinstance(value, tv_tensors.Image | tv_tensors.Video)
    return _is_from("PIL.", value) or (isinstance(value, sys.modules["torch"].Tensor) and value.ndim >= 2)


def _find_images(values: Mapping[str, Any]) -> list[str]:
    arrays = {name: it for name, it in values.items() if isinstance(it, np.ndarray)}
    images = [name for name, it in arrays.items() if it.ndim >= 3]
    planes = [name for name, it in arrays.items() if it.ndim == 2]
    if planes and len(images + planes) > 1:
        raise Error(
            f'the transform cannot tell whether "{planes[-1]}" is an image, a mask or boxes\n'
            "  first `map` a function that wraps the fields in torchvision's tv_tensors"
        )
    if not images + planes and not any(_is_from("torchvision.tv_tensors", it) for it in values.values()):
        raise Error(f"the transform finds no image among the fields {', '.join(values)}: decode one first")
    return images + planes


def _to_image(name: str, array: Any, wants_tensor: bool) -> Any:
    has_channels_last = (
        array.ndim == 3 and array.shape[2] <= 4 and (array.dtype == "u1" or array.shape[0] > 4)
    )
    if array.dtype == "u1" and (has_channels_last or array.ndim == 2) and not wants_tensor:
        return _kinds.to_image(array)
    tensor = _kinds.to_torch(array)
    if has_channels_last:
        tensor = tensor.permute(2, 0, 1)
    elif array.ndim > 3 and array.shape[-1] <= 4 < array.shape[-3]:
        raise Error(f'the transform needs channels first, but "{name}" has the shape {list(array.shape)}')
    tv_tensors = sys.modules.get("torchvision.tv_tensors")
    return tv_tensors.Image(tensor) if tv_tensors else tensor
