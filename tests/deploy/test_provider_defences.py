"""The timing defences through real OpenTofu, on simulated hosts."""

import json
import threading

import pytest

from tests.support.control import Operator, unique
from tests.support.defences import defended

DEFENDED = """
variable "image" {}
variable "median_timing" { default = true }
variable "power" { default = "running" }

resource "evenwire_tenant" "it" {
  name   = var.image
  quotas = { blur_seconds_per_day = 60 }
}
resource "evenwire_mitigation_domain" "it" {
  name                    = var.image
  interval_us             = 4000
  instructions_per_second = 300000000
}
resource "evenwire_service" "of" {
  for_each  = toset(["gated", "replicated", "floored"])
  tenant_id = evenwire_tenant.it.id
  name      = each.key
}
resource "evenwire_instance" "gated" {
  tenant_id         = evenwire_tenant.it.id
  service_id        = evenwire_service.of["gated"].id
  image             = var.image
  mitigation_domain = evenwire_mitigation_domain.it.name
}
resource "evenwire_instance" "replicated" {
  tenant_id     = evenwire_tenant.it.id
  service_id    = evenwire_service.of["replicated"].id
  image         = var.image
  replicas      = 3
  median_timing = var.median_timing
  power         = var.power
}
resource "evenwire_instance" "floored" {
  tenant_id     = evenwire_tenant.it.id
  service_id    = evenwire_service.of["floored"].id
  image         = var.image
  time_blurring = true
  min_run_us    = 1000
  cleansing     = "optimistic"
}
"""
ALL = ("mitigation-domain", "median-timing", "time-blurring", "minimum-run-time", "cleansing")


@pytest.fixture
def image(server):
    """An image on which three hosts enforce everything, and do as they are told."""
    image, done = unique("image"), threading.Event()
    offer = defended(image, *ALL, min_run_us=1000, replica_endpoint="192.0.2.1:4791")
    hosts = [Operator(server).host(image, **offer) for _ in range(3)]

    def obey():
        while not done.wait(0.2):
            for host in hosts:
                host.obey(host.state())

    thread = threading.Thread(target=obey)
    thread.start()
    yield image
    done.set()
    thread.join()


def values(tofu, address, *names):
    state = tofu.state()[f"evenwire_{address}"]
    return [state[name] for name in names]


def test_defences_are_chosen_shown_and_kept_through_an_upgrade(tofu, image):
    tofu.write(DEFENDED)
    tofu.apply(image=image)
    bound, shown = "leak_bound_bits_per_second", "timing_defences"
    speed = "enforced_instructions_per_second"
    assert values(tofu, "mitigation_domain.it", speed, bound) == [250_000_000, 250]
    assert values(tofu, "instance.gated", shown, bound) == [["mitigation-domain"], 250]
    assert values(tofu, "instance.floored", shown, "median_timing") == [[*ALL[2:]], False]
    replicated = ("instance.replicated", shown, "median_timing", "live_replicas")
    assert values(tofu, *replicated) == [["median-timing"], True, 3]
    assert tofu.plan() == {}

    # The control plane used to choose median timing by itself. Such an instance keeps it.
    assert tofu.plan(median_timing=None) == {}

    assert tofu.plan(power="stopped") == {"evenwire_instance.replicated": "update"}
    tofu.run("apply", "saved")
    assert values(tofu, *replicated) == [[], True, 0]

    # A state that lacks the attributes replaces no guest, even with no refresh to fill them in.
    file = tofu.folder / "terraform.tfstate"
    state = json.loads(file.read_text())
    [gated] = [each["instances"][0] for each in state["resources"] if each["name"] == "gated"]
    later = ("median_timing", "time_blurring", "min_run_us", "cleansing", "discard_disk", "disk_mb")
    for name in (*later, "emulated", "protection_limits", bound):
        del gated["attributes"][name]
    file.write_text(json.dumps(state))
    assert "0 to add, 1 to change, 0 to destroy" in tofu.run("plan", "-no-color", "-refresh=false")
    assert tofu.plan() == {}
    tofu.destroy()
