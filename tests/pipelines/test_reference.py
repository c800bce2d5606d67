"""The registry, the JSON Schema and the manual describe the same sources and operators."""

import json
import re
import runpy
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "schema/pipeline.schema.json").read_text())


@pytest.mark.parametrize(
    ("kind", "key", "not_registered"),
    [("source", "type", {"mix"}), ("operator", "op", {"slice", "shuffle", "batch", "write_chunks"})],
)
def test_the_schema_has_the_built_in_steps(kind, key, not_registered):
    listed = re.findall(
        rf"^ +{kind.upper()}\((\w+)\)", (ROOT / "worker/builtins.h").read_text(), re.MULTILINE
    )
    described = [step["properties"][key]["const"] for step in SCHEMA["$defs"][kind]["oneOf"]]
    assert sorted(described) == sorted([*listed, *not_registered])


def test_the_reference_follows_the_schema():
    writer = runpy.run_path(str(ROOT / "docs/write_reference.py"))
    assert writer["PAGE"].read_text() == writer["current_page"](), "run python docs/write_reference.py"


def test_the_schema_is_one_that_a_standard_validator_takes():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
