"""The manual agrees with the code, and its pages can all be found."""

import json
import re

import pytest
from clusters import ROOT

PAGES = sorted((ROOT / "docs").rglob("*.md"))
UNITS = {"": 1, "ms": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40}


def defined_limits():
    header = (ROOT / "common/base/limits.h").read_text().replace("(uint64_t)", "")
    units = {name.upper(): size for name, size in UNITS.items()}
    definitions = re.findall(r"#define LIMIT_(\w+) +([^/\n]+)", header)
    return {name: eval(value, units) for name, value in definitions}


def quantity(text):
    if power := re.fullmatch(r"2<sup>(\d+)</sup>", text):
        return 1 << int(power[1])
    number, _, unit = text.partition(" ")
    return int(number.replace(",", "")) * UNITS[unit]


def test_the_table_of_limits_has_every_one():
    rows = re.findall(
        r"\| ([^|]+) \| `(\w+)` \|$", (ROOT / "docs/reference/limits.md").read_text(), re.MULTILINE
    )
    assert {name: quantity(value) for value, name in rows} == defined_limits()
    assert len(rows) > 30


def test_the_schema_keeps_the_same_limits():
    definitions = json.loads((ROOT / "schema/pipeline.schema.json").read_text())["$defs"]
    operators = {op["properties"]["op"]["const"]: op["properties"] for op in definitions["operator"]["oneOf"]}
    in_schema = {
        "NAME_BYTES": definitions["name"]["maxLength"],
        "FIELDS": definitions["names"]["maxItems"],
        "POSITIONS": definitions["position"]["maximum"],
        "WINDOW": definitions["window"]["maximum"],
        "OPERATORS": definitions["ops"]["maxItems"],
        "BATCH": operators["batch"]["size"]["maximum"],
    }
    assert in_schema.items() <= defined_limits().items()


def test_the_protocol_lists_the_dispatchers_calls():
    header = (ROOT / "schema/calls.h").read_text().partition("#define CALLS")[0]
    listed = re.findall(
        r"^\| (\d+) \| `(\w+)`", (ROOT / "docs/internals/protocol.md").read_text(), re.MULTILINE
    )
    assert listed == [("1", "GET_VERSION"), *re.findall(r"CALL\((\d+), (\w+)", header)]


def links_in(page):
    """Each as a path and the name of a heading."""
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    links = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose)
    return [((page.parent / path).resolve() if path else page, heading) for path, heading in links]


def test_the_readme_leads_to_every_page():
    assert set(PAGES) <= {path for path, _ in links_in(ROOT / "README.md")}


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, heading in links_in(page):
        assert path.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
