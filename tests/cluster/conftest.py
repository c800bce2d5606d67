import pytest
from clusters import Cluster
from installation import install
from scripted_kinesis import Kinesis


@pytest.fixture
def cluster(tmp_path):
    """Starts programs, ends them after the test, and fails it if a sanitizer reported in any."""
    with Cluster(tmp_path) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installed copy of the build."""
    return install(tmp_path_factory.mktemp("stage"), tmp_path_factory.mktemp("moved") / "prefix")


@pytest.fixture
def kinesis(cluster):
    """A scripted Kinesis, at which the cluster's workers are pointed."""
    with Kinesis() as kinesis:
        cluster.env |= kinesis.env
        yield kinesis
