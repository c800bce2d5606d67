"""A small Kinesis on loopback that reshards, forgets old records, and misbehaves on request."""

import base64
import hashlib
import json
import threading
import time
from dataclasses import dataclass, field
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler

from loopback import LoopbackServer
from mock_aws import aws_environment
from tensorflow_files import nested, varint

STREAM = "clicks"
FIRST_SEQUENCE = 10**55 - 20  # too long for any integer in C, and soon a digit longer


class ServiceError(Exception):
    """Raised by a script, it becomes the reply."""

    def __init__(self, code, message="it is so", status=400):
        self.status, self.body = status, {"__type": f"com.amazonaws.kinesis#{code}", "message": message}


@dataclass
class Call:
    action: str
    body: dict
    authorization: str
    time: float = field(default_factory=time.monotonic)


@dataclass
class Shard:
    id: str
    parents: tuple = ()
    records: list = field(default_factory=list)
    expired: int = 0  # how many of the records
    closed: bool = False

    def description(self):
        numbers = {"StartingSequenceNumber": "0"} | (
            {"EndingSequenceNumber": "9" * 60} if self.closed else {}
        )
        parents = dict(zip(["ParentShardId", "AdjacentParentShardId"], self.parents, strict=False))
        return {"ShardId": self.id, "SequenceNumberRange": numbers, **parents}


def aggregate(records):
    """What the Kinesis Producer Library makes of (key, data) pairs."""
    keys = sorted({key for key, _ in records})
    message = b"".join(nested(1, key.encode()) for key in keys)
    message += b"".join(
        nested(3, b"\x08" + varint(keys.index(key)) + nested(3, data)) for key, data in records
    )
    return b"\xf3\x89\x9a\xc2" + message + hashlib.md5(message).digest()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        call = Call(
            self.headers["X-Amz-Target"].removeprefix("Kinesis_20131202."),
            body,
            self.headers["Authorization"],
        )
        try:
            status, reply = 200, self.server.answer(call)
        except ServiceError as error:
            status, reply = error.status, error.body
        content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response_only(status)
        self.send_header("Date", formatdate(self.server.now(), usegmt=True))
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content)


class Kinesis(LoopbackServer):
    """Has one stream, with `shards` by id, and keeps its `calls`. `env` points a worker at it.

    `script(call)` sees each call first, and may raise a ServiceError or return a reply of its own.
    """

    def __init__(self, tls=None):
        super().__init__(Handler, tls)
        self.env = aws_environment(self.url) | {"KINESIS_ENDPOINT": ""}
        self.shards, self.calls, self.lock = {}, [], threading.Lock()
        self.script = lambda call: None
        self.records_a_page, self.shards_a_page, self.retention_hours, self.clock_offset = 10_000, 1000, 24, 0
        self.num_shards, self.sequence = 0, FIRST_SEQUENCE

    def now(self):
        return time.time() + self.clock_offset

    def add_shards(self, count, *parents):
        """Closes the parents: two shards of one parent are a split, and one of two is a merge."""
        with self.lock:
            numbers = range(self.num_shards, self.num_shards + count)
            added = [Shard(f"shardId-{number:012}", tuple(p.id for p in parents)) for number in numbers]
            self.num_shards += count
            self.shards |= {shard.id: shard for shard in added}
            for parent in parents:
                parent.closed = True
        return added

    def put(self, shard, values, age=0):
        """A value is bytes, or is written as text."""
        with self.lock:
            for value in values:
                self.sequence += 1
                data = value if isinstance(value, bytes) else str(value).encode()
                shard.records.append(
                    {
                        "SequenceNumber": str(self.sequence),
                        "ApproximateArrivalTimestamp": round(self.now() - age, 3),
                        "Data": base64.b64encode(data).decode(),
                        "PartitionKey": "key",
                    }
                )

    def calls_of(self, action):
        return [call for call in self.calls if call.action == action]

    def answer(self, call):
        self.calls.append(call)
        if (reply := self.script(call)) is not None:
            return reply
        if call.body.get("StreamName", STREAM) != STREAM:
            raise ServiceError("ResourceNotFoundException", "Stream not found.")
        actions = {
            "ListShards": self.list_shards,
            "GetShardIterator": self.get_shard_iterator,
            "GetRecords": self.get_records,
            "DescribeStreamSummary": lambda _: {
                "StreamDescriptionSummary": {"RetentionPeriodHours": self.retention_hours}
            },
        }
        with self.lock:
            return actions[call.action](call.body)

    def list_shards(self, body):
        assert "StreamARN" in body or ("NextToken" in body) != ("StreamName" in body)
        start = int(body.get("NextToken", 0))
        end = start + self.shards_a_page
        more = {"NextToken": str(end)} if end < len(self.shards) else {}
        return {"Shards": [shard.description() for shard in [*self.shards.values()][start:end]], **more}

    def get_shard_iterator(self, body):
        if body["ShardId"] not in self.shards:
            raise ServiceError("ResourceNotFoundException", "Shard does not exist.")
        if body.get("Timestamp", 0) > self.now():
            raise ServiceError("InvalidArgumentException", "The time is in the future.")
        is_before = {
            "TRIM_HORIZON": lambda record: False,
            "AT_TIMESTAMP": lambda record: record["ApproximateArrivalTimestamp"] < body["Timestamp"],
            "AT_SEQUENCE_NUMBER": lambda record: (
                int(record["SequenceNumber"]) < int(body["StartingSequenceNumber"])
            ),
            "AFTER_SEQUENCE_NUMBER": lambda record: (
                int(record["SequenceNumber"]) <= int(body["StartingSequenceNumber"])
            ),
        }[body["ShardIteratorType"]]
        return {
            "ShardIterator": f"{body['ShardId']}/{sum(map(is_before, self.shards[body['ShardId']].records))}"
        }

    def get_records(self, body):
        assert 1 <= body["Limit"] <= 10_000
        name, at = body["ShardIterator"].split("/")
        shard = self.shards[name]
        start = max(int(at), shard.expired)
        records = shard.records[start : start + min(body["Limit"], self.records_a_page)]
        left = len(shard.records) - start - len(records)
        following = f"{name}/{start + len(records)}" if left or not shard.closed else None
        return {"Records": records, "NextShardIterator": following, "MillisBehindLatest": left}
