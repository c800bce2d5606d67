"""The wheel that `./dev wheel` leaves in dist, on a system that has nothing else."""

import gzip
import io
import json
import os
import re
import shutil
import ssl
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from bare_root import ALONE, OUR_PACKAGES, BareRoot
from certificates import issue
from clusters import BUILD, ROOT
from installation import output_of
from PIL import Image
from recordings import film, recording, sweep
from scripted_store import Store
from stored import tar_of
from tiny_tokenizers import word_piece

pytestmark = pytest.mark.heavy
OUR_PYTHON = "{}.{}".format(*sys.version_info)
CERTIFICATES = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
]
TEXT = [{"text": [1, 3, 4, 5, 2], "length": 9}, {"text": [1, 6, 7, 2], "length": 3}]


@pytest.fixture(scope="module")
def wheel():
    found = max(ROOT.glob("dist/*manylinux*.whl"), key=os.path.getmtime, default=None)
    return found or pytest.skip("`./dev wheel` has not been run")


def picture(seed, form):
    pixels = np.random.default_rng(seed).integers(0, 256, (12, 16, 3), np.uint8)
    Image.fromarray(pixels).resize((160, 120)).save(saved := io.BytesIO(), form)
    return saved.getvalue()


def write_data(folder):
    for kind, forms in ("sound", ["wav", "flac"]), ("lossy", ["mp3", "vorbis", "opus"]):
        (folder / kind).mkdir(parents=True)
        for form in forms:
            (folder / kind / form).write_bytes(recording(sweep(2400, 48000), 48000, form))
    (folder / "video.mp4").write_bytes(film(12))
    (folder / "text.gz").write_bytes(gzip.compress(b"Feedline!\na b\n"))
    word_piece(folder / "tokenizer.json")
    pq.write_table(pa.table({"id": [3, 4], "word": ["a", "b"]}), folder / "table.parquet")
    images = {f"{form}.image": picture(0, form) for form in ("PNG", "GIF", "WEBP", "TIFF", "AVIF")}
    (folder / "images.tar").write_bytes(tar_of(images))


def install(wheel, folder, *conda_packages):
    if not shutil.which("micromamba") or subprocess.run([*ALONE, "true"]).returncode:
        pytest.skip("a bare root takes micromamba, and the right to make a mount namespace")
    root = BareRoot(folder, *conda_packages)
    root.output_of("pip", "install", "--no-index", "--no-deps", shutil.copy(wheel, folder))
    shutil.copy(Path(__file__).with_name("user.py"), folder)
    write_data(folder / "data")
    return root


@pytest.fixture(scope="module")
def root(wheel, tmp_path_factory):
    """Its Python borrows NumPy, pyarrow and PyTorch from the tests'."""
    root = install(wheel, tmp_path_factory.mktemp("bare"), OUR_PYTHON)
    (root.packages / "borrowed.pth").write_text(str(OUR_PACKAGES))
    return root


@pytest.fixture
def s3(tmp_path):
    issue(tmp_path, "authority")
    issue(tmp_path, "server", "authority", "IP:127.0.0.1")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    with Store(tls) as store:
        store.secrets, store.authority = {"test": "test"}, tmp_path / "authority.pem"
        for number in range(3):
            store.put(f"bucket/{number}.jpg", picture(number, "JPEG"))
        yield store


def read(root, *names, imports="feedline", env=None):
    return json.loads(root.output_of("python", "user.py", imports, *names, env=env))


def read_from_source_build(root, *names, env=None):
    env = (
        os.environ
        | {"PYTHONPATH": str(BUILD / "python"), "XDG_CACHE_HOME": str(root.folder / "cache")}
        | (env or {})
    )
    return json.loads(output_of(sys.executable, "user.py", "feedline", *names, cwd=root.folder, env=env))


def test_it_is_small_and_holds_licences_but_no_ffmpeg_and_no_path_of_the_build(wheel):
    assert wheel.stat().st_size < 40e6
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        assert [name for name in names if bytes(ROOT / "build-wheel") in archive.read(name)] == []
    licensed = set(re.findall(r"dist-info/licenses/(.+?)/", "\n".join(names)))
    assert {"libcsv3", "libcurl", "libsndfile", "openssl", "tokenizers", "uthash-dev"} <= licensed
    assert [name for name in names if re.search("libav(codec|format|util)|libicu", name)] == []


def test_it_gives_the_bytes_of_a_source_build(root):
    glibc = root.output_of("python", "-c", "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))")
    assert glibc == "glibc 2.28\n"
    result = read(root, "images", "sound")
    assert [*map(len, result.values())] == [5, 2]
    assert result == read_from_source_build(root, "images", "sound")


def test_lossy_sound_differs_only_as_between_builds_of_its_libraries(root):
    ours, theirs = (how(root, "lossy sound")["lossy sound"] for how in (read, read_from_source_build))
    assert len(ours) == 3
    assert [sound["data"] for sound in ours] == [pytest.approx(sound["data"], abs=1e-6) for sound in theirs]


@pytest.mark.parametrize(
    "imports", ["feedline.worker._host,torch,pyarrow", "torch,pyarrow,feedline.worker._host"]
)
def test_it_lives_with_torch_and_pyarrow(root, imports):
    table = [{"id": 3, "word": "a"}, {"id": 4, "word": "b"}]
    assert read(root, "table", "text", imports=imports) == {"table": table, "text": TEXT}


@pytest.mark.parametrize("place", CERTIFICATES)
def test_s3_trusts_the_certificates_of_any_distribution(root, s3, place):
    trusted = Path(shutil.copy(s3.authority, root.inside(place)))
    try:
        result = read(root, "photos", env=s3.env)
    finally:
        trusted.unlink()
    assert len(result["photos"]) == 3
    assert result == read_from_source_build(root, "photos", env=s3.env | {"AWS_CA_BUNDLE": str(s3.authority)})


def test_s3_says_what_to_install_where_there_are_no_certificates(root, s3):
    assert "ca-certificates" in root.run("python", "user.py", "feedline", "photos", env=s3.env).stderr
    assert s3.requests == []


def test_video_asks_for_ffmpeg_and_takes_that_of_pyav(root):
    assert "pip install 'av" in root.run("python", "user.py", "feedline", "video").stderr
    (root.packages / "av.libs").symlink_to(OUR_PACKAGES / "av.libs")
    assert "libz.so.1: cannot open" in root.run("python", "user.py", "feedline", "video").stderr
    root.provide("libz.so.1")
    assert read(root, "video") == read_from_source_build(root, "video")


@pytest.mark.parametrize("python", ["3.10", "3.14"])
def test_it_serves_the_oldest_python_and_a_new_one(wheel, tmp_path, python):
    root = install(wheel, tmp_path, python, "numpy", "cloudpickle")
    assert read(root, "text") == {"text": TEXT}


def test_the_frozen_outputs_hold(root, tmp_path):
    """Those tests are given a build folder that is made of the installed wheel."""
    (tmp_path / "client").mkdir()
    (tmp_path / "client/cli").symlink_to(root.packages / "feedline/bin")
    (tmp_path / "python").mkdir()
    for name in "feedline", "_feedline_programs.py":
        (tmp_path / "python" / name).symlink_to(root.packages / name)
    need_a_build_tree = "test_no_name_has_gone or test_a_program_and_a_plugin"
    words = "-c", "tests/pytest.ini", "--rootdir", ".", "tests/frozen", "-k", f"not ({need_a_build_tree})"
    env = os.environ | {"FEEDLINE_BUILD": str(tmp_path)}
    subprocess.run([sys.executable, "-m", "pytest", *words], cwd=ROOT, env=env, check=True)
