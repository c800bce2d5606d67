"""The functions that start a dataset.

`files` is a path, a glob (`**` too), a brace range (`{000..127}`) or a URL, or a list of them. Relative paths
start at the folder that is current when the function is called, and `~/` is the home folder.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

from . import _settings
from ._code import code_step
from ._dataset import Dataset
from ._errors import InvalidError
from ._settings import DType, Fields, Files, Path


def source(type: str, /, **settings: Any) -> Dataset:
    """Starts a dataset with a source by its name, such as one from a plugin."""
    return Dataset({"source": _settings.step("type", type, settings)})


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


def tfrecord(files: Files) -> Dataset:
    """The records of TFRecord files. Yields `record` (bytes), which `parse_example` takes apart."""
    return source("tfrecord", files=files)


def tar(files: Files) -> Dataset:
    """The samples of WebDataset shards. Yields `__key__`, and bytes under each member's extension."""
    return source("tar", files=files)


def files(files: Files) -> Dataset:
    """One sample for each file. Yields `path` and `data` (bytes)."""
    return source("files", files=files)


def image_folder(root: Path) -> Dataset:
    """Images, in a folder for each class. Yields `path`, `image` (bytes) and `label`."""
    return source("image_folder", root=root)


def snapshot(path: Path) -> Dataset:
    """What `Dataset.save` or `feedline snapshot` saved in a folder, in its order and with its fields."""
    return source("snapshot", path=path)


def lines(files: Files, *, encoding: str = "utf-8") -> Dataset:
    """The lines of text files, without their line breaks. Yields `text`."""
    return source("lines", files=files, encoding=encoding)


def jsonl(files: Files, fields: Fields, *, encoding: str = "utf-8") -> Dataset:
    """JSON Lines. Yields the members that `fields` names."""
    return source("jsonl", files=files, fields=_settings.fields(fields), encoding=encoding)


def csv(
    files: Files,
    fields: Fields | None = None,
    *,
    delimiter: str | None = None,
    encoding: str = "utf-8",
    columns: Sequence[str] | None = None,
    quoting: bool = True,
    decimal: Literal[".", ","] = ".",
    missing: Sequence[str] = (),
) -> Dataset:
    """The rows of CSV files. Yields the columns that `fields` names or, without it, all as strings.

    Each file's header shows its `delimiter` unless one is given. `columns` names the columns of files that
    have no header. Cells that are empty or among `missing` take their field's default. Without `quoting`,
    quotes are text like any other.
    """
    return source(
        "csv",
        files=files,
        fields=_settings.fields(fields),
        delimiter=delimiter,
        encoding=encoding,
        columns=columns,
        quoting=quoting,
        decimal=decimal,
        missing=missing,
    )


def npy(fields: Mapping[str, Path]) -> Dataset:
    """NumPy arrays of equal length, from a .npy file for each field. Yields one row of each."""
    return source("npy", fields=fields)


def tokens(files: Files, dtype: DType, length: int, *, stride: int | None = None) -> Dataset:
    """Runs of `length` tokens from flat binary files, by default without overlap. Yields `tokens`."""
    return source("tokens", files=files, dtype=_settings.dtype(dtype), length=length, stride=stride)


def kinesis(
    stream: str,
    *,
    shard: str = "",
    read_indefinitely: bool = True,
    interval: float = 0.2,
    start: str | float | datetime = "oldest",
) -> Dataset:
    """The records of an Amazon Kinesis stream. Yields `data`, `partition_key`, `sequence_number` and `shard`.

    It reads every shard unless `shard` names one, and looks for new records every `interval` seconds. `start`
    is "oldest", "latest", a datetime, an RFC 3339 time, or seconds since 1970.
    """
    start = start.timestamp() if isinstance(start, datetime) else start
    return source(
        "kinesis",
        stream=stream,
        shard=shard,
        read_indefinitely=read_indefinitely,
        interval=interval,
        start=start,
    )


def mix(
    datasets: Mapping[Dataset, float] | Iterable[tuple[Dataset, float] | Mapping[str, Any]], samples: int
) -> Dataset:
    """Deals `samples` records an epoch from (dataset, weight) pairs. Their fields must agree.

    A part that runs out starts again. Set `on_error` on the mix, not on its parts.
    """
    parts = datasets.items() if isinstance(datasets, Mapping) else datasets
    return source("mix", datasets=[_mix_part(part) for part in parts], samples=samples)


def _mix_part(part: Any) -> Any:
    match part:
        case (Dataset() as dataset, weight) | (weight, Dataset() as dataset):
            return {"weight": weight} | dataset._pipeline
        case Mapping():
            return part
    raise InvalidError(f"mix takes (dataset, weight) pairs, not {part!r:.100}")


def parquet(
    files: Files, *, columns: Sequence[str] | None = None, defaults: Mapping[str, Any] | None = None
) -> Dataset:
    """The rows of Parquet files, read by pyarrow on Python workers. Yields `columns`, or all.

    A struct's members are columns called "struct.member". A null is NaN among floats, and elsewhere a bad
    record unless `defaults` has a value for its column. `shuffle(shards=...)` counts row groups.
    """
    return source("parquet", files=files, columns=columns, defaults=defaults)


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
