"""A service's own key: who gets it, and what it outlasts."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from evenwire_control.backups import backup
from evenwire_control.core.config import Config
from evenwire_control.core.plane import ControlPlane
from evenwire_control.services import client_keys
from evenwire_control.services.models import ServiceKey
from tests.support.control import facts, ok, refusal


@pytest.fixture
def host(operator):
    return operator.host(capabilities=["service-keys"])


def pin_in(config):
    found = re.search(r"^service_key = (.*)\nkey_id = ", config, re.MULTILINE)
    return found and found[1]


def issue(tenant, service):
    return pin_in(tenant.post(f"/v1/services/{service['id']}/keys")["config"])


def pair_on(host, service, since=0):
    return host.get(f"/v1/agent/services/{service['id']}/keys", since=since)["service_key"]


def test_first_configs_issued_at_once_all_name_the_key_that_the_host_gets(tenant, host):
    service, _ = tenant.run(host)
    assert (pair_on(host, service), host.state()["services"][0]["service_key"]) == (None, None)
    with ThreadPoolExecutor(6) as pool:
        [pin] = {*pool.map(lambda _: issue(tenant, service), range(6))}

    pair = pair_on(host, service, since=5)
    private = X25519PrivateKey.from_private_bytes(bytes.fromhex(pair["private"]))
    assert pin == pair["public"] == private.public_key().public_bytes_raw().hex()
    assert host.state()["services"][0]["service_key"] == pin
    assert issue(tenant, tenant.service(endpoint="shop.example.com:443")) not in (None, pin)


def test_only_a_host_that_runs_the_service_gets_the_private_key(
    server, plane, operator, tenant, host
):
    service, _ = tenant.run(host)
    path, secret_path = f"/v1/services/{service['id']}", f"/v1/agent/services/{service['id']}/keys"
    shown = [tenant.post(f"{path}/keys"), tenant.all(f"{path}/keys"), operator.get(path)]
    private = pair_on(host, service)["private"]

    assert refusal(operator.host(host.image).http.get(secret_path)) == (404, "not_found")
    for party in (tenant, operator.tenant(), operator):
        assert refusal(party.http.get(secret_path))[0] == 403
    assert private not in f"{shown} {host.state()} {server.log.read_text()}"
    with plane.read() as scope:
        assert bytes.fromhex(private) not in scope.db.get_one(ServiceKey, service["id"]).sealed


def test_configs_name_no_key_until_an_older_host_is_upgraded(operator, tenant):
    host = operator.host()
    service, _ = tenant.run(host)
    assert issue(tenant, service) is None
    ok(host.http.put("/v1/agent/facts", json=facts(host.image, capabilities=["service-keys"])))
    assert issue(tenant, service) == pair_on(host, service)["public"]


def test_the_key_goes_with_its_service(plane, tenant):
    service = tenant.service(endpoint="shop.example.com:443")
    assert issue(tenant, service)
    tenant.delete(f"/v1/services/{service['id']}")
    with plane.read() as scope:
        assert scope.db.get(ServiceKey, service["id"]) is None


def test_the_key_outlasts_a_rotation_and_a_pruning(plane, tenant, host):
    service, _ = tenant.run(host)
    pin, pair = issue(tenant, service), pair_on(host, service)
    newest = plane.vault.add()
    plane.vault.rotate(plane.database)
    with plane.database.write() as db:
        assert plane.vault.prune(db) > 0
        assert db.get_one(ServiceKey, service["id"]).sealed_with == newest
    assert (issue(tenant, service), pair_on(host, service)) == (pin, pair)


def test_a_restore_keeps_the_key_or_else_loses_every_config_that_named_it(
    plane, tenant, host, tmp_path
):
    (keyed, _), (keyless, _) = tenant.run(host), tenant.run(host)
    kept_pin = issue(tenant, keyed)
    backup.back_up(plane, tmp_path / "backup")
    lost_pin = issue(tenant, keyless)

    restored = ControlPlane(Config(state=tmp_path / "restored"))
    restored.make_state_folder()
    restored.config.vault_file.write_bytes(plane.config.vault_file.read_bytes())
    backup.restore(restored, tmp_path / "backup")
    with restored.write() as scope:
        kept, lost = (client_keys.changes(scope, host.id, s["id"], 1) for s in (keyed, keyless))
        assert kept.service_key.model_dump() == pair_on(host, keyed)
        assert (lost.reset, lost.changes, lost.service_key) == (True, [], None)
        old, new = (client_keys.issue(scope, s["id"], 1, "", None)[0] for s in (keyed, keyless))
    assert pin_in(old.config) == kept_pin
    assert pin_in(new.config) not in (None, lost_pin)
