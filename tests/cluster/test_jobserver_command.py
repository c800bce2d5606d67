"""`feedline jobserver` and its report, without workers."""

import json
import signal
import sys
from xml.etree import ElementTree

import pytest


def jobserver(cluster, *words, **options):
    return cluster.start("feedline", "jobserver", *words, **options)


@pytest.mark.parametrize(("script", "code"), [("true", 0), ("exit 7", 7), ("kill -KILL $$", 137)])
def test_exits_as_its_command_does_and_leaves_no_socket(cluster, tmp_path, script, code):
    command = "sh", "-c", f"ls semaphore-compat; {script}"
    assert (
        len(jobserver(cluster, "--slots", 2, "--", *command, env={"TMPDIR": str(tmp_path)}).rest(code)) == 1
    )
    assert not list((tmp_path / "semaphore-compat").iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_passes_signals_on(cluster, number):
    script = f"""if True:
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [{number:d}])
        print("ready", flush=True)
        raise SystemExit(40 + signal.sigwait([{number:d}]))"""
    host = jobserver(cluster, "--slots", 2, "--", sys.executable, "-c", script)
    host.lines(1)
    host.send_signal(number)
    assert host.rest(40 + number) == []


@pytest.mark.parametrize("makeflags", ["", "s -j9 --jobserver-auth=90,91 -- WORD=kept", "-- WORD=kept"])
def test_make_runs_a_job_in_each_slot(cluster, tmp_path, makeflags):
    # No job ends until three have begun, and a fourth would show before the first end.
    (tmp_path / "Makefile").write_text(
        "all: 1 2 3 4 5\n1 2 3 4 5:\n"
        "\t@echo begin $(WORD) >> log; until [ `wc -l < log` -ge 3 ]; do sleep 0.01; done; "
        "sleep 0.05; echo end >> log\n"
    )
    assert jobserver(cluster, "--slots", 3, "--", "make", env={"MAKEFLAGS": makeflags}).complaint(0) == ""
    begin = "begin kept" if makeflags else "begin"
    assert (tmp_path / "log").read_text().splitlines()[:4] == [begin, begin, begin, "end"]


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("-- true", 2, "--slots N"),
        ("--slots 0 -- true", 2, "--slots"),
        ("--slots 99999 -- true", 2, "4096"),
        ("--slots 2", 2, "name a command"),
        ("--slots 2 --implicit 3 -- true", 2, "--implicit is more than --slots"),
        ("--slots 2 -- report", 1, "cannot run report: No such file"),
        ("report", 2, "name the event logs"),
        ("report absent.jsonl", 1, "cannot read absent.jsonl"),
        ("report .", 1, "Is a directory"),
    ],
)
def test_says_what_is_wrong(cluster, words, code, message):
    assert message in jobserver(cluster, *words.split()).complaint(code)


def event(second, pid, name, owned, free, pending=0, **more):
    counts = {"owned": owned, "free": free, "pending": pending}
    return (
        json.dumps({"time_us": 10**15 + second * 10**6, "pid": pid, "event": name, **counts, **more}) + "\n"
    )


# Over 10 s on 4 cores, the jobs that run are 2 for 4 s, 5 for 1 s, and 3 for 5 s.
FIRST = [
    event(0, 7, "start", 1, 1, version=1, cores=4),
    event(5, 7, "acquire", 2, 0, pending=1),
    event(10, 7, "jobs", 2, 2),
    event(11, 7, "release", 1, 1),
    event(30, 7, "stop", 1, 1),
]
KILLED = [
    event(5, 8, "start", 1, 1, version=1, cores=4),
    event(9, 8, "acquire", 3, 0),
    event(15, 8, "jobs", 3, 0),
]


def report(cluster, logs, *flags):
    for name, text in logs.items():
        (cluster.folder / name).write_bytes(text.encode())
    return jobserver(cluster, "report", *logs, *flags)


def test_reports_saturation_shares_and_a_timeline(cluster):
    logs = {"a.jsonl": "".join(FIRST), "b.jsonl": "".join(KILLED)}
    assert report(cluster, logs).rest() == [
        "slots           4",
        "time            10.00 s, from the first job to the last",
        "saturation      67.5%",
        "oversubscribed  10.0% of the time; the peak was 5 running",
        "",
        "worker   share  running   owned  peak  wanting",
        "     1   35.7%     1.00    1.60     2    50.0%  a.jsonl (pid 7)",
        "     2   64.3%     1.80    2.20     3     0.0%  b.jsonl (pid 8), killed or still running",
        "",
        "timeline of running jobs: a column is 0.167 s, and a full bar is every slot",
        f"     1  |{'▄' * 30}{' ' * 30}|",
        f"     2  |{' ' * 24}{'▆' * 36}|",
        f"   all  |{'▄' * 24}{'█' * 6}{'▆' * 30}|",
    ]
    assert "saturation      28.0%" in report(cluster, logs, "--slots", 10).rest()


@pytest.mark.parametrize(
    "text",
    [
        "".join(sorted(FIRST + KILLED)),
        "\ufeff" + "".join(FIRST + KILLED).replace("\n", "\r\n\r\n"),
        "".join(FIRST + KILLED).rstrip(),
        "".join(FIRST + KILLED) + '{"time_us":10',
        "".join(KILLED + FIRST).replace('"pid": 8', '"pid": 7'),
        "".join(FIRST[1:] + KILLED),
    ],
    ids=["interleaved", "windows", "no last newline", "cut short", "pid used again", "rotated"],
)
def test_reads_logs_as_they_come(cluster, text):
    assert "saturation      67.5%" in report(cluster, {"log": text}, "./log").rest()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "there are no events in log"),
        (FIRST[0] + "{oops\n" + FIRST[1], "log, line 2: not a worker's event"),
        ('{"level": "info"}\n', "log, line 1: not a worker's event"),
        ("x" * 9000, "over the limit of 4096 bytes"),
        (event(0, 7, "jobs", 1, 2), "out of range"),
        (event(0, 7, "start", 1, 1, version=2), "reads version 1 of the event log, not 2"),
    ],
    ids=["empty", "not JSON", "another log", "long", "impossible", "newer"],
)
def test_refuses_what_is_no_event_log(cluster, text, message):
    assert message in report(cluster, {"log": text}).complaint()


def test_reports_on_a_worker_that_had_no_work(cluster):
    assert "no worker ran a job" in report(cluster, {"log": FIRST[0] + FIRST[-1]}).rest()[0]


def test_draws_a_band_for_each_worker_and_keeps_names_as_text(cluster, tmp_path):
    report(cluster, {"<b>&\x1b\n": "".join(FIRST), "b": "".join(KILLED)}, "--svg", "out.svg").rest()
    picture = ElementTree.parse(tmp_path / "out.svg")
    assert len(picture.findall("{*}polygon")) == 2
    assert "<b>&?? (pid 7)" in [text.text for text in picture.findall("{*}text")]


def test_does_not_draw_over_a_log(cluster, tmp_path):
    assert "would overwrite" in report(cluster, {"a": FIRST[0]}, "--svg", "a").complaint(2)
    assert (tmp_path / "a").read_text() == FIRST[0]
