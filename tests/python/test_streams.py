"""A Loader on a Kinesis stream."""

import json
import random
from datetime import datetime, timedelta

import feedline as fl
import pytest
from scripted_kinesis import STREAM, Kinesis


@pytest.fixture
def kinesis(cluster):
    with Kinesis() as kinesis:
        cluster.dispatcher()
        cluster.python_worker("--allow-code", env=kinesis.env)
        yield kinesis


def test_a_loader_resumes_and_repeats_its_draws(cluster, kinesis):
    (shard,) = kinesis.add_shards(1)
    kinesis.put(shard, [-1], age=7200)
    kinesis.put(shard, range(10))
    start = datetime.now().astimezone() - timedelta(hours=1)
    dataset = fl.kinesis(STREAM, read_indefinitely=False, start=start)
    dataset = dataset.map(lambda record: {"n": int(record["data"]), "draw": random.random()}).batch(4)
    with fl.Loader(dataset, dispatcher=cluster.address) as loader:
        with pytest.raises(TypeError, match="no len"):
            len(loader)
        batches = iter(loader)
        assert next(batches)["n"].tolist() == [0, 1, 2, 3]
        state = json.loads(json.dumps(loader.state_dict()))
        draws = [batch["draw"].tolist() for batch in batches]
        assert [n for batch in loader for n in batch["n"]] == list(range(10))
        loader.load_state_dict(state)
        assert [batch["draw"].tolist() for batch in loader] == draws
        assert list(map(len, draws)) == [4, 2]


def test_rows_that_make_no_batch_are_not_passed_over(cluster, kinesis):
    (shard,) = kinesis.add_shards(1)
    kinesis.put(shard, range(4))
    dataset = fl.kinesis(STREAM).map(lambda record: {"odd" if record["data"] == b"3" else "n": 1}).batch(2)
    with fl.Loader(dataset, dispatcher=cluster.address) as loader:
        with pytest.raises(fl.Error, match="some samples have the field"):
            list(loader)
        state = loader.state_dict()
    assert state["position"] == 2
    assert state["stream"]["shards"][shard.id]["sequence"] == shard.records[1]["SequenceNumber"]
