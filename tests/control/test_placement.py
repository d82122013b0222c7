"""Where single instances go."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.control import PROBE, refusal, unique


def request_instance(tenant, image, service=None, **spec):
    body = {"service_id": (service or tenant.service())["id"], "image": image, **spec}
    return tenant.http.post("/v1/instances", json=body)


def guests(operator, host):
    return len(operator.all(f"/v1/hosts/{host.id}/instances"))


@pytest.mark.parametrize(
    ("capacity", "spec", "cause"),
    [
        ({"images": ["other"]}, {}, "image"),
        ({"cpus": 1}, {"cpus": 2}, "2 CPUs"),
        ({"memory_mb": 767}, {}, "768 MB"),
        ({"cells_per_second": 999}, {}, "1,000 reserved cells"),
        ({}, {"require_masked": True}, "masked"),
    ],
)
def test_a_refusal_names_the_constraint_and_no_host(operator, tenant, capacity, spec, cause):
    host = operator.host(**capacity)
    answer = request_instance(tenant, host.image, **spec)
    assert refusal(answer) == (409, "no_host_fits")
    assert cause in answer.json()["detail"]
    assert host.name not in answer.text


def test_concurrent_requests_fill_hosts_exactly(operator, tenant):
    image = unique("image")
    hosts = [operator.host(image, cpus=cpus) for cpus in (2, 3, 4)]
    tenants = [operator.tenant() for _ in range(12)]
    with ThreadPoolExecutor(12) as pool:
        answers = [*pool.map(lambda one: request_instance(one, image).status_code, tenants)]
    assert sorted(answers) == [201] * 9 + [409] * 3
    assert [guests(operator, host) for host in hosts] == [2, 3, 4]
    assert {"name": image} in tenant.all("/v1/images", limit=7)


def test_instances_spread_and_avoid_a_cordoned_host(operator, tenant):
    image = unique("image")
    hosts = [operator.host(image) for _ in range(3)]
    operator.patch(f"/v1/hosts/{hosts[0].id}", cordoned=True)
    for _ in range(4):
        request_instance(tenant, image)
    assert [guests(operator, host) for host in hosts] == [0, 2, 2]
    assert refusal(operator.http.delete(f"/v1/hosts/{hosts[1].id}")) == (409, "in_use")


def test_a_service_cannot_outgrow_its_host_or_run_twice(operator, tenant):
    host = operator.host(cells_per_second=1500, probe=PROBE | {"grade": "masked"})
    service = tenant.service()
    assert request_instance(tenant, host.image, service, require_masked=True).status_code == 201
    assert refusal(request_instance(tenant, host.image, service)) == (409, "in_use")
    path = f"/v1/services/{service['id']}"
    assert refusal(tenant.http.patch(path, json={"share": 1501})) == (409, "no_host_fits")
    assert tenant.patch(path, share=1500)["share"] == 1500


def test_a_mitigation_domain_needs_a_host_that_can_enforce_it(operator, tenant, host):
    timing = {"interval_us": 1000, "instructions_per_second": 10**9}
    domain = operator.post("/v1/mitigation-domains", name=unique("domain"), **timing)
    wish = {"mitigation_domain": domain["name"]}
    assert refusal(request_instance(tenant, host.image, **wish)) == (409, "no_host_fits")
    able = operator.host(host.image, capabilities=["mitigation-domain"])
    request_instance(tenant, host.image, **wish)
    assert able.state()["instances"][0]["mitigation_domain"] == timing
    assert refusal(operator.http.delete(f"/v1/mitigation-domains/{domain['id']}")) == (
        409,
        "in_use",
    )
