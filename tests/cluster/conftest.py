import pytest
from clusters import Cluster
from scripted_kinesis import Kinesis


@pytest.fixture
def cluster(tmp_path):
    """Starts programs, ends them after the test, and fails it if a sanitizer reported in any."""
    with Cluster(tmp_path) as cluster:
        yield cluster


@pytest.fixture
def kinesis(cluster):
    """A scripted Kinesis, at which the cluster's workers are pointed."""
    with Kinesis() as kinesis:
        cluster.env |= kinesis.env
        yield kinesis


@pytest.fixture
def running(cluster):
    """The cluster, with a dispatcher and a worker."""
    cluster.dispatcher()
    cluster.worker()
    return cluster
