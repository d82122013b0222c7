"""The files and locks that gateways share, and what outlasts a rotation and a restore."""

from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import update

from evenwire_control.backups import backup, holds
from evenwire_control.core import clock
from evenwire_control.core.config import Config
from evenwire_control.core.plane import ControlPlane
from evenwire_control.gateways import readers, routes, spending, store
from evenwire_control.gateways.models import GatewayFile, GatewayLock
from tests.support.control import ok, refusal, unique

STORE = "/v1/gateway/store"
SECRET = b"-----BEGIN PRIVATE KEY-----\x00\xff"


@pytest.fixture
def folder():
    return unique("certificates")


def put(gateway, key, value=SECRET):
    return gateway.http.put(STORE, params={"key": key}, json={"value": b64encode(value).decode()})


def fetch(gateway, key):
    return b64decode(gateway.get(STORE, key=key)["value"])


def test_files_are_stored_listed_and_deleted_by_path(gateway, folder):
    keys = [f"{folder}/{name}" for name in ("A_/c", "a_", "a_/b", "a_b", "ab/c")]
    for key in keys:
        ok(put(gateway, key, b"old"))
    ok(put(gateway, keys[0]))
    assert (fetch(gateway, keys[0]), fetch(gateway, keys[1])) == (SECRET, b"old")
    assert gateway.get(f"{STORE}/keys", prefix=f"{folder}/a_")["keys"] == keys[1:4]
    gateway.delete(f"{STORE}?key={keys[1]}")
    assert gateway.get(f"{STORE}/keys", prefix=folder)["keys"] == [keys[0], *keys[3:]]
    assert refusal(gateway.http.get(STORE, params={"key": keys[2]})) == (404, "not_found")


def test_what_is_too_large_or_malformed_is_refused(gateway, folder):
    ok(put(gateway, folder, bytes(65_536)))
    answers = [put(gateway, folder, bytes(65_539)), put(gateway, "a\0b"), put(gateway, "a" * 513)]
    answers.append(gateway.http.put(STORE, params={"key": folder}, json={"value": "a"}))
    assert {*map(refusal, answers)} == {(422, "invalid")}


def test_a_lock_has_one_holder_until_it_is_released_or_expires(plane, gateway, folder):
    def take(holder, seconds=600):
        return gateway.post("/v1/gateway/locks", name=folder, holder=holder, seconds=seconds)[
            "held"
        ]

    with ThreadPoolExecutor(6) as pool:
        [first] = [
            name for name, held in zip("abcdef", pool.map(take, "abcdef"), strict=True) if held
        ]
    take("second", 0)
    assert (take("second"), take(first)) == (False, True)
    take(first, 0)
    assert (take("second"), take(first)) == (True, False)
    with plane.write() as scope:
        scope.db.execute(update(GatewayLock).filter_by(name=folder).values(expires_at=clock.now()))
    assert (take(first), take("second")) == (True, False)


def test_files_and_public_keys_are_sealed_and_outlast_a_rotation(plane, tenant, gateway, folder):
    ok(put(gateway, folder))
    service = tenant.service(public=True)
    route = gateway.route(service)
    newest = plane.vault.add()
    plane.vault.rotate(plane.database)
    with plane.database.write() as db:
        assert plane.vault.prune(db) > 0
        file = db.get_one(GatewayFile, folder)
        assert (file.sealed_with, SECRET in file.sealed) == (newest, False)
    gateway.version = ""
    assert (fetch(gateway, folder), gateway.route(service)) == (SECRET, route)


def test_a_restore_keeps_what_gateways_need_and_opens_nothing_that_was_closed(
    server, plane, operator, tenant, gateway, folder, tmp_path
):
    operator.patch(f"/v1/tenants/{tenant.id}", domains=[f"{folder}.test"])
    kept = tenant.service(public=True, domains=[f"{folder}.test"])
    closed = tenant.service(public=True)
    ok(put(gateway, folder))
    day = clock.today()
    gateway.sync({kept["id"]: 99}, day)
    route, version = gateway.route(kept), gateway.version
    backup.back_up(plane, tmp_path / "backup")
    tenant.patch(f"/v1/services/{closed['id']}", public=False)

    def restore(name, replaces):
        restored = ControlPlane(Config(state=tmp_path / name, gateway_url=plane.config.gateway_url))
        restored.make_state_folder()
        restored.config.vault_file.write_bytes(plane.config.vault_file.read_bytes())
        backup.restore(restored, tmp_path / "backup", replaces)
        return restored

    def public_in(scope):
        return {each.id: each.model_dump() for each in routes.listed(scope) if each.public}

    with restore("known", [plane.config.database_url or str(server.state)]).read() as scope:
        assert routes.version(scope) != version
        assert (public_in(scope)[kept["id"]], closed["id"] in public_in(scope)) == (route, False)
        assert readers.of_service(scope, closed["id"]).state == "closed"
        assert b64decode(store.get(scope, folder).value) == SECRET
        assert spending.elsewhere(scope, day, "another")[kept["id"]] == 99

    in_doubt = restore("in-doubt", [])
    with in_doubt.write() as scope:
        assert (public_in(scope), readers.of_service(scope, kept["id"]).state) == ({}, "held")
        version = routes.version(scope)
        holds.release(scope, [route["public"]["key_id"]], [], None)
    with in_doubt.read() as scope:
        assert (public_in(scope), routes.version(scope) != version) == ({kept["id"]: route}, True)
