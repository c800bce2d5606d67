"""Megabytes of JSON Lines a CPU second, for a whole cluster that indexes, parses and delivers them."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

import cpu
from racing import features
from reporting import hardware, print_head, print_row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="with a member `text`; by default it makes its own")
    files = [os.path.abspath(name) for name in parser.parse_args().files]
    print(hardware())
    print_head("index", "MB a CPU second")
    with tempfile.TemporaryDirectory() as folder:
        if not files:
            features.prepare("documents", Path(folder))
            files = features.paths("documents", Path(folder))
        source = {"type": "jsonl", "files": files, "fields": {"text": {"dtype": "string"}}}
        pipeline = Path(folder, "pipeline.json")
        pipeline.write_text(json.dumps({"source": source, "ops": [{"op": "batch", "size": 256}]}))
        for index in "built", "cached":
            before, command = (
                cpu.of_ended_children(),
                ["feedline", "read", str(pipeline), "--format", "summary"],
            )
            subprocess.run(
                command, env=os.environ | {"XDG_CACHE_HOME": folder}, capture_output=True, check=True
            )
            print_row(
                index, round(sum(map(os.path.getsize, files)) / 1e6 / (cpu.of_ended_children() - before))
            )


if __name__ == "__main__":
    main()
