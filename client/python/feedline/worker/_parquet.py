"""The parquet source: a shard for each row group that has rows."""

import collections
import contextlib
import itertools
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from ._parquet_footer import File, Footer, Schema
from ._parquet_footer_reader import FooterReader
from ._table import Batch, Group, Order, Survey, TableSource
from ._table_columns import Leaf
from ._table_files import Stream

_KEPT_SCHEMA_BYTES = 4 << 20  # beside the latest
# For each column pyarrow holds a decoder, and a dictionary and a page, both as stored and unpacked.
_LEAST_COLUMN_BYTES, _MOST_COLUMN_BYTES = 96 << 10, 4 << 20
# Threads take turns at a group of such columns: at each one they would otherwise hand the GIL back and forth.
_SMALL_CHUNK_BYTES = 16 << 10
_WHOLE_GROUP_BYTES = 48 << 20  # more than this is read a part of each column at a time
# A page has whole values, however long. pyarrow holds it as stored, unpacked, as a dictionary and as rows.
_HUGE_PAGE_BYTES, _COPIES_OF_A_PAGE = 64 << 20, 4
_LEAST_BUFFER_BYTES, _LARGEST_BUFFER_BYTES = 16 << 10, 4 << 20


def _extent(chunk: Any) -> tuple[int, int]:
    start = chunk.data_page_offset
    if chunk.has_dictionary_page and 0 < chunk.dictionary_page_offset < start:
        start = chunk.dictionary_page_offset
    return start, start + chunk.total_compressed_size


def _open(stream: Stream, **options: Any) -> Any:
    """Without pre_buffer and use_threads, every read stays on the calling thread."""
    return File(stream, pre_buffer=False, page_checksum_verification=True, **options)


def _watch_for_huge_pages(stream: Stream, chunk: Any) -> None:
    """Only a read in parts shows how large the pages are."""
    file, growth = stream.file, chunk.total_uncompressed_size / max(chunk.total_compressed_size, 1)

    def on_read(size: int) -> None:
        page = min(int(size * growth), chunk.total_uncompressed_size)
        if page >= _HUGE_PAGE_BYTES:
            file.expect_memory(_COPIES_OF_A_PAGE * page)

    stream.on_read = on_read


class _Known(NamedTuple):
    schema: Schema
    leaves: dict[str, Leaf]


class Parquet(TableSource):
    FORMAT = "Parquet"
    STREAMS = True

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__(settings)
        self._lock, self._turn = threading.Lock(), threading.Lock()
        self._footers = FooterReader()
        self._files: collections.OrderedDict[int, _Known] = collections.OrderedDict()
        self._schema_bytes = 0
        self._schema: Schema | None = None  # the latest

    def _schema_of(self, parts: list[bytes]) -> Schema:
        """Shares the latest file's, if it is the same."""
        latest = self._schema
        latest = self._schema = latest if latest and [*latest.made_of] == parts else Schema(*parts)
        return latest

    def survey(self, stream: Stream) -> Survey:
        """A file's place is its footer's start, and the extents there of its schema's parts. A group's is the
        bytes of its average column, and its own extent. So a footer need not be read whole again."""
        footer = Footer(stream)
        schema = self._schema_of(footer.schema_parts)
        groups = [Group(it.rows, [it.size // max(schema.num_stored, 1), *it.extent]) for it in footer.groups]
        return Survey(schema.arrow, groups, [footer.start, *itertools.chain(*footer.schema_extents)])

    def band(self, groups: Iterable[Group]) -> int:
        chunk_bytes = max([0, *(group.place[0] for group in groups)])
        return max(self._memory // min(max(2 * chunk_bytes, _LEAST_COLUMN_BYTES), _MOST_COLUMN_BYTES), 1)

    def _learn(self, file: int, parts: list[bytes]) -> _Known:
        with self._lock:
            if file not in self._files:
                while self._schema_bytes > _KEPT_SCHEMA_BYTES:
                    self._schema_bytes -= sum(map(len, self._files.popitem(last=False)[1].schema.made_of))
                schema = self._schema_of(parts)
                self._files[file] = _Known(schema, self.leaves(schema.arrow))
                self._schema_bytes += sum(map(len, parts))
            return self._files[file]

    def _look_up(self, stream: Stream, order: Order) -> tuple[_Known, bytes]:
        """The file's schema, and the group's part of the footer."""
        start, *of_schema = order.file_place
        known = self._files.get(order.file)
        bounds = [start + at for at in (*(() if known else of_schema), *order.group.place[1:])]
        extents = [*zip(bounds[::2], bounds[1::2], strict=True)]
        *parts, group = self._footers.read(order.file, stream, start, extents)
        return known or self._learn(order.file, parts), group

    def batches(self, stream: Stream, order: Order) -> Iterator[Batch]:
        (schema, leaves), described = self._look_up(stream, order)
        group, pace = order.group, order.pace
        wanted = order.wanted_leaves(leaves)
        stored = sorted({at for leaf in wanted.values() for at in leaf.stored})
        metadata, numbers = schema.metadata(described, group.rows, stored)
        chunks = [*map(metadata.row_group(0).column, map(numbers.get, stored))]
        pace.expect(group.rows, sum(chunk.total_uncompressed_size for chunk in chunks))
        size = sum(chunk.total_compressed_size for chunk in chunks)
        self._footers.note_decoded(size)
        largest = max(chunks, key=lambda chunk: chunk.total_uncompressed_size, default=None)
        if largest and largest.total_uncompressed_size >= _HUGE_PAGE_BYTES:
            _watch_for_huge_pages(stream, largest)
        if size <= min(_WHOLE_GROUP_BYTES, self._memory // 2) and not stream.on_read:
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
            if stream.on_read:
                stream.file.expect_memory(0)
            yield Batch(batch, leaves, nanoseconds, int96)
