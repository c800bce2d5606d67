"""`distributed=True`. In the quick tests, torch.distributed has a stand-in, with a store of files."""

import contextlib
import json
import os
import pickle
import signal
import socket
import subprocess
import sys
from pathlib import Path

import feedline as fl
import pytest
from clusters import LONG_PATIENCE, has_ended, wait_until
from namespaces import Network

STAND_IN = """
import json, os, pathlib, sys, time, types
import feedline as fl

class Store:
    def path(self, key):
        return pathlib.Path("store-" + key.replace("/", "-"))
    def add(self, key, _):
        try:
            return self.path(key).touch(exist_ok=False) or 1
        except FileExistsError:
            return 2
    def set(self, key, value):
        pathlib.Path(f"draft{os.getpid()}").write_text(value)
        os.rename(f"draft{os.getpid()}", self.path(key))
    def wait(self, keys, _):
        while not self.path(keys[0]).exists():
            time.sleep(0.01)
    def get(self, key):
        return self.path(key).read_bytes()

def start_group():
    sys.modules["torch.distributed"] = types.SimpleNamespace(
        is_available=lambda: True, is_initialized=lambda: True,
        get_rank=lambda: int(os.environ["PLACE"]), get_world_size=lambda: 2,
        distributed_c10d=types.SimpleNamespace(_get_default_store=Store))
"""

# A class of the script's own is pickled differently by every process.
MARKED = """
import json, os, sys, numpy, feedline as fl

class Marked:
    def __init__(self):
        self.large = numpy.arange(100_000)
    def __len__(self):
        return 400
    def __getitem__(self, at):
        with open("calls", "a") as calls:
            print(at, file=calls)
        return {"id": self.large[at], "pid": os.getpid()}

dataset = fl.from_indexable(Marked()).batch(10)

def report(batches):
    batches = list(batches)
    columns = {name: [int(it) for batch in batches for it in batch[name]] for name in ("id", "pid")}
    print(json.dumps(columns), flush=True)
"""


def start_rank(cluster, rank, text, **options):
    env = {"PLACE": str(rank), "MASTER_ADDR": "127.0.0.1", "JOB": str(cluster.folder)}
    return cluster.script(STAND_IN + MARKED + text, env=env, stdin=subprocess.PIPE, **options)


def result(rank):
    return json.loads(rank.lines(1)[0])


def go_on(rank):
    rank.stdin.close()


def job_processes(cluster):
    """All that ranks started, however far from them."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"JOB={cluster.folder}\0".encode() in (process / "environ").read_bytes():
                found.append(int(process.name))
    return [pid for pid in found if not has_ended(pid)]


def test_ranks_share_workers_and_work_is_done_once(cluster):
    script = """
loader = fl.Loader(dataset, distributed=True, workers=1, epochs=1)
start_group()
batches = iter(loader)
report([next(batches)])
sys.stdin.read()
report(batches)
another = fl.range(20).map(lambda it: {**it, "pid": os.getpid()}).batch(10)
report(fl.Loader(another, distributed=True, workers=1))
"""
    ranks = [start_rank(cluster, rank, script) for rank in range(2)]
    results = [result(rank) for rank in ranks]
    list(map(go_on, ranks))
    results += [result(rank) for rank in ranks]
    assert sorted(number for it in results for number in it["id"]) == list(range(400))
    assert sorted(map(int, (cluster.folder / "calls").read_text().split())) == list(range(400))
    results += [result(rank) for rank in ranks]
    assert len({pid for it in results for pid in it["pid"]}) == 1
    wait_until(lambda: not job_processes(cluster), "the cluster's end")
    assert [rank.log for rank in ranks if "warning" in rank.remarks] == []


@pytest.mark.parametrize("ending", [signal.SIGKILL, None])
def test_the_cluster_outlives_its_first_rank_and_ends_with_the_last(cluster, ending):
    script = """
start_group()
loader = fl.Loader(dataset, distributed=True, workers=1)
report(loader)
sys.stdin.read()
loader.set_epoch(5)
report(loader)
"""
    first = start_rank(cluster, 0, script)
    worker = set(result(first)["pid"])
    second = start_rank(cluster, 1, script + "time.sleep(1000)")
    wanted = result(second)
    os.killpg(first.pid, ending) if ending else go_on(first)
    first.wait()
    go_on(second)
    assert result(second) == wanted and set(wanted["pid"]) == worker
    second.crash()
    wait_until(lambda: not job_processes(cluster), "the cluster's end")


def test_a_job_that_is_killed_while_its_workers_start_leaves_nothing(cluster):
    slow = "import sys, time; time.sleep(1000 * ('any' in sys.orig_argv))"
    (cluster.folder / "sitecustomize.py").write_text(slow)
    cluster.env["PYTHONPATH"] += f":{cluster.folder}"
    rank = start_rank(cluster, 0, "start_group(); fl.Loader(dataset, distributed=True, workers=1)")
    wait_until(lambda: len(job_processes(cluster)) >= 7)  # the rank; twice a keeper, an `up` and a server
    rank.crash()
    wait_until(lambda: not job_processes(cluster), "the cluster's end")


def test_a_rank_that_comes_after_all_others_have_gone_still_gets_its_data(cluster):
    script = "start_group(); report(fl.Loader(dataset, distributed=True, workers=1))"
    first = result(start_rank(cluster, 0, script))
    wait_until(lambda: not job_processes(cluster), "the cluster's end")
    assert sorted(first["id"] + result(start_rank(cluster, 1, script))["id"]) == list(range(400))


def test_ranks_that_are_bound_to_cores_each_bring_theirs(cluster):
    if len(cores := sorted(os.sched_getaffinity(0))) < 2:
        pytest.skip("needs two cores")
    script = """
os.sched_setaffinity(0, {%d})
start_group()
loader = fl.Loader(dataset, distributed=True)
print(flush=True)
sys.stdin.read()
"""
    for rank in range(2):
        start_rank(cluster, rank, script % cores[rank]).lines(1)
    commands = {pid: Path(f"/proc/{pid}/cmdline").read_bytes() for pid in job_processes(cluster)}
    workers = [pid for pid, command in commands.items() if b"--dispatcher=" in command]
    assert sorted(sorted(os.sched_getaffinity(pid)) for pid in workers) == [[core] for core in cores[:2]]


def test_outsiders_get_neither_the_token_nor_data(cluster):
    script = """
start_group()
loader = fl.Loader(fl.range(4), distributed=True)
print(*[it.address for it in fl._clusters._job_cluster._memberships.values()], flush=True)
sys.stdin.read()
print(len(list(loader)))
"""
    rank = start_rank(cluster, 0, script)
    (dispatcher,) = rank.lines(1)
    assert dispatcher.startswith("127.0.0.1:")
    with pytest.raises(fl.DeniedError), fl.Loader(fl.range(4), dispatcher=dispatcher) as loader:
        list(loader)
    (head,) = (json.loads(path.read_text()) for path in cluster.folder.glob("store-*-0"))
    ticket = Path(head["ticket_file"]).read_text()
    assert ticket not in json.dumps(head)
    used, unknown, guessed = (ticket, 0), (ticket, 2), ("guess", 1)
    greetings = [
        json.dumps({"secret": it, "rank": number, "place": ""}) for it, number in (used, unknown, guessed)
    ]
    for greeting in *greetings, "[", "[]", "x" * 100_000:
        with (
            socket.create_connection((head["host"], head["port"])) as outsider,
            contextlib.suppress(ConnectionError),
        ):
            outsider.sendall(greeting.encode() + b"\n")
            assert outsider.recv(1) == b""
    go_on(rank)
    assert rank.rest() == ["2"] and "Traceback" not in rank.log


def test_a_loader_that_was_moved_and_read_before_the_group_started_goes_on_from_there(cluster, open_loader):
    with open_loader(fl.range(40).batch(5), take=2) as stopped:
        list(stopped)
    script = f"""
loader = fl.Loader(fl.range(40).batch(5), distributed=True)
loader.load_state_dict({stopped.state_dict()})
print(len(loader), next(iter(loader))["id"][0])
start_group()
print(len(loader), *[batch["id"][0] for batch in loader])
"""
    assert start_rank(cluster, 1, script).rest() == ["8 10", "4 15 25 35"]


def test_a_loader_that_has_not_read_can_go_to_a_spawned_rank():
    with fl.Loader(fl.range(9).shuffle().batch(9), distributed=True, seed=4) as loader:
        loader.set_epoch(3)
        with pickle.loads(pickle.dumps(loader)) as copy:
            assert (copy.epoch, next(iter(copy))["id"].tolist()) == (3, next(iter(loader))["id"].tolist())
        with pytest.raises(TypeError, match="pickled"):
            pickle.dumps(loader)


def test_a_loader_without_ranks_is_refused_once_a_group_has_started(cluster):
    rank = start_rank(cluster, 0, "loader = fl.Loader(fl.range(4)); start_group(); list(loader)")
    assert "pass distributed=True" in rank.complaint()


@pytest.mark.heavy
def test_the_ranks_of_jax(cluster):
    pytest.importorskip("jax")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    script = f"""
import jax
loader = fl.Loader(dataset, distributed=True, workers=1, output="jax")
jax.distributed.initialize("{address}", 2, int(os.environ["PLACE"]), coordinator_bind_address="{address}",
                           cluster_detection_method="deactivate")
batches = list(loader)
jax.distributed.shutdown()
report(batches)
"""
    cluster.env |= {"JAX_PLATFORMS": "cpu", "JAX_CPU_COLLECTIVES_IMPLEMENTATION": "gloo"}
    ranks = [start_rank(cluster, rank, script, patience=LONG_PATIENCE) for rank in range(2)]
    first, second = (json.loads(rank.rest()[-1]) for rank in ranks)
    assert sorted(first["id"] + second["id"]) == list(range(400)) and second["id"][0] == 10
    assert len({*first["pid"], *second["pid"]}) == 1


ON_TWO_HOSTS = """
import signal, torch.distributed

loader = fl.Loader(dataset, distributed=True, workers=1, epochs=1)
torch.distributed.init_process_group("gloo")
len(loader), torch.distributed.barrier()
batches = []
for batch in loader:
    batches.append(batch)
    torch.distributed.barrier()
    if len(batches) == int(os.environ["LAST_STEP"]):
        os.kill(os.getpid(), signal.SIGKILL)
report(batches)
"""


@pytest.mark.heavy
@pytest.mark.parametrize("kills", [False, True])
def test_torchrun_on_two_hosts(cluster, kills):
    pytest.importorskip("torch")
    addresses = {"head": "10.77.0.1", "other": "10.77.0.2"}
    network = Network(cluster, addresses)
    slow = MARKED.replace("        with open(", "        __import__('time').sleep(0.01)\n        with open(")
    (cluster.folder / "train.py").write_text(slow + ON_TWO_HOSTS)

    def start(number, host):
        torchrun = sys.executable, "-m", "torch.distributed.run", "--nnodes=2", f"--node-rank={number}"
        where = f"--master-addr={addresses['head']}", f"--local-addr={addresses[host]}"
        last_step = "5" if kills and not number else "0"
        env = {"GLOO_SOCKET_IFNAME": "eth0", "JOB": str(cluster.folder), "LAST_STEP": last_step}
        return cluster.start(*network.enter(host), *torchrun, *where, "train.py", env=env)

    hosts = [start(number, host) for number, host in enumerate(addresses)]
    assert [host.wait(LONG_PATIENCE) for host in hosts] == [int(kills)] * 2, [host.log for host in hosts]
    wait_until(lambda: not job_processes(cluster), "the cluster's end")
    if not kills:
        first, second = map(result, hosts)
        assert sorted(first["id"] + second["id"]) == list(range(400))
        assert len({*first["pid"], *second["pid"]}) == 2
        assert len((cluster.folder / "calls").read_text().split()) < 600  # a slow split may be done twice


@pytest.mark.parametrize(
    ("env", "wanted"),
    [
        ({"MASTER_ADDR": "10.77.0.1"}, "10.77.0.2"),
        ({"MASTER_ADDR": "127.0.1.1", "LOCAL_WORLD_SIZE": "1"}, "10.77.0.2"),  # as a master may call itself
        ({"MASTER_ADDR": "10.77.0.1", "LOCAL_WORLD_SIZE": "2"}, "127.0.0.1"),
    ],
)
def test_the_cluster_listens_where_other_hosts_reach_it(cluster, env, wanted):
    network = Network(cluster, {"host": "10.77.0.2"})
    script = "start_group(); print(len(fl.Loader(fl.range(4), distributed=True)))"
    rank = cluster.start(
        *network.enter("host"), sys.executable, "-c", STAND_IN + script, env=env | {"PLACE": "0"}
    )
    assert rank.rest() == ["2"]
    assert [json.loads(path.read_text())["host"] for path in cluster.folder.glob("store-*-0")] == [wanted]
