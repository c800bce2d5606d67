"""Runs every example in the README and the manual. docs/internals/development.md says how to write one."""

import ast
import json
import re
import shlex
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import jsonschema
import pytest
from clusters import ROOT
from desk import Desk, can_isolate
from installation import build_program, output_of
from made_up import SOURCE_OF_FIELD, make_files

HERE = Path(__file__).parent
SCHEMA = json.loads((ROOT / "schema/pipeline.schema.json").read_text())
BLOCK = re.compile(
    r"^(?: *<!-- not run: ([^\n]+) -->\n+)?( *)```(\w*)\n(.*?)^\2```", re.MULTILINE | re.DOTALL
)

REPEATS = re.compile(
    r"(epoch in range\((?:loader.epoch, )?|epochs=|simulation 1 |max_total_time=)\d+"
)  # two will do

# Commands are told apart by their looks. These take minutes, so only `./dev test --all` runs them.
BUILDS = re.compile(r"\b(meson|ninja) |build-fuzz/")
NEVER_RUN = {
    "a synopsis": re.compile(r"^feedline.* \[(-|[A-Z])"),
    "a benchmark": re.compile(r"tests/bench/"),
    "a command that installs packages or runs tests": re.compile(
        r"\./dev |\b(apt|apt-get|pip) install|pytest"
    ),
    "a command that administers machines": re.compile(r"\b(sudo|docker|kubectl|sbatch|srun|systemctl) "),
}
STAYS = re.compile(r"feedline(-dispatcher|-worker|\.worker| up)( |$)|--watch|&$")

# Takes an example's includes and its statements.
C_PROGRAM = """
#include <feedline/client.h>
#include <stdio.h>
%s
const char *json = "{\\"source\\": {\\"type\\": \\"range\\", \\"stop\\": 3}}";
feedline_error error;
struct feedline_worker *worker;
void train(feedline_element *batch) { puts("trained"); }
int main(void) { { %s } fputs(error.message, stderr); return error.message[0] != 0; }
"""


@dataclass
class Example:
    place: str
    language: str
    text: str
    excuse: str
    output: str | None = None


def blocks_in(page):
    text = page.read_text()
    for block in BLOCK.finditer(text):
        excuse, indent, language, body = block.groups()
        line = text.count("\n", 0, block.start(3)) + 1
        if language not in ("", "pyi", "ini", "yaml"):  # diagrams, output, signatures, others' settings
            body = re.sub(f"(?m)^{indent}", "", body)
            body = REPEATS.sub(r"\g<1>2", body)
            yield Example(f"{page.relative_to(ROOT)}:{line}", language, body, excuse)


def examples_in(page):
    examples = list(blocks_in(page))
    if not re.search("^<!-- one program -->$", page.read_text(), re.MULTILINE):
        return examples
    python, output = ([it for it in examples if it.language == name] for name in ("python", "text"))
    program = replace(python[0], text=joined(python), output=joined(output))
    return [program, *(it for it in examples if it not in python + output)]


def joined(examples):
    return "".join(example.text for example in examples)


def commands_in(text):
    lines = text.replace("\\\n", "").splitlines()
    return [command for line in lines if (command := re.sub(r"(^| )#.*", "", line).strip())]


def check_names(desk, command):
    """That the project's files and flags which a command names exist."""
    paths = re.findall(r"(?<![\w/-])(?:docs|tests)/[\w/.]+\.\w+", command)
    assert [path for path in paths if not (ROOT / path).exists()] == []
    if program := re.match(r"feedline(-\w+| \w+)", command):
        usage = "\n".join(desk.start(*program[0].split(), "--help").rest())
    elif command.startswith("./dev ") or "tests/bench/" in command:
        scripts = [ROOT / "dev", *(ROOT / "tests").rglob("*.py")]
        usage = "".join(script.read_text() for script in scripts)
    else:
        return
    assert [flag for flag in re.findall(r"--[\w-]+", command) if flag not in usage] == []


def run_shell(desk, example):
    output_of("bash", "-n", "-c", example.text)
    script, excuses = [], set()
    for command in commands_in(example.text):
        check_names(desk, command)
        if example.excuse:
            excuses.add(example.excuse)
        elif reasons := {reason for reason, looks in NEVER_RUN.items() if looks.search(command)}:
            excuses |= reasons
        elif BUILDS.search(command) and not desk.is_thorough:
            excuses.add("a build, left to --all")
        else:
            script.append(f"serve {shlex.quote(command.rstrip('&'))}" if STAYS.search(command) else command)
    if script:
        desk.run("\n".join(script), example.text, own_checkout=any(map(BUILDS.search, script)))
    return " and ".join(sorted(excuses))


def run_python(desk, example):
    ast.parse(example.text)
    if example.excuse:
        return example.excuse
    text = example.text
    if not desk.is_thorough:
        text = text.replace('output="torch"', 'output="numpy"')
    printed = desk.run(reading(desk, text), text)
    assert example.output is None or printed == example.output.splitlines()


def reading(desk, text):
    return shlex.join([sys.executable, str(HERE / "reader.py"), str(desk.write("example.py", text))])


def as_pipeline(value):
    if "op" in value:
        return {
            "source": SOURCE_OF_FIELD[value.get("field", "record" if "fields" in value else "tokens")],
            "ops": [value],
        }
    return {"source": value} if "type" in value else value


def run_json(desk, example):
    value = json.loads(example.text)
    if not {"op", "type", "source"} & set(value):
        programs = [
            path
            for name in ("client", "common", "dispatcher", "worker")
            for path in (ROOT / name).rglob("*.c")
        ]
        written = set(re.findall(r'"(\w+)\\?"', "".join(path.read_text() for path in programs)))
        assert set(value) - written == set()
        return "a sample of output"
    if example.excuse:
        return example.excuse
    pipeline = as_pipeline(value)
    jsonschema.Draft202012Validator(SCHEMA).validate(pipeline)
    desk.write("example.json", json.dumps(pipeline))
    assert desk.run("feedline read example.json --workers 1 --take 1 --format digest", example.text)


def run_c(desk, example):
    if example.excuse:
        return example.excuse
    includes = re.compile(r"^#include.*\n", re.MULTILINE)
    program = C_PROGRAM % ("".join(includes.findall(example.text)), includes.sub("", example.text))
    source = desk.write("example.c", example.text if " main(" in example.text else program)
    build_program(desk.prefix, source, desk.folder / "example", "feedline-worker")
    assert ("trained" in desk.run("./example", example.text)) == ("train(" in example.text)


# Each returns why it left something out, if it did.
RUNNERS = {"sh": run_shell, "python": run_python, "json": run_json, "c": run_c}


def runs():
    """A page's examples run in order, in one folder. They do so again under --all if that runs more."""
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]:
        if examples := examples_in(page):
            yield pytest.param(examples, False, id=page.stem)
        if any('"torch"' in example.text or BUILDS.search(example.text) for example in examples):
            yield pytest.param(examples, True, id=f"{page.stem}-all", marks=pytest.mark.heavy)


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    return make_files(tmp_path_factory.mktemp("files"))


@pytest.mark.parametrize(("examples", "is_thorough"), list(runs()))
def test_the_examples_work(examples, is_thorough, prefix, files, tmp_path, subtests):
    if not can_isolate():
        pytest.skip("this user may not make the namespaces that keep examples off the network")
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    left_out = []
    with Desk(tmp_path, prefix, is_thorough) as desk:
        for example in examples:
            with subtests.test(example.place):
                if excuse := RUNNERS[example.language](desk, example):
                    left_out.append(f"{example.place} ({excuse})")
    if left_out:
        pytest.skip(f"ran all but {', '.join(left_out)}")


# Prints what it gets, and is interrupted when it gets more than so many batches.
TRAIN = """
import zlib
steps = []
def train(images, labels):
    if len(steps) == %d:
        raise SystemExit
    steps.append(zlib.crc32(images))
    print(steps[-1])
"""


def test_the_readmes_example_resumes_where_it_stopped(prefix, files, tmp_path):
    if not can_isolate():
        pytest.skip("this user may not make the namespaces that keep examples off the network")
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    (example,) = (it for it in examples_in(ROOT / "README.md") if it.language == "python")
    text = example.text.replace('output="torch"', 'output="numpy"')
    with Desk(tmp_path, prefix, False) as desk:
        unbroken = desk.run(reading(desk, TRAIN % 100 + text), text)
        (tmp_path / "loader.json").unlink()
        # Two epochs of two batches: it stops in mid-epoch, at an epoch's end, and in the last epoch.
        runs = [desk.run(reading(desk, TRAIN % steps + text), text) for steps in (1, 1, 1, 100, 100)]
    assert len(set(unbroken)) == 4
    assert runs == [*([batch] for batch in unbroken), []]
