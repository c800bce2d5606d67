"""Snapshots, written and read by real processes."""

import io
import json
import os
import random
import shutil
import signal
from itertools import count

import numpy as np
import pytest
from clusters import BUILD, Cluster, batch, column, counting, pipeline, process_state, wait_until
from PIL import Image
from safetensors.numpy import load_file
from stored import archive, tar_of, tars


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.dispatcher()
        cluster.worker("--threads", 2), cluster.worker("--threads", 2)
        yield cluster


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def saved(folder, *ops, **settings):
    return pipeline({"type": "snapshot", "path": str(folder)}, *ops, **settings)


def saving(cluster, definition, folder, *flags, **options):
    return cluster.feedline("snapshot", definition, folder, *flags, **options)


def save(cluster, definition, folder, *flags, **options):
    """The manifest."""
    saving(cluster, definition, folder, *flags, **options).rest()
    return json.loads((folder / "manifest.json").read_text())


def content_of(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def fault(kind, folder, at):
    """Variables that make a program meet it; see disk_faults.c."""
    return {
        "LD_PRELOAD": str(BUILD / "tests/support/disk_faults.so"),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
        "FAULT": kind,
        "FAULT_FOLDER": str(folder),
        "FAULT_AT": str(at),
    }


def is_frozen(program):
    return process_state(program.pid) == "T"


def table(folder, rows=300):
    """A source of every dtype, in scalars, arrays and lists of any length."""
    draw = random.Random(1)
    numbers = [f"{kind}int{bits}" for kind in ("", "u") for bits in (8, 16, 32, 64)]
    numbers += ["float16", "bfloat16", "float32", "float64"]
    fields = {dtype: {"dtype": dtype} for dtype in [*numbers, "bool", "string", "bytes"]} | {
        "odd": {"dtype": "uint8", "shape": [3]},
        "none": {"dtype": "int16", "shape": [0]},
        "list": {"dtype": "int16", "shape": [-1]},
        "even": {"dtype": "int32", "shape": [-1]},
        "words": {"dtype": "string", "shape": [-1]},
        # Names that a chunk has its own use for.
        **{name: {"dtype": "int8"} for name in ("list.layout", "__metadata__", "__checksums__")},
    }
    with (folder / "table.jsonl").open("w") as file:
        for i in range(rows):
            row = dict.fromkeys(fields, i % 100) | {"bool": i % 3 == 0, "odd": [i % 7] * 3, "none": []}
            row |= {"string": "é\0" * draw.randrange(4), "bytes": "b" * draw.randrange(20), "even": [i, i]}
            row |= {"list": [i] * draw.randrange(9), "words": ["w" * n for n in range(draw.randrange(4))]}
            print(json.dumps(row), file=file)
    return {"type": "jsonl", "files": str(folder / "table.jsonl"), "fields": fields}


def photos(folder):
    bodies = []
    for i in range(40):
        pixels = np.random.default_rng(i).integers(0, 256, (20 + i % 5, 31 - i % 7, 3), np.uint8)
        Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG")
        bodies.append(jpeg.getvalue())
    (folder / "photos.tar").write_bytes(archive(bodies, "jpg"))
    return tars(folder / "photos.tar")


def irregular(folder):
    """Samples with different fields."""
    names = (f"{i}.{extension}" for i in range(60) for extension in "abc"[i % 3 : 1 + i % 4])
    (folder / "irregular.tar").write_bytes(tar_of({name: name.encode() for name in names}))
    return tars(folder / "irregular.tar")


DECODE = {"op": "decode_image", "field": "jpg"}
CROP = {"op": "random_resized_crop", "field": "jpg", "size": 9}
GROUP = {"op": "group_by_length", "field": "list", "group": 2, "window": 6}
PIPELINES = {
    "every dtype": lambda folder: pipeline(table(folder), "shuffle"),
    "irregular": lambda folder: pipeline(irregular(folder)),
    "random draws": lambda folder: pipeline(photos(folder), "shuffle", DECODE, CROP),
    "windows": lambda folder: pipeline(
        table(folder), GROUP, {"op": "pack", "field": "list", "length": 5, "window": 10}
    ),
    "mostly filtered": lambda folder: counting(500, "shuffle", {"op": "filter", "field": "id", "max": 9}),
    "a mix": lambda folder: pipeline(
        {"type": "mix", "samples": 90, "datasets": [counting(n, "shuffle") | {"weight": n} for n in (7, 20)]}
    ),
    "all filtered": lambda folder: counting(50, {"op": "filter", "field": "id", "min": 99}),
    "empty": lambda folder: counting(0),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_it_holds_what_read_gives(running, tmp_path, out, name):
    definition, chosen = PIPELINES[name](tmp_path), ("--seed", 5, "--epoch", 2)
    manifest = save(running, definition, out, "--chunk-records", 17, *chosen)
    wanted = running.digests(definition, *chosen)
    assert running.digests(saved(out)) == wanted
    assert sorted(running.digests(saved(out, "shuffle"))) == sorted(wanted)
    assert manifest["samples"] == len(wanted)
    assert sorted(content_of(out)) == [*(chunk["file"] for chunk in manifest["chunks"]), "manifest.json"]
    for chunk in manifest["chunks"]:
        if name != "every dtype":  # NumPy has no bfloat16
            assert len(load_file(out / chunk["file"])["__checksums__"]) == chunk["samples"]


def test_operators_see_no_difference(running, tmp_path, out):
    source = table(tmp_path)
    save(running, pipeline(source), out, "--chunk-records", 17)
    for ops in [batch(7)], ["shuffle", GROUP, batch(7, pad={"list": 0})]:
        assert running.digests(saved(out, *ops)) == running.digests(pipeline(source, *ops))
    assert 'did you mean "list"' in running.reader(saved(out, GROUP | {"field": "lisst"})).complaint(2)


def test_decoded_images_are_augmented_anew_in_each_epoch(running, tmp_path, out):
    decoded = pipeline(photos(tmp_path), DECODE)
    save(running, decoded, out)
    crops = running.digests(saved(out, CROP), "--epochs", 2)
    assert len(set(crops)) == len(crops) == 80
    cut = {"op": "center_crop", "field": "jpg", "size": 8}
    for image, middle in zip(running.read(decoded), running.read(saved(out, cut)), strict=True):
        assert np.array(middle["jpg"])[0].tobytes() in np.array(image["jpg"]).tobytes()


def test_other_tools_can_read_a_chunk(running, tmp_path, out):
    definition = pipeline(table(tmp_path), {"op": "select", "fields": ["odd", "list", "string"]})
    save(running, definition, out)
    tensors = load_file(out / "chunk-00000000.safetensors")
    for i, sample in enumerate(running.read(definition, "--take", 256)):
        assert tensors["odd"][i].tolist() == sample["odd"]
        offset, size, *shape = tensors["list.layout"][i]
        assert tensors["list"][offset // 2 : (offset + size) // 2].reshape(shape).tolist() == sample["list"]
        offset, size = tensors["string.layout"][i]
        assert tensors["string"][offset : offset + size].tobytes().decode() == sample["string"]


def test_the_files_do_not_depend_on_the_cluster(running, cluster, tmp_path):
    definition = pipeline(table(tmp_path, 2000), "shuffle")
    assert len(save(running, definition, tmp_path / "two workers")["chunks"]) == 8
    save(cluster, definition, tmp_path / "a private one")
    assert content_of(tmp_path / "two workers") == content_of(tmp_path / "a private one")


@pytest.mark.heavy
def test_chunks_have_a_sensible_size(running, tmp_path):
    with (tmp_path / "zeros").open("wb") as zeros:
        zeros.truncate(200 << 20)
    large = {"type": "tokens", "files": str(tmp_path / "zeros"), "dtype": "uint8", "length": 1 << 20}
    for name, flags, samples in [
        ("chosen", (), [63, 63, 63, 11]),
        ("cut", ("--chunk-records", 999), [128, 72]),
    ]:
        manifest = save(running, pipeline(large), tmp_path / name, *flags)
        assert [chunk["samples"] for chunk in manifest["chunks"]] == samples
        assert running.digests(saved(tmp_path / name)) == running.digests(pipeline(large))
        shutil.rmtree(tmp_path / name)
    assert save(running, counting(5_000_000), tmp_path / "tiny")["chunk_records"] == 65536


def test_a_bad_record_stops_it_until_it_is_skipped(running, tmp_path, out):
    (tmp_path / "rows").write_text("".join(f'{{"id": {i}}}\n' if i != 70 else "?\n" for i in range(100)))
    source = {"type": "jsonl", "files": str(tmp_path / "rows"), "fields": {"id": {"dtype": "int64"}}}
    assert "line 71" in saving(running, pipeline(source), out, "--chunk-records", 10).complaint()
    again = saving(running, pipeline(source, on_error="skip"), out)
    assert again.rest()[0].startswith(f"{out}: 99 samples in 10 chunks")
    assert "70 samples were already there" in again.log
    assert "line 71" in again.log
    assert "skipped 1 bad record" in again.log
    assert column(running.read(saved(out))) == [i for i in range(100) if i != 70]


def test_a_terminal_shows_a_progress_bar(running, out):
    ours, theirs = os.openpty()
    writer = saving(running, counting(1000), out, stderr=theirs)
    assert writer.rest()[0].startswith(f"{out}: 1000 samples in 4 chunks")
    assert b"saving" in os.read(ours, 1 << 16)
    os.close(ours), os.close(theirs)


def test_it_is_read_from_s3_and_http(running, cluster, store, tmp_path, out):
    definition = pipeline(table(tmp_path))
    save(running, definition, out)
    for name, content in content_of(out).items():
        store.put(f"bucket/out/{name}", content)
    for path in "s3://bucket/out/", f"{store.url}/bucket/out":
        assert cluster.digests(saved(path), env=store.env) == running.digests(definition)


# Refusals


def test_batch_is_refused_with_advice(running, out):
    assert "batch when reading" in saving(running, counting(9, batch(3)), out).complaint(2)
    assert not out.exists()


@pytest.mark.parametrize("name", ["notes.txt", ".hidden", "manifest.json", "chunk-00000000.safetensors"])
def test_a_folder_that_holds_anything_else_is_left_untouched(running, out, name):
    out.mkdir()
    (out / name).write_text("{}")
    assert str(out) in saving(running, counting(9), out).complaint()
    assert content_of(out) == {name: b"{}"}


@pytest.mark.parametrize("complete", [True, False])
def test_another_pipelines_snapshot_is_left_untouched(running, tmp_path, out, complete):
    for name, text in [("a/f", "one\n"), ("b/f", "two\n"), ("a/g", "one\n")]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    def lines(name, *ops):
        return pipeline({"type": "lines", "files": str(tmp_path / name)}, *ops)

    first = saving(running, lines("a/f"), out, env=fault("kill", out, 99 if complete else 8))
    first.rest(0 if complete else -signal.SIGKILL)
    before = content_of(out)
    for definition, flags, words in [
        (
            lines("a/f", "shuffle"),
            (),
            "another pipeline's snapshot: it had no more operators where this one has shuffle",
        ),
        (lines("a/f"), ("--seed", 1), "another pipeline's snapshot: its seed was 0"),
        (lines("a/g"), (), "out of date: it was made from files of other names or sizes"),
        (lines("b/f"), (), "out of date: it was made from other files"),
    ]:
        log = saving(running, definition, out, *flags).complaint()
        assert words in log
        assert content_of(out) == before


def test_a_complete_snapshot_is_not_written_again(running, out):
    save(running, counting(9), out)
    before = {path: path.stat().st_mtime_ns for path in [out, *out.iterdir()]}
    save(running, counting(9), out)
    assert {path: path.stat().st_mtime_ns for path in [out, *out.iterdir()]} == before


def test_allow_confines_writing(cluster, tmp_path, out):
    cluster.dispatcher()
    cluster.worker("--allow", tmp_path / "allowed")
    assert "--allow" in saving(cluster, counting(9), out).complaint()
    assert not out.exists()
    assert save(cluster, counting(9), tmp_path / "allowed/new/out")["samples"] == 9


def test_a_pipeline_cannot_write_by_itself(running, tmp_path):
    step = {"op": "write_chunks", "path": str(tmp_path), "records": 1}
    assert "for `feedline snapshot` to add" in running.reader(counting(9, step)).complaint(2)
    assert not content_of(tmp_path)


# Crashes


def check_whole_or_refused(cluster, folder, stop):
    reader = cluster.reader(saved(folder))
    if (folder / "manifest.json").exists():
        assert column(map(json.loads, reader.rest())) == list(range(stop))
    else:
        assert reader.rest(1) == []
        assert "incomplete" in reader.log or "no complete snapshot" in reader.log


@pytest.mark.parametrize(("kind", "exit_code"), [("kill", -signal.SIGKILL), ("full", 1)])
def test_after_a_fault_at_any_stage_the_same_command_finishes_it(running, tmp_path, kind, exit_code):
    definition, flags = counting(20), ("--chunk-records", 10)
    save(running, definition, tmp_path / "clean", *flags)
    for stage in count(1):
        out = tmp_path / f"stage {stage}"
        writer = saving(running, definition, out, *flags, env=fault(kind, out, stage))
        if writer.wait() == 0:
            break
        log = writer.complaint(exit_code)
        assert kind == "kill" or "No space left on device" in log
        check_whole_or_refused(running, out, 20)
        save(running, definition, out, *flags)
        assert content_of(out) == content_of(tmp_path / "clean")
    assert stage > 13


def test_finished_chunks_are_not_computed_again(cluster, out):
    cluster.dispatcher(), cluster.worker()
    command = counting(300), out, "--chunk-records", 50
    saving(cluster, *command, env=fault("kill", out, 12)).rest(-signal.SIGKILL)
    assert len(list(out.glob("chunk-*"))) == 3
    save(cluster, *command)
    last = max(cluster.state()["iterations"], key=lambda iteration: iteration["started_ms"])
    assert last["positions_computed"] == 150
    assert column(cluster.read(saved(out))) == list(range(300))


def test_a_mapped_chunk_that_shrinks_is_an_error_and_no_crash(cluster, out):
    cluster.dispatcher()
    worker = cluster.worker("--threads", 1)
    save(cluster, counting(20), out, "--chunk-records", 10)
    cluster.reader(saved(out), "--step-time", 999).lines(1)  # keeps the job, and its mappings
    assert len(cluster.read(saved(out))) == 20
    os.truncate(out / "chunk-00000001.safetensors", 0)
    assert "chunk-00000001.safetensors" in cluster.reader(saved(out), "--epoch", 1).complaint()
    assert worker.poll() is None


def test_chunks_that_a_power_cut_lost_are_written_again(running, out):
    command = counting(60), out, "--chunk-records", 10
    saving(running, *command, env=fault("kill", out, 14)).rest(-signal.SIGKILL)
    (out / "chunk-00000001.safetensors").unlink()
    os.truncate(out / "chunk-00000003.safetensors", 5)
    save(running, *command)
    assert column(running.read(saved(out))) == list(range(60))


@pytest.mark.parametrize("stage", [1, 3, 4, 5])  # in a header, in a tensor, at the sync, in the next chunk
def test_a_worker_that_dies_while_it_writes_is_replaced(running, cluster, tmp_path, out, stage):
    command = counting(100), out, "--chunk-records", 10
    cluster.dispatcher()
    doomed = cluster.worker("--threads", 1, env=fault("kill", out, stage))
    writer = saving(cluster, *command)
    doomed.rest(-signal.SIGKILL)
    cluster.worker()
    writer.rest()
    save(running, counting(100), tmp_path / "clean", "--chunk-records", 10)
    assert content_of(out) == content_of(tmp_path / "clean")


def test_a_frozen_worker_that_wakes_afterwards_spoils_nothing(cluster, out):
    cluster.dispatcher("--worker-timeout", 1)
    frozen = cluster.worker("--threads", 1, env=fault("freeze", out, 2))
    writer = saving(cluster, counting(100), out, "--chunk-records", 10)
    wait_until(lambda: is_frozen(frozen))
    cluster.worker()
    writer.rest()
    before = content_of(out)
    frozen.end()
    assert content_of(out) == before
    assert column(cluster.read(saved(out))) == list(range(100))


def test_a_workers_full_disk_is_reported_and_survived(cluster, out):
    command = counting(100), out, "--chunk-records", 10
    cluster.dispatcher()
    cramped = cluster.worker("--threads", 1, env=fault("full", out, 10))
    log = saving(cluster, *command).complaint()
    assert "No space left on device" in log
    assert "the same command goes on" in log
    check_whole_or_refused(cluster, out, 100)
    cramped.end()
    cluster.worker()
    assert save(cluster, *command)["samples"] == 100
    check_whole_or_refused(cluster, out, 100)


@pytest.mark.parametrize("first_ends_by", [signal.SIGCONT, signal.SIGKILL, signal.SIGINT])
def test_a_second_writer_waits_for_the_first(running, out, first_ends_by):
    command = counting(100), out, "--chunk-records", 10
    first = saving(running, *command, env=fault("freeze", out, 9))
    wait_until(lambda: is_frozen(first))
    second = saving(running, *command)
    second.wait_for_log("waiting for another process")
    first.send_signal(first_ends_by), first.send_signal(signal.SIGCONT)
    first.rest(0 if first_ends_by == signal.SIGCONT else -first_ends_by)
    second.rest()
    assert len(content_of(out)) == 11
    assert column(running.read(saved(out))) == list(range(100))
