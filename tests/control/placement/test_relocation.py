"""A site that keeps failing on a live host, and the hooks of its instances, in simulated time."""

import threading

import pytest
from sqlalchemy import update

from evenwire_control.core import clock
from evenwire_control.fleet.models import Host
from evenwire_control.placement import repointing, sites
from evenwire_control.placement.models import HookLease, Replica
from evenwire_control.services.models import Service
from evenwire_control.tenants.models import Tenant

pytestmark = pytest.mark.postgresql_only


@pytest.fixture
def site(timed):
    """Return a function that makes a fleet whose first host runs a site's only instance."""

    def make(hosts):
        fleet = timed(hosts=0, instances=0)
        fleet.grow(hosts, capabilities=["published-sites", "service-keys"])
        with fleet.plane.write() as scope:
            scope.get(Tenant, fleet.service.tenant_id, lock=True)
            sites.ensure(scope, scope.get(Service, fleet.service.id, lock=True), 1)
        fleet.run(0)
        return fleet

    return make


def guest_fails(status):
    for guest in status["instances"]:
        guest.update(state="failed", error="The guest ends soon after each start.")


def release_fails(status):
    for service in status["services"]:
        service["error"] = "The host's disk is full."


@pytest.mark.parametrize("fault", [guest_fails, release_fails])
def test_a_site_leaves_a_live_host_on_which_it_keeps_failing(site, fault):
    fleet = site(hosts=2)
    fleet.amend[0] = fault
    fleet.run(115)
    assert fleet.duties() == ["serving", None]
    fleet.run(35)
    assert (fleet.routed(), fleet.duties()) == ([1], [None, "serving"])


@pytest.mark.parametrize(("well_s", "moves"), [(20, True), (70, False)])
def test_only_a_calm_spell_starts_the_count_again(site, well_s, moves):
    fleet = site(hosts=2)
    for fault, seconds in ((guest_fails, 60), (len, well_s), (guest_fails, 60)):
        fleet.amend[0] = fault
        fleet.run(seconds)
    assert fleet.routed() == [1 if moves else 0]


def test_a_site_that_fails_everywhere_tries_three_hosts_and_rests(site):
    fleet, tried = site(hosts=5), []
    fleet.amend = dict.fromkeys(range(5), guest_fails)
    for _ in range(11):
        fleet.run(5)
        fleet.leap(125)
        tried += [number for number, duty in enumerate(fleet.duties()) if duty == "next"]
    assert [*dict.fromkeys(tried)] == [1, 2, 3]
    assert (fleet.routed(), fleet.duties()) == ([0], ["serving", *[None] * 4])
    del fleet.amend[1]
    fleet.leap(3600)
    fleet.run(10)
    assert fleet.routed() == [1]


def test_a_failing_successor_is_given_up_if_the_site_recovers(site):
    fleet = site(hosts=3)
    fleet.amend = dict.fromkeys(range(2), guest_fails)
    fleet.run(5)
    fleet.leap(125)
    del fleet.amend[0]
    fleet.run(5)
    assert fleet.duties() == ["serving", "next", None]
    fleet.leap(125)
    fleet.run(5)
    assert fleet.duties() == ["serving", None, None]


def test_a_tenants_own_guest_stays_where_it_fails(timed):
    fleet = timed(hosts=2, instances=1)
    fleet.amend[0] = guest_fails
    fleet.run(5)
    fleet.leap(3600)
    assert fleet.duties() == ["serving", None]


@pytest.fixture
def hooked(timed, monkeypatch, tmp_path):
    """Two instances, both of which await their name."""
    fleet = timed(hosts=2, instances=2)
    naming = {"repoint_hook": tmp_path / "hook", "service_domain": "shaped.test:4790"}
    monkeypatch.setattr(fleet.plane, "config", fleet.plane.config.model_copy(update=naming))
    with fleet.plane.write() as scope:
        own = update(Replica).filter_by(service_id=fleet.service.id)
        scope.db.execute(own.values(awaits_name=True))
    return fleet


def test_a_slow_hook_is_never_overtaken_by_another_for_the_same_name(hooked, monkeypatch):
    started, finished, first = [], [], threading.Lock()

    def hook(_path, variables):
        if variables["EVENWIRE_SERVICE_ID"] == hooked.service.id:
            started.append(variables["EVENWIRE_HOST_ENDPOINT"])
            if first.acquire(blocking=False):
                # The host that is being named fails, and another worker sweeps meanwhile.
                hooked.amend[0] = guest_fails
                hooked.run(5)
                finished.append(len(started))

    monkeypatch.setattr(repointing, "_run_hook", hook)
    repointing.catch_up(hooked.plane)
    assert finished == [1]
    assert (started[0], {*started[1:]}) == ("192.0.2.0:4790", {"192.0.2.1:4790"})


def test_the_lease_of_a_worker_that_died_runs_out(hooked, monkeypatch):
    named = []
    monkeypatch.setattr(repointing, "_run_hook", lambda _, variables: named.append(variables))
    with hooked.plane.write() as scope:
        scope.db.add(
            HookLease(service_id=hooked.service.id, ends_at=clock.now() + repointing._LEASE)
        )
    hooked.leap(145)
    assert hooked.service.id not in [each["EVENWIRE_SERVICE_ID"] for each in named]
    hooked.run(5)
    assert hooked.service.id in [each["EVENWIRE_SERVICE_ID"] for each in named]


def test_an_order_whose_outcome_cannot_be_noted_is_not_repeated_at_once(timed, monkeypatch):
    fleet, runs, carry_out = timed(1, 1), [], repointing._carry_out

    def once(plane, order, lease_ends_at):
        assert order not in runs
        runs.append(order)
        carry_out(plane, order, lease_ends_at)

    with fleet.plane.write() as scope:
        own = update(Replica).filter_by(service_id=fleet.service.id)
        scope.db.execute(own.values(awaits_name=True))
        scope.db.execute(update(Host).values(deleted_at=clock.now()))
    monkeypatch.setattr(repointing, "_carry_out", once)
    repointing.catch_up(fleet.plane)
    assert fleet.service.id in {each.variables["EVENWIRE_SERVICE_ID"] for each in runs}
