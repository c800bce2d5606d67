"""A file of a format that no source reads is named for what it is, and never read as data."""

import bz2
import io
import zipfile

import pytest


def zipped(data):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("data", data)
    return archive.getvalue()


STRANGERS = {
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n",
    "a zip archive": zipped(b"id\n1\n"),
    "bzip2": bz2.compress(b"id\n1\n"),
    "a Parquet file": b"PAR1\x15\x04\x15\x10\x15\x14\x4c\x15\x02\x15\x00\x12",
}


@pytest.mark.parametrize(
    "source",
    [{"type": name} for name in ("csv", "lines", "tar", "tfrecord")]
    + [{"type": "tokens", "dtype": "uint8", "length": 2}],
    ids=lambda source: source["type"],
)
def test_it_fails_even_when_skipping(run, tmp_path, source):
    for number, (words, data) in enumerate(STRANGERS.items()):
        (tmp_path / f"{number}.data").write_bytes(data)
        error = run.failure(source | {"files": f"{number}.data"}, on_error="skip", exit_code=1)
        assert f"{number}.data: the file is " in error
        assert words in error
