"""The cluster that `feedline read` starts for itself. test_install.py starts one from C."""

import json
import os
import re
import signal

import pytest
from clusters import EMULATOR, batch, children_of, column, counting, has_ended, servers_of, wait_until
from installation import build_option


def start_reading(cluster, *flags, **options):
    """A reader that waits for its stdout to be read, its supervisor's id, and its first line."""
    reader = cluster.reader(counting(300_000, batch(100)), *flags, **options)
    first = reader.lines(1)
    (supervisor,) = children_of(reader.pid)
    return reader, supervisor, first


def test_it_is_gone_when_the_reader_is_done(cluster):
    reader, supervisor, _ = start_reading(cluster, "--workers", 3)
    assert len(servers_of(supervisor, "worker")) == 3
    processes = [supervisor, *children_of(supervisor)]
    reader.rest()
    assert all(map(has_ended, processes))
    assert reader.remarks == ""


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_it_follows_a_killed_reader(cluster, kill):
    reader, supervisor, _ = start_reading(cluster, "--workers", 2)
    processes = [supervisor, *children_of(supervisor)]
    kill(reader.pid, signal.SIGKILL)
    wait_until(lambda: all(map(has_ended, processes)), "the cluster's end")


def test_it_starts_for_a_reader_that_never_times_out(cluster):
    assert column(cluster.read(counting(3), "--timeout", 0)) == [0, 1, 2]


def test_its_only_worker_may_die(cluster):
    reader, supervisor, first = start_reading(cluster, "--prefetch", "64K")
    os.kill(*servers_of(supervisor, "worker"), signal.SIGKILL)
    assert column(map(json.loads, first + reader.rest())) == list(range(300_000))


def test_it_has_a_token_of_its_own(cluster):
    users = {"FEEDLINE_TOKEN": "the-token-of-another-cluster"}
    _, supervisor, _ = start_reading(cluster, env=users)
    words = [word for command in children_of(supervisor).values() for word in command]
    (dispatcher,) = (word for word in words if word.startswith("--dispatcher=127.0.0.1:"))
    for env in ({}, users):
        assert "token" in cluster.feedline("export", dispatcher, env=env).complaint()


def test_it_keeps_none_of_the_readers_descriptors(cluster):
    ours, theirs = os.pipe()
    name = os.readlink(f"/proc/self/fd/{theirs}")
    _, supervisor, _ = start_reading(cluster, pass_fds=[theirs])
    os.close(ours), os.close(theirs)
    assert name not in [os.readlink(entry) for entry in os.scandir(f"/proc/{supervisor}/fd")]


@pytest.mark.parametrize("mib", [60, 80, 100])
def test_under_ulimit_v_it_says_why_it_cannot_start(cluster, mib):
    if EMULATOR or re.search("address|thread", str(build_option("b_sanitize"))):
        pytest.skip("a sanitizer or an emulator needs more addresses than that")
    read = "feedline", "read", cluster.pipeline_file(counting(5)), "--format", "jsonl"
    reader = cluster.start("sh", "-c", f'ulimit -s 8192; ulimit -v {mib << 10}; exec "$@"', "sh", *read)
    complaint = reader.complaint()
    assert f"`ulimit -v` allows each process {mib} MiB" in complaint and "signal" not in complaint


@pytest.mark.heavy
def test_a_worker_that_never_starts_is_given_up_by_the_owners_timeout(cluster):
    stuck = [f"--worker-command={word}" for word in ("sh", "-c", "sleep 1000")]
    up = cluster.start("feedline", "up", "--listen=127.0.0.1:0", "--owners-timeout=11", *stuck)
    assert "worker 1 is not ready after 11 s" in up.complaint()
