"""Seeded runs in which shards split and merge, the service fails, and processes die."""

import itertools
import json
import random
import threading
import time

import pytest
from clusters import batch, wait_until
from scripted_kinesis import ServiceError, aggregate
from streams import NUMBERS, live, numbers

pytestmark = pytest.mark.heavy
FAULTS = [("ProvisionedThroughputExceededException",), ("ExpiredIteratorException",), ("", "", 503)]


class Upheaval:
    """`lineage` has, for each number published, its shard and all that shard's ancestors."""

    def __init__(self, cluster, kinesis, seed):
        self.cluster, self.kinesis, self.draw = cluster, kinesis, random.Random(seed)
        self.dispatcher, self.workers = cluster.dispatcher(), [cluster.worker(), cluster.worker()]
        self.open = kinesis.add_shards(2)
        self.ancestry, self.lineage = {shard.id: [shard.id] for shard in self.open}, []
        faults = random.Random(seed)

        def script(call):
            if faults.random() < 0.1:
                raise ServiceError(*faults.choice(FAULTS))

        kinesis.script, kinesis.records_a_page, kinesis.shards_a_page = script, 20, 4

    def publish(self):
        shard, count = self.draw.choice(self.open), self.draw.randrange(1, 30)
        values = [b"%d" % n for n in range(len(self.lineage), len(self.lineage) + count)]
        self.lineage += [self.ancestry[shard.id]] * count
        self.kinesis.put(shard, self.draw.choice([values, [aggregate([("key", it) for it in values])]]))

    def reshard(self):
        self.draw.shuffle(self.open)
        parents = [self.open.pop() for _ in range(self.draw.choice([1, min(2, len(self.open))]))]
        for child in self.kinesis.add_shards(3 - len(parents), *parents):
            self.ancestry[child.id] = [child.id, *{it for p in parents for it in self.ancestry[p.id]}]
            self.open.append(child)

    def replace_a_worker(self):
        self.workers.append(self.cluster.worker())
        doomed = self.workers.pop(self.draw.randrange(2))
        self.draw.choice([doomed.crash, doomed.terminate])()

    def restart_the_dispatcher(self):
        self.dispatcher.crash()
        self.dispatcher = self.cluster.dispatcher()

    def go_on(self):
        events = {
            self.publish: 30,
            self.reshard: 2,
            self.replace_a_worker: 1,
            self.restart_the_dispatcher: 0.5,
        }
        for event in self.draw.choices(list(events), list(events.values()), k=40):
            event()
            time.sleep(0.03)


class Trainer:
    def __init__(self, cluster, *flags):
        self.reader, self.seen = cluster.reader(live(*NUMBERS, batch(7, max_wait=0.05)), *flags), []
        self.thread = threading.Thread(target=self.listen)
        self.thread.start()

    def listen(self):
        for line in self.reader.stdout:
            self.seen += numbers([json.loads(line)])

    def stop(self):
        wait_until(lambda: self.seen or "waiting for" in self.reader.log, "it to handle signals")
        self.reader.terminate()
        self.thread.join()


@pytest.mark.parametrize("seed", range(3))
def test_a_reader_gets_every_record_once_and_after_its_ancestors(cluster, kinesis, seed):
    upheaval, seen = Upheaval(cluster, kinesis, seed), []
    for is_last in (False, False, False, True):
        trainer = Trainer(cluster, "--checkpoint", "at.json", "--prefetch", "64K")
        upheaval.go_on()
        if is_last:
            wait_until(lambda last=trainer: len(seen) + len(last.seen) >= len(upheaval.lineage))
        trainer.stop()
        seen.extend(trainer.seen)
    assert sorted(seen) == list(range(len(upheaval.lineage)))
    for family in set(map(tuple, upheaval.lineage)):
        for ancestor in family:
            line = [n for n in seen if upheaval.lineage[n][0] in (family[0], ancestor)]
            assert line == sorted(line)


@pytest.mark.parametrize("seed", range(3))
def test_a_pool_gets_every_record_once_as_its_clients_come_and_go(cluster, kinesis, seed):
    upheaval = Upheaval(cluster, kinesis, seed)
    flags = "--pool", "--job", "shared", "--step-time", 0.02
    trainers = [Trainer(cluster, *flags) for _ in range(2)]
    for oldest in range(3):
        trainers.append(Trainer(cluster, *flags))
        upheaval.go_on()
        trainers[oldest].stop()
    wait_until(lambda: len({n for it in trainers for n in it.seen}) == len(upheaval.lineage))
    for trainer in trainers[3:]:
        trainer.stop()
    assert sorted(itertools.chain(*(it.seen for it in trainers))) == list(range(len(upheaval.lineage)))
