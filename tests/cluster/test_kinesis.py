"""The `kinesis` source, against moto and a scripted server. test_stream_pools.py has pools."""

import copy
import io
import itertools
import json
import signal
import socket
import ssl
import time
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest
from certificates import issue
from clusters import PATIENCE, TROUBLE, batch, column, pipeline, trouble, wait_until
from scripted_kinesis import Kinesis, ServiceError, aggregate
from streams import NUMBERS, backlog, data_of, live, numbers, rest, source, take

HOUR = 3600
CHECKPOINT = "--checkpoint", "at.json"


def saved_shards(cluster):
    return json.loads((cluster.folder / "at.json").read_text())["stream"]["shards"]


def test_moto_gives_every_field_in_each_shards_order(cluster, moto):
    service = moto.client("kinesis")
    service.create_stream(StreamName="events", ShardCount=3)
    records = [{"Data": json.dumps({"n": n}), "PartitionKey": f"clé {n % 16}"} for n in range(300)]
    placed = service.put_records(StreamName="events", Records=records)["Records"]
    cluster.env |= moto.env
    parse = {"op": "parse_json", "field": "data", "fields": {"n": {"dtype": "int64"}}}
    batches = cluster.read(pipeline(source(stream="events", read_indefinitely=False), parse, batch(64)))

    assert [len(element["n"]) for element in batches] == [64, 64, 64, 64, 44]
    fields = "shard", "sequence_number", "partition_key", "n"
    rows = zip(*(column(batches, field) for field in fields), strict=True)
    put = [(at["ShardId"], at["SequenceNumber"], f"clé {n % 16}", n) for n, at in enumerate(placed)]
    assert sorted(rows, key=lambda row: row[0]) == sorted(put, key=lambda row: row[0])

    log = cluster.reader(live(stream="absent")).complaint()
    assert "stream absent: ListShards: ResourceNotFoundException" in log
    log = cluster.reader(live(stream="events", shard="shardId-77")).complaint()
    assert "shard shardId-77: GetShardIterator: ResourceNotFoundException" in log


@pytest.mark.parametrize(
    ("definition", "flags", "reason"),
    [
        (live("shuffle"), [], "ops[0] (shuffle): a stream's records can only be read in their order"),
        (live({"op": "slice", "stop": 5}), [], "ops[0] (slice): a stream's"),
        (live({"op": "pack", "field": "data", "length": 4}), [], "no fixed windows"),
        (
            pipeline({"type": "mix", "datasets": [{"weight": 1, "source": source()}], "samples": 9}),
            [],
            "part of a mix",
        ),
        (live(), ["--rank", 0, "--world-size", 2], "share it as a pool"),
        (live(interval=0), [], '"interval"'),
        (live(start="yesterday"), [], '"start": expected "oldest", "latest", a time'),
        (live(start="2025-02-30"), [], '"start"'),
        (live(start=1_700_000_000_000), [], "seconds since 1970"),
    ],
)
def test_what_a_stream_cannot_do_is_refused_before_any_call(cluster, kinesis, definition, flags, reason):
    assert reason in cluster.reader(definition, *flags).complaint(2)
    assert not kinesis.calls


def test_one_shard_is_read_alone_in_full_pages_within_the_limits(cluster, kinesis):
    wanted, other = kinesis.add_shards(2)
    kinesis.put(wanted, range(25_000))
    kinesis.put(other, [-1])
    assert numbers(cluster.read(backlog(*NUMBERS, batch(1000), shard=wanted.id))) == list(range(25_000))
    calls = kinesis.calls_of("GetRecords")
    assert {call.body["Limit"] for call in calls} == {10_000}
    assert [call.body["ShardIterator"] for call in calls] == [
        f"{wanted.id}/{at}" for at in (0, 10_000, 20_000)
    ]
    assert calls[2].time - kinesis.calls_of("GetShardIterator")[0].time >= 0.4


@pytest.mark.heavy
def test_a_small_worker_asks_for_small_pages(cluster, kinesis):
    kinesis.put(*kinesis.add_shards(1), [bytes(10_000)] * 300)
    cluster.dispatcher()
    cluster.worker("--memory", "1M")
    assert len(cluster.digests(backlog(), "--prefetch", "100K")) == 300
    assert [call.body["Limit"] for call in kinesis.calls_of("GetRecords")][:2] == [256, 26]


def test_passing_faults_lose_nothing(cluster, kinesis):
    def fail(*how):
        def script(call):
            raise ServiceError(*how)

        return script

    def empty_page(call):
        return {"Records": [], "NextShardIterator": call.body["ShardIterator"], "MillisBehindLatest": 9000}

    scripts = [
        fail("ProvisionedThroughputExceededException"),
        fail("KMSThrottlingException"),
        fail("ExpiredIteratorException"),
        fail("InternalFailureException", "oops", 500),
        fail("", "", 503),
        empty_page,
        lambda call: b'{"Records": [',
        lambda call: {"Records": [{"SequenceNumber": "1", "Data": "!"}], "NextShardIterator": "wrong/0"},
    ]
    shards = kinesis.add_shards(len(scripts))
    for number, shard in enumerate(shards):
        kinesis.put(shard, range(number * 10, number * 10 + 10))
    kinesis.records_a_page, kinesis.shards_a_page = 5, 3
    once = {f"{shard.id}/5": script for shard, script in zip(shards, scripts, strict=True)}
    once |= {"3": fail("ExpiredNextTokenException"), "6": fail("LimitExceededException")}
    kinesis.script = lambda call: once.pop(
        call.body.get("ShardIterator") or call.body.get("NextToken"), lambda _: None
    )(call)

    seen = numbers(cluster.read(backlog(*NUMBERS)))
    assert sorted(seen, key=lambda n: n // 10) == list(range(80))
    assert not once
    reopened = kinesis.calls_of("GetShardIterator")[len(shards) :]
    assert [call.body["ShardIteratorType"] for call in reopened] == ["AFTER_SEQUENCE_NUMBER"]


@pytest.mark.heavy
def test_one_failing_shard_ends_the_run_after_the_timeout(cluster, kinesis):
    broken, _ = kinesis.add_shards(2)

    def script(call):
        if call.body.get("ShardId") == broken.id:
            raise ServiceError("InternalFailure", "oops", 500)

    kinesis.script = script
    cluster.dispatcher()
    cluster.worker()
    cluster.expect_timeout(
        live(), f" s: stream clicks, shard {broken.id}: GetShardIterator: InternalFailure: oops"
    )
    assert "gave up after trying for" in cluster.programs[-1].log


def test_a_lasting_fault_comes_after_the_records_before_it(cluster, kinesis):
    kinesis.put(*kinesis.add_shards(1), range(10))
    kinesis.records_a_page = 5

    def script(call):
        if call.body.get("ShardIterator", "").endswith("/5"):
            raise ServiceError("KMSAccessDeniedException", "no key")

    kinesis.script = script
    reader = cluster.reader(live(*NUMBERS))
    assert take(reader, 5) == list(range(5))
    assert "GetRecords: KMSAccessDeniedException: no key" in reader.complaint()


@pytest.mark.heavy
def test_a_quiet_stream_holds_no_thread_and_does_not_time_out(cluster, kinesis):
    shards = kinesis.add_shards(4)
    cluster.dispatcher()
    cluster.worker("--threads", 1)
    reader = cluster.reader(live(*NUMBERS, batch(100, max_wait=0.1), interval=0.4), "--timeout", 5)
    assert len(cluster.read(pipeline({"type": "range", "stop": 10}))) == 10
    wait_until(lambda: len(kinesis.calls_of("GetRecords")) >= 60)  # for longer than the timeout
    kinesis.put(shards[2], range(3))
    assert [json.loads(line)["data"] for line in reader.lines(1)] == [[0, 1, 2]]
    polls = [call.time for call in kinesis.calls if call.body.get("ShardIterator") == f"{shards[0].id}/0"]
    assert min(later - earlier for earlier, later in itertools.pairwise(polls)) >= 0.39


def test_splits_and_merges_are_followed_parents_first(cluster, kinesis):
    (root,) = kinesis.add_shards(1)
    kinesis.records_a_page = 10
    kinesis.put(root, range(20))
    left, right = kinesis.add_shards(2, root)
    kinesis.put(left, range(100, 105))
    kinesis.put(right, range(200, 205))
    reader = cluster.reader(live(*NUMBERS), "--take", 55, *CHECKPOINT)
    seen = take(reader, 30)

    kinesis.put(right, range(205, 220))
    del kinesis.shards[root.id]
    (merged,) = kinesis.add_shards(1, left, right)
    kinesis.put(merged, range(300, 310))
    seen += rest(reader)
    assert (seen[:20], seen[45:]) == (list(range(20)), list(range(300, 310)))
    assert sorted(seen[20:45], key=lambda n: n // 100) == [*range(100, 105), *range(200, 220)]
    assert saved_shards(cluster) == {
        left.id: {"ended": True},
        right.id: {"ended": True},
        merged.id: {"sequence": merged.records[-1]["SequenceNumber"], "records": 1},
    }


@pytest.mark.heavy
def test_children_are_found_when_the_listing_lags(cluster, kinesis):
    (parent,) = kinesis.add_shards(1)
    stale = [{"Shards": [parent.description()]}] * 2
    kinesis.put(*kinesis.add_shards(1, parent), [7])
    kinesis.script = lambda call: stale.pop() if call.action == "ListShards" and stale else None
    assert numbers(cluster.read(live(*NUMBERS), "--take", 1)) == [7]


def test_aggregates_are_unpacked_and_resume_inside(cluster, kinesis):
    inner = [(f"user{n % 3}", b"%d" % n) for n in range(10)]
    damaged = aggregate(inner)[:-1] + b"?"
    kinesis.put(*kinesis.add_shards(1), [aggregate(inner), damaged, aggregate(inner[:2])])
    rows = [
        row
        for flags in (["--take", 4], ["--take", 6], [])
        for row in cluster.read(backlog(), *CHECKPOINT, *flags)
    ]
    assert [(row["partition_key"], data_of(row)) for row in rows] == [*inner, ("key", damaged), *inner[:2]]


@pytest.mark.heavy
def test_draws_belong_to_the_record(cluster, kinesis):
    image = io.BytesIO()
    np.save(image, np.arange(256, dtype=np.uint8).reshape(16, 16, 1))
    kinesis.put(*kinesis.add_shards(1), [aggregate([("key", image.getvalue())] * 8)] * 5)
    crops = backlog(
        {"op": "decode_npy", "field": "data"}, {"op": "random_crop", "field": "data", "size": [1, 1]}
    )
    whole = column(cluster.read(crops, "--take", 40), "data")
    assert len(set(map(str, whole))) > 25
    kinesis.records_a_page = 2
    resumed = cluster.read(crops, *CHECKPOINT, "--take", 13) + cluster.read(crops, *CHECKPOINT, "--take", 27)
    assert column(resumed, "data") == whole
    assert column(cluster.read(crops, "--take", 16, "--seed", 1), "data") != whole[:16]


def test_a_bad_record_is_named_or_skipped(cluster, kinesis):
    (shard,) = kinesis.add_shards(1)
    kinesis.put(shard, [0, 1, "two", 3])
    reader = cluster.reader(backlog(*NUMBERS))
    assert take(reader, 2) == [0, 1]
    assert f"shard {shard.id}, record {shard.records[2]['SequenceNumber']}: cast" in reader.complaint()
    reader = cluster.reader(
        backlog(*NUMBERS, batch(2, drop_remainder=True)) | {"on_error": "skip"}, "--epochs", 2
    )
    assert rest(reader) == [0, 1] * 2
    assert "skipped 2 bad records" in reader.log
    assert "dropped 2 samples" in reader.log


def test_every_record_comes_once_through_crashes(cluster, kinesis):
    shards = kinesis.add_shards(4)
    dispatcher = cluster.dispatcher()
    first, second = cluster.worker(), cluster.worker()
    reader = cluster.reader(live(*NUMBERS, start=1), "--prefetch", "1K")
    seen, published = [], itertools.count()

    def survives(upset):
        for shard in shards * 50:
            kinesis.put(shard, [next(published)])
        seen.extend(take(reader, 1))
        upset()
        for shard in shards:
            kinesis.put(shard, [next(published)])
        seen.extend(take(reader, 203))

    survives(lambda: None)
    assert all(cluster.worker_state(worker)["stream_shards"] == 2 for worker in (first, second))
    survives(first.crash)
    survives(lambda: (dispatcher.crash(), cluster.dispatcher("--worker-timeout", 1.5)))
    survives(lambda: (cluster.worker(), second.send_signal(signal.SIGSTOP)))
    assert sorted(seen, key=lambda n: n % 4) == sorted(range(816), key=lambda n: n % 4)


@pytest.mark.parametrize("clock_offset", [-100, 100])
def test_latest_is_pinned_by_the_services_clock(cluster, kinesis, clock_offset):
    kinesis.clock_offset = clock_offset
    busy, quiet = kinesis.add_shards(2)
    kinesis.put(busy, [-1], age=5)
    kinesis.put(quiet, [-2], age=5)
    reader = cluster.reader(live(*NUMBERS, start="latest"), *CHECKPOINT, "--take", 1)
    wait_until(lambda: kinesis.calls_of("GetRecords"))
    kinesis.put(busy, [1])
    assert rest(reader) == [1]
    kinesis.put(quiet, [2])
    kinesis.clock_offset += 30
    assert numbers(cluster.read(backlog(*NUMBERS, start="latest"), *CHECKPOINT)) == [2]


@pytest.mark.heavy
def test_a_time_to_start_at(cluster, kinesis):
    (parent,) = kinesis.add_shards(1)
    kinesis.put(parent, [1], age=3 * HOUR)
    (child,) = kinesis.add_shards(1, parent)
    kinesis.put(child, [2], age=2 * HOUR)
    kinesis.put(child, [3])
    an_hour_ago = datetime.now(timezone(timedelta(hours=-5))) - timedelta(hours=1)
    assert numbers(cluster.read(backlog(*NUMBERS, start=an_hour_ago.isoformat()))) == [3]
    assert kinesis.calls_of("GetShardIterator")[0].body["Timestamp"] == pytest.approx(
        an_hour_ago.timestamp(), abs=0.002
    )
    assert cluster.read(backlog(start=time.time() + HOUR, shard=child.id)) == []


@pytest.mark.parametrize("expired", [7, 10, "shard"])
def test_an_expired_position_is_an_error(cluster, kinesis, expired):
    (shard,) = kinesis.add_shards(1)
    kinesis.put(shard, range(10))
    cluster.read(live(), *CHECKPOINT, "--take", 5)
    before = saved_shards(cluster)
    if expired == "shard":
        kinesis.add_shards(1, kinesis.shards.pop(shard.id))
    else:
        shard.expired = expired
    log = cluster.reader(live(), *CHECKPOINT).complaint()
    assert "has expired" in log
    assert shard.id in log
    assert saved_shards(cluster) == before


@pytest.mark.heavy
def test_a_reader_that_the_horizon_overtakes_says_so(cluster, kinesis):
    (shard,) = kinesis.add_shards(1)
    kinesis.put(shard, range(10), age=24 * HOUR)
    kinesis.records_a_page = 5

    def script(call):
        shard.expired = 7 if len(kinesis.calls_of("GetRecords")) > 1 else 0

    kinesis.script = script
    reader = cluster.reader(live(*NUMBERS))
    assert take(reader, 5) == list(range(5))
    assert "has expired" in reader.complaint()


@pytest.mark.heavy
def test_a_quiet_shards_last_record_may_expire(cluster, kinesis):
    (shard,) = kinesis.add_shards(1)
    kinesis.put(shard, [1], age=23 * HOUR)
    reader = cluster.reader(live(*NUMBERS), *CHECKPOINT)
    wait_until(lambda: len(kinesis.calls_of("GetRecords")) >= 4)
    reader.terminate()
    reader.wait()
    checkpoint = json.loads((cluster.folder / "at.json").read_text())
    shard.expired = 1
    kinesis.put(shard, [2])

    def resume(hours_later):
        aged = copy.deepcopy(checkpoint)
        aged["stream"]["shards"][shard.id]["quiet_ms"] -= hours_later * HOUR * 1000
        (cluster.folder / "at.json").write_text(json.dumps(aged))
        return cluster.reader(live(*NUMBERS), *CHECKPOINT, "--take", 1)

    assert take(resume(2), 1) == [2]
    cluster.programs[-1].rest()
    assert "has expired" in resume(30).complaint()
    kinesis.retention_hours = 48
    assert take(resume(30), 1) == [2]


@pytest.mark.parametrize(
    "position",
    [[], {"sequence": "12x", "records": 1}, {"sequence": "1" * 130, "records": 1}, {"sequence": "1"}],
)
def test_a_damaged_position_is_refused(cluster, kinesis, position):
    place = dict.fromkeys(["seed", "epoch", "position", "skip", "group", "group_start"], 0)
    stream = {"since_ms": 0, "shards": {"shardId-0": position}}
    (cluster.folder / "at.json").write_text(json.dumps({"version": 1, **place, "stream": stream}))
    assert "the checkpoint is damaged" in cluster.reader(live(), *CHECKPOINT).complaint(2)


def test_the_environment_is_that_of_tensorflows_dataset(cluster):
    issue(cluster.folder, "server")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cluster.folder / "server.pem", cluster.folder / "server.key")
    (cluster.folder / "config").write_text("[default]\nregion = eu-north-1\n")
    with Kinesis(tls) as kinesis:
        kinesis.put(*kinesis.add_shards(1), [1])
        cluster.env |= kinesis.env | {
            "KINESIS_ENDPOINT": kinesis.address,
            "AWS_ENDPOINT_URL": "",
            "AWS_REGION": "",
        }
        cluster.env |= {"AWS_CONFIG_FILE": str(cluster.folder / "config"), "AWS_SDK_LOAD_CONFIG": "1"}
        assert "certificate" in cluster.reader(live()).complaint()
        assert numbers(cluster.read(live(*NUMBERS), "--take", 1, env={"KINESIS_VERIFY_SSL": "0"})) == [1]
        assert "/eu-north-1/kinesis/aws4_request" in kinesis.calls[-1].authorization
        log = cluster.reader(live(), env={"KINESIS_REQUEST_TIMEOUT_MSEC": "3s"}).complaint()
        assert 'KINESIS_REQUEST_TIMEOUT_MSEC must be a number of milliseconds, not "3s"' in log


@pytest.mark.parametrize(
    ("variable", "https"), [("KINESIS_REQUEST_TIMEOUT_MSEC", "0"), ("KINESIS_CONNECT_TIMEOUT_MSEC", "1")]
)
def test_a_silent_server_is_given_up_on(cluster, kinesis, variable, https):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {
            "KINESIS_ENDPOINT": f"127.0.0.1:{silent.getsockname()[1]}",
            "KINESIS_USE_HTTPS": https,
            variable: "50",
        }
        cluster.dispatcher()
        cluster.worker(env=env)
        reader = cluster.reader(live(), "--timeout", 0)
        silent.settimeout(PATIENCE)
        with silent.accept()[0]:
            silent.settimeout(8)  # less than either default
            silent.accept()[0].close()
        assert reader.poll() is None


def test_allow_confines_a_worker_to_its_streams(cluster, kinesis):
    kinesis.put(*kinesis.add_shards(1), [1])
    cluster.dispatcher()
    cluster.worker("--allow", "kinesis://clicks")
    assert "kinesis://clicks2 is, or leads, outside" in cluster.reader(live(stream="clicks2")).complaint()
    assert not kinesis.calls
    assert numbers(cluster.read(live(*NUMBERS), "--take", 1)) == [1]


def test_a_worker_stops_polling_when_its_reader_leaves(cluster, kinesis):
    kinesis.put(kinesis.add_shards(3)[0], [1])
    cluster.dispatcher()
    worker = cluster.worker()
    cluster.read(live(), "--take", 1)
    wait_until(lambda: cluster.worker_state(worker)["stream_shards"] == 0)


def test_a_stream_has_no_snapshot(cluster, kinesis):
    assert "can have no snapshot" in cluster.feedline("snapshot", backlog(), "saved").complaint(2)


@pytest.mark.heavy
def test_a_record_that_kills_workers_ends_the_run(cluster, kinesis):
    (shard,) = kinesis.add_shards(1)
    kinesis.put(shard, [1])
    cluster.dispatcher()
    workers = [cluster.worker(*TROUBLE) for _ in range(7)]
    reader = cluster.reader(live(*NUMBERS, {"op": "rename", "fields": {"data": "id"}}, trouble(crash_at=13)))
    reader.lines(1)
    kinesis.put(shard, [13])
    where = f"shard {shard.id} after {shard.records[0]['SequenceNumber']}"
    assert f"5 workers in a row died when asked for the records of {where}" in reader.complaint()
    assert sum(worker.poll() is None for worker in workers) == 2


@pytest.mark.parametrize("pool", [(), ("--job", "all", "--pool")])
def test_a_busy_stream_ends_once_it_has_no_lag(cluster, kinesis, pool):
    (shard,) = kinesis.add_shards(1)
    kinesis.put(shard, range(25))
    kinesis.records_a_page = 10
    kinesis.script = lambda call: kinesis.put(shard, [len(shard.records)])
    got = numbers(cluster.read(backlog(*NUMBERS), *pool))
    assert len(got) >= 25
    assert got == [*range(len(got))]


def test_a_full_page_is_not_the_end_where_no_lag_is_reported(cluster, kinesis):
    kinesis.put(*kinesis.add_shards(1), [bytes(100_000)] * 40)
    kinesis.script = lambda call: (
        kinesis.get_records(call.body) | {"MillisBehindLatest": 0} if call.action == "GetRecords" else None
    )
    cluster.dispatcher()
    cluster.worker("--memory", "100K")
    assert len(cluster.read(backlog())) == 40


def test_the_request_timeout_limits_only_silence(cluster, store):
    reply = json.dumps({"__type": "ResourceNotFoundException", "message": "all of it came"}).encode()
    with socket.create_server(("127.0.0.1", 0)) as slow:
        cluster.dispatcher()
        endpoint = f"http://127.0.0.1:{slow.getsockname()[1]}"
        cluster.worker(env=store.env | {"KINESIS_ENDPOINT": endpoint, "KINESIS_REQUEST_TIMEOUT_MSEC": "5000"})
        reader = cluster.reader(live())
        with slow.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 400 Bad\r\nContent-Length: %d\r\n\r\n" % len(reply))
            for byte in reply:
                time.sleep(6.5 / len(reply))
                connection.sendall(bytes([byte]))
            assert "all of it came" in reader.complaint()


def test_a_stream_by_its_arn(cluster, kinesis):
    arn = "arn:aws:kinesis:eu-west-3:123456789012:stream/clicks"
    kinesis.shards_a_page = 1
    for number, shard in enumerate(kinesis.add_shards(2)):
        kinesis.put(shard, [number])
    cluster.dispatcher()
    cluster.worker("--allow", f"kinesis://{arn}", "--allow", "kinesis://arn:aws:kinesis:a.b:1:stream/s")
    assert sorted(numbers(cluster.read(backlog(*NUMBERS, stream=arn)))) == [0, 1]
    for call in kinesis.calls:
        assert (call.body["StreamARN"], "StreamName" in call.body) == (arn, False)
        assert "/eu-west-3/kinesis/" in call.authorization
    assert "--allow" in cluster.reader(live(stream=arn.replace("123", "321"))).complaint()
    assert "a stream's ARN is like" in cluster.reader(
        live(stream="arn:aws:kinesis:a.b:1:stream/s")
    ).complaint(2)


def start_worker_without_a_key(cluster, kinesis):
    def script(call):
        if "stranger" in call.authorization:
            raise ServiceError("AccessDeniedException", "not you")

    kinesis.script = script
    return cluster.worker(env={"AWS_ACCESS_KEY_ID": "stranger"})


def read_beside(sick, cluster, kinesis, *flags):
    """Each of two workers has a shard."""
    for number, shard in enumerate(kinesis.add_shards(2)):
        kinesis.put(shard, range(10 * number, 10 * number + 10))
    sound = cluster.worker()
    reader = cluster.reader(live(*NUMBERS), *flags)
    assert sorted(take(reader, 20)) == list(range(20))
    reader.wait_for_log(f"worker {sick.address} is left out")
    return reader, sound, shard


@pytest.mark.parametrize("flags", [[], ["--pool", "--job", "shared"]], ids=["alone", "pool"])
def test_a_sick_worker_is_left_out_and_named(cluster, kinesis, flags):
    cluster.dispatcher()
    read_beside(start_worker_without_a_key(cluster, kinesis), cluster, kinesis, *flags)


@pytest.mark.heavy
def test_so_is_one_that_cannot_reach_the_service(cluster, kinesis):
    cluster.dispatcher()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        sick = cluster.worker(env={"KINESIS_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"})
        read_beside(sick, cluster, kinesis)


@pytest.mark.heavy
def test_with_only_a_sick_worker_left_a_reader_waits(cluster, kinesis):
    cluster.dispatcher()
    reader, sound, shard = read_beside(start_worker_without_a_key(cluster, kinesis), cluster, kinesis)
    sound.crash()
    reader.wait_for_log("no worker can be used")
    cluster.worker()
    kinesis.put(shard, [20])
    assert take(reader, 1) == [20]


def test_a_bad_record_is_the_datas_fault_though_a_worker_has_another(cluster, kinesis):
    (shard,) = kinesis.add_shards(1)
    kinesis.put(shard, [0, 1, "two", 3])
    cluster.dispatcher()
    sound = cluster.worker(), cluster.worker()
    cluster.worker("--allow", cluster.folder)
    reader = cluster.reader(backlog(*NUMBERS))
    assert rest(reader, exit_code=1) == [0, 1]
    assert f"record {shard.records[2]['SequenceNumber']}: cast" in reader.log
    assert not any(f"{worker.address} is left out" in reader.log for worker in sound)
