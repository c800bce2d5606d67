"""Gathers the licences of all that the wheel holds of other people's work."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

TOKENIZER = Path(__file__).resolve().parents[3] / "worker/tokenizer/Cargo.toml"
COMMON_LICENCES = Path("/usr/share/common-licenses")
APACHE = COMMON_LICENCES / "Apache-2.0"  # for those that offer it, and come without its text
INTRODUCTION = """\
Feedline's wheel holds the software below. The folder of each name has the notices that it comes with.

The shared libraries are in feedline/lib. They are conda-forge's or Debian's builds of the unchanged releases,
stripped and renamed, and each project's page has the source. Any of them may be replaced with another build.
"""


class Work(NamedTuple):
    name: str
    version: str
    licence: str
    origin: str
    notices: list[Path]


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def from_conda(conda: Path, libraries: set[str]) -> Iterator[Work]:
    files = {str((conda / "lib" / name).resolve().relative_to(conda)) for name in libraries}
    for record in conda.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if files.intersection(package["files"]):
            info = Path(package["extracted_package_dir"], "info")
            page = json.loads((info / "about.json").read_text()).get("home", "")
            notices = [path for path in info.glob("licenses/**/*") if path.is_file()]
            if not notices and package["license"] != "blessing":  # SQLite is in the public domain
                sys.exit(f"{package['name']} comes without its licence")
            yield Work(package["name"], package["version"], package["license"], page, notices)


def from_debian() -> Iterator[Work]:
    for package, licence, page, texts in [
        ("libcsv3", "LGPL-2.1-or-later", "https://github.com/rgamble/libcsv", ["LGPL-2.1"]),
        ("uthash-dev", "BSD-1-Clause", "https://troydhanson.github.io/uthash/", []),
    ]:
        notices = [Path("/usr/share/doc", package, "copyright")]
        notices += [COMMON_LICENCES / text for text in texts]
        version = run("dpkg-query", "--show", "--showformat", "${Version}", package)
        yield Work(package, version, licence, page, notices)


def from_cargo() -> Iterator[Work]:
    """The crates in the tokenizer module, and Rust's standard library."""
    cargo = "--locked", "--manifest-path", TOKENIZER
    tree = run("cargo", "tree", *cargo, "--edges", "normal,no-proc-macro", "--prefix", "none")
    linked = set(re.findall(r"^(\S+) v(\S+)", tree, re.MULTILINE))
    metadata = run("cargo", "metadata", *cargo, "--format-version", "1", "--filter-platform", "host-tuple")
    for crate in json.loads(metadata)["packages"]:
        if crate["source"] and (crate["name"], crate["version"]) in linked:
            files = Path(crate["manifest_path"]).parent.iterdir()
            notices = [it for it in files if it.is_file() and re.match("(?i)licen[cs]e|copy|notice", it.name)]
            if not notices and "Apache-2.0" in crate["license"]:
                notices = [APACHE]
            origin = ", ".join([crate["repository"] or "", *crate["authors"]])
            yield Work(crate["name"], crate["version"], crate["license"], origin, notices)
    notices = list(Path(run("rustc", "--print", "sysroot")).glob("share/doc/rust*/COPYRIGHT-library*"))
    version = run("rustc", "--version").split()[1]
    yield Work("rust", version, "MIT OR Apache-2.0", "https://www.rust-lang.org", notices or [APACHE])


def write_notices(folder: Path, conda: Path, libraries: set[str]) -> None:
    lines = [INTRODUCTION]
    for work in sorted([*from_conda(conda, libraries), *from_debian(), *from_cargo()]):
        lines.append(f"{work.name} {work.version}: {work.licence}; {work.origin}")
        for notice in work.notices:
            copy = folder / work.name / notice.name
            copy.parent.mkdir(parents=True, exist_ok=True)
            with copy.open("ab") as file:  # files of one name, from different folders, are joined
                file.write(notice.read_bytes())
    (folder / "README").write_text("\n".join(lines) + "\n")
