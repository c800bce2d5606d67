"""How elements get from workers to readers, and how readers find and choose workers."""

import json
import os
import resource
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
from clusters import ROOT, batch, column, counting, pipeline, wait_until
from installation import build_program
from wiretap import Wiretap

ITEMS = 6 << 20


@pytest.fixture(scope="module")
def bulk(tmp_path_factory):
    """96 batches of 256 KiB, whose items count up from 0."""
    path = tmp_path_factory.mktemp("bulk") / "items.bin"
    np.arange(ITEMS, dtype=np.int32).tofile(path)
    return pipeline({"type": "tokens", "files": [str(path)], "dtype": "int32", "length": 1 << 14}, batch(4))


def test_shm_and_auto_keep_the_data_off_the_network(cluster, bulk):
    cluster.dispatcher()
    with Wiretap() as tap:
        worker = cluster.worker("--listen", tap.behind, "--advertise", f"127.0.0.1:{tap.port}")
        assert worker.address == f"127.0.0.1:{tap.port}"
        expected = cluster.digests(bulk, "--transfer", "tcp")
        assert len(tap.take()) > 4 * ITEMS
        for transfer in "shm", "auto":
            assert cluster.digests(bulk, "--transfer", transfer) == expected
            assert 0 < len(tap.take()) < 4 * ITEMS / 100


def test_compression_is_off_until_it_is_asked_for(cluster):
    numbers = counting(200_000, batch(10_000))
    cluster.dispatcher()
    with Wiretap() as tap:
        cluster.worker("--listen", tap.behind, "--advertise", f"127.0.0.1:{tap.port}")
        expected = cluster.digests(numbers, "--transfer", "tcp")
        plain = len(tap.take())
        assert cluster.digests(numbers, "--transfer", "tcp", "--compression", "zstd") == expected
        assert len(tap.take()) < plain / 3
        assert plain > 8 * 200_000


def test_kept_elements_stall_nothing_are_private_and_outlive_the_worker(cluster, prefix, bulk):
    program = build_program(prefix, Path(__file__).with_name("hoarder.c"), cluster.folder / "hoarder")
    cluster.dispatcher()
    worker = cluster.worker("--memory", "4M")
    expected = cluster.digests(bulk, "--transfer", "tcp")

    # Two readers of one job map the same blocks.
    hoarder = cluster.start(program, cluster.address, json.dumps(bulk), stdin=subprocess.PIPE)
    assert cluster.digests(bulk, "--transfer", "shm") == expected
    assert hoarder.lines(1) == ["kept 96"]
    assert "/memfd:feedline" in Path(f"/proc/{hoarder.pid}/maps").read_text()
    assert len(cluster.digests(bulk | {"ops": [{"op": "shuffle"}, batch(4)]})) == 96
    worker.crash()
    hoarder.stdin.close()
    assert hoarder.rest() == [f"0 of {ITEMS} changed"]


def shared_mappings(program):
    """The files behind the memory that outlives a process, unless they have no name."""
    rows = [line.split(maxsplit=5) for line in Path(f"/proc/{program.pid}/maps").read_text().splitlines()]
    return {row[5] for row in rows if row[1].endswith("s") or row[-1].startswith(("/dev/shm", "/memfd"))}


def test_shared_memory_has_no_name_to_leave_behind(cluster, bulk):
    cluster.dispatcher()
    worker = cluster.worker()
    reader = cluster.reader(bulk, "--transfer", "shm", "--format", "digest", "--step-time", 60)
    reader.lines(1)
    for program in worker, reader:
        assert {name for name in shared_mappings(program) if "gconv" not in name} == {
            "/memfd:feedline (deleted)"
        }


def in_container(mount):
    """The words that run a command with a mount of its own."""
    words = ["unshare", "--map-root-user", "--mount", "sh", "-c", f'mount {mount} && exec "$@"', "sh"]
    if subprocess.run([*words, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user may not make mount namespaces")
    return words


def test_containers_with_tiny_separate_dev_shm_share_memory(cluster, bulk):
    container = in_container("-t tmpfs -o size=4k tmpfs /dev/shm")
    cluster.dispatcher()
    cluster.server(*container, "feedline-worker", "--dispatcher", cluster.address)
    read = "feedline", "read", cluster.pipeline_file(bulk), "--dispatcher", cluster.address, "--format=digest"
    assert cluster.start(*container, *read, "--transfer=shm").rest() == cluster.digests(
        bulk, "--transfer=tcp"
    )


def test_auto_takes_tcp_to_another_host_and_says_why(cluster):
    (cluster.folder / "boot_id").write_text("another-boot")
    other_host = in_container(f"--bind '{cluster.folder}/boot_id' /proc/sys/kernel/random/boot_id")
    cluster.dispatcher()
    worker = cluster.server(*other_host, "feedline-worker", "--dispatcher", cluster.address)
    reader = cluster.reader(counting(3))
    assert len(reader.rest()) == 3
    assert (
        f"using tcp for worker {worker.address}, in place of shm: the worker is on another host" in reader.log
    )
    cluster.expect_timeout(counting(3), "on another host", "--transfer", "shm")


def test_a_killed_readers_loans_end(cluster, bulk):
    cluster.dispatcher()
    worker = cluster.worker()
    expected = cluster.digests(bulk, "--transfer", "tcp")
    sockets = count_sockets(worker)
    reader = cluster.reader(bulk, "--transfer", "shm", "--format", "digest", "--step-time", 60)
    reader.lines(1)
    reader.crash()
    wait_until(lambda: count_sockets(worker) <= sockets, "the worker to close the reader's sockets")
    assert cluster.digests(bulk, "--transfer", "shm") == expected


def count_sockets(program):
    return sum("socket:" in os.path.realpath(path) for path in Path(f"/proc/{program.pid}/fd").iterdir())


def test_shm_works_with_few_descriptors(cluster, bulk):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))

    cluster.dispatcher(), cluster.worker(preexec_fn=limit)
    expected = cluster.digests(bulk, "--transfer", "tcp")
    assert cluster.digests(bulk, "--transfer", "shm", preexec_fn=limit) == expected


def test_a_c_program_reads_from_a_worker_inside_it(cluster, prefix, bulk):
    source = ROOT / "docs/examples/embedded_worker.c"
    program = build_program(prefix, source, cluster.folder / "embedded", "feedline-worker")
    cluster.dispatcher()
    embedded = cluster.start(program, cluster.address, json.dumps(bulk))
    assert embedded.rest() == ["384 samples"]
    assert embedded.remarks == ""


def test_a_job_uses_only_workers_that_have_all_its_tags(cluster):
    cluster.dispatcher()
    others = cluster.worker(), cluster.worker("--tag", "ssd")
    cluster.worker("--tag", "ssd", "--tag", "zone-a", "--tag", "spot")
    tags = "--worker-tag", "zone-a", "--worker-tag", "ssd"
    assert column(cluster.read(counting(50_000, batch(500)), *tags)) == list(range(50_000))
    assert [cluster.worker_state(other)["splits_computed"] for other in others] == [0, 0]
    cluster.expect_timeout(counting(3), 'no worker has the tag "gpu"', "--worker-tag", "gpu")


def test_an_ipv4_mapped_address_counts_as_loopback(cluster):
    try:
        socket.create_server(("::ffff:127.0.0.2", 0), family=socket.AF_INET6, dualstack_ipv6=True).close()
    except (OSError, ValueError):
        pytest.skip("this machine has no IPv6")
    server = cluster.server("feedline-dispatcher", "--listen", "[::ffff:127.0.0.2]:0")
    port = server.address.rpartition(":")[2]
    assert "reno" in subprocess.check_output(["ss", "-ltni", f"sport = :{port}"], text=True)


@pytest.mark.parametrize("host", ["localhost", "[::1]"])
def test_host_names_and_ipv6(cluster, host):
    try:
        socket.create_server(
            (host.strip("[]"), 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    cluster.address = f"{host}:0"
    cluster.dispatcher()
    worker = cluster.worker("--listen", f"{host}:0")
    assert cluster.address.startswith(f"{host}:") and worker.address.startswith(f"{host}:")
    for transfer in "tcp", "shm":
        assert column(cluster.read(counting(3), "--transfer", transfer)) == [0, 1, 2]


def test_an_advertised_host_keeps_the_port_that_was_bound(cluster):
    cluster.dispatcher()
    worker = cluster.worker("--advertise", "localhost")
    assert worker.address.startswith("localhost:")
    assert [listed["address"] for listed in cluster.state()["workers"]] == [worker.address]
    assert column(cluster.read(counting(3), "--transfer", "tcp")) == [0, 1, 2]


def test_a_wrongly_advertised_worker_is_named_and_passed_over(cluster):
    cluster.dispatcher()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        lost = cluster.worker("--advertise", f"127.0.0.1:{closed.getsockname()[1]}")
        cluster.expect_timeout(counting(3), f"{lost.address}: connection refused")
        cluster.worker()
        assert column(cluster.read(counting(50_000, batch(500)))) == list(range(50_000))
