"""A table's files: finding them in folders, the columns in their folders' names, and reading their bytes."""

import bisect
import contextlib
import io
import json
import posixpath
import re
import urllib.parse
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from .._errors import Error, InvalidError, NotFoundError
from .._library import core

_MARKER = re.compile(r"_SUCCESS|_(started|committed)_.*|.*\.crc|.*_\$folder\$")
_DOCUMENTS = (".md", ".txt", ".json", ".yaml", ".yml", ".lock")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"

# For a smaller range the worker fetches, and caches, megabytes of a remote file around it.
_LEAST_READ_BYTES = 4096
_LARGEST_GAP_BYTES, _LARGEST_SPAN_BYTES = 8192, 16 << 20


def _parts(path: str) -> list[str]:
    return [part for part in (path.partition("?")[0] if path.startswith("http") else path).split("/") if part]


def _add_pattern(listing: core.Listing, pattern: str) -> tuple[int, bool]:
    """How many folders it names outright, and whether it is one."""
    try:
        listing.add_files(pattern)
        is_folder = False
    except NotFoundError as absent:
        pattern, is_folder = pattern.rstrip("/") + "/**/*", True
        try:
            listing.add_files(pattern)
        except (NotFoundError, InvalidError):
            raise absent from None
    return len(_parts(re.split(r"(?<!\\)[*?[{]", pattern)[0].rpartition("/")[0])), is_folder


def _saved_files(listing: core.Listing, paths: Sequence[str], files: range) -> dict[str, set[str]]:
    """For each folder from `save_to_disk`, the files that are its data. `datasets` may leave others there."""
    saved, present = {}, {paths[file] for file in files}
    for file in files:
        folder, name = posixpath.split(paths[file])
        if name == "dataset_dict.json":
            splits = sorted(
                {_parts(it[len(folder) :])[0] for it in present if it.startswith(folder + "/")} - {name}
            )
            raise InvalidError(f"{folder} holds several splits: name the folder of one ({', '.join(splits)})")
        if name == "state.json" and f"{folder}/dataset_info.json" in present:
            try:
                with opened(listing, file) as stream:
                    saved[folder] = {
                        entry["filename"] for entry in json.loads(bytes(stream.read()))["_data_files"]
                    }
            except (ValueError, KeyError, TypeError) as error:
                raise Error(f"{paths[file]} is damaged: {error!r}") from None
            if lost := sorted(it for it in saved[folder] if f"{folder}/{it}" not in present):
                raise NotFoundError(f"{folder}/{lost[0]} is missing, though {name} lists it")
    return saved


def _data_files(listing: core.Listing, paths: Sequence[str], files: range, depth: int) -> list[bool]:
    """Which of a folder's files are data. As for pyarrow, those under names that start with _ or . aren't."""
    saved, marks = _saved_files(listing, paths, files), []
    for file in files:
        folder, name = posixpath.split(paths[file])
        is_hidden = any(part.startswith(("_", ".")) for part in _parts(paths[file])[depth:])
        is_other = name.lower().endswith(_DOCUMENTS) or _MARKER.fullmatch(name)
        marks.append(name in saved[folder] if folder in saved else not is_hidden and not is_other)
    root = "/".join(_parts(paths[files.start])[:depth])
    if not any(marks):
        raise NotFoundError(f"the folder {root} has no data files")
    if any("/_delta_log/" in paths[file] for file in files):
        listing.note(f"{root} has a Delta log, which is not read: files that it has removed count too")
    return marks


def list_files(listing: core.Listing, patterns: Iterable[str]) -> list[int]:
    """Adds the data files. For each, returns how many of its folders the pattern names outright."""
    found = []
    for pattern in patterns:
        first = listing.num_files()
        depth, is_folder = _add_pattern(listing, pattern)
        found.append((range(first, listing.num_files()), depth, is_folder))
    paths, marks = listing.paths(), []
    for files, depth, is_folder in found:
        if is_folder:
            marks += _data_files(listing, paths, files, depth)
        else:
            marks += [len(files) == 1 or not _MARKER.fullmatch(posixpath.basename(paths[it])) for it in files]
    listing.keep_files(bytes(marks))
    return [depth for files, depth, _ in found for file in files if marks[file]]


def partition_values(path: str, depth: int = 0) -> dict[str, str | None]:
    """From its "key=value" folders below that depth."""
    pairs = (
        map(urllib.parse.unquote, part.split("=", 1)) for part in _parts(path)[depth:-1] if "=" in part[1:]
    )
    return {key: None if value == _NULL_PARTITION else value for key, value in pairs}


def partition_types(paths: Sequence[str], depths: Sequence[int], named: Collection[str]) -> dict[str, str]:
    """A folder above the data's own, such as "lr=0.1", is a column only if it varies, or is named."""
    values = [partition_values(path) for path in paths]
    inner = {key for path, depth in zip(paths, depths, strict=True) for key in partition_values(path, depth)}
    kinds = {}
    for key in {key: None for own in values for key in own}:
        texts = {text for own in values if (text := own.get(key)) is not None}
        if key not in inner and key not in named and len(texts) < 2:
            continue
        if not all(re.fullmatch(r"-?[0-9]{1,18}", text) for text in texts) or len({*map(int, texts)}) < len(
            texts
        ):
            kinds[key] = "string"
        else:
            kinds[key] = (
                "null" if not texts else "int32" if all(abs(int(it)) < 2**31 for it in texts) else "int64"
            )
    return kinds


class Stream(io.RawIOBase):
    """One of the worker's files, for pyarrow."""

    def __init__(self, file: core.File) -> None:
        self.file, self.size = file, file.size()
        self.jumps: dict[int, int] = {}
        """From offsets at which reading goes on elsewhere."""
        self.on_read: Callable[[int], None] | None = None
        """Is told the size of each `read` before it."""
        self._offset = 0
        self._spans: list[tuple[int, int]] = []
        self._read_spans: dict[tuple[int, int], memoryview] = {}
        self._followed: list[list[int]] = []  # each one's start and end, and how far it has been asked for
        self._step = 0
        self._held_from, self._held = 0, memoryview(b"")

    def expect(self, ranges: Iterable[tuple[int, int]]) -> None:
        """Starts fetching these, as starts and ends. Neighbours become one request."""
        for start, end in sorted(ranges):
            first, last = self._spans[-1] if self._spans else (0, 0)
            if self._spans and start - last <= _LARGEST_GAP_BYTES and end - first <= _LARGEST_SPAN_BYTES:
                self._spans[-1] = first, max(end, last)
            else:
                self._spans.append((start, end))
        for start, end in self._spans:
            start, end = self._widened(start, end)
            self.file.prefetch(start, end - start)

    def await_expected(self) -> None:
        for start, end in self._spans:
            self.at(start, end - start)

    def follow(self, ranges: Iterable[tuple[int, int]], step: int) -> None:
        """These will each be read from start to end, by turns. One or two steps of each are kept coming."""
        self._followed, self._step = sorted([start, end, start] for start, end in ranges), step
        for start, _, _ in self._followed:
            self._fetch_ahead(start, start)

    def _fetch_ahead(self, start: int, read_until: int) -> None:
        if after := bisect.bisect(self._followed, [start + 1]):
            _, end, asked_until = followed = self._followed[after - 1]
            if 0 <= asked_until < min(read_until + self._step, end):
                followed[2] = min(read_until + 2 * self._step, end, self.size)
                self.file.prefetch(asked_until, max(followed[2] - asked_until, 0))

    def _widened(self, start: int, end: int) -> tuple[int, int]:
        end = min(max(end, start + _LEAST_READ_BYTES), self.size)
        return max(min(start, end - _LEAST_READ_BYTES), 0), end

    def at(self, start: int, size: int) -> memoryview:
        """Fewer bytes at the file's end."""
        end = min(start + size, self.size)
        if start >= end:
            return memoryview(b"")
        if start < self._held_from or end > self._held_from + len(self._held):
            self._fetch_ahead(start, end)
            after = bisect.bisect(self._spans, (start, self.size + 1))
            is_expected = after and end <= self._spans[after - 1][1]
            span = first, last = self._widened(*(self._spans[after - 1] if is_expected else (start, end)))
            self._held_from = first
            self._held = self._read_spans.get(span) or memoryview(self.file.read(first, last - first))
            if is_expected:
                self._read_spans[span] = self._held
        return self._held[start - self._held_from : end - self._held_from]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = max(offset + (0, self._offset, self.size)[whence], 0)
        return self._offset

    def read(self, size: int = -1) -> memoryview:  # pyarrow takes any buffer
        if self.on_read:
            self.on_read(size)
        data = self.at(self._offset, self.size if size < 0 else size)
        self._offset = self.jumps.get(self._offset + len(data), self._offset + len(data))
        return data


@contextlib.contextmanager
def opened(listing: core.Listing, file: int) -> Iterator[Stream]:
    with contextlib.closing(listing.open(file)) as handle:
        yield Stream(handle)
