"""When files are indexed, what a reader waits for, and what it is shown meanwhile."""

import json
import os
import pty
import select
import threading

import pytest
from clusters import LONG_PATIENCE, PATIENCE, batch, column, pipeline

FILES, LINES = 12, 2000


@pytest.fixture
def site(tmp_path, store):
    """Serves files 0 to 11, whose lines are "FILE LINE". The content of those `held` waits for `released`."""
    for file in range(FILES):
        content = "".join(f"{file} {line}\n" for line in range(LINES)).encode()
        (tmp_path / str(file)).write_bytes(content)
        store.put(str(file), content)

    def hold_back(request, reply):
        if request.method == "GET" and request.path in store.held:
            store.released.wait()

    store.script, store.held, store.released = hold_back, set(), threading.Event()
    store.source = {"type": "lines", "files": f"{store.url}/{{0..{FILES - 1}}}"}
    yield store
    store.released.set()


@pytest.mark.parametrize("order", [[], [{"op": "shuffle", "shards": 3}]], ids=["in order", "by shards"])
def test_the_first_batch_waits_only_for_the_first_files(cluster, site, order):
    cluster.up()
    local = {"type": "lines", "files": f"{{0..{FILES - 1}}}"}
    expected = cluster.read(pipeline(local, *order, batch(100)))
    first_files = {text.split()[0] for text in column(expected, "text")[: 3 * LINES]}
    site.held = {str(file) for file in range(FILES)} - first_files
    assert len(site.held) == FILES - 3

    reader = cluster.reader(pipeline(site.source, *order, batch(100)), "--step-time", 0.001)
    early = reader.lines(1)
    site.released.set()
    assert list(map(json.loads, early + reader.rest())) == expected


def test_a_terminal_shows_how_many_files_are_indexed(cluster, site):
    site.held = {str(FILES - 1)}
    screen, terminal = pty.openpty()
    reader = cluster.feedline("read", pipeline(site.source, "shuffle", batch(100)), stderr=terminal)
    shown = b""
    while b"of 12 files" not in shown:
        assert select.select([screen], [], [], PATIENCE)[0], shown
        shown += os.read(screen, 4096)
        assert len(shown) < 50_000
    assert b"\rindexing  [" in shown
    site.released.set()
    assert f"samples   {FILES * LINES}" in reader.rest()
    os.close(terminal)
    os.close(screen)


def test_a_later_cluster_reuses_an_index_until_its_file_changes(cluster):
    path = cluster.folder / "a.txt"
    path.write_text("a\nb\n")
    definition = pipeline({"type": "lines", "files": "a.txt"})
    assert column(cluster.read(definition), "text") == ["a", "b"]

    def entries():
        return {
            entry: entry.stat().st_ino for entry in (cluster.folder / "cache").rglob("*") if entry.is_file()
        }

    first = entries()
    assert column(cluster.read(definition), "text") == ["a", "b"]
    assert entries() == first != {}
    path.write_text("abc\n")
    assert column(cluster.read(definition), "text") == ["abc"]
    assert len(entries()) == len(first) + 1


@pytest.mark.heavy
def test_100_000_files_need_no_more_than_1024_descriptors(cluster):
    for i in range(100_000):
        (cluster.folder / f"{i}.txt").write_text(f"{i}\n")
    cluster.dispatcher()
    limited = "sh", "-c", 'ulimit -n 1024 && exec "$@"', "sh"
    for _ in range(2):
        cluster.server(*limited, "feedline-worker", "--dispatcher", cluster.address)
    definition = pipeline({"type": "lines", "files": "*.txt"}, "shuffle", batch(1000))
    batches = cluster.read(definition, patience=LONG_PATIENCE)
    assert sorted(map(int, column(batches, "text"))) == list(range(100_000))
