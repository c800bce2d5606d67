import pytest


def ids(samples):
    return [int(sample["id"]) for sample in samples]


@pytest.mark.parametrize(("start", "stop"), [(0, 20), (-3, 2), (5, 5), (2**63 - 3, 2**63 - 1)])
def test_range_at_any_split_size(run, start, stop):
    assert ids(run.at_any_split_size({"type": "range", "start": start, "stop": stop})) == [
        *range(start, stop)
    ]


def test_a_backward_range_is_invalid(run):
    assert "less than" in run.failure({"type": "range", "start": 2, "stop": 1}, exit_code=2)
