"""Each release's recorded client, worker and dispatcher must still get along with today's."""

from dataclasses import replace
from pathlib import Path

import msgpack
import pytest
from clusters import wait_until
from exchange import TOKEN, OldCaller, OldServer, Recording, substituted, unpack
from stage import lacks

PROMISES = [
    line.split() for line in Path(__file__).with_name("v1").joinpath("promises.txt").read_text().splitlines()
]
CALLS = {words[2]: int(words[1]) for words in PROMISES if words[0] == "call"}
TAGS = {f"{words[1]}.{words[3]}": int(words[2]) for words in PROMISES if words[0] == "field"}


@pytest.fixture
def recordings(stage):
    stage.env["FEEDLINE_TOKEN"] = TOKEN
    return [Recording(stage.folder, name) for name in ("client", "worker", "fetch")]


def first(recording, call):
    return next(request for request in recording.requests if request.call == CALLS[call])


def until_joined(client):
    return client.requests[: client.requests.index(first(client, "GET_OR_CREATE_ITERATION")) + 1]


def view_with_the_split(client):
    views = (reply for reply in client.replies.values() if reply.call == CALLS["CLIENT_HEARTBEAT"])
    return next(view for view in views if TAGS["client_view.assignments"] in view.message)


def work_of(worker):
    """In an order in which none is held: each GET_SPLIT takes the place of the next one."""
    held = []
    for request in worker.requests:
        if request.call == CALLS["GET_SPLIT"]:
            yield from held
            held = [request]
        elif request.call != CALLS["WORKER_HEARTBEAT"]:
            yield request


def test_an_old_client_and_an_old_worker_meet_at_todays_dispatcher(stage, recordings):
    client, worker, _ = recordings
    heartbeat, view = first(client, "CLIENT_HEARTBEAT"), view_with_the_split(client)
    for matter_of_timing in "version", "patience_ms", "position_bytes":
        view.message.pop(TAGS[f"client_view.{matter_of_timing}"], None)
    client.replies[heartbeat.serial] = view

    address, ids = stage.dispatcher().address, {}
    with OldCaller(address, client, ids) as as_client, OldCaller(address, worker, ids) as as_worker:
        as_worker.replay(first(worker, "WORKER_HEARTBEAT"))
        as_client.replay(*until_joined(client))
        as_worker.replay(*work_of(worker))
        as_client.replay(heartbeat, first(client, "GET_WORKERS"), first(client, "RELEASE_ITERATION_CLIENT"))
    assert [iteration["state"] for iteration in stage.state()["iterations"]] == ["finished"]


def test_an_old_client_fetches_from_todays_worker(stage, recordings):
    client, _, fetch = recordings
    request = first(fetch, "GET_ELEMENT")
    carried, header = TAGS["get_element_request.request"], TAGS["get_element_reply.header"]
    address, worker, ids = stage.dispatcher().address, stage.worker(), {}
    with OldCaller(address, client, ids) as to_dispatcher, OldCaller(worker.address, fetch, ids) as to_worker:
        to_dispatcher.replay(*until_joined(client))
        wait_until(lambda: stage.state()["iterations"][0]["positions_computed"], "the split's lease")
        request.message[carried] = msgpack.packb(substituted(unpack(request.message[carried]), ids))
        reply, recorded = to_worker.exchange(request), fetch.replies[request.serial]
    assert lacks(unpack(reply.message[header]), unpack(recorded.message[header])) == []
    assert reply.parts == recorded.parts


def test_todays_client_reads_from_old_servers(stage, recordings):
    client, _, fetch = recordings
    views, moved = [], {}

    def as_dispatcher(request):
        if request.call == CALLS["CLIENT_HEARTBEAT"]:
            return views.pop() if views else None
        if request.call == CALLS["GET_OR_CREATE_ITERATION"]:
            views.append(view := view_with_the_split(client))
            view.message[TAGS["client_view.joined"]] = request.message[TAGS["join_request.sequence"]]
        reply = client.reply_like(request)
        return replace(reply, message=substituted(reply.message, moved))

    with OldServer(fetch, fetch.reply_like) as worker, OldServer(client, as_dispatcher) as dispatcher:
        (recorded,) = client.reply_like(first(client, "GET_WORKERS")).message[
            TAGS["get_workers_reply.workers"]
        ]
        moved[recorded[TAGS["worker_info.address"]]] = worker.address
        stage.address, reading = dispatcher.address, stage.load("wire/reading.json")
        assert stage.digests(reading["pipeline"], "--transfer", "tcp") == reading["digests"]
