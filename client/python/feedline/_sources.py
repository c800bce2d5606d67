"""The functions that start a dataset, where they differ from what a description would give."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import _settings
from ._dataset import Dataset
from ._errors import InvalidError
from ._settings import Fields, Name
from ._user_code._code import code_step

Weight = float | Sequence[Sequence[float]]


def source(type: str, /, **settings: Any) -> Dataset:
    """Starts a dataset with a source by its name, such as one from a plugin."""
    return Dataset._of_source(type, **settings)


def range(*bounds: int, start: int | None = None, stop: int | None = None) -> Dataset:
    """Consecutive integers, as Python's `range(stop)` and `range(start, stop)`. Yields `id`."""
    unnamed = list(bounds)
    if unnamed and stop is None:
        stop = unnamed.pop()
    if unnamed and start is None:
        start = unnamed.pop()
    if unnamed:
        raise TypeError("range takes one start and one stop, and no step")
    return source("range", start=start or None, stop=stop)


def mix(
    datasets: Mapping[str, tuple[Dataset, Weight]]
    | Mapping[Dataset, Weight]
    | Iterable[tuple[Dataset, Weight] | Mapping[str, Any]],
    samples: int,
    by: Name | None = None,
    part_field: Name | None = None,
) -> Dataset:
    """Takes `samples` records an epoch from (dataset, weight) pairs. Their fields must agree.

    A part that runs out starts again. Set `on_error` on the mix, not on its parts.

    Args:
        datasets: The pairs, best in a dict by name. A weight may be a schedule, [[RECORD, WEIGHT], ...].
        samples: Records in an epoch, before any filter.
        by: Makes the weights shares of this field's length, after each part's own steps.
        part_field: Adds a field of this name with the part's number (int64).
    """
    parts = datasets.items() if isinstance(datasets, Mapping) else datasets
    by, part_field = _settings.name(by), _settings.name(part_field)
    listed = [_mix_part(part) for part in parts]
    return source("mix", datasets=listed, samples=samples, by=by, part_field=part_field)


def _mix_part(part: Any) -> Any:
    match part:
        case (Dataset() as dataset, weight) | (weight, Dataset() as dataset):
            return {"weight": weight} | dataset._pipeline
        case (str() as name, pair):
            return {**_mix_part(pair), "name": name}
        case Mapping():
            return part
    raise InvalidError(f"mix takes (dataset, weight) pairs, not {part!r:.100}")


def from_indexable(obj: Any, *, fields: Fields | None = None) -> Dataset:
    """The items of anything with `len` and `[]`, such as a map-style PyTorch dataset, made on the workers.

    Items may be dicts, tuples or single values, and elements have the same form. `random`, NumPy and torch
    are seeded for each item. `fields` declares types, as for `Dataset.map`.

    The object is pickled now. To have each worker make its own instead, give a function that returns it, or
    the "module:name" of the object or of such a function.
    """
    length = None
    if is_indexable(obj) and not isinstance(obj, str):
        length = len(obj)
    elif not callable(obj) and not isinstance(obj, str):
        raise InvalidError(
            f"from_indexable needs `len` and `[]`, and a {type(obj).__name__} lacks one: "
            "exact shuffling and resuming must be able to fetch any item"
        )
    kind, code = code_step("indexable", "object", obj)
    return source(kind, **code, length=length, fields=_settings.fields(fields))


def is_indexable(obj: object) -> bool:
    return hasattr(type(obj), "__len__") and hasattr(type(obj), "__getitem__")
