"""The `files` and `image_folder` sources."""

import gzip
import os

import pytest


def folder(root="root"):
    return {"type": "image_folder", "root": root}


def labelled(samples):
    return [(sample["image"].decode(), int(sample["label"])) for sample in samples]


def test_files_come_as_stored_in_the_order_given(run, tmp_path):
    contents = {"z": b"", "a1": gzip.compress(b"packed"), "a2": bytes(range(256)) * 1000}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    samples = run.at_any_split_size({"type": "files", "files": ["z", "a?"]})
    assert samples == [{"path": str(tmp_path / name), "data": content} for name, content in contents.items()]


def test_a_path_that_is_not_utf8_is_still_a_string(run, put, tmp_path):
    put("caf\udce9.txt")
    assert run({"type": "files", "files": ["*.txt"]}) == [
        {"path": f"{tmp_path}/caf?.txt", "data": b"caf\xe9.txt"}
    ]


def test_a_file_over_the_limit_is_named_or_skipped(run, put, tmp_path):
    put("a.bin", "b.bin")
    os.truncate(tmp_path / "a.bin", 2**31)
    source = {"type": "files", "files": ["*.bin"]}
    message = run.failure(source)
    assert "a.bin" in message and "limit" in message
    assert [sample["data"] for sample in run(source, on_error="skip")] == [b"b.bin"]


def test_classes_and_images_are_in_torchvisions_order(run, put, tmp_path):
    expected = [
        ("root/Zebra/1.JPEG", 0),
        ("root/cat/10.png", 1),
        ("root/cat/z.WebP", 1),
        ("root/cat/a/deep/1.jpg", 1),
        ("root/cat-x/1.tiff", 2),
        ("root/é/1.jpg", 3),
    ]
    put(*(name for name, _ in expected))
    samples = run.at_any_split_size(folder())
    assert labelled(samples) == expected
    assert samples[0]["path"] == f"{tmp_path}/root/Zebra/1.JPEG"
    assert sorted(labelled(run.at_any_split_size(folder(), {"op": "shuffle", "shards": 1}))) == sorted(
        expected
    )


def test_clutter_is_ignored(run, put):
    clutter = "README .git/a.jpg __MACOSX/b/._1.jpg b/._1.jpg b/.thumbs/1.jpg b/notes.txt b/x.jpg/Thumbs.db"
    put("root/b/1.jpg", *(f"root/{name}" for name in clutter.split()))
    samples = run(folder())
    assert (labelled(samples), samples.reports) == ([("root/b/1.jpg", 0)], [])


def test_what_may_be_an_image_is_reported(run, put):
    put(*(f"root/{name}" for name in ["a/1.jpg", "a/2.jxl", "a/3.PSD", "a/4", "a/5.heic", "cover.jpg"]))
    samples = run(folder())
    assert labelled(samples) == [("root/a/1.jpg", 0)]
    others, classless = samples.reports
    assert "root/: ignored 4 files (a/2.jxl, a/3.PSD, a/4, ...)" in others
    assert "ignored 1 image outside the classes' folders (cover.jpg)" in classless


@pytest.mark.parametrize(
    "root", [".set [1]/{a}*", ".set [1]/{a}*//", ".set [1]//./{a}*", ".set [1]/{a}*/b/.."]
)
def test_the_root_is_a_plain_path(run, put, root):
    names = [".set [1]/{a}*/b/1.jpg", ".set [1]/{a}*/c/1.jpg"]
    put(*names)
    assert labelled(run(folder(root))) == [(names[0], 0), (names[1], 1)]


def test_linked_classes_are_followed(run, put, tmp_path):
    put("root/a/1.jpg", "elsewhere/2.jpg")
    (tmp_path / "root/b").symlink_to("../elsewhere")
    assert labelled(run(folder())) == [("root/a/1.jpg", 0), ("elsewhere/2.jpg", 1)]


def test_an_empty_class_would_shift_the_labels(run, put, tmp_path):
    put("root/a/1.jpg", "root/c/1.jpg")
    (tmp_path / "root/b").mkdir()
    assert "root/b has no image" in run.failure(folder())


def test_a_root_without_classes_says_what_is_expected(run, put):
    put("root/1.jpg")
    assert "a folder for each class" in run.failure(folder())
    assert "missing" in run.failure(folder("missing"))
