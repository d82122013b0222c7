"""A drain's later steps, in simulated time: readers leave the old guest, and a disk is copied."""

import pytest

from evenwire_control.fleet import hosts
from evenwire_control.fleet.protocol import DiskSummary
from evenwire_control.images import disk_copies
from evenwire_control.placement import drain
from evenwire_control.placement.models import Instance
from evenwire_control.placement.specs import DrainSpec

pytestmark = pytest.mark.postgresql_only


def busy(answer):
    return lambda status: [each.update(busy=answer) for each in status["services"]]


def progress(fleet):
    with fleet.plane.read() as scope:
        return drain.progress(scope, fleet.hosts[0])


def uncordon(fleet):
    with fleet.plane.write() as scope:
        hosts.cordon(scope, fleet.hosts[0], False)


def finish_sending(fleet):
    (guest,) = fleet.told(0).instances
    with fleet.plane.write() as scope:
        summary = DiskSummary(sizes={}, pieces=0, sha256="0" * 64)
        disk_copies.finish(scope, fleet.hosts[0], guest.send_disk, summary)
    return guest.send_disk


@pytest.mark.parametrize(("answer", "seconds"), [(False, 10), (None, 30), (True, 600)])
def test_the_old_guest_leaves_the_routes_first_and_ends_when_it_is_idle(timed, answer, seconds):
    fleet = timed(hosts=2, instances=1)
    fleet.issue()
    fleet.amend[0] = busy(answer)
    assert fleet.drain(fleet.hosts[0]).stuck == []
    assert fleet.routed() == [0]
    fleet.run(0)
    assert (fleet.routed(), fleet.duties()) == ([1], ["parting", "serving"])
    fleet.pause(seconds - 10)
    fleet.run(5)
    told = fleet.told(0)
    assert (told.services[0].leaving, told.remove, progress(fleet).done) == (True, [], False)
    fleet.run(10)
    assert (fleet.duties(), progress(fleet).done) == ([None, "serving"], True)


def test_an_old_guest_whose_host_is_in_mid_download_is_not_taken_for_idle(timed):
    fleet = timed(hosts=2, instances=1)
    fleet.issue()
    fleet.drain(fleet.hosts[0])
    fleet.amend[0] = lambda status: status.update(services=[])
    fleet.run(0)
    fleet.pause(60)
    fleet.run(10)
    assert fleet.duties() == ["parting", "serving"]
    fleet.amend[0] = busy(False)
    fleet.run(15)
    assert fleet.duties() == [None, "serving"]


def test_with_no_spare_host_an_instance_waits_while_another_serves(timed):
    fleet = timed(hosts=2, instances=2)
    assert fleet.drain(fleet.hosts[0]).stuck == []
    assert (fleet.routed(), fleet.duties()) == ([1], ["parting", "serving"])
    assert len(fleet.drain(fleet.hosts[1]).stuck) == 1
    fleet.run(15)
    with fleet.plane.read() as scope:
        waiting = scope.get(Instance, fleet.instances[0])
        assert (waiting.state, waiting.placed, progress(fleet).done) == ("pending", [], True)
    uncordon(fleet)
    fleet.run(15)
    assert fleet.routed() == [0, 1]


def second_guest_is(fleet, state):
    guests = [{"id": fleet.instances[1], "state": state}]
    fleet.amend[1] = lambda status: status.update(instances=guests)
    fleet.run(15)


@pytest.fixture
def awaiting(timed):
    """A drain that has begun just after the only other host was given a second instance."""
    fleet = timed(hosts=2, instances=1)
    assert fleet.create(fleet.service, replicas=1)
    with fleet.plane.write() as scope:
        planned = drain.preview(scope, fleet.hosts[0], DrainSpec())
    begun = fleet.drain(fleet.hosts[0])
    assert (planned.stuck, begun.stuck) == ([], [])
    assert [move.state for move in (*planned.moves, *begun.moves)] == ["planned", "starting"]
    return fleet


def test_with_no_spare_host_a_drain_waits_for_an_instance_that_is_starting(awaiting):
    second_guest_is(awaiting, "starting")
    assert (awaiting.duties(), progress(awaiting).stuck) == (["serving", "serving"], [])
    assert awaiting.routed() == [0]
    second_guest_is(awaiting, "running")
    awaiting.run(15)
    assert (awaiting.duties(), progress(awaiting).done) == ([None, "serving"], True)


@pytest.mark.parametrize("state", ["failed", "stopped"])
def test_a_drain_is_stuck_if_the_instance_that_it_waits_for_does_not_run(awaiting, state):
    second_guest_is(awaiting, state)
    assert "does not run" in progress(awaiting).stuck[0].reason
    assert (progress(awaiting).moves, awaiting.routed()) == ([], [0])
    assert "host of its own" in awaiting.drain(awaiting.hosts[0]).stuck[0].reason


def test_an_uncordon_ends_the_wait_for_another_instance(awaiting):
    uncordon(awaiting)
    awaiting.run(30)
    assert awaiting.routed() == [0, 1]


def test_a_drain_that_waits_takes_a_host_that_has_joined_when_it_is_repeated(awaiting):
    second_guest_is(awaiting, "starting")
    awaiting.grow().drain(awaiting.hosts[0])
    second_guest_is(awaiting, "running")
    awaiting.run(15)
    assert awaiting.duties() == [None, "serving", "serving"]


def test_an_instance_that_waits_for_a_host_can_be_deleted(timed):
    fleet = timed(hosts=2, instances=2)
    fleet.drain(fleet.hosts[0])
    fleet.run(15)
    fleet.delete(fleet.instances[0])
    fleet.check()


def test_a_disk_is_sent_before_the_new_host_hears_of_the_guest(timed):
    fleet = timed(hosts=2, instances=1, disk_mb=100)
    with fleet.plane.write() as scope:
        (disk,) = drain.preview(scope, fleet.hosts[0], DrainSpec()).disks
    assert (disk.copied, disk.discarded, fleet.told(0).instances[0].send_disk) == (
        True,
        False,
        None,
    )
    assert [move.state for move in fleet.drain(fleet.hosts[0]).moves] == ["copying"]
    fleet.run(10)
    assert fleet.told(1).instances == []
    copy_id = finish_sending(fleet)
    fleet.run(0)
    assert (
        fleet.told(1).instances[0].receive_disk == fleet.told(0).instances[0].send_disk == copy_id
    )
    fleet.run(0)
    assert (fleet.routed(), fleet.told(0).remove) == ([1], fleet.instances)
    assert fleet.told(1).instances[0].receive_disk is None


def test_the_old_guest_starts_again_only_once_a_failed_new_one_is_gone(timed):
    fleet = timed(hosts=2, instances=1, disk_mb=100)
    failed = [{"id": fleet.instances[0], "state": "failed", "error": "No room."}]
    fleet.amend[1] = lambda status: status.update(instances=failed)
    fleet.drain(fleet.hosts[0])
    copy_id = finish_sending(fleet)
    fleet.run(15)
    assert "called off. No room." in progress(fleet).stuck[0].reason
    assert "must confirm" in fleet.drain(fleet.hosts[0]).stuck[0].reason
    assert (fleet.told(0).instances[0].send_disk, fleet.told(1).remove) == (
        copy_id,
        fleet.instances,
    )
    fleet.amend.clear()
    fleet.run(0)
    (guest,) = fleet.told(0).instances
    assert (guest.send_disk, guest.reboots, fleet.duties()) == (None, 1, ["serving", None])


def test_an_uncordon_calls_a_copy_off(timed):
    fleet = timed(hosts=2, instances=1, disk_mb=100)
    fleet.drain(fleet.hosts[0])
    uncordon(fleet)
    fleet.run(0)
    (guest,) = fleet.told(0).instances
    assert (guest.send_disk, guest.reboots, fleet.duties()) == (None, 1, ["serving", None])


def test_a_disk_goes_only_to_a_host_that_can_receive_it(timed):
    fleet = timed(hosts=1, instances=1, disk_mb=100).grow(capabilities=[])
    assert "copy of a disk" in fleet.drain(fleet.hosts[0]).stuck[0].reason
    assert fleet.told(0).instances[0].send_disk is None
