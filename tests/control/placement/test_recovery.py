"""What happens when hosts go silent, in simulated time."""

import pytest

from evenwire_control.fleet import census, hosts
from evenwire_control.placement.models import Instance

pytestmark = pytest.mark.postgresql_only


def error_of(fleet, number):
    with fleet.plane.read() as scope:
        return scope.get(Instance, fleet.instances[number]).error


def test_a_dead_hosts_guest_is_replaced_and_the_host_drops_it_on_its_return(timed):
    fleet = timed(hosts=3, instances=2)
    fleet.issue()
    fleet.run(0)
    fleet.silence(0)
    fleet.run(20)
    assert (fleet.routed(), fleet.duties()) == ([0, 1], ["serving", "serving", None])
    fleet.run(5)
    assert (fleet.routed(), fleet.duties()) == ([1], ["serving", "serving", "next"])
    rollout = fleet.rollout()
    assert (rollout.state, rollout.ready, rollout.wanted) == ("complete", 1, 2)
    assert "even revoked keys" in rollout.note
    fleet.run(5)
    assert (fleet.routed(), fleet.told(0).remove) == ([1, 2], fleet.instances[:1])
    fleet.revive(0)
    fleet.run(5)
    assert fleet.duties() == [None, "serving", "serving"]
    fleet.check()


def test_with_no_room_a_host_is_routed_again_only_once_it_has_caught_up(timed):
    fleet = timed(hosts=2, instances=2)
    seen = fleet.told(0).generation
    fleet.silence(0)
    fleet.run(25)
    fleet.revive(0)
    fleet.amend[0] = lambda status: status.update(generation=seen)
    fleet.run(5)
    assert fleet.routed() == [1]
    # It leaves the service out of its reports while it fetches what it missed.
    fleet.amend[0] = lambda status: status["services"].clear()
    fleet.run(5)
    assert fleet.routed() == [1]
    fleet.amend.clear()
    fleet.run(5)
    assert (fleet.routed(), fleet.duties()) == ([0, 1], ["serving", "serving"])


def test_a_replacement_whose_host_dies_too_goes_to_another(timed):
    fleet = timed(hosts=3, instances=1)
    fleet.amend[1] = lambda status: status["instances"].clear()
    fleet.silence(0)
    fleet.run(25)
    fleet.silence(1)
    fleet.run(35)
    assert (fleet.routed(), fleet.duties()) == ([2], ["leaving", "leaving", "serving"])


def test_a_guest_with_a_disk_waits_for_its_host(timed):
    fleet = timed(hosts=2, instances=1, disk_mb=100)
    fleet.silence(0)
    fleet.run(45)
    assert (fleet.routed(), fleet.duties()) == ([0], ["serving", None])
    assert "has its disk" in error_of(fleet, 0)
    assert "only its silent host" in fleet.drain(fleet.hosts[0]).stuck[0].reason
    assert fleet.told(1).instances == []


def test_a_guest_waits_if_configs_name_only_its_host(timed):
    fleet = timed(hosts=2, instances=1, gateway=False)
    fleet.issue()
    fleet.silence(0)
    fleet.run(30)
    assert fleet.duties() == ["serving", None]


@pytest.mark.parametrize(("size", "moves"), [(5, False), (6, True)])
def test_nothing_moves_if_over_a_third_of_the_hosts_go_silent(timed, size, moves):
    fleet = timed(hosts=size, instances=3)
    # Their heartbeats are not in step, so one is last heard before the other.
    fleet.silence(0)
    fleet.run(5)
    fleet.silence(1)
    fleet.run(35)
    assert fleet.routed() == ([2, 3, 4] if moves else [0, 1, 2])
    with fleet.plane.read() as scope:
        assert {each.name: each.value for each in census.take(scope)}["recovery_held"] != moves


def test_the_last_of_many_to_return_is_given_time_and_a_cordon_accounts_for_a_host(timed):
    fleet = timed(hosts=3, instances=1)
    fleet.silence(0, 1)
    fleet.run(30)
    fleet.revive(1)
    fleet.run(15)
    assert fleet.duties() == ["serving", None, None]
    fleet.silence(1)
    with fleet.plane.write() as scope:
        hosts.cordon(scope, fleet.hosts[1], True)
    fleet.run(50)
    assert fleet.routed() == [2]


def test_a_control_plane_that_was_down_blames_no_host_at_first(timed):
    fleet = timed(hosts=2, instances=1)
    fleet.pause(600)
    fleet.silence(0)
    fleet.run(20)
    assert (fleet.routed(), fleet.duties()) == ([0], ["serving", None])
    fleet.run(10)
    assert fleet.routed() == [1]
