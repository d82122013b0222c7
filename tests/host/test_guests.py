"""Keepers, with a driver whose calls can be held up or made to fail, and the driver for Nova."""

import os
import threading
import uuid

import pytest

from evenwire_host.drivers import Offer
from evenwire_host.drivers.openstack import OpenStackDriver
from evenwire_host.errors import HostError
from evenwire_host.guests import Guests
from evenwire_host.plan import Plan
from evenwire_host.problems import Problems
from evenwire_host.rings import FileRing
from tests.support.servers import wait_until


def instance(id_, **fields):
    usual = {"service_id": f"svc-{id_}", "image": "vm", "power": "running", "reboots": 0}
    return {"id": id_, **usual, **fields}


class Guest:
    def __init__(self, driver, instance):
        self.instance, self._driver = instance, driver

    def running(self):
        self._driver.call("look", self.instance["id"])
        return True

    def ring(self):
        return self

    def stop(self):
        self._driver.call("stop", self.instance["id"])

    def leave(self):
        pass


class Driver:
    offer = Offer()

    def __init__(self, *survivors):
        self.calls, self.held, self.failing = [], {}, set()
        self._survivors = {each["id"]: Guest(self, each) for each in survivors}

    def call(self, *call):
        if call[0] != "look":
            self.calls.append(call)
        if call in self.held:
            self.held[call].wait()
        if call in self.failing:
            raise HostError("/secret/path is broken")

    def runs(self, instance):
        return instance["image"] == "vm"

    def survivors(self):
        return self._survivors

    def start(self, instance):
        self.call("start", instance["id"])
        return Guest(self, instance)

    def remove(self, instance_id):
        self.call("remove", instance_id)


class Host:
    """The agent's main loop, with a HyPace that sees every ring opened."""

    def __init__(self, driver):
        self.problems = Problems()
        self.guests = Guests([driver], self.problems, self._start_thread, lambda: None)

    def want(self, *instances, remove=()):
        self._plan = Plan(instances={each["id"]: each for each in instances}, remove=list(remove))
        return self.states()

    def states(self):
        self.rings = self.guests.converge(self._plan)
        statuses = self.guests.statuses(lambda *_: "opened")
        self.errors = {each["id"]: each["error"] for each in statuses}
        return {each["id"]: each["state"] for each in statuses}

    def reach(self, **states):
        wait_until(lambda: self.states() == states, states)

    def _start_thread(self, name, job):
        threading.Thread(target=job, name=name, daemon=True).start()


@pytest.fixture
def host_with():
    hosts = []
    yield lambda driver: hosts.append(Host(driver)) or hosts[-1]
    for host in hosts:
        host.guests.leave()


@pytest.mark.parametrize(
    ("call", "change", "meanwhile", "after"),
    [
        ("stop", [instance("a", power="stopped")], {"a": "running"}, {"a": "stopped"}),
        ("start", [instance("a", reboots=1)], {"a": "starting"}, {"a": "running"}),
        ("remove", [], {"a": "running"}, {}),
    ],
)
def test_a_slow_call_holds_up_nobody_and_is_not_reported_done(
    host_with, call, change, meanwhile, after
):
    driver = Driver(instance("a"))
    release = driver.held[call, "a"] = threading.Event()
    host = host_with(driver)
    host.want(instance("a"))
    host.reach(a="running")
    host.want(*change)
    wait_until(lambda: (call, "a") in driver.calls, "the call")
    host.want(*change, instance("b"))
    host.reach(**meanwhile, b="running")
    release.set()
    host.reach(**after, b="running")


def test_a_survivor_is_adopted_and_gets_the_reboot_that_it_missed(host_with):
    driver = Driver(instance("a"), instance("b"))
    host = host_with(driver)
    host.want(instance("a"), instance("b", reboots=1))
    host.reach(a="running", b="running")
    assert driver.calls == [("stop", "b"), ("start", "b")]


def test_a_survivor_that_no_plan_names_stays_until_it_is_removed(host_with):
    driver = Driver(instance("a"))
    host = host_with(driver)
    host.want(instance("b"), remove=["never-ran"])
    host.reach(a="running", b="running")
    host.want(instance("b"), remove=["a"])
    host.reach(b="running")
    assert driver.calls == [("start", "b"), ("remove", "a")]


def test_a_guest_keeps_its_ring_while_its_hypervisor_does_not_answer(host_with):
    driver = Driver(instance("a"))
    host = host_with(driver)
    host.want(instance("a"))
    host.reach(a="running")
    driver.failing.add(("look", "a"))
    wait_until(host.problems.summary, "the problem")
    assert (host.states(), set(host.rings), driver.calls) == ({"a": "running"}, {"svc-a"}, [])
    driver.failing.clear()
    wait_until(lambda: not host.problems.summary(), "the problem to clear")


def test_only_the_operator_reads_why_a_start_fails(host_with):
    driver = Driver()
    driver.failing.add(("start", "a"))
    host = host_with(driver)
    host.want(instance("a"))
    host.reach(a="failed")
    assert "/secret/path" in host.problems.summary()
    assert host.errors["a"] == "The host could not start the guest. The host keeps trying."
    driver.failing.clear()
    host.reach(a="running")


@pytest.fixture
def server_id():
    server_id = str(uuid.uuid4())
    yield server_id
    FileRing.remove(f"evenwire-{server_id}")


def test_a_nova_servers_ring_is_awaited_followed_and_left_alone(host_with, server_id):
    host, name = host_with(OpenStackDriver()), f"evenwire-{server_id}"
    assert host.want(instance("a", image="openstack", server_id=server_id)) == {"a": "starting"}
    FileRing.create(name, os.geteuid())
    host.reach(a="running")
    first = host.rings["svc-a"]
    FileRing.create(name, os.geteuid())
    wait_until(lambda: host.states() and host.rings.get("svc-a", first) != first, "the new ring")
    FileRing.path_of(name).chmod(0o644)
    host.reach(a="failed")
    assert (host.rings, "not a private file" in host.errors["a"]) == ({}, True)
    host.want()
    host.reach()
    assert FileRing.path_of(name).exists()
