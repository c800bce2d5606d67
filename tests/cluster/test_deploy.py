"""The files of docs/deploy, against the real Slurm, Kubernetes API server and systemd."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from clusters import BUILD, LONG_PATIENCE, PATIENCE, ROOT, column, counting, wait_until
from installation import output_of
from operating import SERVER_PATH, fetch, free_ports, needs

pytestmark = pytest.mark.heavy

DEPLOY = ROOT / "docs/deploy"

SLURM_CONF = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
MpiDefault=none
MailProg=/bin/true
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=localhost Default=YES State=UP
"""

# Slurm and torchrun listen on every interface, so they get a network that has only loopback. The second
# address is for resolvers that take a machine with none but 127.0.0.1 to have no IPv4.
ONE_NODE = """
set -e
hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo
mkdir state spool
mungekey --create --keyfile munge.key
munged --force --key-file munge.key --socket "$PWD/munge.socket" --pid-file munge.pid --log-file munge.log \\
    --seed-file munge.seed
slurmctld -D >&2 &
slurmd -D >&2 &
until sinfo --noheader --format %t | grep --quiet idle; do sleep 0.2; done
sbatch --wait --output job.log --exclusive "$@"
"""


@needs("slurmctld", "slurmd", "sbatch", "munged", "unshare", "ip")
@pytest.mark.skipif(os.geteuid() != 0, reason="Slurm's daemons need root")
def test_a_model_trains_under_sbatch(cluster):
    pytest.importorskip("torch")
    if not Path("/usr/share/datasets/fashion-mnist").is_dir():
        pytest.skip("needs Debian's dataset-fashion-mnist")
    if not (BUILD / "python/feedline").is_dir():
        pytest.skip("needs a build with -Dpython_in_place")
    isolated = "unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"
    if subprocess.run([*isolated, "true"], check=False).returncode:
        pytest.skip("this machine allows no namespaces")

    (cluster.folder / "slurm.conf").write_text(SLURM_CONF.format(folder=cluster.folder))
    env = {
        "SLURM_CONF": str(cluster.folder / "slurm.conf"),
        "PYTHONPATH": str(BUILD / "python"),
        "PATH": cluster.env["PATH"] + SERVER_PATH,
    }
    torchrun = sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", 2
    job = DEPLOY / "slurm.sh", *torchrun, ROOT / "docs/examples/fashion_mnist.py", "fashion", "--epochs", 1
    slurm = cluster.start(*isolated, "sh", "-c", ONE_NODE, "sh", *job, env=env)
    exit_code = slurm.wait(LONG_PATIENCE)
    log = (cluster.folder / "job.log").read_text()
    assert exit_code == 0, log
    assert float(re.search(r"test accuracy ([\d.]+)", log)[1]) > 0.8
    # The job's own dispatcher counted the training set and the test set.
    assert sorted(re.findall(r"so far +(\d+) samples", log)) == ["10000", "60000"]
    assert re.search(r"127.0.0.1:\d+ +alive +2 ", log)


@pytest.fixture
def kubectl(cluster):
    """Runs kubectl on an API server that has no nodes, and warns of what breaks the strictest pod policy."""
    cluster.env["PATH"] += SERVER_PATH
    clients, peers, api = free_ports(3)
    store, peer = f"http://127.0.0.1:{clients}", f"http://127.0.0.1:{peers}"
    etcd = {
        "listen-client-urls": store,
        "advertise-client-urls": store,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": f"default={peer}",
    }
    output_of("openssl", "genrsa", "-out", cluster.folder / "accounts.key", "2048")
    (cluster.folder / "users.csv").write_text("tester-token,tester,1,system:masters\n")
    server = {
        "etcd-servers": store,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": api,
        "endpoint-reconciler-type": "none",
        "cert-dir": "certificates",
        "token-auth-file": "users.csv",
        "service-account-issuer": "https://localhost",
        "service-account-key-file": "accounts.key",
        "service-account-signing-key-file": "accounts.key",
    }
    for program, flags in (("etcd", etcd), ("kube-apiserver", server)):
        cluster.start(program, *(f"--{name}={value}" for name, value in flags.items()))

    access = f"--server=https://127.0.0.1:{api}", "--token=tester-token", "--kubeconfig=/dev/null"
    trust = "--certificate-authority=certificates/apiserver.crt", "--cache-dir=kubectl"

    def start(*words):
        return cluster.start("kubectl", *access, *trust, "--warnings-as-errors", *words)

    wait_until(lambda: start("get", "--raw=/readyz").wait() == 0, "the API server")
    start("label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted").rest()
    return lambda *words: "\n".join(start(*words).rest())


@needs("etcd", "kube-apiserver", "kubectl")
def test_an_api_server_accepts_the_manifests_and_their_commands_and_probes_work(cluster, kubectl):
    kubectl("create", "secret", "generic", "feedline", "--from-literal=token=a-secret-of-some-length")
    created = kubectl("apply", "--validate=strict", "--filename", DEPLOY / "kubernetes.yaml")
    assert created.count(" created") == 5
    dispatcher, worker = (
        json.loads(kubectl("get", name, "--output=json"))["spec"]["template"]["spec"]["containers"][0]
        for name in ("statefulset/feedline-dispatcher", "deployment/feedline-worker")
    )

    # With no node to run them, the containers' commands run here, on loopback.
    rpc, http, data = map(str, free_ports(3))
    here = {"feedline-dispatcher:": "127.0.0.1:", "0.0.0.0": "127.0.0.1", "$(POD_IP)": "127.0.0.1"}
    here |= {"5050": rpc, "8050": http, "5051": data, "/var/lib/feedline": ".", "/var/cache/": ""}

    def local(command):
        return [re.sub("|".join(map(re.escape, here)), lambda old: here[old[0]], word) for word in command]

    def passes(probe):
        return cluster.start(*local(worker[probe]["exec"]["command"])).wait() == 0

    cluster.env["FEEDLINE_TOKEN"] = "a-secret-of-some-length"
    pod = cluster.start(*local(worker["command"]))
    wait_until(lambda: passes("livenessProbe"), "a live worker")
    assert not passes("readinessProbe")
    cluster.address = cluster.server(*local(dispatcher["command"])).address
    wait_until(lambda: passes("readinessProbe"), "a ready worker")
    assert fetch(f"http://127.0.0.1:{http}" + dispatcher["livenessProbe"]["httpGet"]["path"])[0] == 200
    assert column(cluster.read(counting(3))) == [0, 1, 2]
    pod.terminate()
    assert pod.wait(PATIENCE) == 0


@needs("systemd-analyze")
@pytest.mark.parametrize("name", ["feedline-dispatcher.service", "feedline-worker.service"])
def test_systemd_has_no_complaint_and_the_units_flags_exist(prefix, tmp_path, name):
    unit = (DEPLOY / name).read_text().replace("/usr/local", str(prefix))
    (tmp_path / name).write_text(unit)
    assert output_of("systemd-analyze", "verify", "--man=no", tmp_path / name, stderr=subprocess.STDOUT) == ""
    usage = output_of(prefix / "bin" / name.removesuffix(".service"), "--help")
    assert [flag for flag in re.findall(r"--[\w-]+", unit) if f"  {flag} " not in usage] == []
