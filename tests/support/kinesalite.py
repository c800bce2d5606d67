"""kinesalite on loopback: an emulator of Kinesis that really splits and merges shards."""

import contextlib
import os
import shutil
import subprocess

from clusters import ROOT
from mock_aws import aws_environment

# Its own command listens on every interface.
SERVER = """
const server = require("kinesalite")({createStreamMs: 0, updateStreamMs: 0})
server.listen(0, "127.0.0.1", () => console.log(server.address().port))
"""
NODE_ENV = os.environ | {"NODE_PATH": os.environ.get("NODE_PATH", str(ROOT / ".venv/node_modules"))}


def is_installed():
    command = ["node", "--eval", "require.resolve('kinesalite')"]
    return shutil.which("node") and subprocess.run(command, env=NODE_ENV, capture_output=True).returncode == 0


@contextlib.contextmanager
def kinesalite():
    """Yields a worker's environment."""
    with subprocess.Popen(["node", "--eval", SERVER], env=NODE_ENV, stdout=subprocess.PIPE) as server:
        try:
            yield aws_environment(f"http://127.0.0.1:{int(server.stdout.readline())}")
        finally:
            server.kill()
