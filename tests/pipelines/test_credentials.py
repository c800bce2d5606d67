"""Where a worker finds AWS credentials. The store checks every signature."""

import json
import time
from datetime import datetime, timedelta, timezone

import pytest
from scripted_store import complaint
from stored import contents, files

SECRETS = {f"KEY-ID-{name}": f"SECRET/{name}+" for name in ("one", "two")}
SOURCE = files("s3://bucket/f")


def keys(name):
    return f"aws_access_key_id = KEY-ID-{name}\naws_secret_access_key = SECRET/{name}+\n"


def printed(name, **more):
    return {"Version": 1, "AccessKeyId": f"KEY-ID-{name}", "SecretAccessKey": f"SECRET/{name}+"} | more


class Worker:
    """Reads one object, with `config` and `credentials` as the text of the files in ~/.aws."""

    def __init__(self, run, store):
        self.run, self.store, self.home = run, store, run.folder
        (self.home / ".aws").mkdir()
        store.put("bucket/f", b"content")
        store.secrets = SECRETS

    def environment(self, config="", credentials="", **variables):
        (self.home / ".aws/config").write_text(config)
        (self.home / ".aws/credentials").write_text(credentials)
        kept = {"AWS_ENDPOINT_URL", "AWS_EC2_METADATA_DISABLED"}
        env = {name: value if name in kept else "" for name, value in self.store.env.items()}
        return env | {"HOME": str(self.home)} | variables

    def signers(self, **settings):
        assert contents(self.run(SOURCE, env=self.environment(**settings))) == [b"content"]
        return [request.key_id for request in self.store.requests]

    def failure(self, **settings):
        log = self.run.failure(SOURCE, env=self.environment(**settings))
        assert not any(word in log for word in ("KEY-ID-", "SECRET/", "TOKEN-"))
        return log

    def process(self, *outputs):
        """A config whose process prints each of the outputs in turn, and then fails."""
        (self.home / "my outputs").write_text("".join(json.dumps(output) + "\n" for output in outputs))
        dated = 'sed "s/IN_A_SECOND/$(date -d 1second +%FT%T.%6N%:z)/"'
        command = f'cd {self.home} && head -1 "my outputs" | {dated} | grep . && sed -i 1d "my outputs"'
        return f"[default]\ncredential_process = {command}\n"


@pytest.fixture
def worker(run, store):
    return Worker(run, store)


VARIABLES = {"AWS_ACCESS_KEY_ID": "KEY-ID-two", "AWS_SECRET_ACCESS_KEY": "SECRET/two+"}
ONE, TWO = keys("one"), keys("two")
WAYS_TO_TWO = {
    "variables first": {"credentials": f"[default]\n{ONE}", **VARIABLES},
    "default profile": {"credentials": f"[other]\n{ONE}[default]\n{TWO}[last]\n{ONE}"},
    "named profile": {"credentials": f"[default]\n{ONE}[work]\n{TWO}", "AWS_PROFILE": "work"},
    "in the config": {"config": f"[profile work]\n{TWO}[work]\n{ONE}", "AWS_PROFILE": "work"},
    "credentials over config": {"config": f"[default]\n{ONE}", "credentials": f"[default]\n{TWO}"},
    "keys over a process": {"config": f"[default]\ncredential_process = false\n{TWO}"},
    "another file": {"config": f"[default]\n{TWO}", "AWS_SHARED_CREDENTIALS_FILE": "~/absent"},
    "nested settings": {"config": f"[default]\n{TWO}s3 =\n  aws_access_key_id = KEY-ID-one\n"},
    "saved on Windows": {
        "credentials": "\ufeff[ default ] ; mine\r\n# aws_access_key_id = old\r\n\r\n"
        "AWS_ACCESS_KEY_ID=KEY-ID-two\r\nAWS_SECRET_ACCESS_KEY=SECRET/two+ \r\n"
    },
}


@pytest.mark.parametrize("way", WAYS_TO_TWO)
def test_where_keys_come_from(worker, way):
    assert set(worker.signers(**WAYS_TO_TWO[way])) == {"KEY-ID-two"}


@pytest.mark.parametrize("way", ["variable", "profile", "process"])
def test_a_session_token_is_sent_and_signed(worker, store, way):
    settings = {
        "variable": VARIABLES | {"AWS_SESSION_TOKEN": "TOKEN-a/b="},
        "profile": {"credentials": f"[default]\n{TWO}aws_session_token = TOKEN-a/b="},
        "process": {"config": worker.process(printed("two", SessionToken="TOKEN-a/b="))},
    }
    worker.signers(**settings[way])
    assert {request.headers["X-Amz-Security-Token"] for request in store.requests} == {"TOKEN-a/b="}


@pytest.mark.parametrize(
    ("variables", "region"),
    [
        ({}, "of-profile"),
        ({"AWS_DEFAULT_REGION": "by-default"}, "by-default"),
        ({"AWS_DEFAULT_REGION": "by-default", "AWS_REGION": "chosen"}, "chosen"),
    ],
)
def test_the_region(worker, store, variables, region):
    worker.signers(config=f"[default]\nregion = of-profile\n{TWO}", **variables)
    assert {request.region for request in store.requests} == {region}


def test_unsigned_only_on_request(worker, store):
    store.secrets = {}
    assert "AWS_NO_SIGN_REQUEST" in worker.failure()
    assert not store.requests
    assert set(worker.signers(AWS_NO_SIGN_REQUEST="true", **VARIABLES)) == {None}


def test_a_plain_url_is_never_signed(run, store):
    assert contents(run(files(store.put("bucket/f", b"content")), env=store.env)) == [b"content"]
    assert not any("Authorization" in request.headers for request in store.requests)


def expiring_in(seconds):
    elsewhere = timezone(timedelta(hours=-7))
    return (datetime.now(elsewhere) + timedelta(seconds=seconds)).isoformat()


def test_a_process_runs_once_while_its_keys_last(worker):
    config = worker.process(printed("one", Expiration=expiring_in(3600)), printed("two"))
    assert worker.signers(config=config) == ["KEY-ID-one", "KEY-ID-one"]


def test_a_process_runs_again_when_its_keys_run_out(worker, store):
    store.script = lambda request, reply: time.sleep(1.05 if request.method == "HEAD" else 0)
    config = worker.process(printed("one", Expiration="IN_A_SECOND"), printed("two"))
    assert worker.signers(config=config) == ["KEY-ID-one", "KEY-ID-two"]


def test_keys_that_the_store_calls_expired_are_renewed(worker, store):
    store.script = lambda request, reply: request.key_id == "KEY-ID-one" and complaint(400, "ExpiredToken")
    config = worker.process(printed("one", Expiration="2100-01-01T00:00:00Z"), printed("two"))
    assert worker.signers(config=config)[-1] == "KEY-ID-two"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"AWS_ACCESS_KEY_ID": "KEY-ID-one"}, "only one of"),
        (VARIABLES | {"AWS_ACCESS_KEY_ID": "KEY-ID-one"}, "SignatureDoesNotMatch"),
        (VARIABLES | {"AWS_ACCESS_KEY_ID": "KEY-ID-unknown"}, "InvalidAccessKeyId: nobody has ****"),
        (VARIABLES | {"AWS_SESSION_TOKEN": "TOKEN-a\nb"}, "line break"),
        ({"AWS_PROFILE": "absent"}, 'no profile "absent"'),
        ({"config": "[default]\nregion = x"}, "it needs aws_access_key_id"),
        ({"config": f"[default]\nrole_arn = x\n{ONE}"}, "aws configure export-credentials"),
        ({"config": "[default]\ncredential_process = echo SECRET/one+ >&2; exit 7"}, "exit code 7"),
        ({"config": "[default]\ncredential_process = echo SECRET/one+"}, "must print JSON"),
        ({"config": "[default]\ncredential_process = yes SECRET/one+"}, "did not finish"),
    ],
)
def test_a_fault_is_explained_without_quoting_credentials(worker, settings, words):
    assert words in worker.failure(**settings)


def test_an_expiration_must_be_a_time(worker):
    assert "Expiration" in worker.failure(config=worker.process(*[printed("one", Expiration="soon")] * 9))


def test_credentials_that_an_error_echoes_are_blanked(worker, store):
    store.script = lambda request, reply: complaint(400, "Odd", " ".join(request.headers.values()))
    assert "Credential=****" in worker.failure(AWS_SESSION_TOKEN="TOKEN-echoed", **VARIABLES)
