"""The token that programs use when they are given none."""

import json
import os
import socket
import stat

import pytest
from clusters import PATIENCE, column, connect, counting, pipeline, wait_until
from operating import fetch, trainer, url_of

NOBODY = 65534
NO_HOME = {"XDG_STATE_HOME": "/dev/null/state"}
DISPATCHER = "feedline-dispatcher", "--listen", "127.0.0.1:0"

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can stand in for another user")


@pytest.fixture
def token(cluster):
    """Its path, where there is none yet."""
    cluster.env["XDG_STATE_HOME"] = str(cluster.folder / "state")
    return cluster.folder / "state/feedline/token"


@pytest.fixture
def neighbour(tmp_path):
    return {"XDG_STATE_HOME": str(tmp_path / "neighbour")}


def test_one_users_programs_work_together_and_turn_others_away(cluster, token, neighbour):
    cluster.dispatcher()
    worker = cluster.worker()
    assert column(cluster.read(counting(3))) == [0, 1, 2]
    assert [stat.S_IMODE(path.stat().st_mode) for path in (token, token.parent)] == [0o600, 0o700]
    for refused in (
        cluster.reader(counting(3), env=neighbour),
        cluster.reader(counting(3), "--insecure"),
        cluster.start("feedline-worker", "--dispatcher", cluster.address, env=neighbour),
        cluster.start("feedline", "export", "--worker", worker.address, env=neighbour),
    ):
        assert "--token-file" in refused.complaint()
    assert column(cluster.read(counting(3), "--token-file", token, env=neighbour)) == [0, 1, 2]


def test_an_empty_variable_does_not_open_a_server(cluster, neighbour):
    cluster.dispatcher(env={"FEEDLINE_TOKEN": ""})
    assert "token" in cluster.feedline("export", env=neighbour).complaint()


def test_programs_that_start_at_once_make_one_token(cluster, token):
    for server in [cluster.start(*DISPATCHER) for _ in range(8)]:
        cluster.address = server.lines(1)[0].split()[-1]
        assert cluster.state()["workers"] == []
    assert list(token.parent.iterdir()) == [token]


def test_it_is_below_the_home_by_default(cluster):
    cluster.dispatcher(env={"XDG_STATE_HOME": "", "HOME": str(cluster.folder)})
    assert (cluster.folder / ".local/state/feedline/token").is_file()


def link(token):
    token.symlink_to(token.rename(token.with_name("elsewhere")))


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda token: token.chmod(0o640), "other users have access"),
        (lambda token: token.write_text("\n"), "it is empty"),
        (link, "it is a link"),
        pytest.param(lambda token: os.chown(token, NOBODY, -1), "another user", marks=as_root),
        pytest.param(lambda token: os.chown(token.parent, NOBODY, -1), "another user", marks=as_root),
    ],
)
def test_a_token_that_others_could_know_is_not_used(cluster, token, spoil, complaint):
    cluster.dispatcher()
    spoil(token)
    for program in cluster.start(*DISPATCHER), cluster.feedline("export"):
        assert complaint in program.complaint() and str(token) in program.log


def test_without_a_home_only_a_default_server_fails(cluster):
    cluster.env |= NO_HOME
    assert "XDG_STATE_HOME" in cluster.start(*DISPATCHER).complaint()
    assert column(cluster.read(counting(3))) == [0, 1, 2]
    cluster.up("--insecure")
    assert column(cluster.read(counting(3))) == [0, 1, 2]


def test_ones_own_insecure_cluster_serves_anyone(cluster, neighbour):
    cluster.dispatcher("--insecure"), cluster.worker("--insecure")
    for flags in [], ["--insecure"]:
        reader = cluster.reader(counting(3), *flags, env=neighbour)
        assert len(reader.rest()) == 3 and reader.remarks == ""
    assert "runs without one" in cluster.feedline("export", env={"FEEDLINE_TOKEN": "given"}).complaint()


@as_root
@pytest.mark.parametrize("flags", [[], ["--insecure"]])
def test_another_users_server_gets_no_pipeline_and_gives_no_orders(cluster, flags):
    """The port is another user's, and passes the greeting on to a real dispatcher."""
    cluster.dispatcher(*flags)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        for command in ["feedline-worker"], ["feedline", "export"]:
            caller = cluster.start(*command, "--dispatcher", address)
            with listener.accept()[0] as near, connect(cluster.address) as far:
                os.fchown(near.fileno(), NOBODY, -1)
                far.sendall(near.recv(4096))
                near.sendall(far.recv(4096))
                assert near.recv(4096) == b""
            assert "is another user's" in caller.complaint() and "token" in caller.log


def test_the_open_pages_show_no_pipeline(cluster):
    url = url_of(cluster.up("--http", "127.0.0.1:0"))
    assert "patients" in cluster.reader(pipeline({"type": "lines", "files": "patients.txt"})).complaint()
    for path in "/", "/metrics", "/status":
        code, _, text = fetch(url + path)
        assert code == 200 and "patients" not in text
    assert [job["state"] for job in json.loads(text)["jobs"]] == ["failed"]
    assert fetch(f"{url}/export")[0] == 401
    for path in "/status", "/export":
        assert "patients" in fetch(url + path, Authorization=f"Bearer {cluster.token}")[2]


def test_nor_do_they_show_why_a_worker_is_left_out(cluster):
    for folder in "empty", "data":
        (cluster.folder / folder).mkdir()
    (cluster.folder / "data/patients.txt").write_text("a\n" * 1000)
    url = url_of(cluster.dispatcher("--http", "127.0.0.1:0"))
    cluster.worker(cwd=cluster.folder / "empty")
    sound = cluster.worker(cwd=cluster.folder / "data")
    source = {"type": "lines", "files": "/proc/self/cwd/patients.txt"}
    trainer(cluster, pipeline(source), 0.001)

    def whole():
        return json.loads(fetch(f"{url}/status", Authorization=f"Bearer {cluster.token}")[2])

    wait_until(lambda: "patients" in str([job["left_out"] for job in whole()["jobs"]]))
    assert "patients" not in fetch(f"{url}/status")[2]
    sound.kill()
    wait_until(lambda: "patients" in whole()["verdict"])
    assert "patients" not in fetch(f"{url}/status")[2]


def test_the_database_is_its_owners_alone(cluster):
    cluster.database.touch()
    cluster.database.chmod(0o666)
    cluster.dispatcher()
    cluster.feedline("register", counting(3)).rest()
    modes = [stat.S_IMODE(path.stat().st_mode) for path in cluster.folder.glob("dispatcher.db*")]
    assert modes == [0o600] * 3


def test_a_jobservers_socket_is_its_owners_alone(cluster):
    show = "sh", "-c", 'stat --format %a "$TMPDIR"/semaphore-compat/*'
    env = {"TMPDIR": str(cluster.folder)}
    assert cluster.start("feedline", "jobserver", "--slots", 2, "--", *show, env=env, umask=0).rest() == [
        "600"
    ]
