"""`feedline status`: the measurements, the verdict and the workers wanted."""

import os
import pty
import re
import signal
import socket
import time

import numpy as np
import pytest
from clusters import (
    LONG_PATIENCE,
    PATIENCE,
    TROUBLE,
    batch,
    counting,
    pipeline,
    servers_of,
    trouble,
    wait_until,
)
from operating import AWKWARD_NAME, await_status, sleeping, status_of, trainer
from PIL import Image
from streams import live
from wiretap import Wiretap


def test_an_idle_cluster_wants_no_worker(cluster):
    cluster.up("--threads", 3, "--tag", "near")
    verdict, totals, _, _, worker = cluster.feedline("status").rest()
    assert (verdict, totals) == ("no trainer is reading", "1 worker, 0 trainers, 0 samples/s, 0% waiting")
    assert re.fullmatch(r"127.0.0.1:\d+ +alive +3 +0% \.+  near", worker)
    assert cluster.state()["status"]["workers_wanted"] == 0


def test_totals_are_exact_over_epochs_and_ranks(cluster):
    cluster.up()
    (cluster.folder / "rows.jsonl").write_text('{"n": 1}\n' * 40 + "broken\n")
    source = {"type": "jsonl", "files": ["rows.jsonl"], "fields": {"n": {"dtype": "int64"}}}
    definition = pipeline(source, batch(4), on_error="skip")
    flags = "--world-size", 2, "--epochs", 3, "--job", "two ranks", "--step-time", 0.03
    for reader in [cluster.reader(definition, "--rank", rank, *flags) for rank in (0, 1)]:
        reader.rest()
    jobs = status_of(cluster)["jobs"]
    assert sum(job["samples"] for job in jobs) == 120
    assert {(job["state"], job["skipped"], job["limit"]) for job in jobs} == {("finished", 3, "idle")}


def test_names_and_errors_stay_text_in_the_terminal_and_the_log(cluster):
    dispatcher, _ = cluster.dispatcher(), cluster.worker()
    (cluster.folder / "a\nfeedline-dispatcher: b\x1b[2J").write_text("broken\n")
    source = {"type": "jsonl", "files": ["a*"], "fields": {"n": {"dtype": "int64"}}}
    cluster.reader(pipeline(source), "--job", AWKWARD_NAME).complaint()
    (job,) = await_status(cluster, lambda status: status["jobs"][0]["state"] == "failed")["jobs"]
    assert job["name"] == AWKWARD_NAME
    shown = "\n".join(cluster.feedline("status").rest())
    assert '"} feedline_workers_wanted 999?[2J": failed\n  error ' in shown
    assert "a feedline-dispatcher: b?[2J" in shown
    dispatcher.wait_for_log("a\n  feedline-dispatcher: b?[2J")


def test_a_job_that_no_worker_suits_says_why(cluster):
    cluster.up()
    trainer(cluster, counting(5), 0, "--worker-tag", "gpu")
    status = await_status(cluster, lambda status: status["limit"] == "no_worker")
    assert status["verdict"] == 'no worker has the tag "gpu"'


def test_a_slow_trainer_is_the_limit(cluster):
    cluster.up()
    trainer(cluster, counting(1000, batch(5)), 0.1)
    status = await_status(cluster, lambda status: status["limit"] == "trainers")
    assert status["verdict"] == "trainers are the limit: workers keep up; about 1 is needed, 1 is running"
    assert re.search(r"progress +\d+% .* epoch 0, record \d+ of 1000", str(cluster.feedline("status").rest()))


def test_slow_storage_is_told_from_slow_operators(cluster, store):
    files = [store.put(f"{number}", b"x") for number in range(100)]
    store.script = lambda request, reply: time.sleep(0.05 * (request.method == "GET"))
    cluster.up("--threads", 1)
    source = {"type": "files", "files": files}
    trainer(cluster, pipeline(source), 0)
    status = await_status(cluster, lambda status: status["limit"] == "storage")
    assert re.fullmatch(r"storage is the limit: workers wait for it \d+% of their time", status["verdict"])
    assert status["jobs"][0]["operators"][0]["time_share"] > 0.5


def test_a_slow_network_is_told_from_slow_workers(cluster):
    cluster.dispatcher()
    with Wiretap() as tap:
        tap.bytes_a_second = 4e6
        cluster.worker("--listen", tap.behind, "--advertise", f"127.0.0.1:{tap.port}")
        (cluster.folder / "large").write_bytes(bytes(100_000))
        cheap_and_bulky = pipeline({"type": "files", "files": ["large"] * 3000})
        trainer(cluster, cheap_and_bulky, 0, "--transfer", "tcp", "--prefetch", "2M")
        assert await_status(cluster, lambda status: status["limit"] == "transfer")["workers_wanted"] == 1


def test_a_quiet_stream_is_not_blamed_on_workers(cluster, kinesis):
    kinesis.put(*kinesis.add_shards(1), range(5))
    cluster.up()
    cluster.reader(live())
    await_status(cluster, lambda status: [job["samples"] for job in status["jobs"]] == [5])
    assert await_status(cluster, lambda status: status["limit"] == "stream")["workers_wanted"] == 1


def shares_of(cluster, definition, samples, key="cpu_share"):
    """Each stage's share, by its name and place."""
    cluster.digests(definition, "--take", samples)
    stages = status_of(cluster)["jobs"][-1]["operators"]
    return {(stage["name"], stage["place"]): stage[key] for stage in stages}


def test_operators_get_their_share_of_cpu_time_and_none_for_sleeping(cluster):
    cluster.up(*TROUBLE)
    ops = [trouble(**cost) for cost in ({"compute": 0.003}, {"sleep": 0.002}, {"compute": 0.001})]
    shares = shares_of(cluster, counting(60, "shuffle", *ops), 60)
    assert [place for _, place in shares] == ["source", "ops[1]", "ops[2]", "ops[3]", "output"]
    assert list(shares.values()) == pytest.approx([0, 0.75, 0, 0.25, 0], abs=0.1)


def test_an_operator_that_sleeps_shows_in_the_shares_of_time(cluster):
    cluster.up(*TROUBLE)
    definition = counting(10, trouble(compute=0.0005), trouble(sleep=0.2))
    assert shares_of(cluster, definition, 10, "time_share")["trouble", "ops[1]"] > 0.7


def test_deferred_image_work_is_charged_to_those_that_asked_for_it(cluster):
    cluster.up()
    noise = np.random.default_rng(0).integers(0, 256, (400, 400, 3), np.uint8)
    Image.fromarray(noise).save(cluster.folder / "noise.jpg", quality=95)
    Image.fromarray(noise[:16, :16]).save(cluster.folder / "small.jpg")

    def dearest(file, *ops):
        ops = [{"field": "data", **op} for op in ({"op": "decode_image"}, *ops, {"op": "random_flip"})]
        shares = shares_of(cluster, pipeline({"type": "files", "files": [file] * 16}, *ops), 16)
        return sorted(shares, key=shares.get)[-1][0]

    assert dearest("noise.jpg") == "decode_image"
    # Less in all than makes a worker clear huge pages, which is rightly charged to the output.
    assert dearest("small.jpg", {"op": "resize", "size": [700, 700]}) == "resize"


def settle_at(cluster, needed, samples, condition=lambda status: True, patience=PATIENCE):
    """Waits until, after so many samples, ten statuses in a row want about that many workers and meet the
    condition. A stall of the machine rightly disturbs the estimate, until it has faded."""
    in_a_row = 0

    def has_settled(status):
        nonlocal in_a_row
        is_warm = sum(job["samples"] for job in status["jobs"]) >= samples
        is_right = status["workers_wanted"] == pytest.approx(needed, rel=0.25) and condition(status)
        in_a_row = in_a_row + 1 if is_warm and is_right else 0
        return in_a_row == 10

    return await_status(cluster, has_settled, patience)


# A trainer's step. A busy machine stretches a much shorter one by enough to lower the true demand.
STEP = 0.1


@pytest.mark.parametrize(
    ("needed", "running"),
    [
        (4, 2),
        *(pytest.param(*case, marks=pytest.mark.heavy) for case in [(1, 4), (2, 1), (4, 8), (8, 2), (12, 3)]),
    ],
)
def test_the_workers_wanted_are_those_that_a_known_demand_needs(cluster, needed, running):
    cluster.up(*TROUBLE, "--workers", running, "--threads", 1)
    trainer(cluster, sleeping(STEP, size=needed), STEP)
    status = settle_at(cluster, needed, max(25 * min(needed, running), 50))
    assert status["jobs"][0]["storage_share"] == 0
    if needed > running:
        verdict = f"workers are the limit: about {status['workers_wanted']} are needed, {running} "
        assert status["verdict"].startswith(verdict)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("flags", "needed"),
    [
        ([("--seed", 1), ("--seed", 2)], 8),
        ([("--rank", 0, "--world-size", 2), ("--rank", 1, "--world-size", 2)], 8),
        ([("--job", "pool", "--pool")] * 2, 8),
        ([(), ()], 4),
    ],
    ids=["two jobs", "two ranks", "a pool", "the same work twice"],
)
def test_demands_add_up_unless_the_work_is_shared(cluster, flags, needed):
    cluster.up(*TROUBLE, "--workers", 1, "--threads", 2)
    for own in flags:
        trainer(cluster, sleeping(STEP, size=8), STEP, *own)
    settle_at(cluster, needed, 200)


@pytest.mark.heavy
def test_a_stuck_operator_is_a_stall_and_keeps_the_workers(cluster):
    cluster.dispatcher("--worker-timeout", 300)
    workers = [cluster.worker(*TROUBLE, "--threads", 1) for _ in range(2)]
    trainer(cluster, sleeping(0.02), 0.001, "--timeout", 0)
    await_status(cluster, lambda status: status["limit"] == "workers")
    for worker in workers:
        worker.send_signal(signal.SIGSTOP)
    status = await_status(cluster, lambda status: status["limit"] in ("stalled", "no_worker"))
    assert status["workers_wanted"] == 2


@pytest.mark.heavy
def test_workers_that_a_jobserver_holds_back_count_for_less(cluster):
    """With no token to spare, each gets to run one of its four threads."""
    up = "feedline", "up", "--listen=127.0.0.1:0", "--workers", 4, "--threads", 4, *TROUBLE
    cluster.address = cluster.server("feedline", "jobserver", "--slots", 1, "--", *up).address
    trainer(cluster, sleeping(STEP / 2, size=24), STEP)
    assert settle_at(cluster, 12, 600)["limit"] == "workers"


def test_up_follows_the_demand_within_its_bounds(cluster):
    up = cluster.up(*TROUBLE, "--workers", "1:3", "--scale-down-after", 0.2)
    reader = trainer(cluster, sleeping(0.02), 0.002)
    await_status(cluster, lambda status: status["workers_running"] == 3 and status["workers_wanted"] > 3)
    reader.end()
    wait_until(lambda: len(servers_of(up.pid, "worker")) == 1, "the spare workers' end")
    assert re.findall(r"going from \d to (\d)", up.log)[:2] == ["2", "3"]
    assert "warning" not in up.remarks


def test_up_starts_from_no_worker(cluster):
    cluster.up("--workers", "0:2")
    assert cluster.read(counting(1)) == [{"id": 0}]


@pytest.mark.heavy
def test_up_settles_at_a_known_demand(cluster):
    cluster.up(*TROUBLE, "--workers", "1:16", "--scale-down-after", 2)
    trainer(cluster, sleeping(2 * STEP, size=6), 2 * STEP)

    def has_what_it_wants(status):
        return status["limit"] == "trainers" and status["workers_wanted"] == status["workers_running"]

    settle_at(cluster, 6, 0, has_what_it_wants, LONG_PATIENCE)


def test_watching_redraws_a_terminal_and_outlasts_the_dispatcher(cluster):
    dispatcher = cluster.dispatcher()
    screen, terminal = pty.openpty()
    watcher = cluster.feedline("status", "--watch", "--interval", 0.05, stdout=terminal)
    os.close(terminal)

    def wait_for(text):
        shown = b""
        while text not in shown:
            shown += os.read(screen, 4096)

    wait_for(b"\x1b[H\x1b[K\x1b[?7lno trainer is reading")
    dispatcher.crash()
    wait_for(cluster.address.encode())
    cluster.dispatcher()
    wait_for(b"no trainer is reading")
    watcher.send_signal(signal.SIGINT)
    assert watcher.wait(PATIENCE) == 0
    os.close(screen)


def test_ctrl_c_ends_a_watch_that_waits_for_an_answer(cluster):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        cluster.address = f"127.0.0.1:{silent.getsockname()[1]}"
        watcher = cluster.feedline("status", "--watch")
        with silent.accept()[0]:
            watcher.send_signal(signal.SIGINT)
            assert (watcher.wait(30), watcher.log) == (0, "")  # had it waited, it would have warned


def test_a_workers_probe_passes_only_while_it_has_a_dispatcher(cluster):
    dispatcher, worker = cluster.dispatcher(), cluster.worker()

    def probe():
        return cluster.start("feedline", "status", "--worker", worker.address)

    assert probe().rest() == [f"worker {worker.address} takes work from {cluster.address}"]
    dispatcher.end()
    wait_until(lambda: probe().wait() == 1, "a failed probe")
    assert "is waiting for the dispatcher" in probe().complaint()
