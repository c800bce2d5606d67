"""Clients that share a Kinesis stream."""

import itertools
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from clusters import HELD_BACK, PATIENCE, batch, wait_until
from scripted_kinesis import aggregate
from streams import NUMBERS, backlog, live, numbers, rest, take

POOL = "--pool", "--job", "shared"
# The other fields make long lines, of which a reader that is held back takes only a few until it is read.
AS_NUMBER = {"op": "cast", "field": "data", "dtype": "int64"}


@pytest.fixture
def dispatcher(cluster, kinesis):
    dispatcher = cluster.dispatcher()
    cluster.worker()
    return dispatcher


def start_together(cluster, kinesis, definition, count):
    """No reader gets a record before all have joined, and each is held back."""
    joined = threading.Event()
    kinesis.script = lambda call: joined.wait(PATIENCE) and None
    readers = [cluster.reader(definition, *POOL, "--step-time", 0.002, **HELD_BACK) for _ in range(count)]
    cluster.wait_for_clients(count)
    joined.set()
    return readers


def rest_of_all(readers):
    with ThreadPoolExecutor() as threads:
        return [number for share in threads.map(rest, readers) for number in share]


def test_more_clients_than_shards_share_every_record_once(cluster, kinesis, dispatcher):
    (parent,) = kinesis.add_shards(1)
    kinesis.put(
        parent, [aggregate([("key", b"%d" % n) for n in range(at, at + 50)]) for at in range(0, 500, 50)]
    )
    for at, child in zip((500, 600), kinesis.add_shards(2, parent), strict=True):
        kinesis.put(child, range(at, at + 100))
    definition = backlog(AS_NUMBER, batch(8))
    readers = start_together(cluster, kinesis, definition, 3)
    firsts = [take(reader, 1) for reader in readers]
    assert sorted([*itertools.chain(*firsts), *rest_of_all(readers)]) == list(range(700))
    assert all(min(first) < 500 for first in firsts)

    late = cluster.reader(definition, *POOL)
    assert rest(late) == []
    assert "epoch 0 is empty here" in late.log


def test_a_pool_goes_on_where_its_clients_left_it(cluster, kinesis, dispatcher):
    first, second = kinesis.add_shards(2)
    kinesis.put(first, [-1], age=5)
    definition = live(*NUMBERS, start="latest")
    reader = cluster.reader(definition, *POOL, "--take", 33)
    wait_until(lambda: kinesis.calls_of("GetRecords"))
    kinesis.put(first, range(100))
    seen = rest(reader)

    dispatcher.crash()
    kinesis.put(*kinesis.add_shards(1, second), range(100, 200))
    kinesis.clock_offset += 30
    cluster.dispatcher()
    seen += numbers(cluster.read(definition, *POOL, "--take", 167))
    assert sorted(seen) == list(range(200))


@pytest.mark.heavy
def test_a_restart_under_running_clients_repeats_nothing(cluster, kinesis, dispatcher):
    for number, shard in enumerate(kinesis.add_shards(3)):
        kinesis.put(shard, range(number, 600, 3))
    readers = start_together(cluster, kinesis, backlog(AS_NUMBER), 2)
    seen = take(readers[0], 20)
    dispatcher.crash()
    cluster.dispatcher()
    assert sorted(seen + rest_of_all(readers)) == list(range(600))


@pytest.mark.parametrize("upset", [signal.SIGKILL, signal.SIGSTOP])
def test_what_a_lost_client_had_not_used_goes_to_the_others(cluster, kinesis, dispatcher, upset):
    kinesis.put(*kinesis.add_shards(1), range(200))
    definition = backlog(*NUMBERS, batch(10))
    lost = cluster.reader(definition, *POOL, "--step-time", 60, "--keep-alive", 1)
    in_hand = take(lost, 1)
    lost.send_signal(upset)
    assert sorted(numbers(cluster.read(definition, *POOL))) == list(range(200))
    assert in_hand == list(range(10))


def test_a_killed_client_does_not_keep_the_shards_that_it_waited_on(cluster, kinesis, dispatcher):
    shards = kinesis.add_shards(2)
    killed = cluster.reader(live(*NUMBERS), *POOL, "--keep-alive", 0)
    wait_until(lambda: len(kinesis.calls_of("GetShardIterator")) == 2)
    killed.crash()
    kinesis.put(shards[0], [1])
    kinesis.put(shards[1], [2])
    assert sorted(numbers(cluster.read(live(*NUMBERS), *POOL, "--take", 2))) == [1, 2]


@pytest.mark.heavy
def test_a_paused_client_gives_back_what_it_holds(cluster, kinesis, dispatcher):
    kinesis.put(*kinesis.add_shards(1), range(100))
    definition = backlog(*NUMBERS, batch(10))
    paused = cluster.reader(definition, *POOL, "--step-time", 600)
    assert sorted(take(paused, 1) + numbers(cluster.read(definition, *POOL))) == list(range(100))
