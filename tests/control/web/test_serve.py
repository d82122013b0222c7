"""`evenwire serve` as a process: its start, its refusals, TLS and Keystone."""

import json
import socket
import sqlite3
import stat
import subprocess
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from tests.support.control import Operator, Party, refusal
from tests.support.servers import EVENWIRE, ControlServer, environment, evenwire, free_port


def keystone_token(project, role):
    scope = {"project": {"id": project}, "roles": [{"name": role}]} if project else {}
    return {"user": {"id": "u1"}, "expires_at": "2999-01-01T00:00:00.000000Z", **scope}


KEYSTONE_TOKENS = {
    "member": keystone_token("p1", "member"),
    "reader": keystone_token("p1", "reader"),
    "unscoped": keystone_token(None, None),
    "elsewhere": keystone_token("p2", "admin"),
    "garbled": {},
}


class KeystoneStandIn(BaseHTTPRequestHandler):
    def do_GET(self):
        token = KEYSTONE_TOKENS.get(self.headers["X-Subject-Token"])
        self.send_response(200 if token is not None and "/v3/auth/tokens" in self.path else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"token": token}).encode())


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    with ThreadingHTTPServer(("127.0.0.1", 0), KeystoneStandIn) as keystone:
        threading.Thread(target=keystone.serve_forever, daemon=True).start()
        env = {"EVENWIRE_KEYSTONE_URL": f"http://127.0.0.1:{keystone.server_port}/v3"}
        state = tmp_path_factory.mktemp("secured") / "a state; 100%?"
        with ControlServer(state, env, ["--private-ca", "127.0.0.1"]) as server:
            yield server
        keystone.shutdown()


def one_line(result):
    assert (result.returncode, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    return line


def test_the_state_is_private_and_logs_are_json(secured):
    assert Operator(secured).tenant().clustering()["clusters"] == 5
    assert secured.ready["operator_token_file"] == str(secured.state / "operator-token")
    for path in (secured.state, *secured.state.glob("[!b]*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    entries = [json.loads(line) for line in secured.log.read_text().splitlines()]
    assert ("create_tenant", 201) in [(one.get("operation"), one.get("status")) for one in entries]


def test_only_the_private_ca_vouches_for_the_server(secured):
    with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
        httpx.get(f"{secured.url}/healthz", trust_env=False)
    assert Operator(secured).get("/readyz") == {"status": "ok"}


def test_a_keystone_token_acts_for_its_projects_tenant(secured):
    tenant = Operator(secured).post("/v1/tenants", name="cloud", keystone_project_id="p1")
    assert Party(secured, "member").post("/v1/services", name="s")["tenant_id"] == tenant["id"]
    for token, expected in {
        "unknown": (401, "unauthenticated"),
        "reader": (403, "forbidden"),
        "unscoped": (403, "forbidden"),
        "elsewhere": (403, "forbidden"),
        "garbled": (503, "unavailable"),
    }.items():
        assert refusal(Party(secured, token).http.get("/v1/services")) == expected


def test_a_state_folder_has_one_server(secured):
    line = one_line(evenwire("serve", "--listen", "127.0.0.1:0", "--state", secured.state))
    assert "is using" in line


def test_a_restart_ends_streams_and_keeps_tokens_and_the_ca(secured):
    host = Operator(secured).host()
    with host.watch() as states:
        next(states)
        assert secured.stop() == 0
        assert [*states] == []
    secured.start()
    assert host.state()["generation"] == 1


def test_a_lost_operator_token_can_be_replaced(secured):
    lost = secured.operator_token
    result = evenwire("operator-token", "--state", secured.state)
    assert secured.operator_token not in (lost + result.stdout + result.stderr)
    assert Operator(secured).get("/v1/identity")["role"] == "operator"


def test_the_first_operator_token_can_be_left_to_the_operator(tmp_path):
    with ControlServer(tmp_path / "state", args=["--no-operator-token"]) as server:
        token = evenwire("operator-token", "--print", "--state", server.state).stdout.strip()
        assert len(Operator(server, token).all("/v1/tokens")) == 1
    assert "operator_token_file" not in server.ready
    assert not (server.state / "operator-token").exists()


def test_a_check_of_the_schema_changes_nothing_and_can_wait_for_a_migration(tmp_path):
    (tmp_path / "control.db").touch()
    check = ["migrate", "--check", "--state", tmp_path]
    assert "Run `evenwire migrate`" in one_line(evenwire(*check))
    command = [EVENWIRE, *check, "--wait", "250"]
    with subprocess.Popen(command, env=environment({}), stderr=subprocess.PIPE) as waiting:
        assert waiting.stderr.readline() == b"Waiting for a migration.\n"
        assert evenwire("migrate", "--state", tmp_path).returncode == 0
        assert waiting.stderr.read() == b"The schema is up to date.\n"
    assert waiting.returncode == 0

    with closing(sqlite3.connect(tmp_path / "control.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = 'later'")
    assert "from a newer Evenwire" in one_line(evenwire(*check, "--wait", 250))


def test_a_busy_port_is_one_message(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        address = f"127.0.0.1:{busy.getsockname()[1]}"
        line = one_line(evenwire("serve", "--listen", address, "--state", tmp_path))
    assert f"{address}: Address already in use" in line


def test_an_unreachable_database_is_one_message_without_its_password(tmp_path):
    env = {"EVENWIRE_DATABASE_URL": f"postgresql://me:hunter2@127.0.0.1:{free_port()}/none"}
    line = one_line(evenwire("migrate", "--state", tmp_path, env=env))
    assert "Cannot use the database" in line
    assert "hunter2" not in line


def test_a_wait_for_the_database_says_why_and_ends(tmp_path):
    env = {"EVENWIRE_DATABASE_URL": f"postgresql://me:hunter2@127.0.0.1:{free_port()}/none"}
    result = evenwire("migrate", "--wait", 5, "--state", tmp_path, env=env)
    waiting, failure = result.stderr.splitlines()
    assert waiting.startswith("Waiting for the database: ")
    assert (result.returncode, "Cannot use the database" in failure) == (1, True)
    assert "hunter2" not in result.stderr
