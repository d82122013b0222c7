"""A service with several instances."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import update
from sqlalchemy.exc import IntegrityError

from evenwire_control.core.errors import ControlError
from evenwire_control.fleet import generations
from evenwire_control.placement.models import Replica
from evenwire_control.services import client_keys

pytestmark = pytest.mark.postgresql_only


def guests(state, error=None):
    return lambda status: [each.update(state=state, error=error) for each in status["instances"]]


def test_requests_at_once_get_distinct_hosts_and_the_database_refuses_a_shared_one(timed):
    fleet = timed(hosts=3, instances=0)

    def create(_):
        try:
            return fleet.create(fleet.service, replicas=1) and "placed"
        except ControlError as refusal:
            return refusal.code

    with ThreadPoolExecutor(5) as pool:
        assert sorted(pool.map(create, range(5))) == ["in_use"] * 2 + ["placed"] * 3
    assert fleet.duties() == ["serving"] * 3
    move = update(Replica).filter_by(host_id=fleet.hosts[0]).values(host_id=fleet.hosts[1])
    with pytest.raises(IntegrityError, match="uq_replicas_service"), fleet.plane.write() as scope:
        scope.db.execute(move)


def test_only_instances_that_can_answer_are_routed_or_crawled_unless_none_can(timed):
    fleet = timed(hosts=2, instances=1)
    fleet.amend[1] = guests("starting")
    fleet.grow(0, instances=1)
    assert (fleet.routed(), fleet.rollout().state, fleet.rollout().ready) == ([0], "rolling", 1)
    fleet.amend = {0: guests("failed", "No kernel.")}
    fleet.run(0)
    assert (fleet.routed(), fleet.rollout().error) == ([1], "No kernel.")
    with fleet.plane.read() as scope:
        assert generations.best_serving(scope, fleet.service.id).host_id == fleet.hosts[1]
    fleet.amend[1] = fleet.amend[0]
    fleet.run(0)
    assert fleet.routed() == [0, 1]


def test_a_host_that_fetches_a_change_stays_on_the_routes(timed):
    fleet = timed(hosts=2, instances=2)
    fleet.amend[0] = lambda status: status["services"].clear()
    fleet.run(0)
    assert (fleet.routed(), fleet.rollout().state) == ([0, 1], "rolling")


def test_a_revocation_is_complete_only_once_every_host_has_it(timed):
    fleet = timed(hosts=2, instances=2)
    (key,) = fleet.issue()
    fleet.run(0)
    with fleet.plane.write() as scope:
        client_keys.revoke(scope, fleet.service.id, key.id)
    fleet.silence(1)
    fleet.run(5)
    assert fleet.rollout().state == "rolling"
    fleet.revive(1)
    fleet.run(0)
    assert fleet.rollout().state == "complete"


def test_a_revocation_waits_for_a_parting_host_that_has_yet_to_fetch_it(timed):
    fleet = timed(hosts=2, instances=2)
    (key,) = fleet.issue()
    fleet.drain(fleet.hosts[0])
    with fleet.plane.write() as scope:
        client_keys.revoke(scope, fleet.service.id, key.id)
    fleet.amend[0] = lambda status: status["services"].clear()
    fleet.run(0)
    assert (fleet.duties()[0], fleet.rollout().state) == ("parting", "rolling")
    fleet.amend.clear()
    fleet.run(0)
    assert (fleet.duties()[0], fleet.rollout().state) == ("parting", "complete")


@pytest.fixture
def named(idle_plane, monkeypatch, tmp_path):
    """Set a hook, and return a function that gives the host that a fleet's name points at."""
    hook = tmp_path / "hook"
    hook.write_text('#!/bin/sh\necho "$EVENWIRE_HOST_ENDPOINT" > "$0.$EVENWIRE_SERVICE_ID"\n')
    hook.chmod(0o700)
    naming = {"repoint_hook": hook, "service_domain": "names.test:4790"}
    monkeypatch.setattr(idle_plane, "config", idle_plane.config.model_copy(update=naming))

    def pointed_at(fleet):
        endpoint = hook.with_suffix(f".{fleet.service.id}").read_text()
        return int(endpoint.split(":")[0].rpartition(".")[2])

    return pointed_at


def test_the_name_leaves_an_instance_that_fails_and_one_that_is_drained(named, timed):
    fleet = timed(hosts=2, instances=2)
    assert named(fleet) == 0
    fleet.amend[0] = guests("unresponsive")
    fleet.run(0)
    assert named(fleet) == 1
    fleet.amend.clear()
    fleet.run(0)
    assert named(fleet) == 0
    fleet.drain(fleet.hosts[0])
    fleet.run(0)
    assert (named(fleet), fleet.duties()) == (1, ["parting", "serving"])


def test_the_name_goes_to_whichever_lost_host_returns(named, timed):
    fleet = timed(hosts=2, instances=2)
    fleet.silence(0)
    fleet.run(25)
    assert named(fleet) == 1
    fleet.silence(1)
    fleet.run(25)
    fleet.revive(1)
    fleet.run(5)
    assert named(fleet) == 1


def test_with_no_gateway_configs_list_the_hosts_and_keep_one_from_moving(timed):
    fleet = timed(hosts=4, instances=2, gateway=False)
    lines = {key.config.splitlines()[1] for key in fleet.issue(2)}
    first, second = "192.0.2.0:4790", "192.0.2.1:4790"
    assert lines == {f"endpoint = {first}, {second}", f"endpoint = {second}, {first}"}
    assert fleet.drain(fleet.hosts[0]).stuck == []
    assert "would not follow" in fleet.drain(fleet.hosts[1]).stuck[0].reason


def test_a_second_instance_may_not_blur_time_too(timed):
    fleet = timed(hosts=0, instances=0).grow(2, capabilities=["time-blurring"])
    assert fleet.create(fleet.service, replicas=1, time_blurring=True)
    with pytest.raises(ControlError, match="only one"):
        fleet.create(fleet.service, replicas=1, time_blurring=True)
