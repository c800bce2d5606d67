"""The arrow source, and both sources of tables against pyarrow on random schemas."""

import decimal
import json
import math
import random
import struct
from types import SimpleNamespace

import feedline as fl
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from feedline.worker import _arrow

ITEMS = {
    pa.bool_(): lambda rng: rng.random() < 0.5,
    pa.int8(): lambda rng: rng.randrange(-128, 128),
    pa.uint16(): lambda rng: rng.randrange(2**16),
    pa.int32(): lambda rng: rng.randrange(-(2**31), 2**31),
    pa.uint64(): lambda rng: rng.randrange(2**64),
    pa.float32(): lambda rng: rng.randrange(999) / 8,
    pa.float64(): lambda rng: rng.random(),
    pa.string(): lambda rng: 'é"' * rng.randrange(3),
    pa.large_string(): lambda rng: "x" * rng.randrange(20),
    pa.dictionary(pa.int8(), pa.string()): lambda rng: rng.choice("abc"),
}
DEFAULTS = {bool: True, int: 7, float: 0.25, str: "none"}


def write_arrow(table, path, stream=False, rows=None, **options):
    begin = pa.ipc.new_stream if stream else pa.ipc.new_file
    with begin(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, rows)
    return path


def plain(value):
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return [*map(plain, value)] if isinstance(value, list) else "NaN" if value != value else value


def random_type(rng, depth):
    choice = rng.randrange(6) if depth else 0
    if choice < 2:
        return rng.choice([kind for kind in ITEMS if depth == 3 or not pa.types.is_dictionary(kind)])
    if choice == 2:
        return pa.struct({name: random_type(rng, depth - 1) for name in "pq"[: rng.randint(1, 2)]})
    inner = random_type(rng, depth - 1)
    return pa.map_(pa.string(), inner) if choice == 3 else rng.choice([pa.list_, pa.large_list])(inner)


def random_value(rng, kind):
    if rng.random() < 0.03:
        return None
    if kind in ITEMS:
        return ITEMS[kind](rng)
    if pa.types.is_struct(kind):
        return {field.name: random_value(rng, field.type) for field in kind}
    count = rng.choice([0, 1, 1, 2, 2, 2])
    if pa.types.is_map(kind):
        return [(key, random_value(rng, kind.item_type)) for key in "kl"[:count]]
    return [random_value(rng, kind.value_type) for _ in range(count)]


def flattened(name, kind, value):
    """For each field: its item's Python type, its rank, and its value with nulls."""
    if kind in ITEMS:
        return {name: (type(ITEMS[kind](random.Random())), 0, value)}
    if pa.types.is_struct(kind):
        members = (flattened(f"{name}.{it.name}", it.type, value and value[it.name]) for it in kind)
        return {field: found for member in members for field, found in member.items()}
    if pa.types.is_map(kind):
        kind = pa.list_(pa.struct({"key": kind.key_type, "value": kind.item_type}))
        value = value and [{"key": key, "value": item} for key, item in value]
    items = [flattened(name, kind.value_type, item) for item in value or ()]
    return {
        field: (item_type, rank + 1, None if value is None else [item[field][2] for item in items])
        for field, (item_type, rank, _) in flattened(name, kind.value_type, None).items()
    }


def as_tensor(item_type, rank, value, has_default):
    """Raises ValueError for a bad record."""
    if value is None and not has_default and (rank or item_type is not float):
        raise ValueError
    if not rank:
        return (DEFAULTS[item_type] if has_default else math.nan) if value is None else value
    items = [as_tensor(item_type, rank - 1, item, has_default) for item in value or ()]
    np.shape(items)
    return items


def as_json(kind, value):
    if value is None or kind in ITEMS:
        return value
    if pa.types.is_struct(kind):
        return {field.name: as_json(field.type, value[field.name]) for field in kind}
    if pa.types.is_map(kind):
        return {key: as_json(kind.item_type, item) for key, item in value}
    return [as_json(kind.value_type, item) for item in value]


@pytest.mark.parametrize("seed", range(12))
def test_random_schemas_give_what_pyarrow_gives(read, tmp_path, seed):
    rng = random.Random(seed)
    kinds = {f"c{at}": random_type(rng, 3) for at in range(4)}
    table = pa.table(
        {name: pa.array([random_value(rng, kind) for _ in range(700)], kind) for name, kind in kinds.items()}
    )
    path, source = tmp_path / "table", fl.arrow if seed % 2 else fl.parquet
    if source is fl.arrow:
        write_arrow(table, path, seed % 4 == 1, 400, compression=rng.choice([None, "zstd"]))
    else:
        pq.write_table(table, path, row_group_size=400, use_compliant_nested_type=seed % 4 == 0)
    texts = [
        {name: json.loads(text) for name, text in row.items()} for row in read(source(path, json=[*kinds]))
    ]
    assert texts == [
        {name: as_json(kinds[name], it) for name, it in row.items()} for row in table.to_pylist()
    ]

    fields = flattened("", pa.struct(kinds), None)
    names = rng.sample([*fields], min(len(fields), 4))
    defaults = {name[1:]: DEFAULTS[fields[name][0]] for name in names if rng.random() < 0.7}
    expected = []
    for row in table.to_pylist():
        try:
            found = flattened("", pa.struct(kinds), row)
            expected.append({name[1:]: as_tensor(*found[name], name[1:] in defaults) for name in names})
        except ValueError:
            pass
    dataset = source(path, columns=[name[1:] for name in names], defaults=defaults).on_error("skip")
    assert expected and plain(read(dataset)) == plain(expected)


def test_types_that_parquet_lacks(read, tmp_path):
    table = pa.table(
        {
            "view": pa.array(["a", "long enough to lie elsewhere", None], pa.string_view()),
            "lists": pa.ListViewArray.from_arrays([2, 0, 0], [1, 2, 0], [1, 2, 3]),
            "runs": pa.RunEndEncodedArray.from_arrays([2, 3], [5, None]),
            "half": pa.array(np.float16([1, 2, 3]), mask=np.array([False, True, False])),
            "pair": pa.array([[1, 2], None, [3, None]], pa.list_(pa.int8(), 2)),
            "either": pa.UnionArray.from_sparse(
                pa.array([0, 1, 0], pa.int8()), [pa.array([1, 2, 3]), pa.array([*"abc"])]
            ),
        }
    )
    path, defaults = write_arrow(table, tmp_path / "t", rows=2), {"view": "", "runs": 0, "pair": 9}
    with pytest.raises(fl.InvalidError, match=r'"either" is sparse_union.*`json`'):
        read(fl.arrow(path, defaults=defaults))
    assert plain(read(fl.arrow(path, defaults=defaults, json=["either"]).batch(3))) == [
        {
            "view": ["a", "long enough to lie elsewhere", ""],
            "lists": [[3], [1, 2], []],
            "runs": [5, 5, 0],
            "half": [1, "NaN", 3],
            "pair": [[1, 2], [9, 9], [3, 9]],
            "either": ["1", '"b"', "3"],
        }
    ]


@pytest.mark.parametrize("options", [{}, {"emit_dictionary_deltas": True}, {"use_legacy_format": True}])
def test_a_stream_whose_dictionary_changes(read, tmp_path, options):
    parts = [pa.array([*word], pa.string()).dictionary_encode() for word in ["ab", "abc", "", "xy", "xyx"]]
    path = write_arrow(pa.table({"letter": pa.chunked_array(parts)}), tmp_path / "s", True, **options)
    assert "".join(row["letter"] for row in read(fl.arrow(path))) == "ababcxyxyx"


def test_a_folder_from_save_to_disk(read, tmp_path):
    folder = tmp_path / "saved/train"
    folder.mkdir(parents=True)
    names = ["data-00000-of-00002.arrow", "data-00001-of-00002.arrow"]
    for at, name in enumerate([*names, "cache-0a1b.arrow"]):
        write_arrow(pa.table({"id": [at]}), folder / name, stream=True)
    (folder / "state.json").write_text(json.dumps({"_data_files": [{"filename": name} for name in names]}))
    (folder / "dataset_info.json").write_text("{}")
    (folder.parent / "dataset_dict.json").write_text('{"splits": ["train"]}')
    assert plain(read(fl.arrow(folder))) == [{"id": 0}, {"id": 1}]
    with pytest.raises(fl.InvalidError, match=r"several splits.*\(train\)"):
        read(fl.arrow(folder.parent))
    (folder / names[1]).unlink()
    with pytest.raises(fl.NotFoundError, match=f"{names[1]} is missing"):
        read(fl.arrow(folder))


@pytest.mark.parametrize("stream", [False, True])
def test_damage_never_does_worse_than_an_error_that_names_the_file(read, tmp_path, stream):
    table = pa.table({"words": [["a", "bc"], []] * 4, "id": range(8)})
    sound, rng = write_arrow(table, tmp_path / "sound", stream, 4).read_bytes(), random.Random(stream)
    refused = 0
    for trial in range(24):
        at, path = rng.randrange(len(sound) // 4) * 4, tmp_path / f"hurt{trial}"
        path.write_bytes(
            sound[:at] + (rng.choice([b"\xff\xff\xff\x7f", b"\x01\0\0\0"]) + sound[at + 4 :]) * (trial > 3)
        )
        try:
            read(fl.arrow(path))
        except fl.Error as error:
            assert path.name in str(error)
            refused += 1
    assert refused >= 8


@pytest.mark.parametrize("stream", [False, True])
def test_fuzzed_headers_give_groups_or_an_error_that_is_caught(tmp_path, stream):
    table = pa.table({"word": pa.array(["a", "bc"] * 4).dictionary_encode(), "id": range(8)})
    sound, rng = write_arrow(table, tmp_path / "sound", stream, 4).read_bytes(), random.Random(stream)
    groups_of, refused = _arrow._stream_groups if stream else _arrow._file_groups, 0
    for _ in range(5000):
        data = bytearray(sound)
        for at in rng.sample(range(len(data)), rng.randint(1, 8)):
            data[at] = rng.choice([0, 1, 0x7F, 0x80, 0xFF, rng.randrange(256)])
        file = SimpleNamespace(
            expect=list, size=len(data), at=lambda start, size, data=data: data[start : start + size]
        )
        try:
            assert all(0 <= place <= len(data) for group in groups_of(file) for place in group.place)
        except (ValueError, struct.error):
            refused += 1
    assert 100 < refused < 4900


def test_every_encoding_of_every_item_reads_as_the_plain_one(read, tmp_path):
    """Polars, for one, writes its categories as a dictionary of string views."""
    long, prices = "more than a view's twelve bytes", [decimal.Decimal("0.143"), decimal.Decimal("-2.5")]
    pairs = [
        pa.array(["a", long], pa.string_view()),
        pa.array([b"a", long.encode()], pa.binary_view()),
        pa.array([b"ab", b"cd"], pa.binary(2)),
        pa.array(np.float16([0.5, 2])),
        pa.array(prices, pa.decimal256(40, 3)),
        pa.array([0, 86_400_000], pa.date64()),
        pa.array([1, 2], pa.duration("ms")),
        pa.array([True, False]),
    ]
    places, starts, ones = [0, 1, 1, 1], [0, 1, 2, 3], [1] * 4
    columns = {}
    for at, pair in enumerate(pairs):
        encodings = {
            "plain": pa.concat_arrays([pair[place : place + 1] for place in places]),
            "dictionary": pa.DictionaryArray.from_arrays(places, pair),
            "runs": pa.RunEndEncodedArray.from_arrays([1, 4], pair),
        }
        for name, items in encodings.items():
            columns[f"{name} {at}"] = items
            columns[f"{name} {at} in views"] = pa.ListViewArray.from_arrays(starts, ones, items)
            columns[f"{name} {at} in fixed lists"] = pa.FixedSizeListArray.from_arrays(items, 1)
            columns[f"{name} {at} in structs"] = pa.StructArray.from_arrays([items], ["x"])
    path = write_arrow(pa.table(columns), tmp_path / "table", rows=3)
    for settings in {}, {"json": [*columns]}:
        rows = plain(read(fl.arrow(path, **settings)))
        assert len(rows) == 4 and rows[0] != rows[1] == rows[3]
        for row in rows:
            assert row == {name: row[f"plain {name.partition(' ')[2]}"] for name in row}
