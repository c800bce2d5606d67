"""Input past a limit is refused by name, by programs that have little memory and little time."""

import gzip
import io
import json
import os
import resource
import struct
import tarfile
import zlib

import msgpack
import pytest
from clusters import BUILD, PATIENCE, Cluster, batch, connect, counting, pipeline
from installation import build_facts
from PIL import Image
from tensorflow_files import frame_header

GIB = 1 << 30
MEMORY_MIB, CPU_SECONDS = 512, 20
HAS_ASAN = b"__asan_init" in (BUILD / "worker/feedline-worker").read_bytes()
HAS_TSAN = b"__tsan_init" in (BUILD / "worker/feedline-worker").read_bytes()

pytestmark = pytest.mark.skipif(HAS_TSAN, reason="ThreadSanitizer's own memory cannot be capped")


def capped(*more):
    """ASan reserves terabytes of addresses, so under it the cap on memory is its own."""
    memory = [] if HAS_ASAN else [f"--data={MEMORY_MIB << 20}"]
    return "prlimit", f"--cpu={CPU_SECONDS}", "--core=0", *memory, *more


class CappedCluster(Cluster):
    def start(self, *command, **options):
        caps = f"hard_rss_limit_mb={MEMORY_MIB}:max_allocation_size_mb={MEMORY_MIB}:quarantine_size_mb=16"
        env = {"ASAN_OPTIONS": f"{os.environ.get('ASAN_OPTIONS', '')}:{caps}"}
        return super().start(*capped(), *command, env=env, **options)


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """One dispatcher and worker meet all the inputs, so they must outlive each."""
    with CappedCluster(tmp_path_factory.mktemp("limits")) as cluster:
        cluster.dispatcher("--insecure")  # so that a greeting needs no proof
        cluster.worker("--threads", 2, "--cache-size", "8M")
        yield cluster
        assert len(cluster.read(counting(3))) == 3


class Sparse:
    """A file's content: a start, and zeros that take no space."""

    def __init__(self, start, size):
        self.start, self.size = start, size


def op(name, **settings):
    return {"op": name, **settings}


def file_of(kind, *ops, **settings):
    return pipeline({"type": kind, "files": "data", **settings}, *ops)


def tar(*names, size=0):
    headers = [tarfile.TarInfo(name) for name in names]
    for header in headers:
        header.size = size
    return b"".join(header.tobuf() for header in headers) + bytes(0 if size else 1024)


def npy(shape):
    header = str({"descr": "<f4", "fortran_order": False, "shape": shape}).encode() + b"\n"
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header


def png(side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + zlib.compress(bytes(6))) + chunk(b"IEND")


def jpeg(side=16, scans=0):
    Image.new("L", (16, 16)).save(file := io.BytesIO(), "JPEG", progressive=True)
    data = bytearray(file.getvalue())
    struct.pack_into(">HH", data, data.index(b"\xff\xc2") + 5, side, side)
    first = data.index(b"\xff\xda")
    return data[:first] + data[first : data.index(b"\xff\xc4", first)] * scans + data[first:]


def nested(depth):
    return "[" * depth + "]" * depth


def with_default(text):
    return json.dumps(file_of("jsonl", fields={"x": {"dtype": "int8", "default": "?"}})).replace('"?"', text)


def numbers(count=1, **settings):
    return {f"x{i}": {"dtype": "int8", **settings} for i in range(count)}


DECODE = op("decode_image", field="data")
IMAGE = file_of("files", DECODE)
TOKENS = {"type": "tokens", "files": "data", "dtype": "int8", "length": 1}
MIB_OF_ZEROS = gzip.compress(bytes(1 << 20))

# The pipeline, the content of the file "data", and what the refusal must say.
CASES = {
    "pipeline's size": (Sparse(b"{", GIB), b"", "limit of 268435456 bytes"),
    "pipeline's nesting": (with_default(nested(30)), b"", "nested more than 24 deep"),
    "pipeline's nesting, by far": (with_default(nested(100_000)), b"", "nested more than 24 deep"),
    "operators": (counting(1, *[op("select", fields=["id"])] * 257), b"", "at most 256 items"),
    "name": (counting(1, op("rename", fields={"id": "x" * 1025})), b"", "at most 1024 characters"),
    "name in a tar": (file_of("tar"), tar("a." + "x" * 1025), "limit of 1024 bytes"),
    "name in a csv": (file_of("csv"), b"x" * 1025 + b"\n1\n", "limit of 1024 bytes"),
    "fields": (file_of("jsonl", fields=numbers(16385)), b"", "at most 16384 keys"),
    "fields in a csv": (file_of("csv"), b"," * 100_000 + b"a\n", "limit of 16384"),
    "window": (counting(1, op("pack", field="id", length=1, window=1 << 21)), b"", "at most 1048576"),
    "windows together": (
        pipeline(TOKENS, *(op("pack", field="tokens", length=1, window=size) for size in (65536, 65535))),
        b"ab",
        "one number up to 1048576",
    ),
    "batch": (counting(1, batch(1 << 25)), b"", "at most 16777216"),
    "padded batch": (
        pipeline(TOKENS, batch(200, pad={"tokens": 0}, pad_to=1 << 27)),
        b"a" * 200,
        "limit of 2147483648 items",
    ),
    "pattern": (file_of("files", files="x" * 16385), b"", "at most 16384 bytes"),
    "braces": (file_of("files", files="{" * 65 + "a,b}" * 65), b"", "at most 64 pairs"),
    "choices": (file_of("files", files="z*" + "{a,b}" * 23), b"", "at most 1024 choices"),
    "files in ranges": (file_of("files", files="{0..99999}{0..99999}"), b"", "limit of 10000000 files"),
    "files in lists": (file_of("files", files="{a,b}" * 64), b"", "limit of 10000000 files"),
    "records": (
        pipeline({"type": "range", "start": -(2**63), "stop": 2**63 - 1}),
        b"",
        f"limit of {1 << 62}",
    ),
    "record, a file": (file_of("files"), Sparse(b"", 2 * GIB), f"limit is {GIB}"),
    "record in a tfrecord": (
        file_of("tfrecord"),
        Sparse(frame_header(2 * GIB), 2 * GIB + 16),
        f"limit is {GIB}",
    ),
    "record in a tar": (file_of("tar"), Sparse(tar("a.x", size=2 * GIB), 2 * GIB + 1536), f"limit of {GIB}"),
    "record in an npy": (
        pipeline({"type": "npy", "fields": {"x": "data"}}),
        Sparse(npy((1, GIB)), len(npy((1, GIB))) + 4 * GIB),
        f"limit of {GIB}",
    ),
    "record, a line": (file_of("jsonl", fields=numbers()), Sparse(b"{}", 100 * GIB), "limit of 1024 MiB"),
    "record's nesting": (file_of("jsonl", fields=numbers()), nested(100_000).encode(), "limit of 2048"),
    "shape": (file_of("jsonl", fields=numbers(shape=[GIB] * 7)), b"", "limit of 1024 MiB"),
    "shapes together": (
        file_of("jsonl", fields=numbers(20, shape=[GIB], default=0)),
        b"",
        "limit of 1024 MiB",
    ),
    "pixels in a png": (IMAGE, png(60_000), f"limit is {1 << 28}"),
    "pixels in a jpeg": (IMAGE, jpeg(60_000), f"limit is {1 << 28}"),
    "pixels asked for": (
        file_of("files", DECODE, op("resize", field="data", size=60_000)),
        png(2),
        f"limit is {1 << 28}",
    ),
    "scans": (IMAGE, jpeg(scans=600), "limit of 500"),
    "unpacked size": (file_of("lines"), MIB_OF_ZEROS * 2000, "whole cache, which holds 8388608 bytes"),
}


def write(path, content):
    if isinstance(content, Sparse):
        path.write_bytes(content.start)
        os.truncate(path, content.size)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def refusal(program):
    assert program.wait(PATIENCE) in (1, 2), program.log
    return program.log


SLOW = {"record, a line"}  # only reading a gibibyte shows that the line goes on


@pytest.mark.parametrize("case", [pytest.param(c, marks=[pytest.mark.heavy] * (c in SLOW)) for c in CASES])
def test_a_pipeline_or_its_data_is_refused(servers, tmp_path, case):
    definition, data, words = CASES[case]
    write(tmp_path / "data", data)
    path = write(tmp_path / "p.json", json.dumps(definition) if isinstance(definition, dict) else definition)
    assert words in refusal(servers.feedline("read", path))


@pytest.mark.parametrize(
    ("flag", "value", "words"),
    [
        ("--checkpoint", Sparse(b"{", GIB), "limit of 33554432 bytes"),
        ("--token-file", Sparse(b"x", GIB), "limit of 4096 bytes"),
        ("--tls-ca", Sparse(b"-----BEGIN ", GIB), "limit of 4194304 bytes"),
        ("--world-size", 1 << 21, "at most 1048576"),
        ("--job", "x" * 1025, "at most 1024 bytes"),
    ],
    ids=lambda value: value if str(value).startswith("--") else "",
)
def test_an_option_is_refused(servers, tmp_path, flag, value, words):
    value = write(tmp_path / "file", value) if isinstance(value, Sparse) else value
    assert words in refusal(servers.reader(counting(1), flag, value))


def test_a_snapshots_manifest_is_refused(servers, tmp_path):
    write(tmp_path / "manifest.json", Sparse(b"{", GIB))
    assert "256 MiB" in refusal(servers.reader(pipeline({"type": "snapshot", "path": str(tmp_path)})))


HELLO, CALL = 1, 3


def frame(kind, message=b"", size=None):
    return struct.pack("<HHII8s", kind, 0, size or len(message), 0, b"FEEDLINE") + message


def greet(connection):
    connection.sendall(frame(HELLO, msgpack.packb({3: build_facts("projectinfo")["version"]})))
    assert connection.recv(4096)[0] == HELLO
    return connection


def test_a_message_is_refused(servers):
    with greet(connect(servers.address)) as connection:
        connection.sendall(frame(CALL, size=GIB + 1))
        assert connection.recv(4096) == b""
    servers.programs[0].wait_for_log(f"limit of {GIB} bytes")


def test_a_connection_is_refused_until_there_is_room(tmp_path):
    with CappedCluster(tmp_path) as cluster:
        cluster.dispatcher(
            "--insecure", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
        )
        connections = [greet(connect(cluster.address)) for _ in range(96)]
        cluster.expect_timeout(counting(1), "limit of 96 connections")
        for connection in connections:
            connection.close()
        cluster.worker()
        assert len(cluster.read(counting(3))) == 3
