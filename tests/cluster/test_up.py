"""`feedline up`."""

import os
import signal
import socket

import pytest
from clusters import children_of, column, counting, has_ended, pipeline, servers_of, wait_until


def test_it_announces_itself_once_every_worker_has_registered(cluster):
    cluster.up("--workers", 3)
    assert [worker["state"] for worker in cluster.state()["workers"]] == ["alive"] * 3


@pytest.mark.parametrize("role", ["worker", "dispatcher"])
def test_a_server_that_dies_comes_back(cluster, role):
    up = cluster.up()
    (first,) = servers_of(up.pid, role)
    os.kill(first, signal.SIGKILL)
    wait_until(lambda: servers_of(up.pid, role) - {first}, "its successor")
    assert column(cluster.read(counting(3))) == [0, 1, 2]
    assert "ended by signal 9" in up.log


def test_a_worker_that_keeps_failing_is_started_ever_less_often(cluster):
    script = "echo chatter; test -e ran && exit 3; touch ran; echo listening on nowhere:1; sleep 0.2"
    up = cluster.up("--worker-command=sh", "--worker-command=-c", f"--worker-command={script}")
    up.wait_for_log("worker 1 exited with code 3; starting it again in 0.4 s")
    assert "chatter\n" in up.log


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_its_children_end_with_it(cluster, stop):
    up = cluster.up("--workers", 2)
    children = children_of(up.pid)
    assert len(children) == 3
    up.send_signal(stop)
    assert up.rest(-stop if stop == signal.SIGKILL else 0) == []
    wait_until(lambda: all(map(has_ended, children)), "the children's end")


def test_a_worker_that_will_not_stop_is_killed(cluster):
    script = "trap '' TERM; echo listening on nowhere:1; exec sleep 1000"
    up = cluster.up("--worker-command=sh", "--worker-command=-c", f"--worker-command={script}")
    children = children_of(up.pid)
    up.terminate()
    up.send_signal(signal.SIGINT)
    up.rest()
    assert all(map(has_ended, children))


def test_workers_get_their_flags_and_the_token_stays_off_command_lines(cluster):
    (cluster.folder / "token").write_text("a-secret-of-some-length\n")
    token = "--token-file", "token"
    up = cluster.up(*token, "--tag", "near", "--allow", cluster.folder / "data", "--", "--tag", "fast")
    assert column(cluster.read(counting(1), *token, "--worker-tag", "near", "--worker-tag", "fast")) == [0]
    outside = pipeline({"type": "files", "files": ["token"]})
    assert "allow" in cluster.reader(outside, *token).complaint()
    assert "token" in cluster.reader(counting(1)).complaint()
    assert "a-secret" not in str(children_of(up.pid).values())


def test_workers_share_one_pool_unless_their_threads_are_given(cluster):
    def pools(up):
        words = [word for command in children_of(up.pid).values() for word in command]
        return [word for word in words if word.startswith("--jobserver=")]

    first, second = pools(cluster.up("--workers", 2))
    assert first == second
    assert pools(cluster.up("--workers", 2, "--threads", 3)) == []


def test_a_server_that_cannot_start_fails_it(cluster):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert address in cluster.start("feedline", "up", "--listen", address).complaint()
    assert "--threads" in cluster.start("feedline", "up", "--listen=127.0.0.1:0", "--threads=x").complaint(2)
