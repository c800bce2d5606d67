"""Caches, checkpoints and snapshots tell a true copy of their data from other content."""

import gzip
import json
import os
import random
import shutil

import numpy as np
import pytest
from clusters import column, pipeline

LINES = [f"{number:05}" for number in range(1000)]


def write(path, content, by_renaming=False):
    """Always with the same time, as `cp -p` or a reproducible build leaves it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    target = path.with_name("draft") if by_renaming else path
    target.write_bytes(content if isinstance(content, bytes) else "".join(f"{n}\n" for n in content).encode())
    os.utime(target, (1e9, 1e9))
    return target.rename(path)


def lines(files, *ops):
    return pipeline({"type": "lines", "files": str(files)}, *ops)


def texts(cluster, definition, *flags, **options):
    return column(cluster.read(definition, *flags, **options), "text")


@pytest.fixture
def cluster(cluster):
    cluster.dispatcher()
    cluster.worker()
    return cluster


@pytest.mark.parametrize("by_renaming", [False, True])
@pytest.mark.parametrize("pack", [bytes, lambda content: gzip.compress(content, 0)], ids=["plain", "gzip"])
def test_a_replaced_file_is_indexed_again(cluster, by_renaming, pack):
    for content in b"cat\nelephant\n", b"elephant\ncat\n":
        path = write(cluster.folder / "a.txt", pack(content), by_renaming)
        assert texts(cluster, lines(path)) == content.decode().split()


@pytest.mark.parametrize("tag", [None, '"5f4d8f00-d"'], ids=["only_a_time", "a_tag_of_time_and_size"])
def test_so_is_one_on_a_web_server_whose_versions_do_not_show_it(cluster, store, tag):
    def script(request, reply):
        reply.headers = {name: value for name, value in reply.headers.items() if name != "ETag"}
        reply.headers |= {"ETag": tag} if tag else {}

    store.script, store.has_conditions = script, False
    for content in b"cat\nelephant\n", b"elephant\ncat\n":
        assert texts(cluster, lines(store.put("a.txt", content))) == content.decode().split()


def endless(cluster, definition):
    reader = cluster.reader(definition, "--epochs", 10**6, "--prefetch", "1K")
    reader.lines(1)
    return reader


def test_a_file_replaced_during_a_job_fails_it(cluster):
    path = write(cluster.folder / "a.txt", LINES)
    reader = endless(cluster, lines(path))
    write(path, LINES[::-1], by_renaming=True)
    assert "a.txt has changed since the job listed it: its content differs" in reader.complaint()


def test_so_does_an_array_that_needs_no_index(cluster):
    def save(values):
        np.save(cluster.folder / "new.npy", values)
        write(cluster.folder / "a.npy", (cluster.folder / "new.npy").read_bytes(), by_renaming=True)

    save(np.zeros(1000))
    reader = endless(cluster, pipeline({"type": "npy", "fields": {"x": "a.npy"}}))
    save(np.ones(1000))
    assert "its content differs" in reader.complaint()


def test_chmod_and_a_new_link_are_no_change(cluster):
    path = write(cluster.folder / "a.txt", LINES)
    reader = endless(cluster, lines(path))
    path.chmod(0o600), os.link(path, cluster.folder / "backup")
    assert column(map(json.loads, reader.lines(29_999)), "text") == (LINES * 30)[1:]


# Checkpoints


def saved_after(cluster, count, definition, **options):
    """Returns a function that starts a reader from there."""
    cluster.read(definition, "--take", count, "--checkpoint", "saved.json", **options)

    def resume(definition):
        shutil.copy(cluster.folder / "saved.json", cluster.folder / "resumed.json")
        return cluster.reader(definition, "--checkpoint", "resumed.json", **options)

    return resume


def rest(reader):
    return column(map(json.loads, reader.rest()), "text")


def is_refused(reader):
    return reader.rest(1) == [] and "the checkpoint is of other files" in reader.log


def test_a_checkpoint_resumes_quietly_on_a_copy_anywhere(cluster, store):
    path = write(cluster.folder / "here/a.txt", LINES)
    resume = saved_after(cluster, 400, lines(path))
    shutil.copytree(path.parent, cluster.folder / "there", copy_function=shutil.copy)
    path.touch()
    for copy in path, cluster.folder / "there/a.txt", store.put("a.txt", path.read_bytes()):
        reader = resume(lines(copy))
        assert (rest(reader), reader.remarks) == (LINES[400:], "")


@pytest.mark.parametrize("seed", range(3))
def test_one_changed_line_in_many_files_refuses_it(cluster, seed):
    for number in range(100):
        write(cluster.folder / f"{number}.txt", LINES)
    resume = saved_after(cluster, 1, lines("*.txt"))
    draw, changed = random.Random(seed), [*LINES]
    changed[draw.randrange(1000)] = "other"
    write(cluster.folder / f"{draw.randrange(100)}.txt", changed)
    assert is_refused(resume(lines("*.txt")))


def test_a_rewritten_object_refuses_it(cluster, store):
    url = store.put("a.txt", "\n".join(LINES).encode())
    resume = saved_after(cluster, 400, lines(url))
    store.put("a.txt", "\n".join(LINES[::-1]).encode())
    assert is_refused(resume(lines(url)))


def test_a_mix_whose_folders_were_swapped_refuses_it(cluster):
    def mix(*folders):
        parts = [{"weight": 1} | lines(f"{folder}/a.txt") for folder in folders]
        return pipeline({"type": "mix", "datasets": parts, "samples": 1000})

    write(cluster.folder / "x/a.txt", LINES[:500]), write(cluster.folder / "y/a.txt", LINES[500:])
    resume = saved_after(cluster, 500, mix("x", "y"))
    assert len(rest(resume(mix("x", "y")))) == 500
    assert is_refused(resume(mix("y", "x")))


def test_a_snapshot_made_again_refuses_it_unless_its_samples_are_the_same(cluster):
    def make(content):
        shutil.rmtree(cluster.folder / "saved", ignore_errors=True)
        cluster.feedline("snapshot", lines(write(cluster.folder / "a.txt", content)), "saved").rest()

    snapshot = pipeline({"type": "snapshot", "path": "saved"})
    make(LINES)
    resume = saved_after(cluster, 400, snapshot)
    make(LINES)
    assert rest(resume(snapshot)) == LINES[400:]
    make([*LINES[:700], "other", *LINES[701:]])
    assert is_refused(resume(snapshot))


def test_a_large_dataset_is_only_sampled_and_doubt_is_voiced(cluster):
    def tokens(folder, start=b"a"):
        path = write(cluster.folder / folder / "a.bin", start)
        os.truncate(path, 1 << 40)
        return pipeline({"type": "tokens", "files": str(path), "dtype": "uint8", "length": 4})

    def first_remarks(reader):
        reader.lines(1)
        return reader.remarks

    resume = saved_after(cluster, 1, tokens("here"))
    assert first_remarks(resume(tokens("there"))) == ""
    assert "files have been modified or replaced since" in first_remarks(resume(tokens("here")))
    assert is_refused(resume(tokens("there", b"b")))


def test_remote_files_are_not_digested_unless_a_checkpoint_needs_it(cluster, store):
    urls = [store.put(f"{number}.bin", b"x" * 10) for number in range(200)]
    definition = pipeline({"type": "files", "files": urls}, {"op": "slice", "stop": 2})
    assert len(cluster.read(definition)) == 2
    assert {request.path for request in store.downloads} == {"0.bin", "1.bin"}


def test_a_checkpoint_without_digests_says_what_it_cannot_check(cluster):
    resume = saved_after(cluster, 1, lines(write(cluster.folder / "here/a.txt", LINES)))
    state = json.loads((cluster.folder / "saved.json").read_text())
    del state["files"]["digests"], state["files"]["whole"]
    (cluster.folder / "saved.json").write_text(json.dumps(state))
    same = resume(lines(cluster.folder / "here/a.txt"))
    assert rest(same) == LINES[1:] and same.remarks == ""
    other = resume(lines(write(cluster.folder / "there/a.txt", LINES[::-1])))
    assert len(rest(other)) == 999 and "only their names and sizes" in other.log


# Snapshots


def labels(cluster, changed=None, folder="here"):
    values = np.zeros(3_000_000, np.int64)  # more than a checkpoint would read
    values[changed or []] = 1
    (cluster.folder / folder).mkdir(exist_ok=True)
    np.save(cluster.folder / folder / "y.npy", values)
    return pipeline({"type": "npy", "fields": {"y": f"{folder}/y.npy"}}, {"op": "slice", "stop": 1000})


def test_a_snapshot_recognises_its_input_and_refuses_any_other(cluster):
    for same in "here", "here", "there":
        cluster.feedline("snapshot", labels(cluster, folder=same), "saved").rest()
    for folder in "here", "there":
        complaint = cluster.feedline("snapshot", labels(cluster, 1_234_567, folder), "saved").complaint()
        assert "the files' content differs" in complaint and "remove this one to make it again" in complaint


def test_a_half_written_one_is_not_finished_from_other_input(cluster):
    def save(last):
        write(cluster.folder / "a.jsonl", [*['{"n": 1}'] * 1000, last])
        source = {"type": "jsonl", "files": "a.jsonl", "fields": {"n": {"dtype": "int8"}}}
        return cluster.feedline("snapshot", pipeline(source), "saved", "--chunk-records", 100)

    assert "line 1001" in save('{"n": ?}').complaint()
    assert "content differs" in save('{"n": 2}').complaint()


def looking_up(vocabulary):
    return pipeline(
        {"type": "lines", "files": "a.txt"}, {"op": "lookup", "field": "text", "vocabulary": str(vocabulary)}
    )


def test_a_vocabulary_is_known_by_its_content_too(cluster, store):
    path = write(cluster.folder / "a.txt", LINES)
    resume = saved_after(cluster, 400, looking_up(write(cluster.folder / "words.txt", LINES)))
    assert rest(resume(looking_up(store.put("copy.txt", path.read_bytes())))) == [*range(400, 1000)]
    assert is_refused(resume(looking_up(write(cluster.folder / "words.txt", LINES[::-1]))))
