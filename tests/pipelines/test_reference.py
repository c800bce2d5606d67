"""What is derived from the descriptions in schema/steps."""

import json
import os
import re
import shutil
import subprocess
import sys

import jsonschema
import pytest
from clusters import BUILD, ROOT


def generate(root, *arguments):
    command = [sys.executable, root / "schema/generate.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_derived_files_are_up_to_date():
    checked = generate(ROOT, "--check")
    assert checked.returncode == 0, checked.stderr


def test_the_schema_is_one_that_a_standard_validator_takes():
    schema = json.loads((ROOT / "schema/pipeline.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)


DRAW = '''"""Draws records."""

from .. import Role, Setting, Step, Trait
from ..types import NAME_OR_NAMES, PATH, choice, either, integer, list_of, number

STEP = Step(
    Role.ORDERS,
    [
        Setting("weights", either(choice("balanced"), PATH), "A file, or that word.", required=True),
        Setting("samples", integer(1), "How many."),
        Setting("spread", either(number(), list_of(number(), 2, 2)), "One, or two.", default=0.5),
        Setting("side", choice("left", "right", enum="side"), "Which.", default="left", group="view"),
        Setting("in", NAME_OR_NAMES, "Where."),
    ],
    traits=[Trait.OPTIONAL],
)
'''


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """A copy of the descriptions and the package, with the manual's `drop` and with `draw`."""
    root = tmp_path_factory.mktemp("extended")
    for folder in "schema", "client/python/feedline":
        shutil.copytree(ROOT / folder, root / folder)
    (root / "docs/reference").mkdir(parents=True)
    shutil.copy(ROOT / "docs/reference/steps.md", root / "docs/reference")
    manual = (ROOT / "docs/internals/extending.md").read_text()
    (root / "schema/steps/fields/drop.py").write_text(re.search(r"```python\n(.*?)```", manual, re.S)[1])
    (root / "drop.c").write_text(re.search(r"```c\n(.*?)```", manual, re.S)[1])
    (root / "schema/steps/order/draw.py").write_text(DRAW)
    assert "run ./dev generate" in generate(root, "--check").stderr
    assert generate(root).stderr == ""
    return root


def test_the_manuals_operator_needs_no_other_edit(extended):
    assert "ops/fields/drop.c" in generate(extended, "c_files").stdout.split()
    for name in "step_settings.h", "step_registry.h", "step_settings.c":
        (extended / "schema" / name).write_text(generate(extended, name).stdout)
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    flags = next(each["command"] for each in commands if each["file"].endswith("/cast.c")).split()
    command = ["cc", f"-I{extended}", *(flag for flag in flags if flag.startswith(("-I", "-D", "-std")))]
    files = extended / "drop.c", extended / "schema/step_settings.c"
    subprocess.run([*command, "-Wall", "-Werror", "-fsyntax-only", *files], cwd=BUILD, check=True)
    assert "X(drop)" in (extended / "schema/step_registry.h").read_text()
    assert (
        "| `fields` | required | The fields to remove. |"
        in (extended / "docs/reference/steps.md").read_text()
    )


def test_an_optional_step_is_checked_but_not_linked(extended):
    schema = json.loads((extended / "schema/pipeline.schema.json").read_text())
    validator = jsonschema.Draft202012Validator(schema)
    for spread, is_valid in (1, True), ([1, 2], True), ([1], False):
        ops = [{"op": "draw", "weights": "balanced", "spread": spread}]
        assert validator.is_valid({"source": {"type": "range", "stop": 1}, "ops": ops}) == is_valid
    assert "draw" not in generate(extended, "c_files").stdout


def test_a_new_method_spells_its_arguments_and_anchors_its_paths(extended):
    # The package's __init__ would load a library that lacks these steps.
    script = """if True:
        import json, sys, types
        sys.modules["feedline"] = package = types.ModuleType("feedline")
        package.__path__ = sys.argv[1:]
        from feedline import _settings
        from feedline._generated.operators import _Operators

        class Adding(_Operators):
            def apply(self, op, /, **settings):
                return _settings.step("op", op, settings)

        ops = [Adding().draw("balanced", in_=0), Adding().draw("w.npy", in_=("a", "b"), spread=(1, 2))]
        print(json.dumps(_settings.anchor({"source": {"type": "range"}, "ops": ops})["ops"]))
    """
    folders = extended / "client/python/feedline", BUILD / "python/feedline"
    if not folders[1].exists():
        pytest.skip("this build has no Python package")
    env = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    printed = subprocess.check_output([sys.executable, "-c", script, *folders], cwd=extended, env=env)
    assert json.loads(printed) == [
        {"op": "draw", "weights": "balanced", "spread": 0.5, "side": "left", "in": "$[0]"},
        {"op": "draw", "weights": f"{extended}/w.npy", "spread": [1, 2], "side": "left", "in": ["a", "b"]},
    ]
