"""Records the fixtures that later releases must accept. See docs/internals/compatibility.md.

The folder's script.py is written by hand, as are its program.c and plugin.c if it has them. All else in it is
replaced.
"""

import argparse
import contextlib
import json
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "support"))
import inputs
from cases import CASES, FLAWED, POOLS, SAVED
from clusters import pipeline, wait_until
from promises import pipeline_schema, promises, steps
from stage import Stage

BY_HAND = "program.c", "plugin.c", "script.py"


def save(path, members):
    """As JSON, with a line for each member."""
    path.write_text(
        "{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in members.items()) + "\n}\n"
    )


def check_that_the_cases_use_everything():
    used = set()

    def note(step):
        used.update((step.get("op") or step.get("type"), setting) for setting in step)

    json.loads(json.dumps(CASES), object_hook=note)
    unused = {
        (name, setting)
        for name, step in steps(pipeline_schema())
        for setting, rules in step["properties"].items()
        if not rules.get("x-internal")
    } - used
    assert not unused, f"add these settings to cases.py: {unused}"


def record_snapshots(stage, into):
    stage.dispatcher()
    stage.worker()
    stage.feedline("snapshot", SAVED, "snapshot", "--chunk-records", 3).rest()
    stage.feedline("snapshot", pipeline(FLAWED), "unfinished", "--chunk-records", 32).rest(1)
    unfinished = pipeline(FLAWED, on_error="skip")
    for name in "snapshot", "unfinished":
        shutil.copytree(stage.folder / name, into / name, ignore=shutil.ignore_patterns("*drafts*"))
    assert list((into / "unfinished").glob("chunk-*"))
    save(into / "snapshots.json", {"snapshot": SAVED, "unfinished": unfinished})


def record_readings(stage, into):
    stage.dispatcher()
    stage.worker()
    readings, checkpoint = {}, stage.folder / "checkpoint.json"
    for name, case in CASES.items():
        read = case["pipeline"], *case["flags"]
        stage.digests(*read, "--take", case["take"], "--checkpoint", checkpoint)
        readings[name] = case | {"checkpoint": stage.load(checkpoint), "digests": stage.digests(*read)}
        assert len(readings[name]["digests"]) > case["take"], name
        checkpoint.unlink()
    save(into / "readings.json", readings)


def record_database(stage, into):
    with contextlib.closing(sqlite3.connect(stage.database)) as database:
        database.executescript("PRAGMA page_size = 512; VACUUM")  # to keep it small
    dispatcher, pools = stage.dispatcher(), {}
    stage.worker("--threads", 1, "--memory", "64M", "--tag", "first")
    stage.reader(pipeline({"type": "lines", "files": "s3://frozen/absent.txt"})).rest(1)
    for name, case in POOLS.items():
        stage.feedline("register", case["pipeline"], "--name", name).rest()
        flags = ["--dataset", name, "--format", "digest", *case["flags"]]
        everything = stage.feedline("read", *flags).rest()
        flags += "--pool", "--job", name, "--worker-tag", "first"
        used = stage.feedline("read", *flags, "--take", case["take"]).rest()
        pools[name] = {"flags": flags, "remaining": sorted(set(everything) - set(used))}
    for pool in pools.values():
        # Until it asks for a second element, it has acknowledged nothing.
        stage.feedline("read", *pool["flags"], "--step-time", 600, "--keep-alive", 1).lines(1)
    stage.feedline("read", "--dataset", next(iter(POOLS)), "--format", "digest", "--step-time", 600).lines(1)

    with contextlib.closing(sqlite3.connect(stage.database)) as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        wait_until(lambda: all(database.execute(f"SELECT 1 FROM {table}").fetchall() for table in tables))
        dispatcher.crash()
        # Nobody may dial the recorded port, which could be anyone's.
        database.executescript("UPDATE workers SET address = '127.0.0.1:0'; VACUUM")
    shutil.copy(stage.database, into / "database.sqlite")
    save(into / "database.json", {"pools": pools} | {"export": stage.exported_database()})


def record_event_log(stage, into):
    stage.dispatcher()
    worker = stage.worker("--threads", 1, "--event-log", into / "events.jsonl")
    stage.digests(SAVED)
    worker.end()


def record_programs(stage, into):
    save(
        into / "programs.json",
        ({"program.c": stage.run_program()} if stage.has_program else {}) | {"script.py": stage.run_script()},
    )


def record_promises(stage, into):
    (into / "promises.txt").write_text("".join(f"{line}\n" for line in sorted(promises(stage))))


def record(into):
    check_that_the_cases_use_everything()
    for path in into.iterdir():
        if path.name not in BY_HAND:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    inputs.write(into / "data")
    for part in PARTS:
        with tempfile.TemporaryDirectory() as folder, Stage(Path(folder), into) as stage:
            part(stage, into)
        for path in into.rglob("*"):
            assert path.is_dir() or folder.encode() not in path.read_bytes(), f"{path} holds a local path"


PARTS = (
    record_snapshots,
    record_readings,
    record_database,
    record_event_log,
    record_programs,
    record_promises,
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="such as tests/frozen/v2; never one that has been released")
    folder = parser.parse_args().folder.resolve()
    if not (folder / "script.py").exists():
        parser.error(f"first put a script.py in {folder}")
    record(folder)
