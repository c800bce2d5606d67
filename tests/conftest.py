import os
import signal

import pytest
from installation import install
from mock_aws import Moto
from scripted_store import Store

# The tests' own servers are not behind the developer's proxy.
os.environ["no_proxy"] = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")]))

# A shell makes what it starts in the background ignore Ctrl-C, and the tests' programs would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def private_token(tmp_path_factory):
    """Keeps programs away from the developer's own token."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def moto():
    """One mock of AWS for all tests, so each names its own buckets and streams."""
    with Moto() as moto:
        yield moto


@pytest.fixture
def store():
    with Store() as store:
        yield store


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installed copy of the build."""
    return install(tmp_path_factory.mktemp("stage"), tmp_path_factory.mktemp("moved") / "prefix")
