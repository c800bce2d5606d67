"""Installing from source, and what it says when a library is missing."""

import re
import subprocess
import venv

import _feedline_programs
import pytest
from clusters import ROOT, counting


@pytest.mark.heavy
def test_pip_installs_the_module_and_the_programs(cluster):
    venv.create(cluster.folder / "venv", with_pip=True)
    programs = cluster.folder / "venv/bin"
    subprocess.run([programs / "pip", "install", "--quiet", ROOT], check=True)
    env = {"PYTHONPATH": "", "PATH": f"{programs}:/usr/bin:/bin"}
    for program in ("feedline", "feedline-dispatcher", "feedline-worker"):
        assert cluster.start(programs / program, "--version", env=env).rest()[0].startswith(f"{program} ")
    script = "import feedline as fl; print(*fl.Loader(fl.range(3).map(lambda it: -it['id']).batch(3)))"
    assert cluster.start(programs / "python", "-c", script, env=env).rest() == ["[ 0 -1 -2]"]
    steps = cluster.pipeline_file(counting(1, {"op": "python_map", "function": "copy:copy"}))
    assert cluster.start(programs / "feedline", "read", steps, "--format=jsonl", env=env).rest() == [
        '{"id":0}'
    ]
    script = "import importlib.metadata as it; print(*it.entry_points(name='feedline').groups, sep='\\n')"
    groups = cluster.start(programs / "python", "-c", script, env=env).rest()
    assert {"lightning.pytorch.callbacks_factory", "pytorch_lightning.callbacks_factory"} <= set(groups)


def test_a_missing_library_is_named_by_its_package(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    compile_it = "cc", tmp_path / "main.c", "-o"
    subprocess.run([*compile_it, tmp_path / "gone.so", "-shared", "-Wl,-soname,libgone3.so.7"], check=True)
    subprocess.run(
        [*compile_it, tmp_path / "bin/feedline", "-Wl,--no-as-needed", tmp_path / "gone.so"], check=True
    )
    monkeypatch.setattr(_feedline_programs, "PROGRAMS", str(tmp_path / "bin"))
    with pytest.raises(SystemExit, match=r"libgone3\.so\.7.*\n  sudo apt install libgone3-7$"):
        _feedline_programs.feedline()


def test_a_build_names_the_packages_that_it_lacks(cluster):
    compiler = cluster.folder / "cc"
    compiler.write_text('#!/bin/sh\n! grep -qsE "<(csv|nng/nng).h>" -- "$@" && exec cc "$@"\n')
    compiler.chmod(0o755)
    env = {"CC": str(compiler), "PKG_CONFIG_LIBDIR": str(cluster.folder)}
    setup = cluster.start("meson", "setup", "-Dpython=true", "build", ROOT, env=env)
    assert "  sudo apt install libcsv-dev libnng-dev" in setup.rest(exit_code=1)


def test_pip_and_dev_ask_for_the_same_libraries():
    dev = re.search(r"build_packages=\((.*?)\)", (ROOT / "dev").read_text(), re.DOTALL)[1]
    wanted = {word.strip("'").partition("|")[0] for word in dev.split()}
    checked = set(re.findall(r"\['([\w-]+-dev)',", (ROOT / "meson.build").read_text()))
    assert checked == {package for package in wanted if package.endswith("-dev")} - {"libc6-dev"}
