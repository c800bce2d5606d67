"""The folders depend on each other only as docs/internals/architecture.md says."""

import functools
import graphlib
import json
import os
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from clusters import BUILD, ROOT
from installation import build_facts, output_of

MAY_USE = {
    "schema": {"schema"},
    "common": {"common", "schema"},
    "dispatcher": {"dispatcher", "common", "schema"},
    "worker": {"worker", "common", "schema"},
    "client": {"client", "common", "schema"},
}
SEARCHED = [ROOT, *(ROOT / folder / "include" for folder in MAY_USE)]
MOST_FILES = 22  # of C, headers included


def folder_of(path):
    return path.resolve().relative_to(ROOT).parts[0]


def includes_of(source):
    for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', source.read_text(), re.MULTILINE):
        yield from (place / name for place in [source.parent, *SEARCHED] if (place / name).exists())


@pytest.mark.parametrize("folder", MAY_USE)
def test_a_folder_includes_only_what_it_may(folder):
    pairs = [(source, header) for source in (ROOT / folder).rglob("*.[ch]") for header in includes_of(source)]
    assert pairs
    assert [(source, header) for source, header in pairs if folder_of(header) not in MAY_USE[folder]] == []


def sources_of(binary):
    """All that is compiled on the way to it, the libraries that it links included. Generated files aside."""
    commands = output_of("ninja", "-C", BUILD, "-t", "commands", os.path.relpath(binary, BUILD))
    paths = [(BUILD / path).resolve() for path in re.findall(r" -c (\S+)$", commands, re.MULTILINE)]
    return [path for path in paths if not path.is_relative_to(BUILD)]


@pytest.mark.parametrize("folder", ["common", "dispatcher", "worker", "client"])
def test_a_folder_links_only_what_it_may(folder):
    binaries = [
        target["filename"][0]
        for target in build_facts("targets")
        if target["type"] != "custom" and folder_of(Path(target["defined_in"])) == folder
    ]
    pairs = [(binary, source) for binary in binaries for source in sources_of(binary)]
    assert pairs
    assert [(binary, source) for binary, source in pairs if folder_of(source) not in MAY_USE[folder]] == []


def test_the_dispatchers_modules_neither_include_nor_call_in_circles():
    folder = ROOT / "dispatcher"
    uses = {source.with_suffix(""): set() for source in folder.rglob("*.[ch]")}
    for source in folder.rglob("*.[ch]"):
        uses[source.with_suffix("")] |= {header.with_suffix("") for header in includes_of(source)}
    for caller, callees in calls_between_files().items():
        if caller.startswith("dispatcher/"):
            uses[(ROOT / caller).with_suffix("")] |= {(ROOT / callee).with_suffix("") for callee in callees}
    graphlib.TopologicalSorter({module: used - {module} for module, used in uses.items()}).prepare()

    layers = [folder / "machine" / name for name in ["core", "parts", "entities", "work", "report", "events"]]
    pairs = [(module, other) for module in uses for other in uses[module]]
    pairs = [(a, b) for a, b in pairs if a.parent in layers and b.parent in layers]
    assert [(a, b) for a, b in pairs if layers.index(b.parent) > layers.index(a.parent)] == []


def test_the_dispatcher_links_no_codec():
    needed = re.findall(
        r"\(NEEDED\).*\[(.+)\]", output_of("readelf", "-d", BUILD / "dispatcher/feedline-dispatcher")
    )
    assert any("sqlite" in library for library in needed)
    assert [
        library for library in needed if re.search(r"jpeg|png|webp|archive|zstd|isal|csv|libz\.", library)
    ] == []


def product_sources():
    return [source for folder in MAY_USE for source in (ROOT / folder).rglob("*.[ch]")]


def test_a_folder_can_be_taken_in_at_a_glance():
    counts = Counter(source.parent.relative_to(ROOT) for source in product_sources())
    assert counts
    assert {str(folder): count for folder, count in counts.items() if count > MOST_FILES} == {}


def test_a_struct_name_has_one_meaning():
    places = defaultdict(list)
    for source in product_sources():
        for name in re.findall(r"(?:\bstruct (?=\w+ \{)|^MESSAGE\()(\w+)", source.read_text(), re.MULTILINE):
            places[name].append(str(source.relative_to(ROOT)))
    assert {"block", "fetch"} <= places.keys()
    assert {name: files for name, files in places.items() if len(files) > 1} == {}


def symbols_by_source():
    """For each of the product's compiled files, the symbols that it defines and those that it uses."""
    objects = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        source, built = (BUILD / entry["file"]).resolve(), BUILD / entry["output"]
        if not source.is_relative_to(BUILD) and folder_of(source) in MAY_USE and built.exists():
            objects[str(built)] = str(source.relative_to(ROOT))
    defines, uses = defaultdict(set), defaultdict(set)
    for line in output_of("nm", "--extern-only", "--portability", "--print-file-name", *objects).splitlines():
        path, _, symbol = line.partition(": ")
        name, kind = symbol.split()[:2]
        (uses if kind == "U" else defines)[objects[path]].add(name)
    return defines, uses


@functools.cache
def calls_between_files():
    defines, uses = symbols_by_source()
    assert any("machine_call" in names for names in defines.values())
    return {
        caller: {
            callee
            for callee, names in defines.items()
            if callee != caller and callee.split("/")[0] in MAY_USE[caller.split("/")[0]] and names & used
        }
        for caller, used in uses.items()
    }


def test_files_do_not_call_one_another_in_a_circle():
    calls = calls_between_files()
    assert any(calls.values())
    graphlib.TopologicalSorter(calls).prepare()  # its error lists a circle: each file is called by the next
