"""One Kinesis shard: Feedline, beside a loop that asks for one record a call, as KinesisDataset does.

Both read the same stream of an emulator on loopback. The loop is at its best: it keeps its connection where
the server does, signs nothing, and ignores the five calls a second that AWS would allow it, to which
Feedline keeps. Feedline's time includes starting its private cluster. The same loop with full pages shows
what the server can do.

Needs Feedline's programs on PATH, and moto, or node with kinesalite in NODE_PATH.
"""

import argparse
import base64
import contextlib
import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

STREAM = {"StreamName": "bench"}
RECORDS_A_PUT = 500
FULL_PAGE = 10_000
MOTO = """
import logging, signal
from moto.server import ThreadedMotoServer
logging.getLogger("werkzeug").setLevel(logging.ERROR)
server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
server.start()
print(server.get_host_and_port()[1], flush=True)
signal.pause()
"""
KINESALITE = """
const server = require("kinesalite")({createStreamMs: 0})
server.listen(0, "127.0.0.1", () => console.log(server.address().port))
"""
SERVERS = {"moto": [sys.executable, "-c", MOTO], "kinesalite": ["node", "--eval", KINESALITE]}
# The servers want the form of a signature, but do not check it.
HEADERS = {
    "Content-Type": "application/x-amz-json-1.1",
    "Authorization": "AWS4-HMAC-SHA256 Credential=test/20200101/us-east-1/kinesis/aws4_request, "
    "SignedHeaders=host, Signature=none",
    "X-Amz-Date": "20200101T000000Z",
}


@contextlib.contextmanager
def serve(name: str) -> Iterator[str]:
    with subprocess.Popen(SERVERS[name], stdout=subprocess.PIPE) as server:
        assert server.stdout
        try:
            yield f"127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def call(link: http.client.HTTPConnection, action: str, **request: Any) -> Any:
    link.request(
        "POST", "/", json.dumps(request).encode(), HEADERS | {"X-Amz-Target": f"Kinesis_20131202.{action}"}
    )
    response = link.getresponse()
    reply = response.read()
    assert response.status == 200, reply
    return json.loads(reply or "{}")


def fill(address: str, records: int, size: int) -> None:
    link = http.client.HTTPConnection(address)
    call(link, "CreateStream", ShardCount=1, **STREAM)
    while not call(link, "ListShards", **STREAM)["Shards"]:
        time.sleep(0.01)
    record = {"Data": base64.b64encode(os.urandom(size)).decode(), "PartitionKey": "key"}
    for done in range(0, records, RECORDS_A_PUT):
        call(link, "PutRecords", Records=[record] * min(RECORDS_A_PUT, records - done), **STREAM)


def rate_of_loop(address: str, records: int, limit: int) -> float:
    link = http.client.HTTPConnection(address)
    where = {"ShardId": "shardId-000000000000", "ShardIteratorType": "TRIM_HORIZON"}
    iterator = call(link, "GetShardIterator", **STREAM, **where)["ShardIterator"]
    started = time.perf_counter()
    for done in range(0, records, limit):
        reply = call(link, "GetRecords", ShardIterator=iterator, Limit=limit)
        assert len([base64.b64decode(it["Data"]) for it in reply["Records"]]) >= min(limit, records - done)
        iterator = reply["NextShardIterator"]
    return records / (time.perf_counter() - started)


def rate_of_feedline(address: str, records: int) -> float:
    source = {"type": "kinesis", "stream": STREAM["StreamName"], "read_indefinitely": False}
    env = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "FEEDLINE_"))}
    env |= {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_REGION": "us-east-1",
        "KINESIS_ENDPOINT": f"http://{address}",
    }
    with tempfile.TemporaryDirectory() as folder:
        pipeline = Path(folder, "pipeline.json")
        pipeline.write_text(json.dumps({"source": source, "ops": [{"op": "batch", "size": RECORDS_A_PUT}]}))
        started = time.perf_counter()
        digests = subprocess.check_output(["feedline", "read", str(pipeline), "--format", "digest"], env=env)
        elapsed = time.perf_counter() - started
    assert len(digests.splitlines()) == -(-records // RECORDS_A_PUT)
    return records / elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", choices=SERVERS, default="moto")
    parser.add_argument("--records", type=int, default=50_000)
    parser.add_argument("--bytes", type=int, default=100, help="of each record")
    parser.add_argument("--loop-records", type=int, default=2000, help="how many of them the loop reads")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with serve(options.server) as address:
        fill(address, options.records, options.bytes)
        readers = {
            "one record a call": partial(
                rate_of_loop, address, min(options.loop_records, options.records), 1
            ),
            "full pages": partial(rate_of_loop, address, options.records, FULL_PAGE),
            "feedline": partial(rate_of_feedline, address, options.records),
        }
        runs = [[read() for read in readers.values()] for _ in range(options.runs)]
    rates = [statistics.median(column) for column in zip(*runs, strict=True)]
    for name, rate in zip(readers, rates, strict=True):
        print(f"{name:18} {rate:9,.0f} records/s {rate / rates[0]:7.1f} x")


if __name__ == "__main__":
    main()
