"""Trainers and Python workers as processes: signals, forks, crashes and permissions."""

import os
import re
import signal
import sys
import threading
import time

import feedline as fl
import numpy as np
import pytest
from clusters import children_of, has_ended, wait_until

MODULE = """
from os import getcwd
import json
def double(sample): return {"id": sample["id"] * 2}
"""


def ids(loader):
    with loader:
        return [int(sample["id"]) for sample in loader]


def test_ctrl_c_ends_a_wait_that_has_said_what_it_is_for(cluster):
    cluster.dispatcher()
    trainer = cluster.script(f"list(fl.Loader(fl.range(5), dispatcher={cluster.address!r}))")
    trainer.wait_for_log("worker")
    trainer.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in trainer.complaint(-signal.SIGINT)


def test_ctrl_c_ends_a_private_cluster_that_is_stuck_in_user_code(cluster):
    trainer = cluster.script("""
import os
def stuck(sample):
    print("stuck in", os.getpid(), flush=True)
    sum(range(10**15))
with fl.Loader(fl.range(1).map(stuck), workers=1) as loader:
    list(loader)
""")
    worker = wait_until(lambda: re.search(r"stuck in (\d+)\n", trainer.log))[1]
    trainer.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in trainer.complaint(-signal.SIGINT) and has_ended(int(worker))


def test_ctrl_c_ends_the_wait_for_a_private_cluster_to_start(cluster):
    (cluster.folder / "slow").mkdir()
    (cluster.folder / "slow/sitecustomize.py").write_text(
        "import os, time; print('stuck in', os.getpid(), flush=True); time.sleep(600)"
    )
    trainer = cluster.script(
        "import os; os.environ['PYTHONPATH'] = 'slow'; fl.Loader(fl.range(1).map(print))"
    )
    worker = wait_until(lambda: re.search(r"stuck in (\d+)\n", trainer.log))[1]
    trainer.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in trainer.complaint(-signal.SIGINT)
    wait_until(lambda: has_ended(int(worker)))


def test_a_daemon_thread_that_still_reads_ends_quietly_with_the_interpreter(cluster):
    trainer = cluster.script("""
import threading
loader, reads = fl.Loader(fl.range(10**12).batch(1000)), threading.Event()
threading.Thread(target=lambda: any(reads.set() for batch in loader), daemon=True).start()
reads.wait()
""")
    assert trainer.rest() == [] and "Traceback" not in trainer.log


def test_a_signal_that_lands_on_a_thread_of_user_code_drains_the_worker(cluster):
    def interrupt(sample):
        signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
        return sample

    cluster.dispatcher()
    worker = cluster.python_worker("--allow-code", "--threads", 1)
    assert ids(fl.Loader(fl.range(1).map(interrupt), dispatcher=cluster.address, epochs=1)) == [0]
    assert worker.rest() == [] and "starting another" not in worker.log


def test_other_threads_run_save_and_close_during_a_wait(cluster):
    cluster.dispatcher()
    loader, states = fl.Loader(fl.range(5), dispatcher=cluster.address, timeout=0), []
    closer = threading.Timer(0.1, lambda: (states.append(loader.state_dict()), loader.close()))
    closer.start()
    with pytest.raises(fl.CancelledError):
        next(iter(loader))
    closer.join()
    assert len(states) == 1


def test_a_forked_child_gets_an_error_and_leaves_the_parent_alone(cluster):
    trainer = cluster.script("""
import os, sys
loader = fl.Loader(fl.range(100).batch(10), workers=1, checkpoint="at.json")
batches = iter(loader)
kept = next(batches)
if os.fork() == 0:
    for use in (lambda: next(batches), loader.state_dict, lambda: list(fl.Loader(fl.range(1), workers=1))):
        try:
            use()
        except fl.Error as error:
            print("fork" in str(error))
    print(kept.pop("id").sum())
    loader.close()
    sys.exit(0)
print(os.wait()[1], os.path.exists("at.json"), sum(batch["id"].sum() for batch in batches))
""")
    assert trainer.rest() == ["True", "True", "True", "45", "0 False 4905"]


def test_a_private_cluster_runs_a_scripts_code_and_dies_with_it(cluster):
    (cluster.folder / "elsewhere").mkdir()
    (cluster.folder / "elsewhere/helpers.py").write_text(MODULE)
    trainer = cluster.script("""
import os, sys, threading, time
sys.path.append("elsewhere")
import helpers
def tell(sample):
    print("a worker's print")
    return {"id": sample["id"], "pid": os.getpid(), "threads": os.environ["OMP_NUM_THREADS"]}
made = []
maker = threading.Thread(target=lambda: made.append(fl.Loader(fl.range(4, 5).map(helpers.double).map(tell))))
maker.start(), maker.join()
(sample,) = made[0]
print(sample["id"], sample["threads"], sample["pid"], flush=True)
time.sleep(600)
""")
    number, threads, worker = trainer.lines(1)[0].split()
    assert (number, threads) == ("8", "1") and "a worker's print" in trainer.log
    trainer.crash()
    wait_until(lambda: has_ended(int(worker)))


def test_a_private_cluster_keeps_no_block_that_its_trainer_has_used():
    def costly(sample):
        time.sleep(0.003)
        with open("/proc/self/status") as status:
            shared_kib = int(re.search(r"RssShmem:\s+(\d+)", status.read())[1])
        return {"bulk": np.ones(1 << 17, np.uint8), "shared_kib": shared_kib}

    with fl.Loader(fl.range(512).map(costly).batch(8), workers=1, prefetch="4M") as loader:
        peak_kib = max(batch["shared_kib"].max() for batch in loader)
    assert 0 < peak_kib < 512 * 128 / 2


def test_a_spawned_trainers_functions_travel(cluster):
    trainer = cluster.script("""
import multiprocessing
class Rows(list): pass
def negate(number): return -number
def train(): print([int(it) for it in fl.Loader(fl.from_indexable(Rows([1, 2])).map(negate), workers=1)])
if __name__ == "__main__":
    multiprocessing.get_context("spawn").Process(target=train).start()
""")
    assert trainer.rest() == ["[-1, -2]"]


def test_trainers_load_neither_the_workers_library_nor_frameworks(cluster):
    trainer = cluster.script("""
import sys
fl.range(1).map(print)
print("libfeedline-worker" in open("/proc/self/maps").read(), {"torch", "jax", "pyarrow"} & set(sys.modules))
""")
    assert trainer.rest() == ["False set()"]


def test_a_worker_runs_only_what_its_flags_cover(cluster):
    (cluster.folder / "helpers.py").write_text(MODULE)
    cluster.dispatcher()
    cluster.worker()
    cluster.python_worker("--import", "helpers", "--threads", 1)

    def read(function, **options):
        return ids(fl.Loader(fl.range(3).map(function), dispatcher=cluster.address, **options))

    def complaint_about_code():
        with pytest.raises(fl.UnavailableError) as caught:
            read(lambda sample: sample, timeout=0.3)
        return "--allow-code" in str(caught.value)  # on a busy machine, time may run out before that is known

    assert read("helpers:double") == [0, 2, 4]
    for name in (
        "json:dumps",
        "helpers:getcwd",
        "helpers:json.dumps",
        "helpers:double.__call__",
        "helpers2:f",
    ):
        with pytest.raises(fl.DeniedError, match="--import"):
            read(name)
    wait_until(complaint_about_code)
    cluster.python_worker("--allow-code", "--threads", 1)
    assert read(lambda sample: sample) == [0, 1, 2]


def test_a_crashed_process_is_replaced_and_nothing_is_lost(cluster):
    def crash_once(sample, marker=cluster.folder / "crashed"):
        if sample["id"] == 30 and not marker.exists():
            marker.touch()
            os._exit(1)
        return sample

    cluster.dispatcher()
    worker = cluster.python_worker("--allow-code", "--processes", 1)
    assert ids(fl.Loader(fl.range(50).map(crash_once), dispatcher=cluster.address)) == list(range(50))
    assert "starting another" in worker.log


def test_a_process_that_is_stuck_in_abandoned_work_is_replaced(cluster):
    cluster.dispatcher()
    worker = cluster.python_worker("--allow-code", "--processes", 1, "--threads", 1, "--stuck-timeout", 0.1)
    hanging = fl.range(1).map(lambda sample: time.sleep(1e6))
    with pytest.raises(fl.Error, match=r"split timeout of 0\.1 s .* record 0"):
        ids(fl.Loader(hanging, dispatcher=cluster.address, split_timeout=0.1))
    assert ids(fl.Loader(fl.range(5), dispatcher=cluster.address)) == list(range(5))
    assert "makes way for another" in worker.log


def test_a_process_that_is_slow_to_import_is_not_taken_for_stuck(cluster):
    def worker_id(sample):
        if os.environ.pop("IMPORTS_SLOWLY", None):
            time.sleep(3)
        time.sleep(0.002)
        return {"pid": os.getpid()}

    cluster.dispatcher()
    flags = "--allow-code", "--processes", 1, "--threads", 1, "--stuck-timeout", 1
    cluster.python_worker(*flags)
    with fl.Loader(fl.range(10**6).map(worker_id).batch(10), dispatcher=cluster.address) as loader:
        batches = iter(loader)
        first = next(batches)["pid"][0]
        slow = cluster.python_worker(*flags, env={"IMPORTS_SLOWLY": "1"})
        while (next(batches)["pid"] == first).all():
            assert "makes way for another" not in slow.log
    assert "makes way for another" not in slow.log


def test_a_worker_with_other_code_is_left_out(cluster, caplog):
    cluster.dispatcher()
    workers = []
    for factor in 2, 3:
        (cluster.folder / str(factor)).mkdir()
        (cluster.folder / f"{factor}/steps.py").write_text(MODULE.replace("* 2", f"* {factor}"))
        flags = "--import", "steps", "--processes", 1, "--threads", 1
        workers.append(cluster.python_worker(*flags, cwd=cluster.folder / str(factor)))

    def read_until_named():
        """A worker that is slow to import may be hedged before it has failed."""
        got = ids(fl.Loader(fl.range(3000).map("steps:double"), dispatcher=cluster.address))
        assert got == [number * got[1] for number in range(3000)]
        odd = workers[3 - got[1]]
        return re.search(f"worker {odd.address} is left out.*another version of .*steps", caplog.text)

    wait_until(read_until_named)


@pytest.mark.parametrize(("how", "exit_code"), [(signal.SIGTERM, 0), (signal.SIGKILL, -signal.SIGKILL)])
def test_the_processes_end_with_their_supervisor(cluster, how, exit_code):
    (cluster.folder / "threaded.py").write_text(
        "import threading, time; threading.Thread(target=time.sleep, args=[600]).start(); print('imported')"
    )
    cluster.dispatcher()
    worker = cluster.python_worker("--threads", 2, "--import", "threaded", "--tag", "a")
    assert worker.lines(1)[0].startswith("listening on ")
    processes = children_of(worker.pid)
    assert len(processes) == len(cluster.state()["workers"]) == 2
    worker.send_signal(how)
    assert worker.rest(exit_code) == []
    wait_until(lambda: all(map(has_ended, processes)))


@pytest.mark.parametrize(
    ("flags", "exit_code", "complaint"),
    [
        (["--tags", "a"], 2, "--tag"),
        (["--threads", 0], 2, "--threads"),
        (["--memory", "much"], 2, "--memory"),
        (["--import", "absent"], 1, "cannot import absent"),
    ],
)
def test_a_worker_that_cannot_start_says_why(cluster, flags, exit_code, complaint):
    cluster.dispatcher()
    worker = cluster.start(sys.executable, "-m", "feedline.worker", "--dispatcher", cluster.address, *flags)
    assert complaint in worker.complaint(exit_code)
