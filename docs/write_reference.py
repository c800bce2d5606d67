"""Rewrites the reference at the end of pipelines.md from the pipeline's JSON Schema."""

import json
import textwrap
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

PAGE = Path(__file__).with_name("pipelines.md")
DEFINITIONS: dict[str, Schema] = json.loads(
    (PAGE.parents[1] / "schema/pipeline.schema.json").read_text(encoding="utf-8")
)["$defs"]
MARKER = "<!-- docs/write_reference.py writes the rest of this page. -->\n"


def resolve(schema: Schema) -> Schema:
    if "$ref" not in schema:
        return schema
    return resolve(DEFINITIONS[schema["$ref"].rpartition("/")[2]]) | schema


def setting_row(name: str, setting: Schema, required: bool) -> str:
    default = f"`{json.dumps(setting['default'])}`" if "default" in setting else ""
    meaning = setting["description"]
    if "enum" in setting and setting["enum"] != DEFINITIONS["dtype"]["enum"]:
        meaning += " One of " + ", ".join(f"`{json.dumps(choice)}`" for choice in setting["enum"]) + "."
    cells = f"`{name}`", "required" if required else default, meaning.replace("|", r"\|")
    return f"| {' | '.join(cells)} |"


def step_section(step: Schema, key: str) -> str:
    settings = dict(step["properties"])
    title = f"### `{settings.pop(key)['const']}`"
    rows = [setting_row(n, resolve(s), n in step.get("required", ())) for n, s in settings.items()]
    table = "\n".join(["| setting | default | meaning |", "|---|---|---|", *rows])
    return f"{title}\n\n{textwrap.fill(step['description'], 110)}\n\n{table}\n"


def current_page() -> str:
    sections = [PAGE.read_text(encoding="utf-8").partition(MARKER)[0] + MARKER]
    for title, kind, key in ("Sources", "source", "type"), ("Operators", "operator", "op"):
        steps = [step for step in DEFINITIONS[kind]["oneOf"] if not step.get("x-internal")]
        sections += [f"## {title}\n", *(step_section(step, key) for step in steps)]
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
