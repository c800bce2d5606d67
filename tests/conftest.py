import pytest
from mock_aws import Moto


@pytest.fixture(scope="session")
def moto():
    """One mock of AWS for all tests, so each names its own buckets and streams."""
    with Moto() as moto:
        yield moto
