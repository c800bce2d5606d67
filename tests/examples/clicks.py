"""Serves the manual's Kinesis stream, to which clicks keep coming, and prints its URL."""

import time

from scripted_kinesis import Kinesis

with Kinesis() as kinesis:
    (shard,) = kinesis.add_shards(1)
    print(kinesis.url, flush=True)
    while True:
        kinesis.put(shard, [b'{"item": 7}'] * 64)
        time.sleep(0.05)
