"""`Dataset.save` and `snapshot`. tests/cluster/test_snapshot.py has the format and the crashes."""

import os
import signal

import feedline as fl
import numpy as np
import pytest
from clusters import wait_until


@pytest.fixture
def save(shared_cluster, tmp_path):
    return lambda dataset, **options: dataset.save(
        tmp_path / "out", dispatcher=shared_cluster.address, **options
    )


def test_it_saves_what_python_code_makes(save, read, tmp_path):
    def make(sample, rng):
        return rng.random(sample["id"] % 3), {"name": str(sample["id"])}

    dataset = fl.range(50).shuffle().map(make)
    saved = save(dataset, seed=3, epoch=1, chunk_records=7)
    assert saved == fl.snapshot(tmp_path / "out")
    assert len(list((tmp_path / "out").glob("*.safetensors"))) == 8
    np.testing.assert_equal(read(saved), read(dataset, seed=3, epoch=1))


def test_a_private_cluster_saves_to_a_relative_path(read, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WORLD_SIZE", "8")
    saved = fl.range(5).save("out")
    monkeypatch.chdir("/")
    assert read(saved.batch(5), rank=0, world_size=1)[0]["id"].tolist() == [0, 1, 2, 3, 4]


def test_batch_is_refused(save):
    with pytest.raises(fl.InvalidError, match="batch when reading"):
        save(fl.range(5).batch(2))


def test_other_code_is_refused(save, caplog):
    dataset = fl.range(200).map(lambda sample: {"x": sample["id"]})
    save(dataset), save(dataset)
    assert all("waiting for" in message for message in caplog.messages)
    with pytest.raises(fl.MismatchError, match="out of date"):
        save(fl.range(200).map(lambda sample: {"x": sample["id"] + 1}))
    with pytest.raises(fl.MismatchError, match="made by other code"):
        save(fl.range(200).map(lambda sample: {"x": min(sample["id"], np.int64(100))}))


def test_code_that_is_not_deterministic_still_makes_a_sound_snapshot(save, read, caplog):
    dataset = fl.range(100).map(lambda sample: sample | {"noise": os.urandom(int(os.urandom(1)[0]))})
    save(dataset, chunk_records=10)
    assert [sample["id"] for sample in read(save(dataset))] == list(range(100))
    assert "other samples each time" in caplog.text


SCRIPT = """
import os, time

class Slow:
    def __len__(self):
        return 1000

    def __getitem__(self, i):
        # The dry run may read this far ahead, even once the journal is there, and must not keep the thread.
        if i == 0 and os.path.exists("out/feedline-journal"):
            open("writing", "w").close()
        while i == 900 and os.path.exists("writing") and not os.path.exists("go on"):
            time.sleep(0.01)
        return {"id": i}

saved = fl.from_indexable(Slow()).save("out", chunk_records=100, workers=1)
with fl.Loader(saved.batch(1000)) as loader:
    print(next(iter(loader))["id"].tolist() == list(range(1000)))
"""


def test_ctrl_c_stops_it_and_the_same_script_goes_on(cluster):
    first = cluster.script(SCRIPT)
    chunk = cluster.folder / "out/chunk-00000001.safetensors"
    wait_until(chunk.exists)
    first.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in first.complaint(-signal.SIGINT)
    written = chunk.with_name("chunk-00000000.safetensors").stat().st_mtime_ns
    (cluster.folder / "go on").touch()
    assert cluster.script(SCRIPT).rest() == ["True"]
    assert chunk.with_name("chunk-00000000.safetensors").stat().st_mtime_ns == written
