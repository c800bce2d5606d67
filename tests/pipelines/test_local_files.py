"""Local files: patterns, links, --allow, and files that do not stay as they were listed."""

import gzip
import os
import random

import pytest
from stored import archive, contents, files, tars


@pytest.fixture
def found(run):
    return lambda *patterns, **options: [name.decode() for name in contents(run(files(*patterns), **options))]


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("d/*.x", ["B", "a", "a10", "a9", "é"]),
        ("d/a?.x", ["a9"]),
        ("d/[A-Z].x", ["B"]),
        ("d/.*", [".hidden"]),
        ("d/**/a.x", ["a", "sub/a", "sub/deep/a"]),
        ("d/**/**/a.x", ["a", "sub/a", "sub/deep/a"]),
        ("d/sub/**", ["sub/a", "sub/deep/a"]),
        ("d/*/*.x", ["sub/a"]),
        ("d/a{9..10}.x", ["a9", "a10"]),
        ("d/a{10..9}.x", ["a10", "a9"]),
        ("d/{sub/{deep/,},}a.x", ["sub/deep/a", "sub/a", "a"]),
        ("d/B*.{x,absent}", ["B"]),
    ],
)
def test_what_a_pattern_matches(put, found, pattern, names):
    every = "a", "a9", "a10", "B", "é", ".hidden", ".git/a", "sub/a", "sub/deep/a"
    put(*(f"d/{name}.x" for name in every))
    assert found(pattern) == [f"d/{name}.x" for name in names]


def test_patterns_keep_their_order_and_their_repeats(put, found):
    put("a-008", "a-009", "a-010", "b")
    assert found("b", "a-{008..010}", "b") == ["b", "a-008", "a-009", "a-010", "b"]


@pytest.mark.parametrize("name", ["run[1]/f", "f{1,2}", "what?", "a\\b", "{"])
def test_a_name_that_looks_like_a_pattern_means_itself(put, found, name):
    put(name, "run1/f", "f1", "f2", "whats")
    assert found(name) == [name]


def test_any_name_can_be_escaped(put, found):
    draw = random.Random(1)
    names = sorted({"d/" + "".join(draw.choices("ab*?[]{},\\ ", k=4)) + ".x" for _ in range(60)})
    put(*names)
    escaped = ("".join("\\" + c if c in "*?[]{},\\" else c for c in name[:-1]) for name in names)
    assert found(*(pattern + "*" for pattern in escaped)) == names


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("d/*.absent", "no file matches {}/d/*.absent"),
        ("d/{1..3}", "{}/d/2: No such file"),
        ("{d,e}/*", "no file matches {}/e/*"),
        ("d", "{}/d is a folder"),
        ("pipe", "{}/pipe is a pipe"),
        ("links/*", "{}/links/broken is a link to a file that does not exist"),
    ],
)
def test_what_cannot_be_read_is_named(run, put, tmp_path, pattern, words):
    put("d/1", "d/3", "links/sound")
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "links/broken").symlink_to("unmounted")
    assert words.format(tmp_path) in run.failure(files(pattern))


def test_links_are_followed_but_not_in_circles(put, found, tmp_path):
    put("d/a", "elsewhere/b")
    (tmp_path / "d/folder").symlink_to("../elsewhere")
    (tmp_path / "d/file").symlink_to("a")
    (tmp_path / "elsewhere/back").symlink_to("../d")
    assert found("d/**") == ["d/a", "d/a", "elsewhere/b"]


@pytest.mark.parametrize(
    "pattern",
    [
        "closed/f",
        "closed/absent",
        "open-not/f",
        "open/../closed/f",
        "open/out",
        "open/o*",
        "open/door/*",
        "*/f",
    ],
)
def test_allow_refuses_all_that_leads_outside(run, put, tmp_path, pattern):
    put("open/f", "closed/f", "open-not/f")
    (tmp_path / "open/out").symlink_to("../closed/f")
    (tmp_path / "open/door").symlink_to("../closed")
    assert "--allow" in run.failure(files(pattern), allow=tmp_path / "open")


def test_allow_may_itself_be_a_link(put, found, tmp_path):
    put("real/f")
    (tmp_path / "alias").symlink_to("real")
    assert found("alias/*", "real/f", allow=tmp_path / "alias") == ["real/f", "real/f"]


def test_allowing_a_folder_allows_no_url_and_the_reverse(run, put, store, tmp_path):
    put("f")
    assert "--allow" in run.failure(files(store.put("f", b"")), allow=tmp_path)
    assert "--allow" in run.failure(files("f"), allow=store.url)


def replace(path):
    path.with_suffix(".new").write_bytes(path.read_bytes())
    os.utime(path.with_suffix(".new"), (1, 1))
    path.with_suffix(".new").replace(path)


CHANGES = {
    "touched": (lambda path: os.utime(path, (1, 1)), "has changed since the job listed it"),
    "truncated": (lambda path: os.truncate(path, 10), "has changed since the job listed it"),
    "replaced": (replace, "has changed since the job listed it"),
    "removed": (os.unlink, "No such file"),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("moment", ["HEAD", "GET"])  # before the file is first opened, and after
def test_a_file_that_changes_fails_even_when_skipping(run, store, tmp_path, change, moment):
    """A URL that comes after the file tells the test how far the run has got."""
    path, (act, words) = tmp_path / "0.tar", CHANGES[change]
    path.write_bytes(archive([b"content"]))
    store.script = lambda request, reply: act(path) if request.method == moment else None
    log = run.failure(tars(path, store.put("1.tar", path.read_bytes())), on_error="skip")
    assert str(path) in log
    assert words in log


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_that_changed_between_jobs_is_indexed_again(run, tmp_path, pack):
    for time, bodies in enumerate([[b"one"], [b"two", b"three"]]):
        (tmp_path / "0.tar").write_bytes(pack(archive(bodies)))
        os.utime(tmp_path / "0.tar", ns=(time, time))
        assert contents(run(tars("0.tar"))) == bodies
