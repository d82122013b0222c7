"""No plan deletes a guest's disk or ends a gated guest unasked. The hosts are simulated."""

import threading
from contextlib import suppress

import httpx
import pytest

from tests.deploy.lab import module
from tests.deploy.test_host_module import GOOD, PACKAGE, SSH
from tests.support.control import Host, Operator, Party, facts, unique
from tests.support.defences import defended
from tests.support.servers import wait_until

INSTANCE = """
variable "image" {}
variable "memory_mb" { default = 64 }
variable "discard" { default = false }

resource "evenwire_service" "it" { name = "shop" }
resource "evenwire_instance" "it" {
  service_id   = evenwire_service.it.id
  image        = var.image
  memory_mb    = var.memory_mb
  discard_disk = var.discard
}
"""
VARIABLES = """
variable "package" {}
variable "machine" { default = "first" }
variable "cpus" { default = [] }
variable "discard" { default = false }
variable "restart" { default = false }
"""
ARGUMENTS = """
package        = var.package
machine_id     = var.machine
hypace_cpus    = var.cpus
discard_disks  = var.discard
restart_guests = var.restart
"""
NEXT_PACKAGE = PACKAGE | {"sha256": "b" * 64}
JOIN = "module.host.evenwire_host.this"


class Fleet:
    """Hosts that offer one image with a disk of 700 MB, and do as they are told."""

    def __init__(self, server):
        self.operator, self.image = Operator(server), unique("image")
        self.tenant = self.operator.tenant()
        self.operator.publish(self.image)
        self.offer = {"image_disk_mb": {self.image: 700}, "disk_mb": 10_000}

    def add(self, name=None, join_token=None):
        server, name = self.operator.server, name or unique("host")
        join = Party(server, join_token or self.operator.post("/v1/join-tokens")["token"])
        made = join.post("/v1/agent/enrol", name=name, facts=facts(self.image, **self.offer))
        host = Host(self.operator, made["token"], made["host_id"], name, self.image)
        threading.Thread(target=self._obey, args=(host,), daemon=True).start()
        wait_until(lambda: self.operator.get(f"/v1/hosts/{host.id}")["online"], "the host")
        return host

    def run(self, **spec):
        service = self.tenant.service()
        made = self.tenant.post("/v1/instances", service_id=service["id"], image=self.image, **spec)
        return made["id"]

    def on(self, host):
        return [each["id"] for each in self.operator.all(f"/v1/hosts/{host.id}/instances")]

    def disk_of(self, instance_id):
        return f"the disk of 700 MB of instance {instance_id}, of tenant {self.tenant.id}"

    def _obey(self, host):
        with suppress(httpx.HTTPError), host.watch() as states:  # It ends with the server.
            for state in states:
                host.obey(state)


@pytest.fixture
def fleet(server):
    return Fleet(server)


def enrolled(tofu, fleet, **arguments):
    """The module's host, which enrols with the token that Terraform gives it."""
    name = unique("host")
    fixed = {key: value for key, value in GOOD.items() if key != "package"}
    options = fixed | {"name": name, "hypervisor": "none"} | arguments
    tofu.write(VARIABLES + module("host", ARGUMENTS, **options))
    tofu.plan(package=PACKAGE)
    tofu.run("apply", "-auto-approve", f"-target={JOIN}")
    return fleet.add(name, tofu.state()[JOIN]["join_token"])


def test_an_instance_keeps_its_disk_until_it_is_told_to_discard_it(tofu, fleet):
    host = fleet.add()
    tofu.env["EVENWIRE_TOKEN"] = fleet.tenant.token
    tofu.write(INSTANCE)
    tofu.apply(image=fleet.image)
    (first,) = fleet.on(host)
    disk = fleet.disk_of(first)
    assert tofu.state()["evenwire_instance.it"]["disk_mb"] == 700

    assert disk in tofu.refused("plan", "-destroy")
    assert disk in tofu.refused("plan", "-replace=evenwire_instance.it")
    assert disk in tofu.refused("plan", "-replace=evenwire_service.it")
    assert disk in tofu.refused("plan", memory_mb=128)
    # The provider is not told that a resource is tainted, so only its deletion can refuse.
    tofu.run("taint", "evenwire_instance.it")
    assert disk in tofu.refused("apply")
    tofu.run("untaint", "evenwire_instance.it")
    assert fleet.on(host) == [first]

    assert disk in tofu.warnings(discard=True)
    assert "1 added, 0 changed, 1 destroyed" in tofu.apply()
    (second,) = fleet.on(host)
    assert fleet.disk_of(second) in tofu.refused("plan", memory_mb=64, discard=False)
    assert fleet.disk_of(second) in tofu.warnings("-destroy", discard=True)
    tofu.destroy()
    assert fleet.on(host) == []


def test_a_host_that_has_not_said_may_hold_a_disk(tofu, fleet):
    fleet.offer = {"capabilities": ["kvm"]}
    host = fleet.add()
    tofu.env["EVENWIRE_TOKEN"] = fleet.tenant.token
    tofu.write(INSTANCE)
    tofu.apply(image=fleet.image)
    assert f"any disk of instance {fleet.on(host)[0]}" in tofu.refused("plan", memory_mb=128)


def test_a_change_under_cloud_init_moves_no_disk_until_it_is_told_to(tofu, fleet):
    host = enrolled(tofu, fleet)
    tofu.apply()
    tofu.run("plan", "-destroy", "-out=while-empty")
    guest = fleet.run()
    spare, disk = fleet.add(), fleet.disk_of(guest)

    assert disk in tofu.refused("apply", "while-empty")
    assert disk in tofu.refused("plan", "-destroy")
    assert disk in tofu.refused("plan", machine="second")
    assert disk in tofu.refused("plan", machine="first", package=NEXT_PACKAGE)
    assert fleet.on(host) == [guest]
    assert not fleet.operator.get(f"/v1/hosts/{host.id}")["cordoned"]

    assert disk in tofu.warnings(discard=True)
    # The whole apply would go on to wait for the new machine.
    tofu.run("apply", "-auto-approve", f"-target={JOIN}")
    assert fleet.on(spare) == [guest]


def test_a_disk_that_can_be_copied_does_not_stop_a_plan(tofu, fleet):
    fleet.offer["capabilities"] = ["disk-copies"]
    host = enrolled(tofu, fleet)
    tofu.apply()
    guest = fleet.run()
    assert fleet.disk_of(guest) in tofu.refused("plan", "-destroy")
    fleet.add()
    assert tofu.warnings("-destroy") == ""
    assert fleet.disk_of(guest) in tofu.warnings(discard=True)
    assert fleet.on(host) == [guest]


def test_a_change_over_ssh_ends_no_guest_until_it_is_told_to(tofu, fleet):
    fleet.offer = defended(fleet.image, "mitigation-domain", image_disk_mb={})
    domain = {"name": unique("domain"), "interval_us": 4000, "instructions_per_second": 10**8}
    fleet.operator.post("/v1/mitigation-domains", **domain)
    enrolled(tofu, fleet, ssh=SSH)
    plain = fleet.run()
    assert tofu.plan(package=NEXT_PACKAGE)[JOIN] == "update"

    gated = fleet.run(mitigation_domain=domain["name"])
    refusal = tofu.refused("plan")
    assert (gated in refusal, plain in refusal) == (True, False)
    assert tofu.plan(package=PACKAGE).get(JOIN) is None
    refusal = tofu.refused("plan", cpus=[1])
    assert ("reboots host" in refusal, gated in refusal, plain in refusal) == (True, True, True)
    assert gated in tofu.warnings(cpus=[], package=NEXT_PACKAGE, restart=True)
