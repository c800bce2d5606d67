"""bundle.py WHEEL OUTPUT_FOLDER: makes a wheel carry its libraries, from this conda environment.

`auditwheel repair` would miss those that are opened at run time, and leave zlib and expat to the system.
"""

import os
import platform
import re
import shutil
import sys
import tempfile
from pathlib import Path

from notices import run, write_notices

CONDA = Path(sys.prefix)
GLIBC_MINOR = 28
TAG = f"cp310-abi3-manylinux_2_{GLIBC_MINOR}_{platform.machine()}"

# The worker looks for these beside itself, by these names.
OPENED = ["libavif.so.16", "libcurl.so.4", "libmpg123.so.0", "libsndfile.so.1", "libtiff.so.6"]
NOT_BUNDLED = re.compile(r"ld-linux|libfeedline|lib(c|dl|gcc_s|m|pthread|resolv|rt|stdc\+\+|util)\.so")


def private_name(library: str) -> str:
    """A process has one library of each name, and other packages may need other versions of ours."""
    return library.replace(".so", "-feedline.so", 1)


def needs_of(binary: Path) -> list[str]:
    return [name for name in run("patchelf", "--print-needed", binary).split() if not NOT_BUNDLED.match(name)]


def copy_library(name: str, copy: Path) -> None:
    run(f"{platform.machine()}-conda-linux-gnu-strip", "--strip-unneeded", CONDA / "lib" / name, "-o", copy)
    # OpenSSL and others would read settings and plugins from the build's folder, which on a user's machine
    # may be anyone's.
    prefix = bytes(CONDA)
    copy.write_bytes(copy.read_bytes().replace(prefix, b"/nonexistent".ljust(len(prefix), b"/")))
    run("patchelf", "--set-soname", private_name(name), copy)


def link_to_copies(binary: Path, folder: Path, copied: set[str]) -> None:
    """Copies what the binary needs into the folder, however indirectly, and adds those names to `copied`."""
    for name in needs_of(binary):
        copy = folder / private_name(name)
        if not copy.exists():
            copied.add(name)
            copy_library(name, copy)
            link_to_copies(copy, folder, copied)
        run("patchelf", "--replace-needed", name, copy.name, binary)
    run("patchelf", "--set-rpath", f"$ORIGIN/{os.path.relpath(folder, binary.parent)}", binary)


def bundle(package: Path) -> set[str]:
    """Returns the libraries' own names."""
    for module in list(package.rglob("*.cpython-*.so")):
        module.rename(module.with_name(module.name.partition(".")[0] + ".abi3.so"))
    for name in OPENED:
        copy_library(name, package / "lib" / name)
    copied = set(OPENED)
    for binary in [*package.rglob("*.so*"), *package.glob("bin/*")]:
        link_to_copies(binary, package / "lib", copied)
    return copied


def check_platform(wheel: Path) -> None:
    report = run("auditwheel", "show", wheel)
    fits = re.search(r'following platform tag: "manylinux_2_(\d+)', " ".join(report.split()))
    if not fits or int(fits[1]) > GLIBC_MINOR:
        sys.exit(f"{report}\nThe wheel needs more of a system than {TAG} promises.")


def main(plain: str, output: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run("wheel", "unpack", plain, "--dest", scratch)
        (tree,) = Path(scratch).iterdir()
        (metadata,) = tree.glob("*.dist-info")
        write_notices(metadata / "licenses", CONDA, bundle(tree / "feedline"))
        facts = metadata / "WHEEL"
        facts.write_text(re.sub("(?m)^Tag: .*", f"Tag: {TAG}", facts.read_text()))
        run("wheel", "pack", tree, "--dest-dir", scratch)
        (wheel,) = Path(scratch).glob("*.whl")
        check_platform(wheel)
        os.makedirs(output, exist_ok=True)
        print(f"{shutil.copy(wheel, output)}: {wheel.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
