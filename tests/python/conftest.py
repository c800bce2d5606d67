"""These tests import the package from the build: `./dev test` lays it out in BUILD/python."""

import os
import sys

import pytest
from clusters import BUILD, LONG_PATIENCE, PROGRAM_FOLDERS, Cluster

PACKAGE = BUILD / "python"
if PACKAGE.is_dir():
    sys.path.insert(0, str(PACKAGE))


class PythonCluster(Cluster):
    def __init__(self, folder):
        super().__init__(folder)
        self.env["PYTHONPATH"] = str(PACKAGE)

    def python_worker(self, *flags, **options):
        command = sys.executable, "-m", "feedline.worker", "--dispatcher", self.address
        return self.server(*command, *flags, **options)

    def train(self, *words, ranks=None, env=None, **options):
        """Starts Python on a program that imports a framework: under torchrun, if it has `ranks`."""
        torchrun = "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"
        words = (*torchrun, f"--nproc-per-node={ranks}", *words) if ranks else words
        # PyTorch's threads spin while they wait for one another, which on a busy machine takes minutes.
        env = {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"} | (env or {})
        return self.start(sys.executable, *words, env=env, patience=LONG_PATIENCE, **options)

    def script(self, text, **options):
        path = self.folder / f"script{len(self.programs)}.py"
        path.write_text(f"import feedline as fl\n{text}")
        return self.start(sys.executable, path, **options)


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, tmp_path):
    for name in [*os.environ]:
        if name.startswith(("FEEDLINE_", "AWS_", "MAKEFLAGS", "WORLD_SIZE", "LOCAL_WORLD_SIZE")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, PROGRAM_FOLDERS), os.environ["PATH"]]))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def cluster(tmp_path):
    with PythonCluster(tmp_path) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    """A dispatcher and two processes that run any code, for the tests that disturb neither."""
    with PythonCluster(tmp_path_factory.mktemp("shared")) as cluster:
        cluster.dispatcher()
        importable = os.pathsep.join([str(PACKAGE), os.path.dirname(__file__), *sys.path])
        cluster.python_worker("--allow-code", "--threads", 2, env={"PYTHONPATH": importable})
        yield cluster


@pytest.fixture
def open_loader(shared_cluster):
    import feedline as fl

    loaders = []

    def open_loader(dataset, **options):
        loaders.append(fl.Loader(dataset, dispatcher=shared_cluster.address, **options))
        return loaders[-1]

    yield open_loader
    for loader in loaders:
        loader.close()


@pytest.fixture
def read(open_loader):
    """One epoch's elements."""
    return lambda dataset, **options: list(open_loader(dataset, **options))
