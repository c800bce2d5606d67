"""SeaweedFS on loopback: a real object store, which checks signatures."""

import contextlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from clusters import ROOT, wait_until
from mock_aws import aws_client, aws_environment
from operating import free_ports


def accepts_objects(s3):
    with contextlib.suppress(Exception):
        s3.create_bucket(Bucket="train")
    with contextlib.suppress(Exception):
        return s3.put_object(Bucket="train", Key="ready", Body=b"ready")


@contextlib.contextmanager
def seaweedfs(folder):
    """Yields a worker's environment, once the store has a bucket called train."""
    weed = shutil.which("weed") or shutil.which("weed", path=ROOT / ".venv/seaweedfs/bin")
    if not weed:
        pytest.skip("needs SeaweedFS: `./dev test --all` installs it if micromamba is on PATH")
    keys = {"accessKey": "test-key", "secretKey": "test/secret+"}
    user = {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    flags = ports | {
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "s3.ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 64,
        "volume.minFreeSpace": 0,
        "s3.port.iceberg": 0,
        "s3.config": "users.json",
        "dir": ".",
    }
    command = [weed, "server", "-s3", *(f"-{name}={value}" for name, value in flags.items())]
    env = aws_environment(f"http://127.0.0.1:{ports['s3.port']}", *keys.values())
    with (folder / "weed.log").open("w") as log, subprocess.Popen(command, cwd=folder, stderr=log) as server:
        try:
            s3 = aws_client("s3", env)
            wait_until(lambda: accepts_objects(s3), f"SeaweedFS, whose log is {log.name}")
            yield env
        finally:
            server.kill()
            for port in ports.values():
                for left in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                    left.unlink()
