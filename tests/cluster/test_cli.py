"""`feedline read`, `register`, `describe` and `export`."""

import array
import base64
import contextlib
import fcntl
import json
import os
import pty
import re
import resource
import signal
import termios

import numpy as np
import pytest
from clusters import PATIENCE, batch, column, counting, pipeline, wait_until

ENDLESS = 10**12


def ids(lines):
    return column(map(json.loads, lines))


def wait_until_stdout_is_full(reader):
    def waiting_bytes():
        count = array.array("i", [0])
        fcntl.ioctl(reader.stdout, termios.FIONREAD, count)
        return count[0]

    wait_until(lambda: waiting_bytes() > 0.9 * fcntl.fcntl(reader.stdout, fcntl.F_GETPIPE_SZ), "a full pipe")


def test_jsonl_gives_back_every_dtype(cluster):
    draws = np.random.default_rng(1)
    arrays = {name: draws.integers(0, 100, (5, 2, 3)).astype(name) for name in ("int8", "uint16", "int64")}
    arrays |= {name: draws.normal(size=(5, 4)).astype(name) for name in ("float16", "float32", "float64")}
    arrays["bool"] = draws.random(5) < 0.5
    for name, values in arrays.items():
        np.save(cluster.folder / name, values)
    source = {"type": "npy", "fields": {name: f"{name}.npy" for name in arrays}}
    (element,) = cluster.read(pipeline(source, batch(5)))
    for name, values in arrays.items():
        np.testing.assert_array_equal(np.array(element[name], name), values, strict=True)


def test_paths_start_at_the_pipelines_folder_or_at_the_current_one_for_a_pipe(cluster):
    definition = json.dumps(pipeline({"type": "files", "files": ["blob"]}, batch(2)))
    (cluster.folder / "sub").mkdir()
    (cluster.folder / "sub/p.json").write_text(definition.replace(", ", ",\r\n"), encoding="utf-8-sig")
    (cluster.folder / "sub/blob").write_bytes(b"\0\xff")
    (cluster.folder / "blob").write_bytes(b"here")

    def data(reader):
        return base64.b64decode(json.loads(reader.rest()[0])["data"][0]["base64"])

    assert data(cluster.reader("sub/p.json")) == b"\0\xff"
    with (cluster.folder / "sub/p.json").open() as stdin:
        assert data(cluster.reader("-", stdin=stdin)) == b"here"


def test_the_summary_has_fields_counts_and_rates(cluster):
    reader = cluster.feedline("read", counting(250, batch(100)), "--epochs", 2)
    assert re.fullmatch(
        r"fields +id +int64 \[50\.\.100\]\nelements +6\nsamples +500\nsize +4\.0 kB\n"
        r"rate +\d+ samples/s, .*B/s\nwaiting +\d+% of [\d.]+ s",
        "\n".join(reader.rest()),
    )
    assert reader.remarks == ""


def test_a_terminal_gets_a_progress_bar(cluster):
    screen, terminal = pty.openpty()
    reader = cluster.feedline("read", counting(4, batch(1)), "--step-time", 0.15, stderr=terminal)
    reader.rest()
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)
    assert re.search(rb"\repoch 0  \[#+ +\]  50%  2 samples", shown)
    assert shown.endswith(b"\r\x1b[K")


@pytest.mark.parametrize("output_format", ["summary", "jsonl", "digest"])
def test_what_is_left_out_is_reported(cluster, output_format):
    (cluster.folder / "rows.jsonl").write_text('{"n": 1}\nbroken\n{"n": 2}\n{"n": 3}\n')
    source = {"type": "jsonl", "files": ["rows.jsonl"], "fields": {"n": {"dtype": "int64"}}}
    definition = pipeline(source, batch(2, drop_remainder=True), on_error="skip")
    reader = cluster.reader(definition, "--format", output_format)
    reader.rest()
    assert "skipped 1 bad record\n" in reader.log
    assert "dropped 1 sample " in reader.log


def test_a_resumed_read_ends_where_the_first_would_have(cluster):
    cluster.up()
    definition, flags = counting(6, "shuffle"), ("--epoch", 3, "--epochs", 2)
    whole = cluster.read(definition, *flags)
    parts = [cluster.read(definition, *flags, "--checkpoint", "at", "--take", n) for n in (0, 6, 1, 99, 99)]
    assert parts == [[], whole[:6], whole[6:7], whole[7:], []]
    assert not list(cluster.folder.glob("at.*"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("size", [1, 20_000], ids=["short lines", "lines longer than the pipe"])
def test_a_signal_with_stdout_full_leaves_a_checkpoint_of_the_printed_lines(cluster, stop, size):
    definition = counting(ENDLESS, batch(size))
    reader = cluster.reader(definition, "--checkpoint", "at")
    printed = reader.lines(1)
    wait_until_stdout_is_full(reader)
    reader.send_signal(stop)
    reader.wait(PATIENCE)
    printed += reader.rest(-stop)
    seen = ids(printed) + column(cluster.read(definition, "--checkpoint", "at", "--take", 1))
    assert seen == list(range((len(printed) + 1) * size))


def test_ctrl_c_ends_a_pause_and_a_wait(cluster):
    pausing = cluster.reader(counting(2), "--step-time", 1000)
    pausing.lines(1)
    cluster.up("--workers", 0)
    waiting = cluster.reader(counting(2), "--timeout", 0)
    waiting.wait_for_log("worker")
    for reader in (pausing, waiting):
        reader.send_signal(signal.SIGINT)
        assert reader.rest(-signal.SIGINT) == []


def test_a_closed_stdout_ends_it_quietly(cluster):
    reader = cluster.reader(counting(ENDLESS))
    reader.lines(1)
    reader.stdout.close()
    assert (reader.wait(PATIENCE), reader.remarks) == (0, "")


def test_a_closed_stdout_moves_no_checkpoint_past_unread_lines(cluster):
    reader = cluster.reader(counting(ENDLESS), "--checkpoint", "at")
    reader.lines(1)
    reader.stdout.close()
    assert reader.wait(PATIENCE) == 0
    assert not (cluster.folder / "at").exists()


def test_a_full_disk_under_stdout_is_a_failure(cluster):
    with open("/dev/full", "wb") as full:
        reader = cluster.reader(counting(3), "--checkpoint", "at", stdout=full)
    assert reader.wait(PATIENCE) == 1
    assert "No space left" in reader.log
    assert not (cluster.folder / "at").exists()


def test_no_socket_takes_the_place_of_a_stdout_that_was_never_open(cluster):
    reader = cluster.reader(counting(3), preexec_fn=lambda: os.close(1))
    assert "cannot write to stdout: Bad file descriptor" in reader.complaint()


def test_a_checkpoint_that_finds_no_room_is_an_error_and_leaves_the_old_one(cluster):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (120, 120))  # enough for the log

    cluster.up()
    flags = "--checkpoint", "at", "--take", 1
    cluster.read(counting(3), *flags)
    assert "File too large" in cluster.reader(counting(3), *flags, preexec_fn=small_files).complaint()
    assert not list(cluster.folder.glob("at.*"))
    assert cluster.read(counting(3), *flags) == [{"id": 1}]


def test_a_private_cluster_that_cannot_start_passes_its_advice_on(cluster):
    reader = cluster.reader(counting(3), "--workers", 2, env={"TMPDIR": "/nonexistent"})
    assert "set TMPDIR" in reader.complaint()


def test_a_checkpoint_that_is_of_no_use_is_refused_before_any_element(cluster):
    cluster.up()
    (cluster.folder / "notes").write_text("mine")
    for path in ("absent/at", "notes", "."):
        reader = cluster.reader(counting(3), "--checkpoint", path)
        assert reader.wait(PATIENCE) in (1, 2)
        assert reader.rest(reader.returncode) == []
        assert path in reader.log
    assert (cluster.folder / "notes").read_text() == "mine"


def test_a_registered_dataset_is_read_by_its_id(cluster):
    cluster.up()
    (given,) = cluster.feedline("register", counting(3)).rest()
    assert cluster.feedline("register", counting(3)).rest() == [given]
    assert cluster.feedline("register", counting(2), "--name", "pair").rest() == ["pair"]
    address, cluster.address = cluster.address, None
    for name, expected in ((given, [0, 1, 2]), ("pair", [0, 1])):
        assert column(cluster.read(f"--dataset={name}", env={"FEEDLINE_DISPATCHER": address})) == expected


def test_describe_names_the_fields(cluster):
    description = json.loads("".join(cluster.feedline("describe", counting(7)).rest()))
    assert description.pop("id")
    assert description == {
        "cardinality": 7,
        "fields": {"id": {"dtype": "int64", "shape": []}},
        "has_more_fields": False,
    }


def test_export_reads_a_dispatcher_a_worker_and_a_database(cluster):
    dispatcher, worker = cluster.dispatcher(), cluster.worker()
    cluster.read(counting(3))
    live = cluster.state()
    assert json.loads("".join(cluster.start("feedline", "export", "--worker", worker.address).rest()))
    worker.end(), dispatcher.end()
    stored = json.loads("".join(cluster.start("feedline", "export", "--db", cluster.database).rest()))
    assert len(live["datasets"]) == 1
    assert stored["datasets"] == live["datasets"]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("", "name a command"),
        ("raed", "did you mean read?"),
        ("read", "name a pipeline's file"),
        ("read absent.json", "absent.json: No such file"),
        ("read wide.json", "UTF-8"),
        ("read misspelt.json", "shuffle"),
        ("read good.json good.json", "unexpected argument"),
        ("read good.json --dataset x", "not both"),
        ("read --dataset x", "needs --dispatcher"),
        ("read good.json --rank 2 --world-size 2", "--rank"),
        ("read good.json --job j --pool --checkpoint at", "--pool"),
        ("register good.json", "--dispatcher"),
        ("export", "--dispatcher"),
        ("export --db a --worker b:1", "only one"),
        ("up 4", "unexpected argument"),
        ("up --workers 3:2", "the smaller number first"),
        ("up --workers 1:", "such as 1:8"),
        ("status --worker a:1 --watch", "goes with none"),
    ],
)
def test_wrong_usage_is_named(cluster, words, complaint):
    (cluster.folder / "good.json").write_text(json.dumps(counting(1)))
    (cluster.folder / "wide.json").write_text(json.dumps(counting(1)), encoding="utf-16")
    (cluster.folder / "misspelt.json").write_text(json.dumps(counting(1, "shufle")))
    assert complaint in cluster.start("feedline", *words.split()).complaint(2)


def test_logs_can_be_json(cluster):
    line = json.loads(cluster.feedline("read", "absent\n.json", "--log-format", "json").complaint(2))
    assert (line["level"], line["program"]) == ("error", "feedline")
    assert "absent\n.json" in line["message"]


def test_stdout_that_does_not_block_loses_nothing(cluster):
    def without_blocking():
        os.set_blocking(1, False)

    reader = cluster.reader(counting(50_000), preexec_fn=without_blocking)
    wait_until_stdout_is_full(reader)
    assert ids(reader.rest()) == list(range(50_000))
