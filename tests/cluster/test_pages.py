"""The dispatcher's --http: the metrics, the JSON and the dashboard."""

import base64
import contextlib
import json
import os
import re
import resource
import socket
import ssl
import subprocess
import time
import urllib.parse
from pathlib import Path

import pytest
from browser import Browser
from certificates import issue
from clusters import TROUBLE, batch, counting, pipeline, wait_until
from operating import (
    AWKWARD_NAME,
    await_status,
    fetch,
    free_ports,
    needs,
    sleeping,
    trainer,
    url_of,
)

HTTP = "--http", "127.0.0.1:0"
TOKEN = "a-secret-of-some-length"
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
MOST_CONNECTIONS = 256
SAMPLE = re.compile(r'(\w+)(\{(?:\w+="(?:[^"\\\n]|\\[n"\\])*",?)+\})? ([\d.e+-]+)')


def test_the_pages_are_read_only(cluster):
    url = url_of(cluster.up(*HTTP))
    assert fetch(f"{url}/healthz")[::2] == (200, "ok\n")
    export = fetch(f"{url}/export", Authorization=f"Bearer {cluster.token}")[2]
    assert json.loads(export)["workers"] == cluster.state()["workers"]
    assert json.loads(fetch(f"{url}/status?fresh=1")[2])["workers_running"] == 1
    code, headers, page = fetch(url)
    assert (code, headers.get_content_type()) == (200, "text/html")
    assert not re.search(r'(src|href)="(https?:)?//', page)
    assert fetch(f"{url}/metrics", "HEAD")[::2] == (200, "")
    assert [fetch(f"{url}/export", method)[0] for method in ("POST", "PUT", "DELETE")] == [405] * 3
    assert fetch(f"{url}/absent")[0] == 404


def test_metrics_count_and_keep_names_as_text(cluster):
    url = url_of(cluster.up(*HTTP))
    cluster.read(counting(30, batch(4)), "--job", AWKWARD_NAME, "--epochs", 2)
    lines = [line for line in fetch(f"{url}/metrics")[2].split("\n")[:-1] if not line.startswith("# ")]
    samples = [SAMPLE.fullmatch(line).groups() for line in lines]
    assert [value for name, _, value in samples if name == "feedline_workers_wanted"] == ["0"]
    assert ("feedline_workers", '{state="alive"}', "1") in samples
    ((labels, count),) = (rest for name, *rest in samples if name == "feedline_job_samples_total")
    assert count == "60"
    assert json.loads(labels.partition("job_name=")[2][:-1]) == AWKWARD_NAME.replace("\x1b", "?")


def test_a_token_guards_all_but_the_health(cluster):
    url = url_of(cluster.dispatcher(*HTTP, env={"FEEDLINE_TOKEN": TOKEN}))

    def basic(password):
        return "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()

    wrong = ["", "Bearer ", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}s", basic(""), basic("other"), "Basic !"]
    for path in ("/", "/metrics", "/status", "/export"):
        assert {fetch(url + path, Authorization=given)[0] for given in wrong} == {401}
        assert {fetch(url + path, Authorization=given)[0] for given in (f"Bearer {TOKEN}", basic(TOKEN))} == {
            200
        }
    assert fetch(f"{url}/healthz")[0] == 200


def test_without_a_token_it_stays_on_this_machine(cluster):
    refused = cluster.start("feedline-dispatcher", "--listen", "127.0.0.1:0", "--http", "0.0.0.0:0")
    assert "FEEDLINE_TOKEN" in refused.complaint(2)
    url = url_of(cluster.dispatcher(*HTTP))
    codes = [fetch(f"{url}/status", Host=host)[0] for host in ("localhost:9", "[::1]:9", "site.example")]
    assert codes == [200, 200, 403]


def test_a_port_in_use_is_named(cluster):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        log = cluster.start("feedline-dispatcher", "--listen", "127.0.0.1:0", "--http", address).complaint()
    assert f"cannot serve HTTP on {address}: Address already in use" in log


def secure(cluster, *flags):
    """A dispatcher that serves HTTPS, and a context that trusts it."""
    issue(cluster.folder, "authority")
    issue(cluster.folder, "server", "authority", "IP:127.0.0.1")
    dispatcher = cluster.dispatcher(*HTTP, "--tls-cert", "server.pem", "--tls-key", "server.key", *flags)
    trust = ssl.create_default_context(cafile=cluster.folder / "authority.pem")
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return dispatcher, trust


def connect(dispatcher, trust=None):
    url = urllib.parse.urlsplit(url_of(dispatcher))
    plain = socket.create_connection((url.hostname, url.port), timeout=30)
    return (
        trust.wrap_socket(plain, server_hostname=url.hostname, suppress_ragged_eofs=False) if trust else plain
    )


def exchange(connection, request):
    """All that the server sends until it closes."""
    with connection, connection.makefile("rb") as reply:
        connection.sendall(request)
        return reply.read()


@pytest.mark.parametrize("flags", [(), ("--tls-ca", "authority.pem")], ids=["one-way", "mutual"])
def test_a_certificate_makes_it_https(cluster, flags):
    dispatcher, trust = secure(cluster, *flags)
    url = url_of(dispatcher)
    assert url.startswith("https://")
    with contextlib.suppress(ConnectionError):
        assert b"HTTP" not in exchange(connect(dispatcher), HEALTH)
    for trust.maximum_version in ssl.TLSVersion.TLSv1_3, ssl.TLSVersion.TLSv1_2:
        assert exchange(connect(dispatcher, trust), HEALTH).endswith(b"\r\n\r\nok\n")
        assert fetch(url, context=trust)[2].rstrip().endswith("</html>")
        assert fetch(f"{url}/export", context=trust)[0] == 401
    assert "gnutls" not in Path(f"/proc/{dispatcher.pid}/maps").read_text()


def test_odd_requests_get_an_answer_and_no_more(cluster):
    dispatcher = cluster.dispatcher(*HTTP)
    head = exchange(connect(dispatcher), HEALTH.replace(b"GET", b"HEAD"))
    assert b"Content-Length: 3\r\n" in head and head.endswith(b"\r\n\r\n")
    for request, code in {
        b"GET /healthz HTTP/1.0\n\n": b"200",
        b"POST /status HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}": b"405",
        b"BREW /status HTTP/1.1\r\n\r\n": b"405",
        b"GET /%00%zz% HTTP/1.1\r\n\r\n": b"404",
        b"GET http://localhost HTTP/1.1\r\n\r\n": b"404",
        b"POST / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n": b"413",
        b"hello\r\n\r\n": b"400",
    }.items():
        assert exchange(connect(dispatcher), request).split()[1] == code, request


@pytest.mark.parametrize("start", [b"GET /", b"GET / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"])
def test_a_request_without_an_end_is_cut_off(cluster, start):
    dispatcher = cluster.dispatcher(*HTTP)
    with connect(dispatcher) as caller, pytest.raises(ConnectionError):
        caller.sendall(start + b"0" * (64 << 20))
    assert fetch(f"{url_of(dispatcher)}/healthz")[0] == 200


@pytest.mark.parametrize("is_secure", [False, True])
def test_callers_past_the_limit_wait_their_turn(cluster, is_secure):
    dispatcher, trust = secure(cluster) if is_secure else (cluster.dispatcher(*HTTP), None)

    def count_descriptors():
        return len(os.listdir(f"/proc/{dispatcher.pid}/fd"))

    before = count_descriptors()
    with contextlib.ExitStack() as idle:
        for _ in range(MOST_CONNECTIONS + 50):
            idle.enter_context(connect(dispatcher))
        wait_until(lambda: count_descriptors() - before >= MOST_CONNECTIONS - 1)
        time.sleep(0.2)
        assert count_descriptors() - before <= MOST_CONNECTIONS
    assert fetch(f"{url_of(dispatcher)}/healthz", context=trust)[0] == 200
    wait_until(lambda: count_descriptors() <= before)


def test_a_caller_that_has_said_all_gets_its_answer(cluster):
    with connect(cluster.dispatcher(*HTTP)) as caller, caller.makefile("rb") as reply:
        caller.sendall(HEALTH)
        caller.shutdown(socket.SHUT_WR)
        assert reply.read().endswith(b"\r\n\r\nok\n")


def test_silent_callers_are_dropped(cluster):
    dispatcher, trust = secure(cluster)
    with connect(dispatcher) as before_handshake, connect(dispatcher, trust) as within_request:
        within_request.suppress_ragged_eofs = True
        within_request.sendall(HEALTH[:-2])
        assert before_handshake.recv(1) == within_request.recv(1) == b""


def test_it_waits_quietly_for_a_descriptor(cluster):
    dispatcher = cluster.dispatcher(*HTTP)
    _, most = resource.prlimit(dispatcher.pid, resource.RLIMIT_NOFILE)
    log = dispatcher.log
    resource.prlimit(dispatcher.pid, resource.RLIMIT_NOFILE, (3, most))
    caller = connect(dispatcher)
    time.sleep(0.2)
    resource.prlimit(dispatcher.pid, resource.RLIMIT_NOFILE, (most, most))
    assert exchange(caller, HEALTH).endswith(b"ok\n")
    assert dispatcher.log == log


@pytest.mark.heavy
@needs("prometheus", "promtool")
def test_prometheus_scrapes_it_and_promtool_has_no_complaint(cluster):
    cluster.env["FEEDLINE_TOKEN"] = TOKEN
    url = url_of(cluster.up(*HTTP, *TROUBLE, "--threads", 1))
    trainer(cluster, sleeping(0.1), 0.05, "--job", AWKWARD_NAME)
    await_status(cluster, lambda status: status["limit"] == "workers")
    metrics = fetch(f"{url}/metrics", Authorization=f"Bearer {TOKEN}")[2]
    check = subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, capture_output=True)
    assert (check.returncode, check.stdout + check.stderr) == (0, "")

    scrape = {
        "job_name": "feedline",
        "scrape_interval": "1s",
        "authorization": {"credentials": TOKEN},
        "static_configs": [{"targets": [url.removeprefix("http://")]}],
    }
    (cluster.folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [scrape]}))
    address = f"127.0.0.1:{free_ports(1)[0]}"
    flags = "--config.file=prometheus.yml", "--storage.tsdb.path=series", f"--web.listen-address={address}"
    cluster.start("prometheus", *flags).wait_for_log("Server is ready")

    def query(text):
        return json.loads(fetch(f"http://{address}/api/v1/query?query={urllib.parse.quote(text)}")[2])[
            "data"
        ]["result"]

    wait_until(lambda: query("feedline_workers_wanted >= 3 <= 5"), "the workers wanted")
    (rate,) = wait_until(lambda: query("rate(feedline_job_samples_total[10s]) > 0"), "a rate")
    assert rate["metric"]["job_name"] == AWKWARD_NAME.replace("\x1b", "?")


@pytest.mark.heavy
def test_the_dashboard_in_a_browser(cluster):
    cluster.env["FEEDLINE_TOKEN"] = TOKEN
    dispatcher, worker = cluster.dispatcher(*HTTP), cluster.worker(*TROUBLE, "--threads", 1)
    (cluster.folder / "<img src=y>").write_text("broken\n")
    cluster.reader(
        pipeline({"type": "jsonl", "files": ["<*"], "fields": {"n": {"dtype": "int64"}}})
    ).complaint()
    trainer(cluster, sleeping(0.05), 0.01, "--job", AWKWARD_NAME + "w" * 200)

    with Browser(cluster) as browser:

        def wait_for(text):
            wait_until(
                lambda: text in browser.evaluate("document.body.textContent.split('use strict')[0]"), text
            )

        browser.open(url_of(dispatcher).replace("//", f"//anyone:{TOKEN}@"))
        for text in ("Workers are the limit", AWKWARD_NAME, "<img src=y>", "trouble ops[0]", worker.address):
            wait_for(text)
        assert browser.evaluate("document.images.length") == 0
        line = "document.querySelector('path.actual').getAttribute('d')"
        wait_until(lambda: browser.evaluate(line).count("L") >= 2, "a growing chart")

        backgrounds = set()
        for width, scheme in ((1280, "light"), (340, "dark")):
            browser.emulate(width, 800, scheme)
            assert browser.evaluate("document.documentElement.scrollWidth") <= width
            backgrounds.add(browser.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(backgrounds) == 2
        assert browser.complaints() == []
        dispatcher.crash()
        wait_for("The dispatcher does not answer")
