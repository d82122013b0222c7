"""Desired state out, status in."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from evenwire_control.fleet import generations
from evenwire_control.fleet.protocol import HostStatus
from evenwire_control.placement.status import report_status
from tests.support.control import refusal
from tests.support.servers import wait_until


def test_a_change_is_pushed_with_its_settings_and_schedules(tenant, host):
    schedule_set = tenant.schedule_set()
    with host.watch() as states:
        idle = next(states)
        assert (idle["services"], idle["instances"]) == ([], [])
        service, instance = tenant.run(host, overrun="extend", sid_deadline_us=5000)
        placed = next(states)
        tenant.patch(f"/v1/services/{service['id']}", schedule_set_id=schedule_set["id"])
        scheduled = next(states)

    assert [placed["generation"], scheduled["generation"]] == [2, 3]
    assert [guest["id"] for guest in placed["instances"]] == [instance["id"]]
    settings = placed["services"][0]["settings"]
    assert settings == {name: service[name] for name in settings}
    assert len(settings) == 9
    checksum = scheduled["services"][0]["schedules"]
    database = host.http.get(f"/v1/agent/schedules/{checksum}").content
    assert hashlib.sha256(database[:-32]).hexdigest() == checksum


def test_a_change_leaves_other_hosts_alone(operator, tenant, host):
    bystander = operator.host()
    tenant.run(bystander)
    before = bystander.state()
    service, _ = tenant.run(host)
    tenant.post(f"/v1/services/{service['id']}/keys")
    assert bystander.state() == before


def test_a_host_reads_only_its_own_services(operator, tenant, host):
    schedule_set = tenant.schedule_set()
    service, instance = tenant.run(host, schedule_set_id=schedule_set["id"])
    other = operator.host()
    for path in (f"schedules/{schedule_set['checksum']}", f"services/{service['id']}/keys"):
        assert host.http.get(f"/v1/agent/{path}").status_code == 200
        assert refusal(other.http.get(f"/v1/agent/{path}")) == (404, "not_found")
    other.report(generation=1, instances=[{"id": instance["id"], "state": "failed"}])
    assert tenant.get(f"/v1/instances/{instance['id']}")["state"] == "pending"


@pytest.mark.parametrize("was", ["starting", "running", "stopped"])
def test_a_waiter_is_woken_by_each_change_of_a_guest_and_by_no_repeat(plane, tenant, host, was):
    service, instance = tenant.run(host, mode="constant")
    state = host.state()

    def wakes(guest_state):
        guests = [{"id": instance["id"], "state": guest_state}]
        status = HostStatus(
            generation=state["generation"], services=state["services"], instances=guests
        )
        with plane.write() as scope:
            report_status(scope, host.id, status)
            return generations.rollout_topic(service["id"]) in scope.db.topics

    for now in ("starting", "running", "stopped"):
        wakes(was)
        assert wakes(now) == (now != was)


def test_a_tenant_follows_a_rollout_without_seeing_the_host(operator, tenant, host):
    service = tenant.service(mode="constant")
    path = f"/v1/services/{service['id']}/rollout"
    assert tenant.get(path)["state"] == "unplaced"
    instance = tenant.post("/v1/instances", service_id=service["id"], image=host.image)
    assert tenant.get(path)["state"] == "rolling"
    assert operator.get(f"/v1/hosts/{host.id}")["generation_lag"] == 2

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(tenant.get, path, wait=60)
        host.obey(host.state())
    assert waiting.result()["state"] == "complete"
    assert operator.all("/v1/hosts", name=host.name, lagging=True) == []
    seen = str([waiting.result(), tenant.get(f"/v1/instances/{instance['id']}")])
    assert host.id not in seen
    assert host.name not in seen


def test_an_error_fails_the_rollout_until_the_next_change(tenant, host):
    service, _ = tenant.run(host)
    path = f"/v1/services/{service['id']}"
    host.report(generation=2, services=[{"id": service["id"], "error": "No memory."}])
    assert tenant.get(f"{path}/rollout") == {
        "state": "failed",
        "error": "No memory.",
        "schedule_set_id": None,
        "ready": 0,
        "wanted": 1,
        "note": None,
    }
    tenant.patch(path, memory_mb=64)
    assert tenant.get(f"{path}/rollout")["state"] == "rolling"


def test_rollback_swaps_the_sets_and_a_repeated_change_is_none(tenant, host):
    old = tenant.schedule_set()
    new = tenant.make("schedule-sets", clustering_id=old["clustering_id"])
    service, _ = tenant.run(host, schedule_set_id=old["id"])
    path = f"/v1/services/{service['id']}"
    assert refusal(tenant.http.post(f"{path}/rollback")) == (409, "conflict")

    changed = tenant.patch(path, schedule_set_id=new["id"], version=1)
    generation = host.state()["generation"]
    assert tenant.patch(path, schedule_set_id=new["id"]) == changed
    assert host.state()["generation"] == generation
    stale = tenant.http.patch(path, json={"share": 5, "version": 1})
    assert refusal(stale) == (409, "stale_version")

    assert tenant.post(f"{path}/rollback")["previous_schedule_set_id"] == new["id"]
    assert host.state()["services"][0]["schedules"] == old["checksum"]


def test_a_set_must_match_the_services_cell_size(tenant):
    service = tenant.service(schedule_set_id=tenant.schedule_set()["id"])
    path = f"/v1/services/{service['id']}"
    assert refusal(tenant.http.patch(path, json={"cell_size": 512})) == (422, "invalid")
    assert tenant.get(path) == service


def test_power_and_reboots_reach_the_host(tenant, host):
    _, instance = tenant.run(host)
    path = f"/v1/instances/{instance['id']}"
    tenant.post(f"{path}/reboot")
    tenant.patch(path, power="stopped")
    state = host.state()
    assert [(one["reboots"], one["power"]) for one in state["instances"]] == [(1, "stopped")]
    host.obey(state)
    assert tenant.get(path)["state"] == "stopped"
    assert refusal(tenant.http.post(f"{path}/reboot")) == (409, "conflict")


def test_an_instance_is_gone_once_its_host_says_so(tenant, host):
    service, instance = tenant.run(host)
    path = f"/v1/instances/{instance['id']}"
    assert refusal(tenant.http.delete(f"/v1/services/{service['id']}")) == (409, "in_use")
    tenant.delete(path)
    state = host.state()
    assert (state["services"], state["remove"]) == ([], [instance["id"]])

    host.report(generation=state["generation"] - 1)
    assert tenant.get(path)["state"] == "deleting"
    host.obey(state)
    assert refusal(tenant.http.get(path)) == (404, "not_found")
    assert host.state()["remove"] == []


def test_an_unknown_guest_is_destroyed_only_when_an_operator_asks(operator, host):
    host.report(generation=1, instances=[{"id": "ins_newer", "state": "running"}])
    assert operator.get(f"/v1/hosts/{host.id}")["strays"] == ["ins_newer"]
    assert host.state()["remove"] == []
    operator.delete(f"/v1/hosts/{host.id}/strays/ins_newer")
    assert host.state()["remove"] == ["ins_newer"]


def test_a_host_is_never_given_a_lower_generation(host):
    assert host.state(generation=500)["generation"] == 501
    assert host.state(generation=501)["generation"] == 501


def test_a_host_is_online_while_it_watches_and_loses_its_stream_when_deleted(operator, host):
    path = f"/v1/hosts/{host.id}"
    with host.watch() as states:
        next(states)
        assert operator.get(path)["online"]
    wait_until(lambda: not operator.get(path)["online"], "the host to be offline")
    with host.watch() as states:
        next(states)
        operator.delete(path)
        assert [*states] == []
    assert refusal(host.http.get("/v1/agent/watch")) == (401, "unauthenticated")
