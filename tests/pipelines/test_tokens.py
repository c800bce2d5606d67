import gzip

import numpy as np
import pytest


def tokens(*files, dtype="uint16", length=4, **settings):
    return {"type": "tokens", "files": list(files), "dtype": dtype, "length": length, **settings}


def rows(samples):
    return [sample["tokens"].tolist() for sample in samples]


@pytest.mark.parametrize(("dtype", "stride"), [("uint16", None), ("uint8", 1), ("int32", 3), ("int64", 9)])
def test_windows_stay_within_their_files_at_any_split_size(run, tmp_path, dtype, stride):
    files = [np.arange(size, dtype=dtype) + size for size in (0, 3, 4, 5, 41, 100)]
    for i, values in enumerate(files):
        values.tofile(tmp_path / f"{i}.bin")
    source = tokens("*.bin", dtype=dtype, **({"stride": stride} if stride else {}))
    expected = [v[at : at + 4].tolist() for v in files for at in range(0, len(v) - 3, stride or 4)]
    samples = run.at_any_split_size(source)
    assert rows(samples) == expected and samples[0]["tokens"].dtype == dtype
    assert sorted(rows(run.at_any_split_size(source, {"op": "shuffle"}))) == sorted(expected)


def test_other_settings_do_not_reuse_the_count(run, tmp_path):
    np.arange(16, dtype="u2").tofile(tmp_path / "a")
    sources = tokens("a"), tokens("a", length=8), tokens("a", stride=1), tokens("a", dtype="uint8")
    assert [len(run(source)) for source in sources] == [4, 2, 13, 8]


def test_compressed_and_npy_files_give_the_same_tokens(run, tmp_path):
    values = np.arange(8, dtype="u2")
    np.save(tmp_path / "a.npy", values)
    (tmp_path / "b").write_bytes(gzip.compress(values.tobytes()))
    assert rows(run(tokens("a.npy", "b"))) == values.reshape(2, 4).tolist() * 2
    assert 'holds uint16, but "dtype" is int32' in run.failure(tokens("a.npy", dtype="int32"))


@pytest.mark.parametrize("first", [0x0178, 0x9C78, 0x8B1F])
def test_a_first_token_that_looks_like_compression(run, tmp_path, first):
    np.array([first, 1, 2, 3], "u2").tofile(tmp_path / "a")
    assert rows(run(tokens("a"))) == [[first, 1, 2, 3]]


def test_a_partial_token_is_an_error(run, tmp_path):
    (tmp_path / "odd.bin").write_bytes(bytes(9))
    message = run.failure(tokens("odd.bin"), on_error="skip")
    assert "odd.bin" in message and "not a whole number of uint16" in message
