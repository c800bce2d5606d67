"""Who may connect, and what a worker may read."""

import contextlib
import hmac
import json
import os
import struct
import time
from pathlib import Path

import pytest
from clusters import PATIENCE, batch, column, connect, counting, pipeline
from wiretap import Wiretap

TOKEN = "correct-horse-battery-staple"
SECRET = {"FEEDLINE_TOKEN": TOKEN}

HEADER = struct.Struct("<HHIIQ")
HELLO, PROOF, CALL, REPLY, ERROR = range(1, 6)
MAGIC = int.from_bytes(b"FEEDLINE", "little")


def frame(kind, message, call=0, serial=MAGIC):
    return HEADER.pack(kind, call, len(message), 0, serial) + message


def receive(stream):
    kind, _, size, _, _ = HEADER.unpack(stream.read(HEADER.size))
    return kind, stream.read(size)


def test_a_client_can_be_written_from_the_manual_and_cannot_be_replayed(cluster):
    dispatcher = cluster.dispatcher(env=SECRET)
    nonce = os.urandom(32)
    release = cluster.start("feedline", "--version").rest()[0].split()[-1].encode()
    hello = frame(HELLO, b"\x82\x03\xd9" + bytes([len(release)]) + release + b"\x05\xc4\x20" + nonce)
    with connect(dispatcher.address) as connection, connection.makefile("rb") as stream:
        connection.sendall(hello)
        nonces = nonce + receive(stream)[1].partition(b"\x05\xc4\x20")[2]
        ours, theirs = (
            b"\x81\x01\xc4\x20" + hmac.digest(TOKEN.encode(), label + nonces, "sha256")
            for label in (b"feedline client\0", b"feedline server\0")
        )
        connection.sendall(frame(PROOF, ours))
        assert receive(stream) == (PROOF, theirs)
        connection.sendall(frame(CALL, b"\x80", call=1, serial=1))
        kind, version = receive(stream)
        assert kind == REPLY and b"\x02\xaadispatcher" in version

    with connect(dispatcher.address) as connection, connection.makefile("rb") as stream:
        connection.sendall(hello + frame(PROOF, ours) + frame(CALL, b"\x80", call=1, serial=1))
        assert [receive(stream)[0], receive(stream)[0], stream.read()] == [HELLO, ERROR, b""]


def test_the_token_is_on_no_wire_and_in_no_log_export_database_or_process_list(cluster):
    (cluster.folder / "token").write_text(TOKEN + "\r\n")
    flags = "--token-file", "token", "--log-level", "debug"
    with Wiretap() as control, Wiretap() as data:
        cluster.address = control.behind
        dispatcher = cluster.dispatcher(*flags)
        cluster.address = f"127.0.0.1:{control.port}"
        worker = cluster.worker("--listen", data.behind, "--advertise", f"127.0.0.1:{data.port}", env=SECRET)
        for transfer in "tcp", "shm":
            assert column(cluster.read(counting(3), *flags, "--transfer", transfer)) == [0, 1, 2]
        cluster.reader(counting(3), env={"FEEDLINE_TOKEN": TOKEN + "!"}).complaint()
        exports = [cluster.state(env=SECRET), cluster.worker_state(worker, env=SECRET)]
        places = [control.take(), data.take(), json.dumps(exports).encode()]
    assert all(b"FEEDLINE" in wire for wire in places[:2])
    places += [Path(f"/proc/{server.pid}/cmdline").read_bytes() for server in (dispatcher, worker)]
    places += [path.read_bytes() for path in [*cluster.folder.glob("*.log"), *cluster.folder.glob("*.db*")]]
    assert not any(TOKEN.encode() in place for place in places)


@pytest.mark.parametrize(
    ("servers", "callers", "complaint"),
    [
        (SECRET, {}, "none was given, so your own was tried"),
        (SECRET, {"FEEDLINE_TOKEN": "a guess"}, "its token differs"),
        ({}, SECRET, "its token differs"),
    ],
)
def test_every_caller_needs_the_servers_token(cluster, servers, callers, complaint):
    dispatcher, worker = cluster.dispatcher(env=servers), cluster.worker(env=servers)
    refused = [
        cluster.reader(counting(3), env=callers),
        cluster.start("feedline-worker", "--dispatcher", cluster.address, env=callers),
        cluster.start("feedline", "export", "--worker", worker.address, env=callers),
    ]
    assert [caller.log for caller in refused if complaint not in caller.complaint()] == []
    dispatcher.wait_for_log("turned away 127.0.0.1:")
    assert len(cluster.state(env=servers)["workers"]) == 1


def test_idle_trickling_and_garbage_connections_are_dropped_and_disturb_nobody(cluster):
    servers = cluster.dispatcher(env=SECRET), cluster.worker(env=SECRET)
    openings = [
        b"",
        b"\x16\x03\x01\x02\x00" + bytes(512),
        b"\xff" * 64,
        HEADER.pack(HELLO, 0, 1 << 30, 0, MAGIC),
    ]
    strays = [(connect(server.address), opening) for server in servers for opening in openings * 25]
    for stray, opening in strays:
        stray.sendall(opening)
    reader = cluster.reader(counting(50_000, batch(500)), "--transfer", "tcp", env=SECRET)

    with connect(cluster.address) as trickler, pytest.raises(ConnectionError):
        trickler.sendall(HEADER.pack(HELLO, 0, 4096, 0, MAGIC))
        for _ in range(PATIENCE * 10):
            trickler.sendall(b"\0")
            time.sleep(0.1)
    for stray, _ in strays:
        with stray, contextlib.suppress(ConnectionError):
            while stray.recv(4096):
                pass
    assert column(map(json.loads, reader.rest())) == list(range(50_000))
    assert column(cluster.read(counting(3), env=SECRET)) == [0, 1, 2]


@pytest.mark.parametrize("program", ["feedline-dispatcher", "feedline-worker", "feedline up"])
def test_listening_beyond_loopback_needs_a_decision(cluster, program):
    cluster.dispatcher()
    words = [*program.split(), "--listen", "0.0.0.0:0"]
    assert "--insecure" in cluster.start(*words, env={"FEEDLINE_DISPATCHER": cluster.address}).complaint(2)


def test_a_token_or_insecure_is_that_decision(cluster):
    for flags, env in ([], SECRET), (["--insecure"], {}):
        server = cluster.server("feedline-dispatcher", "--listen", "0.0.0.0:0", *flags, env=env)
        server.end()
        assert server.address.startswith("0.0.0.0:")


def test_allow_confines_a_worker_whatever_the_path_looks_like(cluster, tmp_path):
    for name in "data/inner", "data-private":
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "a.bin").write_text(name)
    (tmp_path / "data/out.bin").symlink_to("../data-private/a.bin")
    (tmp_path / "data/door").symlink_to(tmp_path / "data-private")
    (tmp_path / "data/in.bin").symlink_to("inner/a.bin")
    (tmp_path / "alias").symlink_to("data")
    cluster.dispatcher(), cluster.worker("--allow", "alias")

    def files(pattern):
        return pipeline({"type": "files", "files": [pattern]})

    for inside in "data/inner/a.bin", "data/in.bin", "alias/inner/../in.bin":
        assert len(cluster.read(files(inside))) == 1
    outside = ["data-private/a.bin", "data/../data-private/a.bin", "data/out.bin", "data/door/a.bin"]
    outside += ["data/door/*", "data/door/../data-private/a.bin", "data-private/absent.bin", "data/*.bin"]
    for reader in [cluster.reader(files(pattern)) for pattern in outside]:
        assert reader.rest(1) == []
        assert "--allow" in reader.log
