import datetime
import decimal
import json
import math

import feedline as fl
import numpy as np
import pytest

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")


@pytest.fixture
def write(tmp_path):
    def write(name="a", group=2, **columns):
        pq.write_table(pa.table(columns), tmp_path / f"{name}.parquet", row_group_size=group)
        return tmp_path / "*.parquet"

    return write


def test_columns_keep_their_types(read, write):
    files = write(
        flag=[True, False, True],
        small=pa.array([1, 2, 3], pa.uint8()),
        score=pa.array([0.5, 1, None], pa.float32()),
        text=["a", "", "é"],
        kind=pa.array(["x", "y", "x"]).dictionary_encode(),
        image=[{"bytes": bytes([n]), "size": {"w": n}} for n in range(3)],
        tokens=pa.array([[1], [], [2, 3]], pa.list_(pa.int32())),
        vector=pa.array([[1, 2]] * 3, pa.list_(pa.float64(), 2)),
        words=[["a"], [], ["b", "c"]],
        boxes=[[[1, 2]], [], [[3, 4], [5, 6]]],
        day=[datetime.date(1970, 1, 3)] * 3,
        price=[decimal.Decimal("1.50")] * 3,
    )
    (batch,) = read(fl.parquet(files).batch(3))
    assert batch.pop("score").tolist() == pytest.approx([0.5, 1, math.nan], nan_ok=True)
    assert {name: (it.dtype.name, it.tolist()) for name, it in batch.items() if not isinstance(it, list)} == {
        "flag": ("bool", [True, False, True]),
        "small": ("uint8", [1, 2, 3]),
        "image.size.w": ("int64", [0, 1, 2]),
        "vector": ("float64", [[1, 2]] * 3),
        "day": ("int32", [2] * 3),
        "price": ("float64", [1.5] * 3),
    }
    assert (batch["text"], batch["kind"]) == (["a", "", "é"], ["x", "y", "x"])
    assert (batch["image.bytes"], batch["words"]) == ([b"\0", b"\1", b"\2"], [["a"], [], ["b", "c"]])
    assert [row.tolist() for row in batch["tokens"]] == [[1], [], [2, 3]]
    assert [row.tolist() for row in batch["boxes"]] == [[[1, 2]], [], [[3, 4], [5, 6]]]
    assert read(fl.parquet(files, columns=["image", "flag"]))[0].keys() == {
        "flag",
        "image.bytes",
        "image.size.w",
    }


@pytest.mark.parametrize("shards", [None, 2])
def test_shuffling_gives_every_row_once(open_loader, write, shards):
    write("a", 7, id=range(50)), write("b", id=pa.array([], pa.int64()))
    loader = open_loader(fl.parquet(write("c", 30, id=range(50, 90))).shuffle(shards=shards).batch(9))
    numbers = np.concatenate([batch["id"] for batch in loader]).tolist()
    assert len(loader) == 10 and numbers != sorted(numbers) == list(range(90))


def test_a_null_is_a_bad_record_unless_it_has_a_default(read, write):
    files = write(id=[0, 1, 2], label=pa.array([5, 6, None], pa.int8()))
    with pytest.raises(fl.BadRecordError, match=r'a\.parquet, row 2.*"label" has a null'):
        read(fl.parquet(files))
    assert len(read(fl.parquet(files).on_error("skip"))) == 2
    assert read(fl.parquet(files, defaults={"label": -1}).batch(3))[0]["label"].tolist() == [5, 6, -1]
    with pytest.raises(fl.InvalidError, match='`defaults` names "lable", but the columns are: id, label'):
        read(fl.parquet(files, defaults={"lable": -1}))


def test_faults_name_the_file_and_the_column(read, write, tmp_path):
    files = write("a", id=[1], extra=[1])
    write("b", id=["1"])
    (tmp_path / "broken").write_text("not Parquet at all")
    for dataset, complaint in [
        (
            fl.parquet(files, columns=["extra"]),
            'b.parquet has no column "extra", which is int64 in .*a.parquet',
        ),
        (fl.parquet(files, json=["di"]), '`json` names "di"'),
        (
            fl.parquet(files, columns=["extra"], defaults={"extra": 0.5}),
            'the default for "extra" does not suit',
        ),
        (fl.parquet(files, columns=["di"]), 'a.parquet has no column "di"; it has: id, extra'),
        (fl.parquet(files, columns=["id"]), "int64 in .*a.parquet, but string in .*b.parquet"),
        (fl.parquet(tmp_path / "b.parquet").cast("di", "int8"), 'no field "di"'),
        (fl.parquet(tmp_path / "broken"), "cannot read .*broken as Parquet"),
        (fl.parquet(tmp_path / "absent*"), "absent"),
    ]:
        with pytest.raises(fl.Error, match=complaint):
            read(dataset)


def test_a_worker_stays_inside_what_it_is_allowed(cluster, write):
    cluster.dispatcher()
    (cluster.folder / "allowed").mkdir()
    cluster.python_worker("--threads", 1, "--allow", cluster.folder / "allowed")
    write("allowed/a", id=[1]), write("secret", id=[2])
    assert cluster.read(fl.parquet(cluster.folder / "allowed/*").to_dict()) == [{"id": 1}]
    assert "--allow" in cluster.reader(fl.parquet(cluster.folder / "secret.parquet").to_dict()).complaint()


def values(samples, name):
    return [np.asarray(sample[name]).tolist() for sample in samples]


def test_defaults_in_lists(read, write):
    files = write(x=[[7, None], None, [1]], f=[[0.5, None], [], None])
    assert values(read(fl.parquet(files, defaults={"x": -1, "f": 2})), "x") == [[7, -1], [], [1]]
    assert values(read(fl.parquet(files, defaults={"x": -1, "f": 2})), "f") == [[0.5, 2], [], []]
    listed = fl.parquet(files, columns=["x"], defaults={"x": [4, 5]})
    with pytest.raises(fl.BadRecordError, match=r'row 0.*"x" has a null item'):
        read(listed)
    assert values(read(listed.on_error("skip")), "x") == [[4, 5], [1]]


def test_a_column_that_no_step_uses_is_not_decoded(read, write):
    write("a", image=[{"bytes": b"1", "path": None}], odd=[1], ragged=[[[1], [2, 3]]])
    files = write("b", image=[{"bytes": b"2", "path": "p"}], odd=["text"], ragged=[[]])
    kept = fl.parquet(files).cast("image.bytes", "int8").select(["image.bytes"])
    assert values(read(kept), "image.bytes") == [1, 2]
    mixed = fl.mix([(fl.parquet(files), 1)] * 2, samples=4).select(["image.bytes"])
    assert sorted(values(read(mixed), "image.bytes")) == [b"1", b"1", b"2", b"2"]
    seen = fl.parquet(files, columns=["image"]).filter(lambda row: row["image.path"]).select(["image.bytes"])
    with pytest.raises(fl.BadRecordError, match="image.path"):
        read(seen)


def test_files_may_differ_in_widths_and_columns(read, write):
    write("a", n=pa.array([1], pa.int8()), x=[2], turns=[[{"role": "u"}, {"role": "b"}]], note=[None])
    write(
        "b",
        n=pa.array([2**31], pa.uint32()),
        x=[0.5],
        turns=[[{"role": "s", "name": "n"}]],
        note=[["k"]],
        late=[9],
    )
    files = write("c", n=pa.array([3], pa.int16()), x=[2**53 + 1], turns=[None], note=[["l"]], late=[8])
    defaults = {"late": -1, "turns": "", "note": [], "turns.age": 0, "new": "yes"}
    dataset = fl.parquet(files, columns=["n", "turns", "turns.age", "note", "late", "new"], defaults=defaults)
    samples = read(dataset)
    assert samples[0]["n"].dtype == np.int64
    assert {name: values(samples, name) for name in samples[0]} == {
        "n": [1, 2**31, 3],
        "turns.role": [["u", "b"], ["s"], []],
        "turns.name": [["", ""], ["n"], []],
        "turns.age": [[0, 0], [0], []],
        "note": [[], ["k"], ["l"]],
        "late": [-1, 9, 8],
        "new": ["yes"] * 3,
    }
    assert values(read(fl.parquet(files, columns=["x"]).on_error("skip")), "x") == [2, 0.5]
    with pytest.raises(fl.BadRecordError, match='a.parquet has no column "late"'):
        read(fl.parquet(files, columns=["late"]).on_error("skip"))


def test_times_have_one_unit(read, write):
    write("a", at=pa.array([5], pa.timestamp("ms")))
    files = write("b", at=pa.array([7_000_000, 7_000_001], pa.timestamp("ns", "UTC")))
    with pytest.raises(fl.BadRecordError, match=r"b\.parquet, row 1.*time_unit"):
        read(fl.parquet(files))
    assert values(read(fl.parquet(files).on_error("skip")), "at") == [5, 7]
    assert values(read(fl.parquet(files, time_unit="ns")), "at") == [5_000_000, 7_000_000, 7_000_001]


def test_int96_times_neither_wrap_nor_round(read, tmp_path):
    far = 253_402_214_400 * 10**6
    for name, times, unit in [("a", [2**63 - 1, -1], "ns"), ("b", [far, 3], "us")]:
        table = pa.table({"at": pa.array([[time] for time in times], pa.list_(pa.timestamp(unit)))})
        pq.write_table(
            table, tmp_path / f"{name}.pq", use_deprecated_int96_timestamps=True, store_schema=False
        )
    for unit, expected in [(None, [[2**63 - 1], [-1], [3000]]), ("us", [[far], [3]])]:
        assert values(read(fl.parquet(tmp_path / "*.pq", time_unit=unit).on_error("skip")), "at") == expected


def test_whole_decimals_are_exact(read, write):
    files = write(id=pa.array(map(decimal.Decimal, [-(2**63), 2**63 - 1, 2**63]), pa.decimal128(38, 0)))
    assert values(read(fl.parquet(files).on_error("skip")), "id") == [-(2**63), 2**63 - 1]
    with pytest.raises(fl.BadRecordError, match='row 2.*"id" has a number that int64 cannot hold'):
        read(fl.parquet(files))
    assert values(read(fl.parquet(files, json=["id"])), "id")[2] == str(2**63)


def test_other_decimals_are_the_nearest_floats(read, write):
    prices = [decimal.Decimal(number).scaleb(-3) for number in range(-500, 500)]
    [batch] = read(fl.parquet(write(price=pa.array(prices, pa.decimal128(10, 3)))).batch(1000))
    assert batch["price"].tolist() == [*map(float, prices)]


def test_a_tensor_keeps_its_shape(read, write):
    pixels = np.arange(72, dtype=np.uint8).reshape(3, 2, 3, 4)
    turned = pa.ExtensionArray.from_storage(
        pa.fixed_shape_tensor(pa.uint8(), (2, 3, 4), permutation=[2, 0, 1]),
        pa.FixedSizeListArray.from_arrays(pixels.ravel(), 24),
    )
    (batch,) = read(
        fl.parquet(write(plain=pa.FixedShapeTensorArray.from_numpy_ndarray(pixels), turned=turned)).batch(3)
    )
    assert batch["plain"].tolist() == pixels.tolist()
    assert batch["turned"].tolist() == pixels.transpose(0, 3, 1, 2).tolist()


def test_what_fits_no_tensor_is_json_text(read, write):
    kind = pa.struct(
        {"tags": pa.map_(pa.int8(), pa.binary()), "at": pa.timestamp("ns", "UTC"), "on": pa.date32()}
    )
    files = write(
        lines=[[[1], [2, 3]], None], meta=pa.array([{"tags": [(1, b"\xff")], "at": 1, "on": 2}, {}], kind)
    )
    with pytest.raises(fl.BadRecordError, match='"lines" has inner lists of 1 and 2 items.*`json`'):
        read(fl.parquet(files, columns=["lines"]))
    first, second = (
        {name: json.loads(text) for name, text in it.items()}
        for it in read(fl.parquet(files, json=["lines", "meta"]))
    )
    meta = {"tags": {"1": "/w=="}, "at": "1970-01-01T00:00:00.000000001Z", "on": "1970-01-03"}
    assert (first, second) == (
        {"lines": [[1], [2, 3]], "meta": meta},
        {"lines": None, "meta": dict.fromkeys(meta)},
    )


def test_broken_text_is_one_bad_record(read, write):
    files = write(group=9, text=pa.array([b"a", b"\xc3", b"\xa9", b"d"]).view(pa.string()))
    assert values(read(fl.parquet(files).on_error("skip")), "text") == ["a", "d"]


def test_folders_and_partitions(read, tmp_path):
    root = tmp_path / "lr=0.1/table"
    table = pa.table({"x": [1, 2, 3], "year": [2023, 2024, 2024], "city": ["São/Paulo", None, "Oslo"]})
    pq.write_to_dataset(table, root, partition_cols=["year", "city"])
    (root / "_temporary").mkdir()
    pq.write_table(table, root / "_temporary/part.parquet")
    for name in ["_SUCCESS", ".part.crc", "README.md", "year=2023/_committed_1"]:
        (root / name).write_text("no data")
    expected = sorted(
        (table.to_pylist()[at] | {"city": city} for at, city in enumerate(["São/Paulo", "?", "Oslo"])),
        key=str,
    )
    for files in [root, f"{root}/", root / "y*/*/*", sorted(root.glob("y*/*/*.parquet"))]:
        samples = read(fl.parquet(files, defaults={"city": "?"}))
        assert [
            {name: np.asarray(it).item() for name, it in row.items()}
            for row in sorted(samples, key=lambda it: it["x"])
        ] == expected
    assert values(read(fl.parquet(root, columns=["year"])), "year") == [2023, 2024, 2024]
    assert values(read(fl.parquet(root / "year=2023", columns=["lr"])), "lr") == ["0.1"]


def test_a_damaged_file_is_named(read, tmp_path):
    pq.write_table(
        pa.table({"x": range(999)}), tmp_path / "sound", write_page_checksum=True, compression="none"
    )
    sound = (tmp_path / "sound").read_bytes()
    footers = [b"", b"\0", b"\x49\x0c\0", b"\x1c" * 999, b"\x49\xfc\xff\xff\xff\x7f", b"\x49\x1c\0\0"]
    contents = [b"", sound[:-9], sound[:4] + sound[900:], sound[:99] + b"?" + sound[100:]]
    contents += [b"PAR1" + footer + len(footer).to_bytes(4, "little") + b"PAR1" for footer in footers]
    for at, content in enumerate(contents):
        (tmp_path / f"hurt{at}").write_bytes(content)
        with pytest.raises(fl.Error, match=f"cannot read .*hurt{at} as Parquet"):
            read(fl.parquet(tmp_path / f"hurt{at}").on_error("skip"))
