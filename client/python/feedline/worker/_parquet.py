"""The parquet source: a shard for each row group that has rows."""

import collections
import contextlib
import itertools
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from ._parquet_footer import File, Footer, Schema
from ._table import Batch, Group, Order, TableSource
from ._table_columns import Leaf
from ._table_files import Stream

_KEPT_FOOTER_BYTES = 4 << 20  # beside the latest
_FOOTER_LOCKS = 64  # so that the threads which come to a file together read its footer once
# For each column pyarrow holds a decoder, and a dictionary and a page, both as stored and unpacked.
_LEAST_COLUMN_BYTES, _MOST_COLUMN_BYTES = 96 << 10, 4 << 20
# Threads take turns at a group of such columns: at each one they would otherwise hand the GIL back and forth.
_SMALL_CHUNK_BYTES = 16 << 10
_WHOLE_GROUP_BYTES = 48 << 20  # more than this is read a part of each column at a time
_LEAST_BUFFER_BYTES, _LARGEST_BUFFER_BYTES = 16 << 10, 4 << 20


def _extent(chunk: Any) -> tuple[int, int]:
    start = chunk.data_page_offset
    if chunk.has_dictionary_page and 0 < chunk.dictionary_page_offset < start:
        start = chunk.dictionary_page_offset
    return start, start + chunk.total_compressed_size


def _open(stream: Stream, **options: Any) -> Any:
    """Without pre_buffer and use_threads, every read stays on the calling thread."""
    return File(stream, pre_buffer=False, page_checksum_verification=True, **options)


class _Known(NamedTuple):
    footer: Footer
    leaves: dict[str, Leaf]


class Parquet(TableSource):
    FORMAT = "Parquet"
    STREAMS = True

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__(settings)
        self._lock, self._turn = threading.Lock(), threading.Lock()
        self._footers: collections.OrderedDict[int, _Known] = collections.OrderedDict()
        self._footer_bytes = 0
        self._reading_footer = [threading.Lock() for _ in range(_FOOTER_LOCKS)]
        self._schema: Schema | None = None  # the latest

    def _footer(self, stream: Stream) -> Footer:
        footer = Footer(stream, self._schema)
        self._schema = footer.schema
        return footer

    def survey(self, stream: Stream) -> tuple[Any, list[Group]]:
        """A place is the group's number, and the bytes of its average column."""
        footer = self._footer(stream)
        columns = max(footer.schema.num_stored, 1)
        return footer.schema.arrow, [
            Group(rows, [at, size // columns]) for at, (rows, size) in enumerate(footer.groups)
        ]

    def band(self, groups: Iterable[Group]) -> int:
        chunk_bytes = max([0, *(group.place[1] for group in groups)])
        return max(self._memory // min(max(2 * chunk_bytes, _LEAST_COLUMN_BYTES), _MOST_COLUMN_BYTES), 1)

    def _known(self, file: int, stream: Stream) -> _Known:
        with self._lock:
            if known := self._footers.get(file):
                return known
        footer = self._footer(stream)
        known = _Known(footer, self.leaves(footer.schema.arrow))
        with self._lock:
            while self._footer_bytes > _KEPT_FOOTER_BYTES:
                self._footer_bytes -= self._footers.popitem(last=False)[1].footer.size
            self._footers[file] = known
            self._footer_bytes += footer.size
        return known

    def batches(self, stream: Stream, order: Order) -> Iterator[Batch]:
        file, group, pace = order.file, order.group, order.pace
        with self._reading_footer[file % _FOOTER_LOCKS]:
            footer, leaves = self._known(file, stream)
        wanted = order.wanted_leaves(leaves)
        stored = sorted({at for leaf in wanted.values() for at in leaf.stored})
        metadata, numbers = footer.cut(stream, group.place[0], stored)
        chunks = [*map(metadata.row_group(0).column, map(numbers.get, stored))]
        pace.expect(group.rows, sum(chunk.total_uncompressed_size for chunk in chunks))
        size = sum(chunk.total_compressed_size for chunk in chunks)
        if size <= min(_WHOLE_GROUP_BYTES, self._memory // 2):
            stream.expect(map(_extent, chunks))
            buffer_size = 0
        else:
            buffer_size = min(
                max(self._memory // 8 // len(chunks), _LEAST_BUFFER_BYTES), _LARGEST_BUFFER_BYTES
            )
            stream.follow(map(_extent, chunks), max(self._memory // 4 // len(chunks), buffer_size))

        turn: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()
        if not buffer_size and size <= len(chunks) * _SMALL_CHUNK_BYTES:
            stream.await_expected()
            turn = self._turn

        def read(columns: list[int], unit: str) -> Iterator[Any]:
            options = {"metadata": metadata, "buffer_size": buffer_size, "coerce_int96_timestamp_unit": unit}
            with turn:
                reader = _open(stream, **options).reader
                batches = reader.iter_batches(pace.rows, [0], [*map(numbers.get, columns)], use_threads=False)
                batch = next(batches, None)
            while batch is not None:
                yield batch
                reader.set_batch_size(pace.rows)
                batch = next(batches, None)

        old_times = {at for at, chunk in zip(stored, chunks, strict=True) if chunk.physical_type == "INT96"}
        int96 = frozenset(
            name
            for name, leaf in (wanted.items() if old_times else ())
            if isinstance(leaf.type, pa.TimestampType) and old_times.intersection(leaf.stored)
        )
        finer = read(sorted({at for name in int96 for at in wanted[name].stored}), "ns")
        for batch, nanoseconds in zip(
            read(stored, "us"), finer if int96 else itertools.repeat(None), strict=False
        ):
            yield Batch(batch, leaves, nanoseconds, int96)
