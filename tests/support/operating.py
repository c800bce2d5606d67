"""What the tests of the status, the pages and the deployments share."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import urllib.error
import urllib.request

import pytest
from clusters import PATIENCE, ROOT, batch, counting, trouble, wait_until

ENDLESS = 10**9
AWKWARD_NAME = '<img src=x onerror="alert(1)"> \\ "}\nfeedline_workers_wanted 999\x1b[2J'

# To add to PATH, for the servers that the heavy tests run.
SERVER_PATH = f":/usr/sbin:{ROOT}/.venv/operations/bin"


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name, path=os.environ["PATH"] + SERVER_PATH)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def sleeping(seconds, size=2):
    """A pipeline whose samples take a known time, and no core. The workers need `TROUBLE`."""
    return counting(ENDLESS, trouble(sleep=seconds), batch(size))


def trainer(cluster, definition, step_time, *flags, **options):
    flags = "--step-time", step_time, "--epochs", ENDLESS, *flags
    return cluster.feedline("read", definition, *flags, stdout=subprocess.DEVNULL, **options)


def status_of(cluster, **options):
    return json.loads(cluster.feedline("status", "--format", "json", **options).rest()[0])


def await_status(cluster, condition, patience=PATIENCE):
    """The first status that meets the condition."""
    watcher = cluster.feedline("status", "--watch", "--interval", 0.1, "--format", "json")
    seen = []

    def is_met():
        seen[:] = map(json.loads, watcher.lines(1))
        return condition(seen[0])

    try:
        wait_until(is_met, "the status", patience)
    except AssertionError as failure:
        raise AssertionError(f"{failure}: the last was {seen}") from None
    watcher.end()
    return seen[0]


def url_of(server):
    """Of a dispatcher or an `up` that was given --http."""
    return re.search(r"the dashboard is at (\S+)", server.log)[1]


def fetch(url, method="GET", context=None, **headers):
    """The code, the headers and the text."""
    request = urllib.request.Request(url, headers=headers, method=method)
    try:
        reply = urllib.request.urlopen(request, timeout=30, context=context)
    except urllib.error.HTTPError as refusal:
        reply = refusal
    with reply:
        return reply.status, reply.headers, reply.read().decode()


def free_ports(count):
    """For servers that cannot choose their own."""
    with contextlib.ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]
