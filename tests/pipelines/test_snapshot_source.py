"""A damaged snapshot is never read as whole."""

import json
import random
import shutil
from pathlib import Path

import pytest

CHUNKS = ["chunk-00000000.safetensors", "chunk-00000001.safetensors"]
SOURCE = {"type": "snapshot", "path": "a [copy]"}


@pytest.fixture
def copy(tmp_path):
    return Path(
        shutil.copytree(Path(__file__).parents[1] / "fuzz/corpus/snapshot", tmp_path / SOURCE["path"])
    )


def test_a_snapshot_of_the_first_version_is_still_read(run, copy):
    samples = run.at_any_split_size(SOURCE)
    assert [(s["id"], s["list"].tolist(), s["words"]) for s in samples] == [
        (i, [i] * i, ["é"] * i) for i in range(3)
    ]
    assert samples.declared["fields"]["list"] == {"dtype": "int16", "shape": [-1]}


def test_any_damaged_byte_of_a_chunk_is_noticed(run, copy):
    sound = (copy / CHUNKS[0]).read_bytes()
    header = 8 + int.from_bytes(sound[:8], "little")
    for at in [0, 7, *random.Random(1).sample(range(header), 10), *range(header, len(sound), 4)]:
        (copy / CHUNKS[0]).write_bytes(sound[:at] + bytes([sound[at] ^ 1 << at % 7]) + sound[at + 1 :])
        log = run.failure(SOURCE)
        assert CHUNKS[0] in log
        assert "damaged" in log


def test_a_damaged_sample_costs_only_itself(run, copy):
    (copy / CHUNKS[0]).write_bytes((copy / CHUNKS[0]).read_bytes().replace("é".encode(), "è".encode()))
    assert f"{CHUNKS[0]}, sample 1: it is damaged" in run.failure(SOURCE)
    samples = run(SOURCE, on_error="skip")
    assert ([sample["id"] for sample in samples], samples.skipped) == ([0, 2], 1)


def edit(old, new):
    return lambda path: path.write_bytes(path.read_bytes().replace(old, new, 1))


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        (CHUNKS[1], Path.unlink, CHUNKS[1]),
        (CHUNKS[1], lambda path: path.write_bytes(path.read_bytes()[:-1]), f"{CHUNKS[1]} is damaged"),
        (CHUNKS[1], edit(b"I16", b"U16"), "its checksum is not the manifest's"),
        ("manifest.json", Path.unlink, "there is no complete snapshot"),
        ("manifest.json", lambda path: path.rename(path.with_name("feedline-journal")), "is incomplete"),
        ("manifest.json", lambda path: path.write_bytes(path.read_bytes()[:200]), "it is damaged"),
        ("manifest.json", lambda path: path.write_text("[]"), "not the manifest of a Feedline snapshot"),
        ("manifest.json", edit(b"int16", b"int32"), "its checksum does not agree"),
        ("manifest.json", edit(b'"version": 1', b'"version": 2'), "it is of version 2"),
    ],
)
def test_other_damage_fails_even_when_skipping(run, copy, name, damage, words):
    damage(copy / name)
    assert words in run.failure(SOURCE, on_error="skip")


def test_a_manifest_may_be_laid_out_anew(run, copy):
    manifest = json.loads((copy / "manifest.json").read_text())
    (copy / "manifest.json").write_text(json.dumps(manifest, indent=4, sort_keys=True), newline="\r\n")
    assert len(run(SOURCE)) == 3


def test_a_chunk_that_is_emptied_between_two_of_its_samples_is_an_error(run, copy):
    emptying = {"op": "trouble", "empties": str(copy / CHUNKS[0])}
    error = run.failure(SOURCE, emptying, on_error="skip", plugin=run.trouble, exit_code=1)
    assert f"{CHUNKS[0]} has changed" in error
