"""Splits and merges, against kinesalite."""

import itertools

import pytest
from clusters import wait_until
from kinesalite import is_installed, kinesalite
from mock_aws import aws_client
from scripted_kinesis import STREAM
from streams import NUMBERS, backlog, live, numbers, rest, take

pytestmark = pytest.mark.heavy
KEYS = 16


class Producer:
    def __init__(self, service):
        self.service, self.numbers = service, itertools.count()
        self.change("create_stream", ShardCount=1)

    def change(self, action, **settings):
        getattr(self.service, action)(StreamName=STREAM, **settings)
        summary = self.service.describe_stream_summary
        wait_until(lambda: summary(StreamName=STREAM)["StreamDescriptionSummary"]["StreamStatus"] == "ACTIVE")

    def put(self, count):
        records = [
            {"Data": str(n), "PartitionKey": str(n % KEYS)} for n in itertools.islice(self.numbers, count)
        ]
        assert not self.service.put_records(StreamName=STREAM, Records=records)["FailedRecordCount"]

    def reshard(self):
        """Puts 400 records, around two splits and a merge."""
        shard = "shardId-{:012}".format
        self.put(100)
        self.change("split_shard", ShardToSplit=shard(0), NewStartingHashKey=str(2**127))
        self.put(100)
        self.change("split_shard", ShardToSplit=shard(1), NewStartingHashKey=str(2**126))
        self.put(100)
        self.change("merge_shards", ShardToMerge=shard(4), AdjacentShardToMerge=shard(2))
        self.put(100)


@pytest.fixture
def producer(cluster):
    if not is_installed():
        pytest.skip("needs kinesalite: `./dev test --all` installs it if npm is on PATH")
    with kinesalite() as env:
        cluster.env |= env
        cluster.dispatcher()
        yield Producer(aws_client("kinesis", env))


def by_key(values):
    return sorted(values, key=lambda n: n % KEYS)


def test_a_live_reader_keeps_each_keys_order_and_outlives_a_worker(cluster, producer):
    doomed, _ = cluster.worker(), cluster.worker()
    producer.put(50)
    reader = cluster.reader(live(*NUMBERS), "--take", 450)
    seen = take(reader, 50)
    producer.reshard()
    seen += take(reader, 150)
    doomed.crash()
    assert by_key(seen + rest(reader)) == by_key(range(450))


def test_a_backlog_resumes_across_generations(cluster, producer):
    cluster.worker()
    producer.reshard()
    stops = ["--take", 100], ["--take", 70], ["--take", 130], []
    seen = [
        n
        for stop in stops
        for n in numbers(cluster.read(backlog(*NUMBERS), "--checkpoint", "at.json", *stop))
    ]
    assert by_key(seen) == by_key(range(400))


def test_a_pool_follows_them_too(cluster, producer):
    cluster.worker()
    producer.reshard()
    readers = [
        cluster.reader(backlog(*NUMBERS), "--pool", "--job", "shared", "--step-time", 0.005) for _ in range(2)
    ]
    assert sorted(n for reader in readers for n in rest(reader)) == list(range(400))
