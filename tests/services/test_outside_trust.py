"""Redis and Keystone behind a private CA, and Keystone under a rush of bad tokens."""

import json
import socket
import ssl
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from evenwire_api.tls import from_private_ca
from evenwire_api.web import keystone as limits
from evenwire_control.core.broker import Broker
from evenwire_control.core.config import Config
from tests.support.control import Operator, Party, refusal
from tests.support.servers import (
    ControlServer,
    Postgres,
    Redis,
    Worker,
    evenwire,
    free_port,
    production_settings,
    wait_until,
)

MEMBER = {
    "user": {"id": "u1"},
    "project": {"id": "p1"},
    "roles": [{"name": "member"}],
    "expires_at": "2999-01-01T00:00:00Z",
}


class SecureRedis(Redis):
    def __init__(self, folder, name):
        super().__init__(folder)
        self.tls = from_private_ca(folder, [name])
        self.url = f"rediss://:s3cret@127.0.0.1:{self.port}/0"

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", 0, "--tls-port", self.port, "--save", ""]
        options += ["--tls-cert-file", self.tls.certificate, "--tls-key-file", self.tls.certificate]
        options += ["--tls-auth-clients", "no", "--requirepass", "s3cret"]
        self._spawn(["redis-server", *options], cwd=self.log.parent)
        self._await(lambda: socket.create_connection(("127.0.0.1", self.port)).close(), OSError)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("127.0.0.1", "", "unable to get local issuer"),
        ("127.0.0.1", "?ssl_check_hostname=false", "unable to get local issuer"),
        ("elsewhere.test", "?ssl_ca_certs={ca}", "mismatch"),
        ("127.0.0.1", "?ssl_ca_certs={ca}", None),
        ("elsewhere.test", "?ssl_cert_reqs=none", None),
    ],
)
def test_rediss_checks_the_certificate_and_its_name(tmp_path, caplog, name, options, cause):
    with SecureRedis(tmp_path, name) as redis:
        url = redis.url + options.format(ca=redis.tls.ca)
        Broker(Config(state=tmp_path, broker_url=url)).send("job_1")
    failures = [line for line in caplog.messages if "did not take job" in line]
    assert [cause in line for line in failures] == ([True] if cause else [])
    assert "s3cret" not in caplog.text


def test_a_worker_runs_jobs_over_verified_tls(tmp_path):
    with Postgres() as postgres, SecureRedis(tmp_path, "127.0.0.1") as redis:
        env = production_settings(postgres, redis)
        trusting = env | {"EVENWIRE_BROKER_URL": f"{redis.url}?ssl_ca_certs={redis.tls.ca}"}
        with ControlServer(tmp_path / "state", trusting) as server, Worker(tmp_path, trusting):
            assert Operator(server).tenant().clustering()["clusters"] == 5
        with Worker(tmp_path, env) as wary:
            wait_until(lambda: "certificate verify failed" in wary.log.read_text(), "the cause")
            wary.kill()


class StandIn(BaseHTTPRequestHandler):
    def do_GET(self):
        token = self.headers["X-Subject-Token"]
        self.server.asked.append(token)
        if not token.startswith("member"):
            self.server.answering.wait()
        self.send_response(200 if token.startswith("member") else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"token": MEMBER}).encode())

    def log_message(self, *_details):
        pass


@contextmanager
def keystone(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.socket.listen(256)
        server.asked, server.answering = [], threading.Event()
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls.certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.env = {"EVENWIRE_KEYSTONE_URL": url}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.answering.set()
            server.shutdown()


def test_bad_tokens_hold_no_thread_and_lock_no_member_out(tmp_path):
    with keystone() as slow, ControlServer(tmp_path / "state", slow.env) as server:
        operator, member = Operator(server), Party(server, "member")
        tenant = operator.post("/v1/tenants", name="shop", keystone_project_id="p1")
        member.get("/v1/services")
        http = server.client()

        def ask(number):
            return http.get("/v1/services", headers={"Authorization": f"Bearer bad-{number}"})

        with ThreadPoolExecutor(90) as pool:
            rush = [pool.submit(ask, number) for number in range(90)]
            over = len(rush) - limits.NEW_TOKENS_AT_ONCE
            wait_until(lambda: sum(one.done() for one in rush) >= over, "the first refusals")
            # This empties the cache of tokens, so the member is checked again.
            operator.patch(f"/v1/tenants/{tenant['id']}", quotas={})
            member.get("/v1/services")
            assert Counter(one.result().status_code for one in rush if one.done()) == {429: over}
            assert len(slow.asked) <= 2 + limits.CHECKS_AT_ONCE
            slow.answering.set()

        # Behind a proxy, a stranger and a member with a fresh token have one address.
        assert {ask(number).status_code for number in range(200)} == {401}
        Party(server, "member-with-a-fresh-token").get("/v1/services")


def test_keystones_private_ca_can_be_trusted_and_failures_are_named(tmp_path):
    tls = from_private_ca(tmp_path, ["127.0.0.1"])

    def answer(env):
        with ControlServer(tmp_path / "state", env) as server:
            return Party(server, "member").http.get("/v1/services"), server.log.read_text()

    with keystone(tls) as secure:
        untrusted, log = answer(secure.env)
        trusted, _ = answer(secure.env | {"EVENWIRE_KEYSTONE_CA_FILE": str(tls.ca)})
    absent, _ = answer({"EVENWIRE_KEYSTONE_URL": f"http://127.0.0.1:{free_port()}"})
    assert refusal(untrusted) == refusal(absent) == (503, "unavailable")
    for told in (untrusted.json()["detail"], log):
        assert "certificate is not trusted" in told
        assert "EVENWIRE_KEYSTONE_CA_FILE" in told
    assert "project p1 has no tenant" in trusted.json()["detail"]
    assert "Connection refused" in absent.json()["detail"]

    env = secure.env | {"EVENWIRE_KEYSTONE_CA_FILE": __file__}
    result = evenwire("serve", "--listen", "127.0.0.1:0", "--state", tmp_path / "state", env=env)
    assert (result.returncode, "cannot read certificates" in result.stderr) == (1, True)
