"""What the C worker asks of a source or operator that is written in Python.

Its threads call these methods, perhaps several at once. Fields are dicts whose values are str, bytes, numbers
or arrays. `key` is 64 random bits that depend only on the seed, the epoch, the sample and the step.
"""

import abc
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from .._generated.steps import DTYPES
from .._library import core
from .._values._samples import bfloat16

Values: TypeAlias = dict[str, Any]
Sample: TypeAlias = tuple[Values, dict[str, str]]
"""Its fields, and the kinds of those that have one."""


class FieldType(NamedTuple):
    name: str
    dtype: int
    shape: tuple[int, ...]
    ragged: bool


def field_type(name: str, dtype: str, shape: Sequence[int]) -> FieldType:
    return FieldType(name, DTYPES.index(dtype) + 1, tuple(shape), -1 in shape)


class Declaration(NamedTuple):
    open_fields: bool = False
    """Forgets the fields that reach the step: any may leave it."""
    fields: tuple[FieldType, ...] = ()
    changes_count: bool = False
    window: int = 0
    versions: tuple[tuple[str, str], ...] = ()
    """Of the code that it runs, each with a name for people."""


class Step(abc.ABC):
    @abc.abstractmethod
    def declare(self) -> Declaration:
        """Asked once the step is made, and again once a source is open."""

    def close(self) -> None:  # noqa: B027 - most have nothing to do
        """Frees what lies in cycles, which an idle worker would never collect."""

    @staticmethod
    def convert_bfloat16(bits: Any) -> Any:
        return bits.view(bfloat16())


class ListedSource(Step):
    @abc.abstractmethod
    def list_shards(self, listing: core.Listing) -> None:
        """Runs on one worker for each job."""

    def open(self, listing: core.Listing) -> None:
        """Runs on every worker. The listing lasts as long as the job."""

    @abc.abstractmethod
    def describe(self, shard: int, number: int) -> str:
        """Names a record in errors."""


class Source(ListedSource):
    @abc.abstractmethod
    def read(self, shard: int, number: int, key: int, epoch: int) -> Values | Sample: ...


class Table(ListedSource):
    """A source with the trait TABLE. `feedline_table`, in the plugins' header, explains the methods."""

    @abc.abstractmethod
    def choose(self, fields: list[str], memory: int) -> tuple[str, int, bool]:
        """The other members of `feedline_table_choice`."""

    @abc.abstractmethod
    def file_of(self, shard: int) -> int: ...

    @abc.abstractmethod
    def decode(self, shard: int, first: int, count: int) -> Iterator[Any]:
        """pyarrow's record batches."""


class Operator(Step):
    @abc.abstractmethod
    def apply(self, sample: Sample, key: int, epoch: int, position: int) -> Sample | bool | None:
        """The sample's new fields, or whether to keep it as it is, or None to be given it afresh."""

    def apply_window(self, samples: list[Sample], key: int, epoch: int, position: int) -> list[Sample] | None:
        """Takes the place of `apply` if a window was declared."""
        raise NotImplementedError
