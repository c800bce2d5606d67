import pytest
from clusters import Cluster
from installation import install


@pytest.fixture
def cluster(tmp_path):
    """Starts programs, ends them after the test, and fails it if a sanitizer reported in any."""
    with Cluster(tmp_path) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installed copy of the build."""
    return install(tmp_path_factory.mktemp("stage"), tmp_path_factory.mktemp("moved") / "prefix")
