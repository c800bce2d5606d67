import math
import random

import numpy as np
import pytest
from tensorflow_files import entry, example, feature_lists, floats, integers, nested, texts, tfrecord, varint

UNKNOWN_FIELDS = varint(9 << 3) + varint(-1) + varint(9 << 3 | 1) + bytes(8) + nested(900, b"?")


@pytest.fixture
def records(tmp_path):
    def write(*messages):
        (tmp_path / "examples").write_bytes(tfrecord(*messages))
        return {"type": "tfrecord", "files": ["examples"]}

    return write


def spec(dtype, *shape, **default):
    return {"dtype": dtype, "shape": list(shape), **default}


def parse(sequences=None, **fields):
    return {"op": "parse_example", "fields": fields, "sequences": sequences or {}}


def plain(samples):
    return [{k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in s.items()} for s in samples]


def test_a_record_as_tensorflow_writes_it(run, records):
    message = bytes.fromhex(
        "0a350a130a016e120e1a0c0a0ad4fdffffffffffffff010a0b0a01731206"
        "0a040a02c3a90a110a0178120c120a0a080000003f00000040"
    )
    samples = run(records(message), parse(n=spec("int64"), x=spec("float32", 2), s=spec("string")))
    assert plain(samples) == [{"n": -300, "x": [0.5, 2], "s": "é"}]


def test_any_encoding_and_order_at_any_split_size(run, records):
    rng = random.Random(0)
    names = {"i": "int64", "f": "float32", "b": "bytes", "k" * 125: "int64", "é" * 60: "float32"}
    draw = {
        "int64": lambda: rng.randrange(-(2**63), 2**63) >> rng.randrange(64),
        "float32": lambda: rng.randrange(-999, 999) / 8,
        "bytes": lambda: rng.randbytes(rng.choice([0, 3, 116, 117, 124, 200])),
    }

    def encode(dtype, values):
        if dtype == "bytes":
            return texts(*values)
        return (integers if dtype == "int64" else floats)(*values, packed=rng.random() < 0.7)

    messages, expected = [], []
    for _ in range(200):
        row, entries = {}, [entry("unwanted", floats(1)), UNKNOWN_FIELDS]
        for name, dtype in names.items():
            row[name], row[name + "s"] = draw[dtype](), [draw[dtype]() for _ in range(rng.choice([0, 1, 40]))]
            entries += [
                entry(name, encode(dtype, [row[name]])),
                entry(name + "s", encode(dtype, row[name + "s"])),
            ]
        rng.shuffle(entries)
        messages.append(nested(1, *entries))
        expected.append(row)
    fields = {n: spec(d) for n, d in names.items()} | {n + "s": spec(d, -1) for n, d in names.items()}
    assert plain(run.at_any_split_size(records(*messages), parse(**fields))) == expected


def test_protobufs_rules_for_repeats_and_unknown_fields(run, records):
    messages = [
        example(x=integers(9)) + UNKNOWN_FIELDS + example(x=integers(1, 2)),
        example(x=integers(1) + UNKNOWN_FIELDS + integers(2, packed=False)),
        example(x=integers(9) + texts(b"replaced") + integers(1, 2)),
        example(x=nested(3, b"\x08\x01", UNKNOWN_FIELDS, nested(1), nested(1, b"\x02"))),
        nested(1, nested(1, nested(2, integers(1, 2)), UNKNOWN_FIELDS, nested(1, b"x"))),
    ]
    assert plain(run(records(*messages), parse(x=spec("int64", -1)))) == [{"x": [1, 2]}] * len(messages)


def test_shapes(run, records):
    source = records(example(a=integers(*range(6)), b=floats(*range(6)), c=texts(b"x", b"", b"yz", b"w")))
    samples = run(source, parse(a=spec("int64", 2, 3), b=spec("float32", -1, 2), c=spec("string", 2, -1)))
    assert plain(samples) == [
        {"a": [[0, 1, 2], [3, 4, 5]], "b": [[0, 1], [2, 3], [4, 5]], "c": [["x", ""], ["yz", "w"]]}
    ]


def test_gaps_take_defaults_but_an_empty_list_is_a_value(run, records):
    fields = {
        "n": spec("int64", default=-1),
        "pair": spec("float32", 2, default=0.5),
        "s": spec("string", default="?"),
        "list": spec("int64", -1, default=[7]),
    }
    no_kind = example(n=b"", pair=b"", s=b"", list=b"")
    empty = example(n=integers(), pair=floats(), s=texts(), list=floats())
    filled = {"n": -1, "pair": [0.5, 0.5], "s": "?"}
    assert plain(run(records(b"", no_kind, empty), parse(**fields))) == [
        filled | {"list": value} for value in ([7], [], [])
    ]


def test_any_dtype_that_holds_the_value(run, records):
    cases = {
        "bool": (integers(1), True),
        "int8": (integers(-128), -128),
        "int32": (integers(-(2**31)), -(2**31)),
        "uint16": (floats(65535), 65535),
        "uint64": (integers(2**63 - 1), 2**63 - 1),
        "float16": (floats(-math.inf), -math.inf),
        "bfloat16": (floats(1.5), 1.5),
        "float32": (integers(2**24), 2**24),
        "float64": (floats(0.1), float(np.float32(0.1))),
    }
    source = records(example(nan=floats(math.nan), **{dtype: case[0] for dtype, case in cases.items()}))
    (sample,) = run(source, parse(nan=spec("float64"), **{dtype: spec(dtype) for dtype in cases}))
    assert math.isnan(sample.pop("nan"))
    assert plain([sample]) == [{dtype: case[1] for dtype, case in cases.items()}]
    assert all(sample[dtype].dtype == dtype for dtype in cases if dtype != "bfloat16")


@pytest.mark.parametrize(
    ("message", "field", "words"),
    [
        (example(lable=integers(1), z=b""), spec("int64"), 'are lable, z; did you mean "lable"?'),
        (example(), spec("int64", -1), "missing"),
        (example(label=integers()), spec("int64"), "missing"),
        (example(label=integers(1, 2)), spec("int64"), "2 values, but the shape is []"),
        (example(label=floats(1, 2, 3)), spec("float32", -1, 2), "3 values"),
        (example(label=texts(b"1")), spec("int64"), "holds bytes, not int64"),
        (example(label=floats(1)), spec("bytes"), "holds float32, not bytes"),
        (example(label=integers(256)), spec("uint8"), "uint8 cannot hold 256"),
        (example(label=integers(2**31)), spec("int32"), "int32 cannot hold 2147483648"),
        (example(label=integers(2**24 + 1)), spec("float32"), "float32 cannot hold 16777217"),
        (example(label=floats(0.5)), spec("int64"), "int64 cannot hold 0.5"),
        (example(label=floats(0.1)), spec("float16"), "`cast`"),
        (example(label=texts(b"a\xff")), spec("string"), "not UTF-8"),
        (example(label=texts(b"a", b"\xc3")), spec("string", -1), "not UTF-8"),
        (example(label=nested(3, nested(1, b"\x80"))), spec("int64"), "malformed"),
        (example(label=nested(3, nested(1, b"\x80" * 10 + b"\0"))), spec("int64"), "malformed"),
        (example(label=nested(2, nested(1, b"abc"))), spec("float32", -1), "malformed"),
        (b"\xff\xd8\xff\xe0 a photo", spec("int64", default=0), "not a tf.Example"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_feature_is_explained_or_skipped(run, records, message, field, words):
    text = run.failure(records(message), parse(label=field), exit_code=1)
    assert "examples" in text and "parse_example" in text and words in text
    assert run(records(message), parse(label=field), on_error="skip").skipped == 1


def test_every_cut_of_a_message_is_refused(run, records):
    whole = example(a=integers(1, 300), b=texts(b"x" * 130))
    source = records(*(whole[:cut] for cut in range(1, len(whole) + 1)))
    samples = run(source, parse(a=spec("int64", -1, default=[])), on_error="skip")
    assert (plain(samples), samples.skipped) == ([{"a": [1, 300]}], len(whole) - 1)


def test_it_replaces_its_input_and_fields_of_the_same_name(run, records, tmp_path):
    (tmp_path / "a.pb").write_bytes(example(data=integers(1), path=integers(2)))
    source = {"type": "files", "files": ["a.pb"]}
    both = parse(data=spec("int64"), path=spec("int64")) | {"field": "data"}
    assert plain(run(source, both)) == [{"data": 1, "path": 2}]
    assert plain(run(source, parse(data=spec("int64")) | {"field": "data"}))[0]["path"].endswith("a.pb")
    inner = example(record=texts(example(x=integers(3))))
    assert plain(run(records(inner), parse(record=spec("bytes")), parse(x=spec("int64")))) == [{"x": 3}]


def test_sequences(run, records):
    sequences = {
        "n": spec("int32", default=-1),
        "xy": spec("float32", 2),
        "any": spec("int64", -1),
        "words": spec("string", default="?"),
        "pairs": spec("bytes", 2, default=["a", "bc"]),
    }
    full = feature_lists(
        n=[integers(1), b"", integers(3, packed=False)],
        xy=[floats(1, 2), floats(3, 4)],
        any=[integers(1, 2, 3)],
        words=[texts(b"a"), texts(), texts(b"")],
        pairs=[texts(b"x", b"y"), b""],
    )
    source = records(full + example(id=integers(1)), example(id=integers(2)) + feature_lists(xy=[], any=[]))
    samples = run.at_any_split_size(source, parse(sequences, id=spec("int64")))
    assert plain(samples) == [
        {
            "id": 1,
            "n": [1, -1, 3],
            "xy": [[1, 2], [3, 4]],
            "any": [[1, 2, 3]],
            "words": ["a", "?", ""],
            "pairs": [[b"x", b"y"], [b"a", b"bc"]],
        },
        {"id": 2} | {name: [] for name in sequences},
    ]
    assert samples[1]["xy"].shape == (0, 2)


@pytest.mark.parametrize(
    ("message", "field", "words"),
    [
        (example(x=integers(1)), spec("int64"), "has no feature lists"),
        (feature_lists(x=[integers(1), integers()]), spec("int64"), '"x": step 1: the value is missing'),
        (feature_lists(x=[integers(1), integers(1, 2)]), spec("int64", -1), "steps must agree"),
        (feature_lists(x=[integers(1), integers(-1)]), spec("uint8"), "step 1: uint8 cannot hold -1"),
        (feature_lists(x=[b""] * 2000), spec("int64", 100_000, default=0), "limit"),
    ],
    ids=["missing", "gap", "uneven", "unfit", "huge"],
)
def test_a_bad_sequence_is_explained(run, records, message, field, words):
    assert words in run.failure(records(message), parse({"x": field}), exit_code=1)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (parse(x=spec("int64", -1, -1)), "only one -1"),
        (parse({"x": spec("int64")}, x=spec("int64")), "in both"),
        (parse({"x": spec("int64", *[1] * 7)}), "6 dimensions"),
        (parse(), "at least one"),
        (parse(x=spec("int64")) | {"field": "recrod"}, "record"),
    ],
)
def test_mistakes_are_found_before_any_data_is_read(run, records, step, words):
    assert words in run.failure(records(), step, exit_code=2)
