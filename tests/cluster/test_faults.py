"""Whatever happens to a worker, the dispatcher or a client, the elements stay the same."""

import random
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from clusters import HELD_BACK, TROUBLE, batch, column, counting, trouble, wait_until

KEEP_MOST = {"op": "filter", "field": "id", "min": 100}


def work(*ops, sleep=0.0):
    return counting(3000, "shuffle", trouble(sleep=sleep, draws=1), *ops, batch(10))


# A small buffer keeps most of the epoch ahead.
PACED = "--prefetch", "64K", "--step-time", 0.001


class Run:
    """A reader some way into its epoch. It cannot reach the end before `finish`, however slow the test."""

    def __init__(self, cluster, *ops, flags=()):
        self.expected = cluster.reader(work(*ops)).rest()
        self.reader = cluster.reader(work(*ops, sleep=0.0002), *PACED, *flags, **HELD_BACK)
        self.seen = self.reader.lines(20)

    def finish(self):
        assert self.seen + self.reader.rest() == self.expected
        return self.reader.remarks


@pytest.mark.parametrize("ops", [[], [KEEP_MOST]], ids=["plain", "filtered"])
@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_losing_a_worker(cluster, fault, ops):
    cluster.dispatcher("--worker-timeout", 2)
    victim, _ = cluster.worker(*TROUBLE), cluster.worker(*TROUBLE)
    run = Run(cluster, *ops)
    victim.send_signal(fault)
    run.finish()


@pytest.mark.parametrize("lost", ["worker", "dispatcher"])
def test_batches_that_the_data_decides_stay_the_same(cluster, lost):
    dispatcher = cluster.dispatcher()
    worker, _ = cluster.worker(*TROUBLE), cluster.worker(*TROUBLE)
    by_length = {"op": "batch_by_length", "field": "id", "budget": 12_000, "window": 100}
    rank = "--rank", 1, "--world-size", 3
    expected = cluster.reader(counting(3000, "shuffle", trouble(draws=1), by_length), *rank).rest()
    slowly = counting(3000, "shuffle", trouble(sleep=0.0002, draws=1), by_length)
    reader = cluster.reader(slowly, *PACED, *rank, **HELD_BACK)
    seen = reader.lines(10)
    (worker if lost == "worker" else dispatcher).crash()
    if lost == "dispatcher":
        cluster.dispatcher()
    assert seen + reader.rest() == expected


def test_a_terminated_worker_drains_and_exits_cleanly(cluster):
    cluster.dispatcher()
    leaving, _ = cluster.worker(*TROUBLE), cluster.worker(*TROUBLE)
    run = Run(cluster)
    leaving.terminate()
    leaving.rest(0)
    assert run.finish() == ""


def test_the_only_worker_restarts_on_its_port(cluster):
    cluster.dispatcher()
    first = cluster.worker(*TROUBLE)
    run = Run(cluster)
    first.crash()
    cluster.worker(*TROUBLE, "--listen", first.address)
    run.finish()
    assert [(w["address"], w["state"]) for w in cluster.state()["workers"]] == [(first.address, "alive")]


def test_a_worker_added_mid_epoch_takes_part(cluster):
    cluster.dispatcher()
    cluster.worker(*TROUBLE, "--threads", 1)
    cluster.reader(counting(10**9, trouble(sleep=0.001), batch(10)), "--format", "summary")
    wait_until(lambda: cluster.state()["tasks"])
    newcomer = cluster.worker(*TROUBLE)
    wait_until(lambda: cluster.worker_state(newcomer)["splits_computed"])


@pytest.mark.parametrize("keeps_database", [True, False])
def test_the_dispatcher_is_killed(cluster, keeps_database):
    dispatcher = cluster.dispatcher()
    cluster.worker(*TROUBLE)
    run = Run(cluster, KEEP_MOST)
    run.reader.send_signal(signal.SIGSTOP)
    dispatcher.crash()
    for path in [] if keeps_database else cluster.folder.glob("dispatcher.db*"):
        path.unlink()
    cluster.dispatcher()
    run.reader.send_signal(signal.SIGCONT)
    assert ("joined epoch 0 again" in run.finish()) != keeps_database


def test_a_frozen_client_is_reaped_and_carries_on(cluster):
    cluster.dispatcher()
    worker = cluster.worker(*TROUBLE)
    run = Run(cluster, flags=["--keep-alive", 0.5])
    run.reader.send_signal(signal.SIGSTOP)
    wait_until(lambda: "reaped" in [iteration["state"] for iteration in cluster.state()["iterations"]])
    wait_until(lambda: cluster.worker_state(worker)["memory_used"] == 0)
    run.reader.send_signal(signal.SIGCONT)
    assert "reaped" in run.finish()


def test_a_worker_without_its_dispatcher_frees_what_nobody_touches(cluster):
    dispatcher = cluster.dispatcher("--worker-timeout", 1)
    worker = cluster.worker()
    reader = cluster.reader(counting(10**9, batch(10)), "--prefetch", "64K", "--step-time", 60)
    reader.lines(1)
    wait_until(lambda: cluster.worker_state(worker)["memory_used"])
    dispatcher.crash()
    reader.crash()
    wait_until(lambda: cluster.worker_state(worker)["memory_used"] == 0)


def test_a_split_that_hangs_goes_to_another_worker_too(cluster):
    cluster.dispatcher()
    stuck = cluster.worker(*TROUBLE, env={"TROUBLE_HANGS": "1"})
    reader = cluster.reader(counting(400, trouble(hang_at=200)))
    seen = reader.lines(1)
    wait_until(lambda: cluster.state()["iterations"][0]["positions_computed"] == 400)
    cluster.worker(*TROUBLE)
    assert len(seen + reader.rest()) == 400
    stuck.crash()


def test_a_terminated_worker_exits_although_its_work_hangs(cluster):
    cluster.dispatcher()
    stuck = cluster.worker(*TROUBLE, "--grace", 0, env={"TROUBLE_HANGS": "1"})
    cluster.reader(counting(1, trouble(hang_at=0))).wait_for_log("to compute positions 0 to 0")
    stuck.terminate()
    assert "does not return" in stuck.complaint(0)


def test_a_record_that_kills_workers_fails_its_iteration_and_not_the_fleet(cluster):
    cluster.dispatcher()
    workers = [cluster.worker(*TROUBLE, "--threads", 1) for _ in range(5)]
    complaint = cluster.reader(counting(100, trouble(crash_at=5))).complaint()
    assert "three workers died" in complaint
    assert "records 0 to 15" in complaint
    assert column(cluster.read(counting(50))) == list(range(50))
    assert sum(worker.poll() is None for worker in workers) == 2


def test_a_paused_job_starves_no_other(cluster):
    (cluster.folder / "large").write_bytes(random.Random(1).randbytes(1 << 20))
    large = {"source": {"type": "files", "files": ["large"] * 200}}
    cluster.dispatcher()
    worker = cluster.worker("--memory", "8M")
    cluster.reader(large, "--format", "digest", "--prefetch", "4M", "--step-time", 60).lines(1)
    wait_until(lambda: cluster.worker_state(worker)["memory_used"] > 2 << 20)
    assert len(cluster.digests(large, "--seed", 1)) == 200


def test_jobs_share_a_worker_fairly(cluster):
    cluster.dispatcher()
    cluster.worker(*TROUBLE, "--threads", 1)
    for seed in (1, 2):
        cluster.reader(counting(10**9, trouble(sleep=0.0005)), "--format", "summary", "--seed", seed)

    def computed():
        return [iteration["positions_computed"] for iteration in cluster.state()["iterations"]]

    before = wait_until(lambda: len(counts := computed()) == 2 and min(counts) > 100 and counts)
    after = wait_until(lambda: sum(counts := computed()) > sum(before) + 1500 and counts)
    shares = [late - early for early, late in zip(before, after, strict=True)]
    assert min(shares) > 0.25 * sum(shares)


@pytest.mark.parametrize("change", ["rewritten", "removed"])
def test_a_file_that_changes_mid_run_is_named(cluster, change):
    for number in range(300):
        (cluster.folder / f"{number:03}.bin").write_bytes(bytes(30_000))
    files = {"source": {"type": "files", "files": ["*.bin"]}, "on_error": "skip"}
    reader = cluster.reader(files, *PACED)  # a few lines fill its pipe
    reader.lines(1)
    last = cluster.folder / "299.bin"
    last.write_bytes(b"other") if change == "rewritten" else last.unlink()
    assert "299.bin" in reader.complaint()


@pytest.mark.parametrize(
    "seed", [1, pytest.param(2, marks=pytest.mark.heavy), pytest.param(3, marks=pytest.mark.heavy)]
)
def test_chaos(cluster, seed):
    chance = random.Random(seed)
    dispatcher = cluster.dispatcher("--worker-timeout", 1)
    workers = [cluster.worker(*TROUBLE) for _ in range(3)]
    flags = "--world-size", 2, "--keep-alive", 1, "--epochs", 2, "--format", "digest"
    expected = [cluster.digests(work(KEEP_MOST), "--rank", rank, *flags) for rank in (0, 1)]
    ranks = [cluster.reader(work(KEEP_MOST, sleep=0.0002), "--rank", rank, *flags, *PACED) for rank in (0, 1)]
    seen = [[], []]
    while len(seen[0]) + 20 < len(expected[0]):
        for lines, rank in zip(seen, ranks, strict=True):
            lines += rank.lines(20)
        frozen = chance.choice(ranks)
        frozen.send_signal(signal.SIGSTOP)
        harm = chance.choice([signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM, "dispatcher", "database"])
        if harm in ("dispatcher", "database"):
            dispatcher.crash()
            for path in cluster.folder.glob("dispatcher.db*") if harm == "database" else []:
                path.unlink()
            dispatcher = cluster.dispatcher("--worker-timeout", 1)
        else:
            workers.pop(chance.randrange(3)).send_signal(harm)
            workers.append(cluster.worker(*TROUBLE))
        frozen.send_signal(signal.SIGCONT)
    assert [lines + rank.rest() for lines, rank in zip(seen, ranks, strict=True)] == expected


def test_a_running_client_outlasts_a_dispatcher_that_turns_it_away(cluster):
    dispatcher = cluster.dispatcher()
    cluster.worker(*TROUBLE)
    run = Run(cluster)
    run.reader.send_signal(signal.SIGSTOP)
    dispatcher.crash()
    misconfigured = cluster.dispatcher(env={"FEEDLINE_TOKEN": "not what the others have"})
    run.reader.send_signal(signal.SIGCONT)
    with ThreadPoolExecutor() as threads:
        finished = threads.submit(run.finish)
        run.reader.wait_for_log("its token differs")
        misconfigured.crash()
        cluster.dispatcher()
        finished.result()
