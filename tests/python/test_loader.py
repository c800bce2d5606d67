"""Passes, epochs, checkpoints and options."""

import concurrent.futures
import contextlib
import gc
import itertools
import json
import random
import threading

import feedline as fl
import numpy as np
import pytest
from clusters import column, wait_until

SHUFFLED = fl.range(100).shuffle().batch(10)


def ids(batches):
    return [number for batch in batches for number in batch["id"].tolist()]


@pytest.fixture
def epochs(shared_cluster):
    """The first four, as the command line reads them."""
    numbers = column(shared_cluster.read(SHUFFLED.to_dict(), "--epochs", 4))
    return [numbers[start : start + 100] for start in range(0, 400, 100)]


def test_each_pass_is_the_next_epoch_also_after_a_break(open_loader, epochs):
    loader = open_loader(SHUFFLED)
    iter(loader)  # unused, so not a pass
    assert ids(loader) == epochs[0]
    assert ids(itertools.islice(loader, 3)) == epochs[1][:30]
    assert ids(itertools.islice(loader, 10)) == epochs[2]
    assert ids(loader) == epochs[3]


def test_the_next_epoch_is_computed_before_this_one_ends(open_loader, tmp_path):
    def leave_mark(sample, rng):
        (tmp_path / f"{rng.integers(1 << 62)}.mark").touch()
        return sample

    next(iter(open_loader(fl.range(6).map(leave_mark).batch(2))))
    wait_until(lambda: len(list(tmp_path.glob("*.mark"))) > 6)


def test_an_iterator_carries_on_until_another_pass_begins(open_loader, epochs):
    loader = open_loader(SHUFFLED)
    first = iter(loader)
    assert ids(itertools.islice(first, 4)) + ids(first) == epochs[0]
    second = iter(loader)
    next(second)
    assert list(first) == []
    assert ids(loader) == epochs[2]
    with pytest.raises(fl.InvalidError, match="out of date"):
        next(second)


def test_state_saved_after_the_last_batch_resumes_as_an_empty_pass(open_loader, epochs):
    loader = open_loader(SHUFFLED)
    inside = [loader.state_dict() for _ in loader][-1]
    outside = loader.state_dict()
    loader.load_state_dict(inside)
    assert (loader.epoch, ids(loader), ids(loader)) == (0, [], epochs[1])
    loader.load_state_dict(outside)
    assert (loader.epoch, ids(loader)) == (1, epochs[1])


@pytest.mark.parametrize("by_file", [False, True])
def test_a_look_at_the_first_batch_after_resuming_loses_nothing(open_loader, epochs, tmp_path, by_file):
    with open_loader(SHUFFLED, take=3, checkpoint=tmp_path / "at.json") as stopped:
        list(stopped)
    with open_loader(SHUFFLED, checkpoint=tmp_path / "at.json") as only_looked_at:
        next(iter(only_looked_at))
    loader = open_loader(SHUFFLED, checkpoint=tmp_path / "at.json" if by_file else None)
    if not by_file:
        loader.load_state_dict(stopped.state_dict())
    assert ids([next(iter(loader)), next(iter(loader))]) == epochs[0][30:40] * 2
    loader.set_epoch(loader.epoch)
    assert ids(loader) + ids(loader) == epochs[0][30:] + epochs[1]


def test_a_loop_that_takes_one_batch_of_each_pass_moves_on_after_resuming(open_loader, epochs):
    loader = open_loader(SHUFFLED)
    loader.load_state_dict(loader.state_dict())
    assert ids(next(iter(loader)) for _ in range(6)) == epochs[0][:10] * 4 + epochs[1][:10] + epochs[2][:10]


def test_any_sequence_of_calls_follows_the_rules(open_loader, epochs):
    chance, loader = random.Random(1), open_loader(SHUFFLED)
    epoch, done, begun = 0, 0, False
    looks, only_looked = 0, False
    saved = loader.state_dict(), epoch, done
    for _ in range(150):
        action = chance.choice(["read", "read", "save", "load", "set"] if epoch < 3 else ["load", "set"])
        if only_looked and action in ("read", "set"):
            done, begun, looks, only_looked = done - 1, False, looks - 1, False
        if action == "read":
            epoch, done = (epoch + 1, 0) if begun else (epoch, done)
            count = chance.choice([1, 4, 10 - done or 1, 11])
            assert ids(itertools.islice(loader, count)) == epochs[epoch][done * 10 : (done + count) * 10]
            looks = looks if count == 1 and done < 10 else 0
            only_looked = looks > 0
            epoch, done, begun = (epoch + 1, 0, False) if done + count > 10 else (epoch, done + count, True)
        elif action == "save" and epoch < 3:
            saved = json.loads(json.dumps(loader.state_dict())), epoch, done
        elif action == "load":
            loader.load_state_dict(saved[0])
            epoch, done, begun, looks, only_looked = *saved[1:], False, 3, False
        else:
            wanted = chance.randrange(3)
            loader.set_epoch(wanted)
            looks = looks if wanted == epoch and not begun else 0
            epoch, done, begun = wanted, done if wanted == epoch and not begun else 0, False
        assert loader.epoch == epoch


def test_a_state_of_another_seed_or_of_nothing_is_refused(open_loader):
    state, loader = open_loader(SHUFFLED, seed=2**64 - 1).state_dict(), open_loader(SHUFFLED)
    with pytest.raises(fl.MismatchError, match="seed"):
        loader.load_state_dict(state)
    for wrong in ({"epoch": 3}, "text", None):
        with pytest.raises(fl.InvalidError):
            loader.load_state_dict(wrong)
    assert sorted(ids(loader)) == list(range(100))


def test_len_is_known_unless_only_reading_tells(open_loader):
    assert len(open_loader(fl.range(95).batch(10), rank=1, world_size=2)) == 5
    filtered = open_loader(fl.range(95).filter("id", min=90))
    with pytest.raises(TypeError, match="len"):
        len(filtered)
    assert filtered and len(list(filtered)) == 5


def test_take_epochs_and_a_checkpoint_file(open_loader, epochs, tmp_path):
    options = {"epoch": 1, "epochs": 2, "checkpoint": tmp_path / "at.json"}
    with open_loader(SHUFFLED, take=13, **options) as loader:
        assert ids(loader) + ids(loader) + ids(loader) == epochs[1] + epochs[2][:30]
    with pytest.raises(ZeroDivisionError), open_loader(SHUFFLED, **options) as loader:
        len(next(iter(loader))) / 0
    with open_loader(SHUFFLED, **options) as loader:
        assert ids(loader) + ids(loader) == epochs[2][30:]


def test_the_command_line_takes_over_a_checkpoint_behind_a_link(
    shared_cluster, open_loader, epochs, tmp_path
):
    (tmp_path / "latest").symlink_to("at.json")
    with open_loader(SHUFFLED, take=3, checkpoint=tmp_path / "latest", prefetch="1T") as loader:
        assert ids(loader) == epochs[0][:30]
    rest = shared_cluster.read(SHUFFLED.to_dict(), "--checkpoint", tmp_path / "at.json")
    assert column(rest) == epochs[0][30:]
    with pytest.raises(fl.MismatchError, match=r"at\.json: .*seed"):
        open_loader(SHUFFLED, seed=1, checkpoint=tmp_path / "latest")


def test_the_state_outlives_the_loader(open_loader, epochs):
    with pytest.raises(KeyboardInterrupt), open_loader(SHUFFLED) as loader:
        next(iter(loader))
        raise KeyboardInterrupt
    resumed = open_loader(SHUFFLED)
    resumed.load_state_dict(loader.state_dict())
    assert ids(resumed) == epochs[0][10:]


def test_tags_that_no_private_worker_could_have_are_refused_at_once():
    with pytest.raises(fl.InvalidError, match="worker_tag"):
        fl.Loader(SHUFFLED, worker_tag="gpu")


def test_a_registered_dataset_is_read_by_its_id(shared_cluster, read, epochs):
    (dataset,) = shared_cluster.feedline("register", SHUFFLED.to_dict()).rest()
    assert ids(read(dataset)) == epochs[0]


def test_a_pool_deals_every_sample_once(open_loader, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    loaders, seen = [open_loader(fl.range(500).batch(5), job="dealt", pool=True) for _ in range(2)], []
    threads = [threading.Thread(target=lambda it=it: seen.extend(ids(it))) for it in loaders]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert sorted(seen) == list(range(500))


def test_another_thread_gets_the_state_while_the_loader_closes(open_loader):
    def save_until(closed, loader, saved):
        while not closed.is_set():
            saved.append(loader.state_dict()["position"])

    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        for _ in range(10):
            loader, closed, saved = open_loader(SHUFFLED), threading.Event(), []
            next(iter(loader))
            saving = thread.submit(save_until, closed, loader, saved)
            wait_until(lambda saved=saved: saved)
            loader.close()
            closed.set()
            saving.result()
            assert set(saved) == {10}


def test_ranks_must_be_given_under_a_launcher(open_loader, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    for partial in ({}, {"rank": 0}, {"world_size": 2}):
        with pytest.raises(fl.InvalidError, match="WORLD_SIZE"):
            open_loader(SHUFFLED, **partial)
    assert len(ids(open_loader(SHUFFLED, rank=0, world_size=1))) == 100


@pytest.mark.parametrize(
    "option",
    [
        *({"seed": seed} for seed in (-1, 2**64, 1.5, "1")),
        *({"prefetch": size} for size in ("16 MB", 0, None)),
        *({"timeout": seconds} for seconds in (-1, float("nan"), "1")),
        {"rank": 1},
        {"world_size": 2},
        {"tail": "odd"},
        {"output": "tf"},
        {"job": 3},
        {"workers": 2},
        {"token_file": "/nonexistent/token"},
        {"token_file": 0},
        {"checkpoint": "/nonexistent/at.json"},
        {"checkpoint": "/dev/null"},
        {"checkpoint": 3},
        {"pool": True, "job": "a", "checkpoint": "at.json"},
    ],
    ids=str,
)
def test_a_wrong_option_is_named(open_loader, option):
    with pytest.raises(fl.InvalidError, match=next(iter(option)).removesuffix("_file")):
        open_loader(SHUFFLED, **option)


def test_stats_count_what_was_handed_over_and_outlive_the_loader(open_loader):
    with open_loader(SHUFFLED, step_time=0.002) as loader:
        list(loader)
    stats = loader.stats()
    assert (stats.epoch, stats.elements, stats.samples, stats.bytes, stats.length) == (1, 10, 100, 800, 100)
    assert stats.elapsed >= 0.018 and 0 <= stats.waiting_share < 1
    with pytest.raises(fl.CancelledError, match="closed"):
        list(loader)


def test_skipped_records_are_counted_and_logged(open_loader, tmp_path, caplog):
    (tmp_path / "rows.jsonl").write_text('{"a": 1}\n{"a": oops}\n{"a": 3}\n')
    with open_loader(fl.jsonl(tmp_path / "rows.jsonl", {"a": "int64"}).on_error("skip")) as loader:
        assert [int(sample["a"]) for sample in loader] == [1, 3]
    assert loader.stats().skipped == 1 and "rows.jsonl" in caplog.text


def test_relative_paths_start_where_the_source_was_made(read, tmp_path, monkeypatch):
    folder = tmp_path / "run[1] {a,b}"
    folder.mkdir()
    (folder / "a.txt").write_text("one\n")
    np.save(folder / "a.npy", np.arange(1))
    monkeypatch.chdir(folder)
    lines, rows = fl.lines("./*.txt"), fl.npy({"x": "a.npy"})
    mixed = fl.Dataset.from_dict(
        {
            "source": {
                "type": "mix",
                "samples": 1,
                "datasets": [{"weight": 1, "source": {"type": "lines", "files": "a.txt"}}],
            }
        }
    )
    monkeypatch.chdir(tmp_path)
    assert read(lines) == read(mixed) == read(fl.mix([(lines, 1)], samples=1)) == [{"text": "one"}]
    assert read(rows) == [{"x": 0}]


def test_an_iterator_keeps_its_loader_alive(shared_cluster):
    batches = iter(fl.Loader(SHUFFLED, dispatcher=shared_cluster.address))
    gc.collect()
    assert sorted(ids(batches)) == list(range(100))


def test_a_pass_that_storage_cut_short_goes_on_where_it_was(open_loader, tmp_path):
    def fetch(sample):
        if sample["id"] == 4 and not (tmp_path / "mended").exists():
            raise fl.StorageError("the disk is away")
        return sample

    loader, seen = open_loader(fl.range(8).map(fetch).batch(2), epochs=1), []
    with pytest.raises(fl.StorageError):
        seen.extend(loader)
    (tmp_path / "mended").touch()
    assert ids([*seen, *loader]) == list(range(8))


def test_a_pass_that_failed_to_begin_can_be_tried_again(cluster):
    cluster.dispatcher()
    with fl.Loader(fl.range(3).batch(3), dispatcher=cluster.address, timeout=0.3) as loader:
        with pytest.raises(fl.UnavailableError):
            next(iter(loader))
        cluster.worker()

        def try_again():
            with contextlib.suppress(fl.UnavailableError):  # a busy machine may miss so short a timeout
                return ids(itertools.islice(loader, 1))

        assert (wait_until(try_again), loader.epoch) == ([0, 1, 2], 0)
