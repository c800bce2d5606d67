"""The cache on disk: its bound, and what crashes and neighbours do to it."""

import gzip
import json
import subprocess
import threading

import pytest
from clusters import BUILD, PATIENCE, wait_until
from stored import CHUNK, MIB, archive, cache_drafts, cache_entries, contents, files, noise, tars

BODIES = [noise(100_000, seed) for seed in range(12)]


def size_of_cache(run):
    return sum(path.stat().st_size for path in cache_entries(run.folder) + cache_drafts(run.folder))


@pytest.fixture
def neighbour(run):
    """Starts another process on the same cache."""
    started = []

    def start(source):
        path = run.folder / f"neighbour-{len(started)}.json"
        path.write_text(json.dumps({"source": source}))
        command = [*run.program, path, "64", "0", "0", "quiet"]
        started.append(subprocess.Popen(command, env=run.env, stdout=subprocess.DEVNULL))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def held(store):
    """The store holds back its first download until this is set."""
    release = threading.Event()
    store.script = lambda request, reply: store.downloads == [request] and release.wait(PATIENCE) and None
    yield release
    release.set()


def test_a_later_run_downloads_nothing_until_the_file_changes(run, store):
    for bodies, downloads in (BODIES[:2], 1), (BODIES[:2], 1), (BODIES[2:4], 2):
        assert contents(run(tars(store.put("0.tar", archive(bodies))))) == bodies
        assert len(store.downloads) == downloads


@pytest.mark.parametrize("remote", [True, False])
def test_it_stays_within_its_size(run, store, tmp_path, remote):
    for i, body in enumerate(BODIES):
        store.put(str(i), body)
        (tmp_path / f"{i}.tar").write_bytes(gzip.compress(archive([body]), 1))
    source = files(f"{store.url}/{{0..11}}") if remote else tars(f"{tmp_path}/{{0..11}}.tar")
    assert sorted(contents(run(source, {"op": "shuffle"}, cache=500_000))) == sorted(BODIES)
    assert 100_000 < size_of_cache(run) <= 500_000


def test_what_was_used_longest_ago_goes_first(run, store):
    a, b, c = (store.put(name, body) for name, body in zip("abc", BODIES, strict=False))
    for url in a, b, a, c, a, b:
        run(files(url), cache=290_000)
    assert [request.path for request in store.downloads] == ["a", "b", "c", "b"]


def test_an_index_outlasts_downloads(run, store):
    source = tars(store.put("0.tar", archive(BODIES[:2])))
    run(source)
    for i in range(4):
        run(tars(store.put(f"later-{i}.tar", archive(BODIES[:2]))), cache=500_000)
    store.requests.clear()
    assert contents(run(source, cache=500_000)) == BODIES[:2]
    assert 200_000 <= store.downloaded < 201_000  # the records and what lies between, and no scan


@pytest.mark.parametrize("cache", [MIB, 5 * MIB])
def test_a_scan_downloads_once_however_small_the_cache(run, store, cache):
    content = archive([BODIES[0][:5000]] * 2500)  # too small to skip
    run(tars(store.put("0.tar", content)), {"op": "slice", "stop": 1}, cache=cache)
    assert len(content) <= store.downloaded <= len(content) + len(BODIES[0])


def test_other_files_in_its_folder_are_left_alone(run, store, tmp_path):
    (tmp_path / "cache/feedline").mkdir(parents=True)
    (tmp_path / "cache/feedline/mine").write_bytes(noise(MIB))
    run(files(*(store.put(str(i), body) for i, body in enumerate(BODIES))), cache=300_000)
    assert (tmp_path / "cache/feedline/mine").read_bytes() == noise(MIB)


def test_a_packed_file_that_cannot_fit_says_so(run, tmp_path):
    (tmp_path / "0.tar").write_bytes(gzip.compress(archive([bytes(MIB)])))
    log = run.failure(tars("0.tar"), cache=100_000, on_error="skip")
    assert "0.tar" in log
    assert "--cache-size" in log
    assert not cache_drafts(tmp_path)


def test_a_remote_file_need_not_fit(run, store):
    content = noise(CHUNK + 1)
    assert contents(run(files(store.put("f", content)), cache=100_000)) == [content]
    assert store.downloaded == len(content)


def test_a_disk_without_room_costs_no_second_download(run, store, tmp_path):
    path = tmp_path / "full.json"
    path.write_text(json.dumps({"source": files(store.put("f", BODIES[0]))}))
    command = ["prlimit", "--fsize=4096", *run.program, path, "64", "0", "0", "quiet"]
    # SIGXFSZ stays ignored, as Python has it.
    done = subprocess.run(command, env=run.env, capture_output=True, check=True, restore_signals=False)
    assert b"Going on without caching" in done.stderr
    assert store.downloaded == len(BODIES[0])


def test_what_a_disk_refuses_only_at_close_is_not_read_back(run, store, tmp_path):
    late = {
        "LD_PRELOAD": str(BUILD / "tests/support/disk_faults.so"),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
        "FAULT": "late",
        "FAULT_FOLDER": str(tmp_path / "cache/feedline/feedline-drafts"),
        "FAULT_AT": "1",
    }
    assert contents(run(files(store.put("f", BODIES[0])), env=late)) == BODIES[:1]
    assert not cache_entries(tmp_path)


def test_an_unusable_folder_costs_only_a_warning(run, store, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    source = tars(store.put("0.tar", archive(BODIES[:2])))
    assert contents(run(source)) == BODIES[:2]
    assert run.process(source).stderr.count("cannot use the cache folder") == 1


DAMAGE = {
    "emptied": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "a hole": lambda content: bytes(8) + content[8:],
    "a flipped bit": lambda content: content[:20] + bytes([content[20] ^ 1]) + content[21:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_entries_that_a_power_cut_tore_are_made_again(run, store, damage):
    source = tars(store.put("0.tar", gzip.compress(archive(BODIES[:2]), 1)))
    run(source)
    entries = cache_entries(run.folder)
    assert len(entries) == 3  # the download, its content and the index
    for entry in entries:
        entry.write_bytes(DAMAGE[damage](entry.read_bytes()))
    assert contents(run(source)) == BODIES[:2]
    assert len(store.downloads) == 2


def test_a_killed_writer_leaves_nothing_in_the_way(run, store, neighbour, held):
    source = tars(store.put("0.tar", archive(BODIES[:2])))
    writer = neighbour(source)
    wait_until(lambda: store.downloads)
    writer.kill()
    writer.wait()
    assert cache_drafts(run.folder)
    assert contents(run(source)) == BODIES[:2]
    assert not cache_drafts(run.folder)


def test_neighbours_share_one_download(store, neighbour, held):
    source = tars(store.put("0.tar", archive(BODIES)))
    readers = [neighbour(source) for _ in range(3)]
    wait_until(lambda: len(store.requests) >= 4)
    held.set()
    assert [reader.wait(PATIENCE) for reader in readers] == [0, 0, 0]
    assert len(store.downloads) == 1


@pytest.mark.heavy
def test_a_stuck_neighbour_is_not_waited_for(run, store, neighbour, held):
    source = files(store.put("f", BODIES[0]))
    stuck = neighbour(source)
    wait_until(lambda: store.downloads)
    assert contents(run(source)) == BODIES[:1]
    assert stuck.poll() is None
