"""Tokens from a real Keystone, which is Debian's and runs on the system's Python."""

import os
import subprocess

import httpx
import pytest

from evenwire_host.core import programs
from tests.support.control import Operator, Party, refusal
from tests.support.servers import ControlServer

PYTHON = "/usr/bin/python3"
PASSWORD = "only-for-this-test"
MANAGE = "from keystone.cmd.manage import main; main()"
SERVE = """
from wsgiref.simple_server import make_server
from keystone.server.wsgi import initialize_public_application
server = make_server("127.0.0.1", 0, initialize_public_application())
print(server.server_port, flush=True)
server.serve_forever()
"""


@pytest.fixture
def keystone(tmp_path):
    config, keys = tmp_path / "keystone.conf", tmp_path / "keys"
    config.write_text(
        f"[database]\nconnection = sqlite:///{tmp_path}/keystone.db\n"
        f"[fernet_tokens]\nkey_repository = {keys}\n[fernet_receipts]\nkey_repository = {keys}\n"
    )
    owner = ["--keystone-user", str(os.geteuid()), "--keystone-group", str(os.getegid())]
    env = {"OS_KEYSTONE_CONFIG_DIR": str(tmp_path), "OS_BOOTSTRAP_PASSWORD": PASSWORD}
    for step in (["db_sync"], ["fernet_setup", *owner], ["bootstrap"]):
        subprocess.run([PYTHON, "-c", MANAGE, "--config-file", config, *step], check=True, env=env)
    server = programs.spawn([PYTHON, "-c", SERVE], stdout=subprocess.PIPE, env=env)
    url = f"http://127.0.0.1:{programs.first_line(server, 120)}/v3"
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        client.headers["X-Auth-Token"] = log_in(client, "admin", "admin")
        yield client
    programs.stop(server)


def log_in(keystone, name, project):
    domain = {"domain": {"id": "default"}}
    user = {"name": name, "password": PASSWORD, **domain}
    auth = {
        "identity": {"methods": ["password"], "password": {"user": user}},
        "scope": {"project": {"name": project, **domain}},
    }
    answer = keystone.post("/auth/tokens", json={"auth": auth})
    return answer.raise_for_status().headers["X-Subject-Token"]


def create(keystone, kind, **fields):
    return keystone.post(f"/{kind}s", json={kind: fields}).raise_for_status().json()[kind]["id"]


def token_with_role(keystone, project_id, role):
    user_id = create(keystone, "user", name=role, password=PASSWORD)
    [found] = keystone.get("/roles", params={"name": role}).json()["roles"]
    keystone.put(f"/projects/{project_id}/users/{user_id}/roles/{found['id']}").raise_for_status()
    return log_in(keystone, role, "shop")


def test_a_projects_members_act_as_its_tenant(keystone, tmp_path):
    project_id = create(keystone, "project", name="shop")
    member, reader = (token_with_role(keystone, project_id, role) for role in ("member", "reader"))
    revoked = log_in(keystone, "member", "shop")
    keystone.delete("/auth/tokens", headers={"X-Subject-Token": revoked}).raise_for_status()

    settings = {"EVENWIRE_KEYSTONE_URL": str(keystone.base_url)}
    with ControlServer(tmp_path / "state", settings) as server:
        tenant = Operator(server).post("/v1/tenants", name="shop", keystone_project_id=project_id)
        assert Party(server, member).post("/v1/services", name="site")["tenant_id"] == tenant["id"]
        for token, expected in {
            reader: (403, "forbidden"),
            keystone.headers["X-Auth-Token"]: (403, "forbidden"),
            revoked: (401, "unauthenticated"),
            member[:-4]: (401, "unauthenticated"),
        }.items():
            assert refusal(Party(server, token).http.get("/v1/services")) == expected
