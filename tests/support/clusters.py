"""Feedline's programs as real processes, from the build in FEEDLINE_BUILD."""

import contextlib
import json
import os
import re
import selectors
import signal
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FEEDLINE_BUILD", ROOT / "build")).resolve()
EMULATOR = os.environ.get("FEEDLINE_EMULATOR", "").split()  # for a build for another CPU
PROGRAM_FOLDERS = [BUILD / "client/cli", BUILD / "dispatcher", BUILD / "worker"]
TROUBLE = "--plugin", BUILD / "tests/support/trouble.so"

# Every wait ends on its event. This only bounds a failing test, so it suits a loaded machine under TSan.
PATIENCE = 60
LONG_PATIENCE = 900  # for programs that import PyTorch, or have minutes of work

# Keeps a reader that has a --step-time, and so flushes, within two pages of what the test has read.
HELD_BACK = {"pipesize": 4096}

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|:\d+: runtime error:")


def counting(stop, *ops):
    """A pipeline of the ids below `stop`. An operator without settings may be just its name."""
    return pipeline({"type": "range", "stop": stop}, *ops)


def pipeline(source, *ops, **settings):
    return {"source": source, "ops": [{"op": op} if isinstance(op, str) else op for op in ops], **settings}


def batch(size, **settings):
    return {"op": "batch", "size": size, **settings}


def trouble(**settings):
    """The operator of trouble.c, for workers that have the flags `TROUBLE`."""
    return {"op": "trouble", **settings}


def column(elements, field="id"):
    """A scalar field's values, whether the elements are samples or batches."""
    values = []
    for element in elements:
        value = element[field]
        values += value if isinstance(value, list) else [value]
    return values


def wait_until(condition, what="the condition", patience=PATIENCE):
    """Returns the condition's first true value."""
    give_up = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < give_up, f"waited {patience} s for {what}"
        time.sleep(0.02)
    return value


def connect(address):
    host, _, port = address.rpartition(":")
    return socket.create_connection((host, int(port)), PATIENCE)


def children_of(pid):
    """Maps the id of each child of a process to its command line."""
    children = {}
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(OSError):
            for child in (thread / "children").read_text().split():
                children[int(child)] = Path(f"/proc/{child}/cmdline").read_text().split("\0")[:-1]
    return children


def servers_of(pid, role):
    """The ids of the children of a `feedline up` that are a "dispatcher" or a "worker"."""
    return {child for child, words in children_of(pid).items() if words and words[0].endswith(f"-{role}")}


def peak_mib(program):
    """The most memory that it has had resident."""
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{program.pid}/status").read_text())[1]) >> 10


def is_sanitized(program):
    """A sanitizer keeps what is freed."""
    return "san" in Path(f"/proc/{program.pid}/maps").read_text()


def process_state(pid):
    """Its letter, as `ps` shows it: T if it is stopped, and X once it is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return "X"


def has_ended(pid):
    """True of a zombie too: an orphan stays one wherever init does not reap."""
    return process_state(pid) in "ZX"


class Program(subprocess.Popen):
    """A running program whose stdout is read by lines, and whose stderr is `log`. Servers have `address`."""

    def __init__(self, command, log_path, patience=PATIENCE, **options):
        self.log_path, self.patience, self.unread = log_path, patience, b""
        with log_path.open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": log}
            super().__init__([str(word) for word in command], start_new_session=True, **streams | options)

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    @property
    def remarks(self):
        """Its log, without the notes of waiting that any slow machine brings about."""
        return re.sub(r"(?m)^[\w-]+: (warning: )?waiting for .*\n", "", self.log)

    def _read_more(self):
        with selectors.DefaultSelector() as selector:
            selector.register(self.stdout, selectors.EVENT_READ)
            assert selector.select(self.patience), f"{self.args} is silent:\n{self.log}"
        return os.read(self.stdout.fileno(), 1 << 20)

    def lines(self, count):
        """The next `count` lines."""
        while self.unread.count(b"\n") < count:
            more = self._read_more()
            assert more, f"{self.args} ended with {self.wait()}:\n{self.log}"
            self.unread += more
        *lines, self.unread = self.unread.split(b"\n", count)
        return [line.decode() for line in lines]

    def rest(self, exit_code=0):
        """All further whole lines, once it has ended with `exit_code`. A signal's is negative."""
        *lines, self.unread = (self.unread + b"".join(iter(self._read_more, b""))).split(b"\n")
        assert self.wait(self.patience) == exit_code, f"{self.args} ended with {self.returncode}:\n{self.log}"
        return [line.decode() for line in lines]

    def complaint(self, exit_code=1):
        """Its log, once it has failed with `exit_code`."""
        self.rest(exit_code)
        return self.log

    def wait_for_log(self, text):
        wait_until(lambda: text in self.log, f"{text!r} in {self.log_path}")

    @contextlib.contextmanager
    def frozen(self):
        self.send_signal(signal.SIGSTOP)
        yield
        self.send_signal(signal.SIGCONT)

    def crash(self):
        self.kill()
        self.wait()

    def end(self):
        """Asks before it insists, because LeakSanitizer only looks at an orderly exit."""
        self.terminate()
        self.send_signal(signal.SIGCONT)
        try:
            self.wait(10)
        except subprocess.TimeoutExpired:
            self.crash()
        if self.stdout:
            self.stdout.close()


class Cluster:
    """One test's programs, which run in its `folder`. Flags may be numbers or paths; `env` adds variables.

    Readers use the last dispatcher that was started, and a private cluster if there is none.
    """

    def __init__(self, folder):
        self.folder, self.address, self.programs = folder, None, []
        self.database = folder / "dispatcher.db"
        foreign = ("FEEDLINE_", "AWS_", "KINESIS_", "MAKEFLAGS")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
        self.env |= {
            "PATH": os.pathsep.join([*map(str, PROGRAM_FOLDERS), os.environ["PATH"]]),
            "XDG_CACHE_HOME": str(folder / "cache"),
            "XDG_STATE_HOME": os.environ.get("XDG_STATE_HOME", str(folder / "state")),
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    @property
    def token(self):
        """The user's own, once a program has made it."""
        return Path(self.env["XDG_STATE_HOME"], "feedline/token").read_text().strip()

    def start(self, *command, env=None, **options):
        log_path = self.folder / f"{len(self.programs)}-{Path(command[0]).name}.log"
        options = {"cwd": self.folder, "env": self.env | (env or {})} | options
        if EMULATOR and str(command[0]).startswith("feedline"):
            command = *EMULATOR, BUILD / "bin" / command[0], *command[1:]
        self.programs.append(Program(command, log_path, **options))
        return self.programs[-1]

    def server(self, *command, **options):
        """Starts a program and waits until it listens."""
        server = self.start(*command, **options)
        announcement, _, server.address = server.lines(1)[0].rpartition(" ")
        assert announcement == "listening on"
        return server

    def dispatcher(self, *flags, **options):
        """A later one takes the earlier one's port and `database`."""
        where = "--listen", self.address or "127.0.0.1:0", "--db", self.database
        dispatcher = self.server("feedline-dispatcher", *where, *flags, **options)
        self.address = dispatcher.address
        return dispatcher

    def worker(self, *flags, **options):
        return self.server("feedline-worker", "--dispatcher", self.address, *flags, **options)

    def up(self, *flags, **options):
        up = self.server("feedline", "up", "--listen", "127.0.0.1:0", *flags, **options)
        self.address = up.address
        return up

    def feedline(self, command, *flags, **options):
        """Starts one of `feedline`'s commands on the dispatcher. A dict among the flags is a pipeline."""
        where = ["--dispatcher", self.address] if self.address else []
        words = [self.pipeline_file(flag) if isinstance(flag, dict) else flag for flag in flags]
        return self.start("feedline", command, *where, *words, **options)

    def pipeline_file(self, definition):
        path = self.folder / f"{len(self.programs)}-pipeline.json"
        path.write_text(json.dumps(definition))
        return path

    def reader(self, definition, *flags, **options):
        """Starts `feedline read`, which prints jsonl unless the flags say otherwise."""
        return self.feedline("read", definition, "--format", "jsonl", *flags, **options)

    def read(self, definition, *flags, **options):
        """All elements."""
        return [json.loads(line) for line in self.reader(definition, *flags, **options).rest()]

    def digests(self, definition, *flags, **options):
        return self.reader(definition, "--format", "digest", *flags, **options).rest()

    def expect_timeout(self, definition, reason, *flags, **options):
        """Checks that a reader gives up for this reason. On a slow machine it may first find another."""
        for timeout in 0.2, 2, 20:
            reader = self.reader(definition, *flags, "--timeout", timeout, **options)
            assert reader.rest(1) == []
            if reason in reader.log:
                return
        raise AssertionError(f"{reason!r} is not in:\n{reader.log}")

    def state(self, **options):
        """The dispatcher's export."""
        return json.loads("".join(self.feedline("export", **options).rest()))

    def clients(self):
        return [client for iteration in self.state()["iterations"] for client in iteration["clients"]]

    def wait_for_clients(self, count):
        """Call it before they can get data, or one may finish the epoch before another has joined it."""
        wait_until(lambda: len(self.clients()) >= count, f"{count} clients")

    def worker_state(self, worker, **options):
        """A worker's export."""
        return json.loads(
            "".join(self.start("feedline", "export", "--worker", worker.address, **options).rest())
        )

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        for program in reversed(self.programs):
            program.end()
        for program in self.programs:
            assert not SANITIZER_REPORT.search(program.log), f"{program.args}:\n{program.log}"
