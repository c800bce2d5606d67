import gzip
import io

import numpy as np
import pytest
from tensorflow_files import tfrecord

NUMERIC = ["?", "i1", "u1", *(order + kind + size for order in "<>" for kind in "iuf" for size in "248")]
DECODE = {"op": "decode_npy", "field": "record"}


def saved(array, version=None):
    with io.BytesIO() as out:
        np.lib.format.write_array(out, np.asanyarray(array), version)
        return out.getvalue()


def with_header(text, data=b""):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode() + data


def numbers(shape, dtype):
    values = np.random.default_rng(0).integers(0, 2 if dtype == "?" else 60_000, shape)
    return values.astype(dtype)


@pytest.fixture
def arrays(tmp_path):
    def write(**fields):
        for name, value in fields.items():
            (tmp_path / f"{name}.npy").write_bytes(value if isinstance(value, bytes) else saved(value))
        return {"type": "npy", "fields": {name: f"{name}.npy" for name in fields}}

    return write


@pytest.fixture
def encoded(tmp_path):
    def write(*contents):
        (tmp_path / "arrays").write_bytes(tfrecord(*contents))
        return {"type": "tfrecord", "files": ["arrays"]}

    return write


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected.astype(expected.dtype.newbyteorder("=")), strict=True)


def column(samples, name):
    return np.stack([sample[name] for sample in samples])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(9,), (9, 1), (9, 3), (9, 2, 3, 4), (9, 0, 2), (3, 70, 61)])
def test_every_dtype_in_either_order(run, arrays, order, shape):
    fields = {f"x{i}": numbers(shape, dtype).copy(order) for i, dtype in enumerate(NUMERIC)}
    samples = run(arrays(**fields))
    for name, expected in fields.items():
        assert_same(column(samples, name), expected)


def test_rows_stay_together_at_any_split_size(run, arrays):
    wide, turned = numbers((50, 5000), "u1"), numbers((50, 3), ">f4").copy("F")
    samples = run.at_any_split_size(arrays(id=np.arange(50), wide=wide, turned=turned), {"op": "shuffle"})
    order = column(samples, "id")
    assert sorted(order) == list(range(50)) != list(order)
    assert_same(column(samples, "wide"), wide[order])
    assert_same(column(samples, "turned"), turned[order])


def test_a_fortran_array_of_several_tiles(run, arrays):
    values = np.arange(1_500_000 * 3, dtype="f8").reshape(3, -1).T
    for start in (0, 1_398_099, 1_499_995):
        samples = run(arrays(x=values), {"op": "slice", "start": start, "stop": start + 5})
        assert_same(column(samples, "x"), values[start : start + 5])


def test_versions_compression_and_old_headers(run, arrays):
    values = numbers((4, 3), "<i2")
    fields = {f"v{major}": saved(values, (major, 0)) for major in (1, 2, 3)}
    fields["old"] = with_header('{"shape":(4L,3L),"fortran_order":False,"descr":"<i2"}', values.tobytes())
    fields["packed [1]"] = gzip.compress(saved(values))
    fields["packed_turned"] = gzip.compress(saved(values.copy("F")))
    samples = run(arrays(**fields))
    for name in fields:
        assert_same(column(samples, name), values)


def test_fixed_width_strings(run, arrays):
    words = np.array([["", "é猫😀"], ["a\0b", "Ā"]])
    raw = np.array([b"\0\xff", b""])
    samples = run(arrays(words=words, big=words.astype(">U3").copy("F"), first=words[:, 1], raw=raw))
    assert samples == [
        {"words": row, "big": row, "first": row[1], "raw": item}
        for row, item in zip(words.tolist(), raw.tolist(), strict=True)
    ]


def test_a_string_that_is_no_text_costs_its_row(run, arrays):
    source = arrays(x=np.array([0x41, 0xD800, 0x42], "<u4").view("<U1"))
    assert "x.npy, row 1" in run.failure(source)
    assert run(source, on_error="skip") == [{"x": "A"}, {"x": "B"}]


def test_no_rows_is_an_empty_epoch(run, arrays):
    assert run(arrays(x=np.zeros((0, 3)))) == []


def test_shape_mistakes_are_found_before_any_row(run, arrays):
    assert "float32" in run.failure(arrays(x=np.zeros((0, 3), "f4")), {"op": "decode_npy", "field": "x"})


def test_lengths_must_agree(run, arrays):
    message = run.failure(arrays(x=np.zeros(3), y=np.zeros(4)))
    assert "x.npy has 3 rows" in message and "y.npy has 4" in message


def zipped():
    with io.BytesIO() as out:
        np.savez(out, x=np.zeros(3))
        return out.getvalue()


REFUSED = {
    "dtype object": saved(np.array([{}, None])),
    "structured": saved(np.zeros(2, [("a", "i4"), ("b", "f4")])),
    "complex": saved(np.zeros(2, "c8")),
    "datetimes": saved(np.zeros(2, "M8[ns]")),
    "cut off": saved(np.zeros(9))[:-1],
    "header is cut off": saved(np.zeros(9))[:50],
    "too few": with_header("{'descr':'<f8','fortran_order':False,'shape':(4294967296,4294967296)}"),
    "one array to a file": saved(np.zeros(9)) * 2,
    "dimensions": saved(np.zeros((1,) * 9)),
    "malformed": with_header("{'descr':'<f8','shape':(0,)}"),
    "version 4": b"\x93NUMPY\x04" + saved(np.zeros(9))[7:],
    ".npz": zipped(),
    "not a .npy file": b"1,2,3\n",
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_cannot_be_read_is_named(run, arrays, encoded, words):
    message = run.failure(arrays(x=REFUSED[words]), on_error="skip")
    assert "x.npy" in message and words in message
    source = encoded(REFUSED[words], saved(1))
    assert words in run.failure(source, DECODE)
    assert run(source, DECODE, on_error="skip") == [{"record": 1}]


def test_a_single_value_has_no_rows(run, arrays):
    assert "no rows" in run.failure(arrays(x=np.float32(1)))


def test_decode_npy_gives_each_array_as_it_was(run, encoded):
    shapes = [(), (3,), (0,), (2, 3), (2, 3, 1, 4)]
    values = [np.array(numbers(s, dtype), order=order) for dtype in NUMERIC for s in shapes for order in "CF"]
    samples = run.at_any_split_size(encoded(*map(saved, values)), DECODE)
    for sample, expected in zip(samples, values, strict=True):
        assert_same(sample["record"], expected)
    assert run(encoded(saved("é"), saved([b"a", b""])), DECODE) == [{"record": "é"}, {"record": [b"a", b""]}]
