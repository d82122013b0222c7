"""What an operator is told of the fleet: each host's concerns, the totals and the refusals."""

from datetime import timedelta

import pytest
from sqlalchemy import update

from evenwire_control.core import clock
from evenwire_control.core.config import Config
from evenwire_control.core.plane import ControlPlane
from evenwire_control.fleet.models import Host
from evenwire_control.placement import refusals
from tests.support.control import PROBE, refusal
from tests.support.scenery import hours_ago


@pytest.fixture(scope="module")
def database(server):
    url = server.env.get("EVENWIRE_DATABASE_URL")
    return ControlPlane(Config(state=server.state, database_url=url))


def concerns(operator, host):
    (own,) = operator.all("/v1/concerns", host_id=host.id)
    return {each["kind"]: each for each in own["concerns"]}


@pytest.mark.parametrize(("grade", "grave"), [("masked", True), ("best-effort", False)])
def test_a_days_late_batches_and_a_failing_guest_are_concerns(operator, tenant, grade, grave):
    host = operator.host(probe=PROBE | {"grade": grade})
    service, instance = tenant.run(host)
    with host.watch() as states:
        host.obey(state := next(states))
        host.meter(service, {hours_ago(30): {"late_batches": 9}})
        assert concerns(operator, host) == {}
        host.meter(service, {hours_ago(hours): {"late_batches": 377} for hours in (0, 5)})
        failed = {"id": instance["id"], "state": "failed", "error": "No kernel."}
        host.report(generation=state["generation"], instances=[failed])
        found = concerns(operator, host)
    assert [*found] == ["failing", "late"]
    assert ("754 late batches" in found["late"]["cause"], found["late"]["grave"]) == (True, grave)


def test_guests_that_go_idle_within_their_turns_are_no_concern(operator, tenant):
    host = operator.host()
    service, _ = tenant.run(host)
    with host.watch() as states:
        host.obey(next(states))
        host.meter(service, {hours_ago(0): {"short_runs": 5000}})
        assert concerns(operator, host) == {}


@pytest.mark.parametrize(("beats", "kind"), [(True, "offline"), (False, "unheard")])
def test_a_hung_host_is_a_concern_while_its_stream_is_open(operator, database, beats, kind):
    host, heard = operator.host(), clock.now() - timedelta(minutes=5)
    with host.watch() as states:
        host.obey(next(states))
        with database.write() as scope:
            silence = {"seen_at": heard, "silent_after": heard if beats else None}
            scope.db.execute(update(Host).filter_by(id=host.id).values(silence))
        (concern,) = concerns(operator, host).values()
    # A sweep may already have counted the silent host as lost.
    assert concern["kind"] in {kind, "lost" if beats else kind}
    assert f"last heard from at {heard:%F %T} UTC" in concern["cause"]


def test_the_totals_follow_the_fleet(operator, tenant):
    def totals():
        found = operator.get("/v1/placement")
        cpus = next(each for each in found["room"] if each["resource"] == "cpus")
        return [found["hosts"], found["instances"], cpus["capacity"], cpus["taken"]]

    before = totals()
    tenant.run(operator.host())
    assert [now - then for now, then in zip(totals(), before, strict=True)] == [1, 1, 16, 1]


def test_refusals_are_counted_and_one_tenant_cannot_crowd_out_another(operator, tenant, database):
    host, name = operator.host(), operator.get(f"/v1/tenants/{tenant.id}")["name"]
    wish = {"service_id": tenant.service()["id"], "image": host.image, "cpus": 17}
    for _ in range(2):
        assert refusal(tenant.http.post("/v1/instances", json=wish)) == (409, "no_host_fits")
    noisy = operator.tenant()
    for number in range(refusals.KEPT_PER_TENANT + 1):
        with database.write(noisy.id) as scope:
            refusals.record(scope, f"Reason {number}.")
    found = operator.get("/v1/placement")["refusals"]
    own = [(each["reason"], each["times"]) for each in found if each["tenant_name"] == name]
    assert own == [("No host can find room for 17 CPUs.", 2)]
    numbered = [each["reason"] for each in found if each["reason"].startswith("Reason")]
    assert numbered == [f"Reason {n}." for n in range(refusals.KEPT_PER_TENANT, 0, -1)]
