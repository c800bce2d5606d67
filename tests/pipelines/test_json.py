"""The jsonl source and parse_json."""

import json
import math

import numpy as np
import pytest


@pytest.fixture
def jsonl(tmp_path):
    def source(text, **fields):
        (tmp_path / "a.jsonl").write_bytes(text.encode())
        specs = {name: {"dtype": spec} if isinstance(spec, str) else spec for name, spec in fields.items()}
        return {"type": "jsonl", "files": "a.jsonl", "fields": specs}

    return source


def test_blank_lines_marks_and_other_members_change_nothing(run, jsonl):
    text = '\ufeff{"a": 1, "z": [{}]}\r\n\r\n \t\r\n\ufeff{"z": null, "a": 2}'
    assert run(jsonl(text, a="int8")) == [{"a": 1}, {"a": 2}]


def test_integers_are_exact(run, jsonl):
    rows = [
        {"i": -(2**63), "u": 2**64 - 1, "s": '"18446744073709551615\\', "other": 10**40},
        {"i": 2**63 - 1, "u": 2**63, "s": "NaN"},
        {"i": 2**53 + 1, "u": 2**63 - 1, "s": "a\x00\u2028😀"},
    ]
    samples = run(jsonl("\n".join(map(json.dumps, rows)), i="int64", u="uint64", s="string"))
    assert [(int(s["i"]), int(s["u"]), s["s"]) for s in samples] == [(r["i"], r["u"], r["s"]) for r in rows]


def test_floats_as_python_writes_them(run, jsonl):
    floats = [math.nan, math.inf, -math.inf, 0.1, 5e-324, 10**30]
    (sample,) = run(jsonl(json.dumps({"x": floats}), x={"dtype": "float64", "shape": [-1]}))
    np.testing.assert_array_equal(sample["x"], np.float64(floats))


def test_nan_is_a_gap_where_it_is_no_value(run, jsonl):
    fields = {"s": {"dtype": "string", "default": "?"}, "n": {"dtype": "int8", "default": -1}}
    text = '{"s": NaN, "n": NaN}\n{"s": "NaN", "n": 1}'
    assert run(jsonl(text, **fields)) == [{"s": "?", "n": -1}, {"s": "NaN", "n": 1}]
    assert "the object has it as NaN" in run.failure(jsonl('{"s": NaN}', s="string"))
    assert f"expected a string, not {2**70}" in run.failure(jsonl(json.dumps({"s": 2**70}), s="string"))


def test_shapes_defaults_and_paths(run, jsonl):
    fields = {
        "m": {"dtype": "int16", "shape": [-1, 2], "default": []},
        "w": {"dtype": "string", "shape": [-1], "default": ["?"]},
        "meta.ok": {"dtype": "bool", "default": False},
    }
    text = '{"m": [[1, 2], [3, 4]], "w": ["a", ""], "meta": {"ok": true}}\n'
    text += '{"m": null, "meta": 3}\n{"meta.ok": true}'
    samples = run(jsonl(text, **fields))
    assert [(s["m"].tolist(), s["w"], bool(s["meta.ok"])) for s in samples] == [
        ([[1, 2], [3, 4]], ["a", ""], True),
        ([], ["?"], False),
        ([], ["?"], True),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"a": 1', "column 7: invalid JSON"),
        ('{"a": 1} {"a": 2}', "one line to itself"),
        ('{"a": 1,}', "no comma after the last item"),
        ('[{"a": 1}]', "expected an object"),
        ('{"A": 1}', "the object has: A"),
        ('{"a": null}', 'field "a": the value is missing'),
        ('{"a": null}', "the object has it as null"),
        ("[", "jq -c"),
        (r'{"a": "\ud83d"}', "half of a character"),
        ('{"a": "\t"}', r"a tab is written \t"),
        ('{"a": 1.5}', "not a whole number"),
        ('{"a": 1e18}', "written as a float"),
        ('{"a": 9223372036854775808}', "does not fit int64"),
        ('{"a": [1]}', '"shape"'),
    ],
)
def test_a_bad_line_is_named_or_skipped_alone(run, jsonl, line, message):
    source = jsonl(f'{{"a": 1}}\n\n{line}\n{{"a": 2}}\n', a="int64")
    error = run.failure(source, exit_code=1)
    assert "a.jsonl, line 3: " in error
    assert message in error
    kept = run(source, on_error="skip")
    assert (kept, kept.skipped) == ([{"a": 1}, {"a": 2}], 1)


def test_parse_json_replaces_its_field(run, tmp_path):
    (tmp_path / "a.json").write_text('{\n  "label": 3,\n  "path": "x"\n}')
    fields = {"label": {"dtype": "int64"}, "path": {"dtype": "string"}}
    parse = {"op": "parse_json", "field": "data", "fields": fields}
    samples = run({"type": "files", "files": "a.json"}, parse)
    assert samples == [{"label": 3, "path": "x"}]
    assert sorted(samples.declared["fields"]) == ["label", "path"]
    numbers = {"type": "range", "stop": 1}
    assert "bytes or string" in run.failure(numbers, parse | {"field": "id"}, exit_code=2)
