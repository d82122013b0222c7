"""What a keeper does and reports while its instance's disk leaves or arrives."""

from evenwire_host.core.errors import GuestError, HostError
from evenwire_host.guests.disk_move import DiskMove

LEAVING = {"id": "a", "power": "running", "reboots": 0, "send_disk": "dsk_1"}
ARRIVING = {"id": "a", "power": "stopped", "reboots": 0, "receive_disk": "dsk_1"}


class World:
    """A driver, its guest and the clock."""

    def __init__(self):
        self.now, self.up, self.asked, self.calls, self.fault = 0.0, True, 0, [], None
        self.move = DiskMove(self, lambda _: None, lambda: self.now)

    def running(self):
        return self.up

    def ask_to_stop(self):
        self.asked += 1

    def send_disk(self, instance, copy_id):
        self.calls.append((copy_id, instance["reboots"]))
        if self.fault:
            raise self.fault

    receive_disk = send_disk


def test_a_guest_that_will_not_shut_down_loses_power_only_if_it_is_stopped():
    world = World()
    assert world.move.holds(LEAVING)
    assert not world.move.may_stop(world, LEAVING)
    assert world.move.state(LEAVING, has_guest=True) == ("running", None)
    world.now = 121
    assert not world.move.may_stop(world, LEAVING)
    state, error = world.move.state(LEAVING, has_guest=True)
    assert (state, "has not shut down" in error, world.asked) == ("failed", True, 2)
    assert world.move.may_stop(world, LEAVING | {"power": "stopped"})
    world.up = False
    assert world.move.may_stop(world, LEAVING)
    assert world.move.state(LEAVING, has_guest=False) == ("stopped", None)


def test_a_sent_disk_holds_its_guest_until_the_move_is_called_off():
    world, rebooted = World(), LEAVING | {"reboots": 1}
    for wanted in (LEAVING, LEAVING, rebooted):
        assert world.move.holds(wanted)
        world.move.carry(wanted)
    assert world.calls == [("dsk_1", 0), ("dsk_1", 1)]
    assert not world.move.holds(rebooted | {"send_disk": None})


def test_a_stopped_instance_counts_as_starting_until_its_disk_has_arrived():
    world = World()
    assert world.move.state(ARRIVING, has_guest=False) == ("starting", None)
    for fault, cause in ((HostError("/a/path"), "could not be moved"), (GuestError("Bad."), "Bad")):
        world.fault = fault
        for _ in range(3):
            assert world.move.holds(ARRIVING)
            assert not world.move.carry(ARRIVING)
            world.now += 30
        state, error = world.move.state(ARRIVING, has_guest=False)
        assert (state, cause in error, "/" in error) == ("failed", True, False)
    world.fault = None
    assert world.move.carry(ARRIVING)
    assert not world.move.holds(ARRIVING)
    assert world.move.state(ARRIVING, has_guest=False) is None
    assert world.move.state(ARRIVING | {"receive_disk": "dsk_2"}, False) == ("starting", None)
