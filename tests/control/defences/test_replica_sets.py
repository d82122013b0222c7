"""Median timing: what each host of a replica set is told, as the instance and its hosts change."""

import re

import pytest

from tests.support.control import Host, Operator, facts, ok, refusal
from tests.support.defences import Replicated, defended
from tests.support.servers import ControlServer, evenwire


@pytest.mark.parametrize("size", [3, 5])
def test_every_replica_is_told_the_set_and_only_one_the_service(operator, plane, size):
    scene = Replicated(operator, plane, size, spares=1)
    first, *followers, spare = scene.hosts
    assert scene.told() == [*((1, number, number == 0) for number in range(size)), None]
    assert scene.column("duty") == ["serving", *["following"] * (size - 1), None]
    assert scene.column("state") == [*["live"] * size, None]
    assert scene.shown() == (["median-timing"], size)
    endpoint = operator.get(f"/v1/hosts/{first.id}")["facts"]["replica_endpoint"]
    sets = [scene.set_of(host) for host in (first, *followers)]
    assert {(each["size"], each["endpoint"], each["key"]) for each in sets} == {
        (size, endpoint, sets[0]["key"])
    }
    assert [len(host.state()["services"]) for host in scene.hosts] == [1, *[0] * size]
    assert spare.state()["generation"] == 1


def test_a_follower_gets_no_keys_or_schedules_and_bills_nothing(operator, plane):
    scene = Replicated(operator, plane)
    first, follower, _ = scene.hosts
    schedule_set, service = scene.tenant.schedule_set(), scene.service
    before = follower.state()["generation"]
    scene.tenant.patch(f"/v1/services/{service['id']}", schedule_set_id=schedule_set["id"])
    scene.tenant.post(f"/v1/services/{service['id']}/keys")
    assert follower.state()["generation"] == before
    for path in (f"services/{service['id']}/keys", f"schedules/{schedule_set['checksum']}"):
        assert first.http.get(f"/v1/agent/{path}").status_code == 200
        assert refusal(follower.http.get(f"/v1/agent/{path}")) == (404, "not_found")
    assert follower.meter(service, {"2024-03-01T00:00:00Z": {"replica_ms": 1}})["accepted"] == 0


def test_each_set_has_a_key_of_its_own_that_only_its_hosts_see(server, operator, plane):
    one, other = Replicated(operator, plane), Replicated(operator, plane)
    keys = [scene.set_of(scene.hosts[0])["key"] for scene in (one, other)]
    one.tenant.post(f"{one.path}/reboot")
    keys.append(one.set_of(one.hosts[0])["key"])
    assert len({*keys}) == 3
    paths = (one.path, f"/v1/replicas?instance_id={one.id}", f"/v1/hosts/{one.hosts[0].id}")
    visible = "".join(operator.http.get(path).text for path in paths) + server.log.read_text()
    assert all(re.fullmatch("[0-9a-f]{64}", key) and key not in visible for key in keys)
    shown = one.tenant.http.get(one.path).text
    assert not any(host.id in shown or host.name in shown for host in one.hosts)
    assert refusal(other.tenant.http.post(f"{one.path}/reboot")) == (404, "not_found")

    plane.vault.add()
    plane.vault.rotate(plane.database)
    with plane.database.write() as db:
        assert plane.vault.prune(db) > 0
    assert one.set_of(one.hosts[0])["key"] == keys[-1]


def test_power_reboots_and_deletion_are_pushed_to_followers(operator, plane):
    scene = Replicated(operator, plane)
    tenant, follower = scene.tenant, scene.hosts[2]

    def pushed():
        [guest] = next(states)["instances"]
        return guest["power"], guest["reboots"], guest["replica_set"]["serial"]

    with follower.watch() as states:
        assert pushed() == ("running", 0, 1)
        tenant.post(f"{scene.path}/reboot")
        assert pushed() == ("running", 1, 2)
        tenant.patch(scene.path, power="stopped")
        assert pushed() == ("stopped", 1, 2)
        scene.obey(scene.hosts[0])
        assert (scene.shown(), scene.column("state")) == (([], 0), ["stopped"] * 3)
        tenant.patch(scene.path, power="running")
        assert pushed() == ("running", 1, 3)
        tenant.delete(scene.path)
        assert next(states)["remove"] == [scene.id]
    scene.obey(*scene.hosts[:2])
    assert tenant.get(scene.path)["state"] == "deleting"
    scene.obey(follower)
    assert refusal(tenant.http.get(scene.path)) == (404, "not_found")


def test_draining_a_follower_makes_a_new_set(operator, plane):
    scene = Replicated(operator, plane, spares=1)
    first, old, _, _ = scene.hosts
    key = scene.set_of(old)["key"]
    assert scene.drain(old, dry_run=True)["moves"]
    assert scene.told() == [(1, 0, True), (1, 1, False), (1, 2, False), None]

    assert not scene.drain(old)["done"]
    assert scene.told() == [(2, 0, True), None, (2, 2, False), (2, 1, False)]
    assert old.state()["remove"] == [scene.id]
    assert scene.set_of(first)["key"] != key
    scene.report(first, 1, {1: "died"})
    assert scene.column("state") == ["live", None, "live", "starting"]
    scene.obey()
    assert scene.column("state") == ["live", None, "live", "live"]
    assert scene.drain(old)["done"]


def test_the_next_host_is_the_ingress_of_the_set_that_takes_over(operator, plane):
    scene = Replicated(operator, plane, spares=1)
    old, _, _, new = scene.hosts
    scene.drain(old)
    scene.drain(old)
    moving = [(2, None, False), (2, 1, False), (2, 2, False), (2, 0, True)]
    assert scene.told() == moving
    assert {scene.set_of(host)["endpoint"] for host in scene.hosts} == {"192.0.2.3:4791"}
    assert [len(host.state()["services"]) for host in scene.hosts] == [1, 0, 0, 1]
    scene.report(old, 1)
    assert scene.shown() == (["median-timing"], 3)

    scene.obey(new)
    scene.await_duties("leaving", "following", "following", "serving")
    assert scene.told() == [None, *moving[1:]]
    assert scene.shown() == (["median-timing"], 3)


def test_with_nowhere_to_go_the_serving_host_hands_over_and_follows(operator, plane):
    scene = Replicated(operator, plane)
    old, heir, _ = scene.hosts
    assert scene.drain(old)["stuck"]
    assert scene.told() == [(2, 0, False), (2, 1, True), (2, 2, False)]
    scene.obey(heir)
    scene.await_duties("following", "serving", "following")
    assert scene.told() == [(2, 0, False), (2, 1, True), (2, 2, False)]
    assert (old.state()["services"], old.state()["remove"]) == ([], [])


def test_a_move_that_is_called_off_gives_the_ingress_back(operator, plane):
    scene = Replicated(operator, plane, spares=1)
    old, *followers, new = scene.hosts
    scene.drain(old)
    for follower in followers:
        operator.patch(f"/v1/hosts/{follower.id}", cordoned=True)
    scene.drain(new)
    assert scene.told() == [(3, 0, True), (3, 1, False), (3, 2, False), None]


def test_a_new_endpoint_of_the_ingress_makes_a_new_set(operator, plane):
    scene = Replicated(operator, plane)
    first, follower, _ = scene.hosts
    moved = defended(scene.image, "median-timing", replica_endpoint="192.0.2.77:4791")
    ok(first.http.put("/v1/agent/facts", json=facts(scene.image, **moved)))
    scene.await_serial(follower, 2)
    assert scene.set_of(follower)["endpoint"] == "192.0.2.77:4791"


def test_a_restore_reuses_no_serial_and_no_key(server, new_settings, operator, plane, tmp_path):
    scene = Replicated(operator, plane)
    host, file, state = scene.hosts[1], tmp_path / "backup", tmp_path / "restored"
    assert evenwire("backup", file, "--state", server.state, env=server.env).returncode == 0
    used = [scene.set_of(host)]
    scene.tenant.post(f"{scene.path}/reboot")
    used.append(scene.set_of(host))

    env = new_settings() | {"EVENWIRE_ENCRYPTION_KEY_FILE": str(server.state / "encryption-keys")}
    assert evenwire("restore", file, "--state", state, env=env).returncode == 0
    with ControlServer(state, env) as restored:
        operator = Operator(restored, server.operator_token)
        told = scene.set_of(Host(operator, host.token, host.id, host.name, host.image))
        assert operator.get(scene.path)["median_timing"]
    assert all(told["serial"] > each["serial"] and told["key"] != each["key"] for each in used)
