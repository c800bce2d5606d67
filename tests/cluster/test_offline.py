"""A machine whose only network is loopback."""

import subprocess

import pytest
from clusters import counting

OFFLINE = "unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"


def test_a_private_cluster_needs_only_loopback(cluster):
    if subprocess.run([*OFFLINE, "true"], capture_output=True).returncode:
        pytest.skip("this user may not make a network namespace")
    path = cluster.pipeline_file(counting(3))
    reader = cluster.start(*OFFLINE, "feedline", "read", path, "--workers", 1, "--format", "digest")
    assert len(reader.rest()) == 3
