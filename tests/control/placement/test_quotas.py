"""What one tenant may take of the fleet, and what it gets only by asking."""

import pytest

from tests.support.control import ok, refusal, unique
from tests.support.defences import replica_host


def start(tenant, image, **wish):
    wish |= {"service_id": tenant.service(memory_mb=100)["id"], "image": image}
    return tenant.http.post("/v1/instances", json=wish)


def disk_host(operator, image, disk_mb):
    return operator.host(image, image_disk_mb={image: 1000}, disk_mb=disk_mb)


@pytest.mark.parametrize("wish", [{"cpus": 33}, {"memory_mb": 65_536}])
def test_by_default_a_tenant_cannot_take_a_whole_large_host(operator, tenant, wish):
    host = operator.host(cpus=256, memory_mb=1 << 20)
    assert refusal(start(tenant, host.image, **wish)) == (403, "quota_exceeded")


@pytest.mark.parametrize(("quota", "each"), [("cpus", 2), ("memory_mb", 300), ("disk_mb", 1000)])
def test_every_replica_counts_until_its_instance_is_deleted(operator, quota, each):
    image, size = unique("image"), {"cpus": 2, "memory_mb": 200}
    for _ in range(3):
        disk_host(operator, image, 10**6)
    tenant = operator.tenant(**{quota: 4 * each})
    first = ok(start(tenant, image, replicas=3, **size))
    ok(start(tenant, image, **size))
    answer = start(tenant, image, **size)
    assert refusal(answer) == (403, "quota_exceeded")
    assert f"{quota} to {5 * each:,}" in answer.text
    tenant.delete(f"/v1/instances/{first['id']}")
    ok(start(tenant, image, **size))


def test_a_services_buffers_cannot_outgrow_the_quota_but_can_shrink(operator, host):
    tenant = operator.tenant(memory_mb=400)
    path = f"/v1/services/{ok(start(tenant, host.image))['service_id']}"
    assert refusal(tenant.http.patch(path, json={"memory_mb": 145})) == (403, "quota_exceeded")
    operator.patch(f"/v1/tenants/{tenant.id}", quotas={"memory_mb": 1})
    assert tenant.patch(path, memory_mb=50)["memory_mb"] == 50


def test_placement_counts_a_hosts_disk(operator, tenant):
    host = disk_host(operator, unique("image"), 2500)
    assert [ok(start(tenant, host.image))["disk_mb"] for _ in range(2)] == [1000, 1000]
    assert "room for 1,000 MB of disk" in start(tenant, host.image).text
    assert operator.all("/v1/loads", host_id=host.id)[0]["disk_mb"] == 2000


def test_a_network_needs_a_grant_and_a_host_that_filters_it(operator, tenant):
    image = operator.host(capabilities=["network"]).image
    answer = start(tenant, image, network=True)
    assert (refusal(answer), "operator's grant" in answer.text) == ((403, "quota_exceeded"), True)
    operator.patch(f"/v1/tenants/{tenant.id}", quotas={"networked_instances": 1})
    assert "filtered network" in start(tenant, image, network=True).text
    operator.host(image, capabilities=["network", "filtered-network"])
    assert ok(start(tenant, image, network=True))["protection"] == "unprotected"
    assert refusal(start(tenant, image, network=True)) == (403, "quota_exceeded")


@pytest.mark.parametrize("names_its_images", [True, False])
def test_an_emulating_host_gets_only_guests_that_ask_for_it(operator, tenant, names_its_images):
    image = unique("image")
    emulated = [image] if names_its_images else None
    host = operator.host(image, capabilities=["qemu"], emulated_images=emulated)
    assert "software emulation" in start(tenant, image).text
    assert ok(start(tenant, image, requires=["qemu"]))["emulated"]
    assert [each["allow_emulation"] for each in host.state()["instances"]] == [True]


def test_a_process_guest_on_an_emulating_host_need_not_ask(operator, tenant):
    host = operator.host(capabilities=["qemu"], emulated_images=[])
    assert not ok(start(tenant, host.image))["emulated"]
    assert [each["allow_emulation"] for each in host.state()["instances"]] == [False]


def test_replicas_are_not_gated_unless_they_ask(operator, tenant):
    image = unique("image")
    for number in range(3):
        replica_host(operator, image, number)
    clash = start(tenant, image, replicas=3, median_timing=True, requires=["kvm"])
    assert (refusal(clash), "not on kvm" in clash.text) == ((422, "invalid"), True)
    plain = ok(start(tenant, image, replicas=3))
    assert (plain["median_timing"], plain["emulated"]) == (False, False)
