"""A worker's own fault fails no job, and the data's still does."""

import gzip
import json
import os
import threading

import pytest
from clusters import batch, column, pipeline, wait_until
from operating import trainer

FILES, LINES = 8, 500
# Each worker finds another folder there, as it would on a host with other mounts.
LOCAL = {"type": "lines", "files": "/proc/self/cwd/*.gz"}


def write_shards(folder, count=FILES):
    folder.mkdir()
    for number in range(count):
        text = "".join(f"{number} {line}\n" for line in range(LINES))
        (folder / f"{number}.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
        os.utime(folder / f"{number}.gz", (1e9, 1e9))
    return folder


def texts(elements):
    return column(elements, "text")


ALL = [f"{number} {line}" for number in range(FILES) for line in range(LINES)]


@pytest.mark.parametrize("sickness", ["no data", "forbidden", "no cache"])
def test_a_sick_worker_is_left_out_and_named(cluster, sickness):
    data = write_shards(cluster.folder / "data")
    (cluster.folder / "empty").mkdir()
    cluster.dispatcher()
    flags = {
        "no data": [],
        "forbidden": ["--allow", cluster.folder / "empty"],
        "no cache": ["--cache-dir", data / "0.gz"],
    }
    sick = cluster.worker(*flags[sickness], cwd=cluster.folder / "empty" if sickness == "no data" else data)
    cluster.worker("--threads", 1, cwd=data)

    reader = cluster.reader(pipeline(LOCAL, batch(50)), "--epochs", 10**6)

    def is_named_after_an_epoch():  # the other may do all of the first before this one has tried
        assert texts(map(json.loads, reader.lines(len(ALL) // 50))) == ALL
        return f"worker {sick.address} is left out" in reader.log

    wait_until(is_named_after_an_epoch)


def test_a_worker_that_was_left_out_is_in_the_status_until_it_is_mended(cluster):
    data, mount = write_shards(cluster.folder / "data"), cluster.folder / "mount"
    mount.mkdir()
    cluster.dispatcher()
    sick = cluster.worker(cwd=mount)
    cluster.worker("--threads", 1, cwd=data)
    trainer(cluster, pipeline(LOCAL, batch(500)), 0.02, "--prefetch", "64K")

    def left_out():
        return [worker["address"] for job in cluster.state()["status"]["jobs"] for worker in job["left_out"]]

    assert wait_until(left_out) == [sick.address]
    assert f"worker {sick.address} is left out" in "".join(cluster.feedline("status").rest())
    for path in data.iterdir():
        os.link(path, mount / path.name)
    wait_until(lambda: not left_out())


@pytest.mark.parametrize("order", [("all", "half"), ("half", "all")])
def test_workers_that_disagree_about_the_files_are_both_named(cluster, order):
    counts = {"all": FILES, "half": FILES // 2}
    cluster.dispatcher()
    workers = {name: cluster.worker(cwd=write_shards(cluster.folder / name, counts[name])) for name in order}
    complaint = cluster.reader(pipeline(LOCAL)).complaint()
    assert "workers disagree about the files" in complaint
    for name, worker in workers.items():
        assert f"{worker.address} sees {counts[name]}" in complaint


@pytest.mark.parametrize("sick_comes_first", [True, False])
def test_the_datas_fault_is_told_after_its_rows_though_a_worker_has_another(cluster, sick_comes_first):
    table = cluster.folder / "a.csv"
    table.write_text("id\n" + "".join(f"{number}\n" for number in range(10)) + "x\n")
    (cluster.folder / "empty").mkdir()
    cluster.dispatcher()
    for is_sick in sick_comes_first, not sick_comes_first:
        cluster.worker(*["--allow", cluster.folder / "empty"] * is_sick)
    source = {"type": "csv", "files": str(table), "fields": {"id": {"dtype": "int64"}}}
    reader = cluster.reader(pipeline(source))
    assert column(map(json.loads, reader.rest(1))) == list(range(10))
    assert "to skip such records" in reader.log


def test_a_fault_that_every_worker_has_fails_the_job_and_names_one(cluster):
    cluster.dispatcher()
    workers = [cluster.worker() for _ in range(3)]
    complaint = cluster.reader(pipeline(LOCAL)).complaint()
    assert "no file matches" in complaint and "left out" not in complaint
    assert any(f"that was on worker {worker.address}" in complaint for worker in workers)


@pytest.mark.heavy
def test_one_listing_will_do_when_two_others_hang(cluster, store):
    store.put("bucket/a.txt", b"a\nb\n")
    release, listings = threading.Event(), []

    def script(request, reply):
        if "list-type" in str(request.query):
            listings.append(request)
            if len(listings) > 1:
                release.wait(60)

    store.script = script
    cluster.dispatcher()
    for host in "abc":
        cluster.worker(env=store.env, cwd=write_shards(cluster.folder / host, 0))
    try:
        reader = cluster.reader(pipeline({"type": "lines", "files": "s3://bucket/*.txt"}))
        assert texts(map(json.loads, reader.rest())) == ["a", "b"]
    finally:
        release.set()
    assert len(listings) == 3 and "no other has listed them in time" in reader.log
