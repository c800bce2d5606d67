"""How many requests and bytes reading takes, and keeping to a server's rate limit."""

import io
import threading
import time

import numpy as np
import pytest
from clusters import wait_until
from scripted_store import MODIFIED, Reply
from stored import CHUNK, MIB, archive, contents, files, noise, tars
from tensorflow_files import tfrecord

SHUFFLE = {"op": "shuffle"}
WINDOW = 2048


def windows(*urls):
    return {"type": "tokens", "files": urls, "dtype": "uint16", "length": WINDOW // 2}


@pytest.mark.parametrize(("cache", "count", "size"), [(MIB, 1, 2 * CHUNK), (MIB, 10, 200 * WINDOW)])
def test_without_room_shuffled_windows_download_little_more_than_themselves(run, store, cache, count, size):
    urls = [store.put(str(i), bytes(size)) for i in range(count)]
    assert len(run(windows(*urls), SHUFFLE, cache=cache)) * WINDOW == count * size
    assert store.downloaded < 1.2 * count * size


def test_windows_of_files_that_fit_the_cache_bring_in_their_chunks(run, store):
    content = noise(2 * CHUNK)
    samples = run(windows(store.put("f", content)), SHUFFLE)
    assert sorted(s["tokens"].tobytes() for s in samples) == sorted(
        content[at : at + WINDOW] for at in range(0, len(content), WINDOW)
    )
    assert len(store.downloads) < 20
    assert store.downloaded < 1.05 * len(content)


@pytest.mark.parametrize("size", [300, 20_000, 100_000])
def test_adjacent_records_share_requests(run, store, size):
    bodies = [noise(size, i) for i in range(min(4 * MIB // size, 2000))]
    content = archive(bodies)
    source = tars(store.put("f.tar", content))
    run(source, {"op": "slice", "stop": 1}, cache=MIB // 2)  # which leaves the index
    store.requests.clear()
    assert contents(run(source, cache=MIB // 2, split=1000)) == bodies
    assert len(store.downloads) < len(bodies) / 2
    assert store.downloaded <= 1.05 * len(content)


def test_small_rows_in_order_download_nothing_past_their_split(run, store):
    with io.BytesIO() as out:
        np.save(out, rows := np.arange(40_000).reshape(-1, 20))
        url = store.put("f.npy", out.getvalue())
    samples = run({"type": "npy", "fields": {"row": url}}, cache=MIB // 4, split=100)
    assert np.array_equal([sample["row"] for sample in samples], rows)
    assert store.downloaded < 1.2 * rows.nbytes


# Bodies that hold headers of their own mislead the search for the next one.
BODIES = {
    "even": lambda pack: [noise(40_000, i % 2) for i in range(150)],
    "uneven": lambda pack: [noise([0, 7, 300_000, 20_000, 900][i % 5]) for i in range(100)],
    "nested": lambda pack: [pack([noise(20_000)] * 3)] * 100,
}


def frames(bodies):
    framed = {body: tfrecord(body) for body in set(bodies)}
    return b"".join(map(framed.get, bodies))


@pytest.mark.parametrize("shape", BODIES)
@pytest.mark.parametrize(
    ("kind", "pack", "field"), [("tar", archive, "data"), ("tfrecord", frames, "record")]
)
def test_without_room_large_records_are_indexed_by_their_headers(run, store, kind, pack, field, shape):
    bodies = BODIES[shape](pack)
    content = pack(bodies)
    samples = run({"type": kind, "files": [store.put("f", content)]}, cache=3 * MIB)
    assert [sample[field] for sample in samples] == bodies
    assert store.downloaded < 1.5 * len(content)


@pytest.mark.parametrize(("kind", "pack"), [("tar", archive), ("tfrecord", frames)])
def test_indexing_by_headers_finds_the_same_damage(run, store, tmp_path, kind, pack):
    content = bytearray(pack([noise(20_000)] * 100)[:-30_000])
    content[1_200_000:1_250_000] = noise(50_000)
    (tmp_path / "f").write_bytes(content)
    local, remote = (
        run({"type": kind, "files": [place]}, cache=MIB, on_error="skip")
        for place in ("f", store.put("f", content))
    )
    assert len(local) > 50
    assert (remote.lines, remote.skipped) == (local.lines, local.skipped)


def test_a_server_without_ranges_sends_a_file_once_though_others_may_evict_it(run, store):
    store.has_ranges = False
    content = archive([noise(100_000)] * 30)
    urls = [store.put(str(i), content) for i in range(3)]
    assert len(run(tars(*urls), cache=8 * MIB, stop=1)) == 1
    assert len(store.downloads) <= len(urls) + 1


def test_small_records_are_not_worth_a_request_each_to_index(run, store):
    content = archive([b"x" * 2000] * 2000)
    assert len(run(tars(store.put("f", content)), cache=3 * MIB, stop=1)) == 1
    assert len(store.downloads) < 20


@pytest.mark.parametrize(("kind", "pack"), [("tar", archive), ("tfrecord", frames)])
@pytest.mark.parametrize(("large", "small", "times"), [(3 * MIB, 5000, 1), (80_000, 100, 50)])
def test_nor_are_many_small_records_among_a_few_large(run, store, kind, pack, large, small, times):
    content = pack(([bytes(large)] + [b"x" * 400] * small) * times)
    assert len(run({"type": kind, "files": [store.put("f", content)]}, cache=3 * MIB, stop=1)) == 1
    assert len(store.downloads) < 1000


def test_a_large_file_is_downloaded_once_through_a_small_cache(run, store):
    content = noise(8 * CHUNK)
    assert contents(run(files(store.put("f", content)), cache=5 * MIB)) == [content]
    assert store.downloaded == len(content)


@pytest.mark.parametrize(
    ("status", "headers"),
    [(429, {"Retry-After": "1"}), (503, {"Retry-After": MODIFIED.replace(":00 ", ":01 "), "Date": MODIFIED})],
)
def test_a_server_is_left_alone_for_as_long_as_it_asks(run, store, status, headers):
    times = []
    store.script = lambda request, reply: (
        times.append(time.monotonic()) or (len(times) == 1 and Reply(status, headers))
    )
    assert contents(run(files(store.put("f", b"content")))) == [b"content"]
    assert times[1] - times[0] > 0.99


def test_waiting_for_a_turn_under_a_rate_limit_costs_no_try(run, store):
    lock, served = threading.Lock(), []

    def others_go_first(request, reply):
        """Each refusal of the first file lets one other through."""
        with lock:
            if request.path == "0":
                served.append(request)
                return len(served) < 5 and Reply(429)
        wait_until(lambda: len(served) >= int(request.path))
        return None

    store.script = others_go_first
    urls = [store.put(str(i), b"x") for i in range(5)]
    assert len(run(files(f"{store.url}/{{0..4}}"), env={"FEEDLINE_DOWNLOAD_TRIES": "3"})) == len(urls)


def test_a_rate_limit_that_never_ends_is_an_error(run, store):
    url = store.put("f", b"content")
    store.script = lambda request, reply: Reply(429)
    assert "gave up after 2 tries" in run.failure(files(url), env={"FEEDLINE_DOWNLOAD_TRIES": "2"})
    store.script = lambda request, reply: Reply(429, {"Retry-After": "86400"})
    assert "asks for a pause of 86400 s" in run.failure(files(url))
