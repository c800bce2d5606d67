"""Where an example runs: a folder, an installed Feedline, and a network that is only loopback."""

import functools
import re
import shutil
import subprocess
import sys
from pathlib import Path

from clusters import BUILD, LONG_PATIENCE, PATIENCE, ROOT, Cluster
from installation import build_option
from mock_aws import aws_environment

# Its own processes too, so that the servers which an example leaves end with it.
ISOLATED = "unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"
PRELUDE = """
set -e -o pipefail
ip link set lo up
mount -t tmpfs tmpfs /dev/shm
# Starts a command that does not end, and waits for its first line.
serve() { exec {output}< <(eval "$1"); read -r -u "$output" first_line; }
"""


@functools.cache
def can_isolate():
    return subprocess.run([*ISOLATED, "bash", "-c", PRELUDE], capture_output=True).returncode == 0


def servers_for(example):
    """Commands that start what the example takes for granted."""
    if "kinesis" in example:
        yield f"serve 'python {Path(__file__).with_name('clicks.py')}'; export AWS_ENDPOINT_URL=$first_line"
    if re.search(r":5050|feedline\.db", example) and not re.search(
        "feedline-dispatcher|feedline up", example
    ):
        yield "serve 'feedline up --db feedline.db'"


class Desk(Cluster):
    """If it `is_thorough`, examples may take minutes and import large packages."""

    def __init__(self, folder, prefix, is_thorough):
        super().__init__(folder)
        self.prefix, self.is_thorough = prefix, is_thorough
        for name in "docs", "tests":
            (folder / name).symlink_to(ROOT / name)
        (folder / "build").symlink_to(BUILD)

        # The installed .pc files name the prefix that the build was configured for.
        packages = shutil.copytree(prefix / build_option("libdir") / "pkgconfig", folder / "pkgconfig")
        for package in packages.iterdir():
            package.write_text(re.sub("^prefix=.*", f"prefix={prefix}", package.read_text()))

        self.env |= aws_environment("http://127.0.0.1:9000") | {
            "PATH": f"{prefix}/bin:{self.env['PATH']}:/usr/sbin:/sbin",
            "PKG_CONFIG_PATH": str(packages),
            "PYTHONPATH": f"{BUILD}/python:{ROOT}/tests/support",
            "HOME": str(folder),
            "DESTDIR": str(folder / "root"),
        }

    def localize(self, text):
        """Makes the manual's hosts this one, and /data a part of the folder."""
        text = re.sub(r"\b(head|host|store)(?=:\d)", "127.0.0.1", text)
        return re.sub(r"(?<![\w/])/data/", f"{self.folder}/data/", text)

    def write(self, name, text):
        (self.folder / name).write_text(self.localize(text))
        return self.folder / name

    def checkout(self):
        """A copy, since a build writes into it."""
        copy = self.folder / f"checkout{len(self.programs)}"
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "build", "build-*"))
        shutil.copy(self.folder / "pipeline.json", copy)
        return copy

    def run(self, script, example, own_checkout=False):
        """Returns the script's lines of output."""
        python = f'python() {{ "{sys.executable}" "$@"; }}'
        path = self.write("example.sh", "\n".join([PRELUDE, python, *servers_for(example), "set -x", script]))
        if not own_checkout:
            patience = LONG_PATIENCE if self.is_thorough else PATIENCE
            return self.start(*ISOLATED, "bash", path, patience=patience).rest()
        build = self.start(*ISOLATED, "bash", path, cwd=self.checkout(), stdout=subprocess.DEVNULL)
        assert build.wait(3600) == 0, build.log
        return []
