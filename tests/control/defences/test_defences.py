"""Which timing defences an instance may choose, where it then goes, and what it shows."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenwire_control.defences.kinds import enforced_speed
from tests.support.control import facts, ok, refusal, unique
from tests.support.defences import defended, replica_host

FLOORED = ("time-blurring", "minimum-run-time", "cleansing")
ALL_THREE = {"time_blurring": True, "min_run_us": 1000, "cleansing": "delayed"}


def request(tenant, image, **spec):
    body = {"service_id": tenant.service()["id"], "image": image, **spec}
    return tenant.http.post("/v1/instances", json=body)


def cause(answer, status, code):
    assert refusal(answer) == (status, code)
    return answer.json()["detail"]


def new_domain(operator, **changes):
    timing = {"interval_us": 1000, "instructions_per_second": 10**9} | changes
    return operator.post("/v1/mitigation-domains", name=unique("domain"), **timing)


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"cleansing": "delayed"}, "cleansing needs min_run_us"),
        ({"min_run_us": 99}, "min_run_us"),
        ({"min_run_us": 500_001}, "min_run_us"),
        ({"median_timing": True}, "3 or 5 replicas"),
        ({"median_timing": True, "replicas": 3, "cpus": 2}, "cpus must be 1"),
        ({"median_timing": True, "replicas": 3, "time_blurring": True}, "drop time-blurring"),
        ({"mitigation_domain": "any", "cpus": 2}, "cpus must be 1"),
        ({"mitigation_domain": "any", "min_run_us": 100}, "drop minimum-run-time"),
        ({"mitigation_domain": "any", "median_timing": True, "replicas": 3}, "drop median-timing"),
    ],
)
def test_choices_that_clash_are_refused(tenant, spec, said):
    assert said in cause(request(tenant, "any", **spec), 422, "invalid")


@pytest.mark.parametrize(
    ("timing", "said"),
    [
        ({"interval_us": 249}, "under 250 µs"),
        ({"interval_us": 1_000_001}, "over 1,000,000 µs"),
        ({"instructions_per_second": 999_999}, "under 1,000,000 instructions"),
    ],
)
def test_a_domain_that_no_host_could_keep_exists_but_is_not_chosen(operator, tenant, timing, said):
    name = new_domain(operator, **timing)["name"]
    assert said in cause(request(tenant, "any", mitigation_domain=name), 422, "invalid")


def test_a_tenant_chooses_a_domain_and_sees_its_bound(operator, tenant):
    domain = new_domain(operator, interval_us=250, instructions_per_second=10**6)
    assert domain["enforced_instructions_per_second"] == 976_562
    assert domain in tenant.all("/v1/mitigation-domains")
    assert tenant.get(f"/v1/mitigation-domains/{domain['id']}") == domain
    image = unique("image")
    operator.publish(image)
    host = operator.host(**defended(image, "mitigation-domain"))
    made = ok(request(tenant, image, mitigation_domain=domain["name"]))
    assert made["leak_bound_bits_per_second"] == domain["leak_bound_bits_per_second"] == 4000
    host.obey(host.state())
    assert tenant.all("/v1/instances")[0]["timing_defences"] == ["mitigation-domain"]


@given(st.integers(1, 10**12))
def test_a_speed_is_rounded_down_to_the_next_that_a_host_can_keep(wanted):
    shift = next(k for k in range(31) if wanted * 2**k >= 10**9)
    assert enforced_speed(wanted) == 10**9 // 2**shift


def test_an_image_may_be_on_offer_only_under_a_defence(operator, tenant):
    image = unique("image")
    operator.publish(image)
    host = operator.host(**defended(image, "time-blurring"))
    assert {image, host.image} <= {each["name"] for each in tenant.all("/v1/images")}
    assert "with no timing defence" in cause(request(tenant, image), 409, "no_host_fits")
    answer = request(tenant, host.image, time_blurring=True)
    assert f"time-blurring on the image {host.image}" in cause(answer, 409, "no_host_fits")
    assert ok(request(tenant, image, time_blurring=True))["time_blurring"]


def test_one_host_must_enforce_all_that_is_chosen(operator, tenant):
    image = unique("image")
    operator.host(image, **defended(image, *FLOORED[1:], min_run_us=1000))
    for defences, floor, lacking in [
        (FLOORED[:1], 1000, "minimum-run-time"),
        (FLOORED[:2], 1000, "cleansing"),
        (FLOORED, 999, "minimum run time of 1,000 µs"),
    ]:
        host = operator.host(image, **defended(image, *defences, min_run_us=floor))
        said = cause(request(tenant, image, **ALL_THREE), 409, "no_host_fits")
        assert lacking in said
        assert host.name not in said
    able = operator.host(image, **defended(image, *FLOORED, min_run_us=5000))
    ok(request(tenant, image, **ALL_THREE))
    [told] = able.state()["instances"]
    expected = {"tenant_id": tenant.id, "min_run_us": 1000, "cleansing": "delayed"}
    assert told == told | expected | {"blur_ms_per_day": 3_600_000, "replica_set": None}

    stuck = operator.post(f"/v1/hosts/{able.id}/drain")["stuck"]
    assert "minimum run time of 1,000 µs" in stuck[0]["reason"]


def test_a_defence_is_in_force_only_while_its_guest_runs_and_its_host_keeps_it(operator, tenant):
    image = unique("image")
    host = operator.host(image, **defended(image, *FLOORED, min_run_us=1000))
    path = f"/v1/instances/{ok(request(tenant, image, **ALL_THREE))['id']}"
    assert tenant.get(path)["timing_defences"] == []
    host.obey(host.state())
    assert tenant.get(path)["timing_defences"] == [*FLOORED]
    weaker = facts(image, **defended(image, *FLOORED[:2], min_run_us=500))
    ok(host.http.put("/v1/agent/facts", json=weaker))
    assert tenant.get(path)["timing_defences"] == ["time-blurring"]
    tenant.patch(path, power="stopped")
    host.obey(host.state())
    assert tenant.get(path)["timing_defences"] == []


@pytest.mark.parametrize(
    ("offering", "spec", "runs"),
    [
        (3, {}, False),
        (3, {"median_timing": True}, True),
        (3, {"median_timing": False}, False),
        (3, {"cpus": 2}, False),
        (3, {"replicas": 1}, False),
        (2, {}, False),
    ],
)
def test_replicas_run_only_when_asked_to(operator, tenant, offering, spec, runs):
    image = unique("image")
    hosts = [replica_host(operator, image, number) for number in range(offering)]
    # It names the defence, but no other host could reach its replica.
    hosts.append(operator.host(image, **defended(image, "median-timing")))
    made = ok(request(tenant, image, **({"replicas": 3} | spec)))
    assert (made["median_timing"], made["live_replicas"]) == (runs, 0 if runs else None)
    assert sum(len(host.state()["instances"]) for host in hosts) == (3 if runs else 1)


def test_another_defence_leaves_replicas_holding_room(operator, tenant):
    image = unique("image")
    offer = defended(image, "median-timing", "time-blurring", replica_endpoint="192.0.2.1:4791")
    for _ in range(3):
        operator.host(image, **offer)
    assert not ok(request(tenant, image, replicas=3, time_blurring=True))["median_timing"]


def test_median_timing_never_falls_back_for_want_of_free_hosts(operator, tenant):
    image = unique("image")
    for number in range(2):
        replica_host(operator, image, number)
        operator.host(image)
    answer = request(tenant, image, replicas=3, median_timing=True)
    assert "Fewer than 3 hosts can also enforce median-timing" in cause(answer, 409, "no_host_fits")

    third = replica_host(operator, image, 2)
    operator.patch(f"/v1/hosts/{third.id}", cordoned=True)
    answer = request(tenant, image, replicas=3, median_timing=True)
    assert "median-timing" in cause(answer, 409, "no_host_fits")


def test_the_replicas_of_an_openstack_service_only_hold_room(operator):
    project = unique("project")
    tenant = operator.tenant()
    operator.patch(f"/v1/tenants/{tenant.id}", keystone_project_id=project)
    offer = {"capabilities": ["openstack"], "defences": {"median-timing": ["openstack"]}}
    hosts = [operator.host(**offer, replica_endpoint="192.0.2.1:4791") for _ in range(3)]
    wish = {"project_id": project, "service_id": tenant.service()["id"], "replicas": 3}
    wish["hosts"] = [host.name for host in hosts]
    ok(operator.http.put(f"/v1/reservations/{unique('server')}", json=wish))
    assert [each["median_timing"] for each in tenant.all("/v1/instances")] == [False]
