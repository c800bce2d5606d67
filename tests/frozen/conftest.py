from pathlib import Path

import pytest
from stage import Stage


@pytest.fixture(params=sorted(Path(__file__).parent.glob("v[0-9]*")), ids=lambda path: path.name)
def stage(request, tmp_path):
    with Stage(tmp_path, request.param) as stage:
        yield stage


@pytest.fixture
def cluster(stage):
    stage.dispatcher()
    stage.worker()
    return stage
