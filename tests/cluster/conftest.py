import pytest
from clusters import Cluster


@pytest.fixture
def cluster(tmp_path):
    """Starts programs, ends them after the test, and fails it if a sanitizer reported in any."""
    with Cluster(tmp_path) as cluster:
        yield cluster
