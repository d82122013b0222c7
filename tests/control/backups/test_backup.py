"""Restoring under live hosts, and rotating the encryption key."""

import shutil
import threading

import pytest

from evenwire_control.backups import backup
from evenwire_control.core.config import Config
from evenwire_control.core.errors import SetupError
from evenwire_control.core.plane import ControlPlane
from tests.support.control import Host, Operator, Tenant
from tests.support.servers import ControlServer, evenwire


def keys_of(host, service, since=0):
    return host.get(f"/v1/agent/services/{service['id']}/keys", since=since)


def test_a_restore_reuses_no_number_and_destroys_no_newer_guest(
    server, new_settings, operator, tenant, host, tmp_path
):
    schedule_set = tenant.schedule_set()
    service, older = tenant.run(host, schedule_set_id=schedule_set["id"])
    keys = f"/v1/services/{service['id']}/keys"
    kept_key = tenant.post(keys)
    file = tmp_path / "backup"
    assert evenwire("backup", file, "--state", server.state, env=server.env).returncode == 0

    lost_set = tenant.make("schedule-sets", clustering_id=schedule_set["clustering_id"])
    _, newer = tenant.run(host)
    tenant.post(keys)
    last_state = host.state()

    state = tmp_path / "restored"
    env = new_settings() | {"EVENWIRE_ENCRYPTION_KEY_FILE": str(server.state / "encryption-keys")}
    assert evenwire("restore", file, "--state", state, env=env).returncode == 0
    with ControlServer(state, env) as restored:
        operator, tenant = (
            Operator(restored, server.operator_token),
            Tenant(restored, tenant.token, tenant.id),
        )
        host = Host(operator, host.token, host.id, host.name, host.image)
        new_key = tenant.post(keys)
        new_set = tenant.make("schedule-sets", clustering_id=schedule_set["clustering_id"])
        host.obey(last_state)
        pushed = host.state()

        assert pushed["generation"] > last_state["generation"]
        assert new_set["default_sid"] - new_set["schedules"] >= lost_set["default_sid"]
        assert ([one["id"] for one in pushed["instances"]], pushed["remove"]) == ([older["id"]], [])
        assert operator.get(f"/v1/hosts/{host.id}")["strays"] == [newer["id"]]
        changes = keys_of(host, service, last_state["services"][0]["keys_revision"])
        assert changes["reset"]
        assert [one["key"] for one in changes["changes"]] == [
            key["config"].split()[-1] for key in (kept_key, new_key)
        ]
        assert not keys_of(host, service, changes["revision"] - 1)["reset"]
        database = host.http.get(f"/v1/agent/schedules/{schedule_set['checksum']}").content
        assert database[-32:].hex() == schedule_set["checksum"]


def test_a_restore_refuses_what_would_lose_data(plane, tmp_path):
    file, damaged = tmp_path / "backup", tmp_path / "damaged"
    backup.back_up(plane, file)
    damaged.write_bytes(file.read_bytes()[:-8192])
    fresh = ControlPlane(Config(state=tmp_path / "fresh"))

    with pytest.raises(SetupError, match="exists"):
        backup.back_up(plane, file)
    with pytest.raises(SetupError, match="already has"):
        backup.restore(plane, file)
    with pytest.raises(SetupError, match="damaged"):
        backup.restore(fresh, damaged)
    with pytest.raises(SetupError, match="encryption keys"):
        backup.restore(fresh, file)
    shutil.copy(plane.config.vault_file, fresh.config.vault_file)
    backup.restore(fresh, file)


def test_the_encryption_key_rotates_under_traffic(server, plane, tenant, host):
    service, _ = tenant.run(host)
    path = f"/v1/services/{service['id']}/keys"
    issued = tenant.post(f"{path}/batch", count=1500)["items"]
    old_file = plane.config.vault_file.read_text()

    def rotate():
        plane.vault.add()
        rotated.append(
            evenwire("encryption-key", "rotate", "--state", server.state, env=server.env)
        )
        with plane.database.write() as db:
            plane.vault.prune(db)

    rotated, rotation = [], threading.Thread(target=rotate)
    rotation.start()
    while rotation.is_alive():
        issued.append(tenant.post(path))
        assert len(keys_of(host, service, since=len(issued) - 1)["changes"]) == 1

    assert rotated[0].returncode == 0
    assert old_file not in plane.config.vault_file.read_text()
    fetched = [one["key"] for one in keys_of(host, service)["changes"]]
    assert fetched == [key["config"].split()[-1] for key in issued]
