"""Every wait ends, or says what it waits for."""

import signal

from clusters import TROUBLE, column, counting, pipeline, trouble
from operating import await_status


def test_waits_say_what_they_are_for_and_end_when_it_comes(cluster):
    cluster.dispatcher().crash()
    reader = cluster.reader(counting(1, trouble(sleep=6)), *TROUBLE)
    reader.wait_for_log(f"waiting for the dispatcher: cannot reach {cluster.address}")
    cluster.dispatcher()
    reader.wait_for_log("waiting for a worker: no worker is registered")
    worker = cluster.worker(*TROUBLE)
    assert reader.rest() == ['{"id":0}']
    assert f"waiting for worker {worker.address} to compute positions 0 to 0" in reader.log


def test_the_timeout_names_what_was_missing(cluster):
    dispatcher = cluster.dispatcher()
    cluster.expect_timeout(counting(5), "no worker is registered")
    dispatcher.send_signal(signal.SIGSTOP)
    assert (
        f"{cluster.address}: it does not answer" in cluster.reader(counting(5), "--timeout", 0.3).complaint()
    )
    dispatcher.crash()
    assert cluster.address in cluster.reader(counting(5), "--timeout", 0.3).complaint()


def test_a_slow_split_is_no_timeout(cluster):
    cluster.dispatcher()
    cluster.worker(*TROUBLE)
    assert column(cluster.read(counting(1, trouble(sleep=6)), "--timeout", 5)) == [0]


def test_mistakes_are_named_at_once(cluster):
    cluster.dispatcher()
    cluster.worker()
    assert '"shuffle"' in cluster.reader(counting(5, "shufle")).complaint(2)
    assert "juggle" in cluster.reader(counting(5, "juggle")).complaint(2)
    assert "none-*.tar" in cluster.reader(pipeline({"type": "tar", "files": ["none-*.tar"]})).complaint()
    assert "tcp" in cluster.reader(counting(5), "--transfer", "pigeon").complaint(2)
    assert '"nobody"' in cluster.feedline("read", "--dataset", "nobody").complaint()


def test_a_job_name_in_use_is_refused_with_the_difference(cluster):
    cluster.dispatcher()
    cluster.worker()
    cluster.reader(counting(10**6), "--job", "train", "--step-time", 60).lines(1)
    assert (
        "its seed is 0, not 1" in cluster.reader(counting(10**6), "--job", "train", "--seed", 1).complaint()
    )


def test_a_job_whose_reader_gave_up_is_shown_as_failed(cluster):
    cluster.dispatcher()
    cluster.expect_timeout(counting(10), "no worker is registered")
    status = await_status(cluster, lambda status: status["jobs"][-1]["state"] == "failed")
    assert "gave up after waiting" in status["jobs"][-1]["error"]
