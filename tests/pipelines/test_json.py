"""The jsonl source and parse_json."""

import gzip
import json
import math
import random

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


def test_a_very_long_line_is_blank_only_if_all_of_it_is(run, jsonl):
    space = " " * (17 << 20)
    assert run(jsonl(f'{{"a": 1}}\n{space}\n{space}{{"a": 2}}\n', a="int8")) == [{"a": 1}, {"a": 2}]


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
        (r'{"é": "\ud8"}', "column 8: invalid JSON: invalid escape"),
        ('{"a": 01}', "column 8: invalid JSON: expected ',' or '}' near '1}'"),
        ('{"a": 1e999}', "does not fit"),
        ('{"a": {"b": 1}}', '"json": true'),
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


def listed(dtype, *shape, **more):
    return {"dtype": dtype, "shape": shape or [-1], **more}


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def plain(samples):
    return [{name: np.asarray(value, object).tolist() for name, value in each.items()} for each in samples]


def test_an_id_may_be_a_number_here_and_text_there(run, jsonl):
    text = lines({"id": 7}, {"id": "8"}, {"id": 2**64 - 1})
    assert [each["id"] for each in run(jsonl(text, id="string"))] == ["7", "8", str(2**64 - 1)]
    assert [int(each["id"]) for each in run(jsonl(text, id="uint64"))] == [7, 8, 2**64 - 1]
    assert "expected a string, not true" in run.failure(jsonl('{"id": true}', id="string"))


def test_half_a_surrogate_pair_is_replaced(run, jsonl):
    text = r'{"s": "\ud83d \ude00\ud83d\ud83d\ude00\ud83d\n\ud83d", "\udc00": 1}'
    assert run(jsonl(text, s="string")) == [{"s": "\ufffd \ufffd\ufffd😀\ufffd\n\ufffd"}]


def test_a_list_of_objects_gives_a_list_for_each_member(run, jsonl):
    turns = [{"role": "user", "n": {"m": 1}, "calls": [{"id": 5}]}, {"role": "bot", "calls": [{"id": 6}]}]
    text = lines({"chat": turns}, {"chat": []}, {"chat": None})
    fields = {
        "chat.role": listed("string", default=["none"]),
        "chat.n.m": listed("int8", default=-1),
        "chat.calls.id": listed("int8", -1, -1, default=0),
    }
    assert [[*each.values()] for each in plain(run(jsonl(text, **dict(sorted(fields.items())))))] == [
        [[[5], [6]], [1, -1], ["user", "bot"]],
        [[], [], []],
        [[], [], ["none"]],
    ]
    single = {"chat.role": {"dtype": "string", "default": ""}}
    assert 'add -1 to the field\'s "shape"' in run.failure(jsonl(text, **single))
    sparse = {"chat.n.m": listed("int8", default=[])}
    assert 'field "chat.n.m": item 1: the member is missing' in run.failure(jsonl(text, **sparse))


def test_a_map_gives_its_keys_and_values(run, jsonl):
    maps = [{"b": 1, "a": None}, {}, {"key": 2, "value": 3, "é": 4}]
    fields = {"m.key": listed("string"), "m.value": listed("int8", default=-1)}
    assert plain(run(jsonl(lines(*({"m": each} for each in maps)), **fields))) == [
        {"m.key": [*each], "m.value": [value or -1 for value in each.values()]} for each in maps
    ]
    nested = lines({"m": {"a": {"x": 1}, "b": {"x": 2}}})
    assert plain(run(jsonl(nested, **{"m.value.x": listed("int8")}))) == [{"m.value.x": [1, 2]}]


def test_a_member_called_value_stays_a_member(run, jsonl):
    text = lines({"m": {"value": [1], "unit": 5}}, {"m": {"unit": 5}})
    samples = run(jsonl(text, **{"m.value": listed("int8", default=[9])}))
    assert plain(samples) == [{"m.value": [1]}, {"m.value": [9]}]


def test_a_single_default_stands_for_null_items_and_a_list_for_null_lists(run, jsonl):
    text = lines({"x": [7, None, math.nan]}, {"x": None}, {})
    assert plain(run(jsonl(text, x=listed("int8", default=-1)))) == [{"x": [7, -1, -1]}, {"x": []}, {"x": []}]
    assert plain(run(jsonl(text, x=listed("string", 3, default="?"))))[:2] == [
        {"x": [*"7??"]},
        {"x": [*"???"]},
    ]
    assert "item 1: expected int8, not null" in run.failure(jsonl(text, x=listed("int8", default=[])))


def test_what_fits_no_tensor_is_read_as_json_text(run, jsonl):
    text = '{"a": [ [1, 2], [3] ], "b": [{"c": {"d": " x\\" "}}, {}], "n": null}'
    assert '"json": true' in run.failure(jsonl(text, a=listed("int8", -1, -1)))
    fields = {
        "a": {"json": True},
        "b": listed("bytes", json=True),
        "b.c": {"json": True},
        "n": {"json": True},
        "z": {"json": True, "default": "{}"},
    }
    assert run(jsonl(text, **fields)) == [
        {"a": "[[1,2],[3]]", "b": [rb'{"c":{"d":" x\" "}}', b"{}"], "b.c": r'[{"d":" x\" "},null]'}
        | {"n": "null", "z": "{}"}
    ]
    assert "not int8" in run.failure(jsonl(text, a={"dtype": "int8", "json": True}), exit_code=2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_file_that_is_one_array(run, jsonl, tmp_path, indent, encoding):
    rows = [
        {"s": f'é Ŝ "}}],[{{\\{"x" * (number * 37 % 300)}\\', "l": [[number], {}]} for number in range(200)
    ]
    source = jsonl("", s="string") | {"encoding": encoding}
    for wanted in (rows, rows[:1], []):
        text = f" {json.dumps(wanted, indent=indent, ensure_ascii=False)}\n"
        (tmp_path / "a.jsonl").write_text(text, encoding, newline="\r\n")
        assert run(source, split=7) == [{"s": row["s"]} for row in wanted]


def test_faults_in_an_array_are_placed(run, jsonl, tmp_path):
    source = jsonl('[\n {"a": 1}, {"a": x},\n {\n  "a": 2,,\n },\n 3, {"a": 4}\n]', a="int8")
    kept = run(source, on_error="skip")
    assert (kept, kept.skipped) == ([{"a": 1}, {"a": 4}], 3)
    assert "a.jsonl, item 1 from line 2: column 18: invalid JSON" in kept.notes[0]
    assert "item 2 from line 3: line 4: column 10: invalid JSON" in kept.notes[1]
    for cut in ('[{"a": 1}, {"a": 2}', '[{"a": 1}, {"a": 2},'):
        assert "not closed after item 1" in run.failure(jsonl(cut, a="int8"), on_error="skip")

    (tmp_path / "a.jsonl").write_bytes(gzip.compress(b'[{"a": 1}, {"a": 2}, {"a": 3}]', 0)[:-12])
    assert "a.jsonl" in run.failure(source)
    assert run(source, on_error="skip") == [{"a": 1}, {"a": 2}]


@pytest.mark.parametrize("first", ["[1, 2]", "[", '[{"a": 0'])
def test_a_bracket_on_the_first_line_may_be_just_a_bad_record(run, jsonl, first):
    kept = run(jsonl(f'{first}\n{{"a": 1, "b": 2}}\n', a="int8"), on_error="skip")
    assert (kept, kept.skipped) == ([{"a": 1}], 1)


def test_a_wide_record_with_repeated_and_escaped_keys(run, jsonl):
    members = ", ".join(f'"k{number}": {number}' for number in range(100))
    text = f'{{{members}, "\\u006b7": -7}}\n{{"k7": 1, "k99": 2, "k\\u0037": 3}}'
    assert run(jsonl(text, k7="int8", k99="int8")) == [{"k7": -7, "k99": 99}, {"k7": 3, "k99": 2}]


def random_text(draw):
    return "".join(draw.choices('abcdefgh"\\/\n\t\0\x7f é€😀[]{},:', k=draw.choice([0, 1, 7, 8, 9, 40])))


def random_value(draw, depth=0):
    kind = draw.randrange(7 if depth < 3 else 5)
    if kind == 5:
        return [random_value(draw, depth + 1) for _ in range(draw.randrange(4))]
    if kind == 6:
        return {random_text(draw): random_value(draw, depth + 1) for _ in range(draw.randrange(4))}
    whole, real = draw.getrandbits(draw.randrange(70)) - 99, draw.random() * 10.0 ** draw.randint(-320, 308)
    return [draw.choice([None, True, False, -math.inf]), whole, real, *[random_text(draw)] * 2][kind]


def test_random_documents_agree_with_python(run, jsonl):
    """Half of the lines are damaged. Exactly those that Python refuses must be skipped."""
    draw, texts, wanted = random.Random(1), [], []
    for _ in range(3000):
        row = {
            "any": random_value(draw),
            "s": random_text(draw),
            "x": draw.uniform(-1, 1) * 10 ** draw.randint(-30, 30),
        }
        text = json.dumps(row, ensure_ascii=draw.random() < 0.5, separators=draw.choice([None, (",", ":")]))
        at = draw.randrange(8, text.rindex('"s":'))
        if draw.random() < 0.5:
            text = text[:at] + draw.choice([*'",:[]{}\\0-.eu\t', ""]) + text[at + draw.randrange(2) :]
        texts.append(text)
        try:
            wanted.append(json.loads(text))
        except ValueError:
            continue
    samples = run(jsonl("\n".join(texts), any={"json": True}, s="string", x="float64"), on_error="skip")
    wanted = [{name: row[name] for name in ("any", "s", "x")} for row in wanted if "s" in row]
    assert 1500 < len(wanted) < 2500
    assert [each | {"any": json.loads(each["any"])} for each in plain(samples)] == wanted
