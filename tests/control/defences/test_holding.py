"""What a tenant is told of a defence that is not holding, and which cores placement gives out."""

import pytest

from evenwire_control.core import clock
from evenwire_control.defences import kinds, pace
from tests.control.defences.test_defences import ALL_THREE, FLOORED, cause, new_domain, request
from tests.support.control import facts, ok, unique
from tests.support.defences import PACE, defended


def report(host, *lapses):
    state = host.state()
    listed = [{"defence": defence, "cause": why} for defence, why in lapses]
    guests = [
        {"id": each["id"], "state": "running", "lapses": listed} for each in state["instances"]
    ]
    services = [{"id": each["id"]} for each in state["services"]]
    status = {"generation": state["generation"], "services": services, "instances": guests}
    return host.http.put("/v1/agent/status", json=status)


def test_a_lapse_shows_with_its_cause_and_nothing_of_the_host(operator, tenant):
    image = unique("image")
    host = operator.host(image, **defended(image, *FLOORED, min_run_us=1000))
    service = tenant.service(mode="constant")
    made = tenant.post("/v1/instances", service_id=service["id"], image=image, **ALL_THREE)
    path = f"/v1/instances/{made['id']}"
    ok(report(host, ("minimum-run-time", "crowded-core"), ("median-timing", "lost-replica")))
    shown = tenant.get(path)
    assert (shown["state"], shown["timing_defences"]) == ("running", ["time-blurring"])
    assert [(each["defence"], each["cause"]) for each in shown["defence_lapses"]] == [
        ("minimum-run-time", "crowded-core"),
        ("cleansing", "crowded-core"),
    ]
    assert shown["error"].startswith("The defence minimum-run-time is not holding: other work")
    assert report(host, ("minimum-run-time", f"tenant {tenant.id} is busy")).status_code == 422

    ok(report(host))
    shown = tenant.get(path)
    assert (shown["timing_defences"], shown["defence_lapses"]) == ([*FLOORED], [])
    assert shown["error"] is None


@pytest.mark.parametrize(
    ("offered", "floor_us", "withdrawn"),
    [
        (["minimum-run-time", "cleansing"], 1000, ["time-blurring"]),
        (["time-blurring", "minimum-run-time"], 1000, ["cleansing"]),
        (FLOORED, 500, ["minimum-run-time", "cleansing"]),
    ],
)
def test_a_defence_that_its_host_stops_offering_shows_as_withdrawn(
    operator, tenant, offered, floor_us, withdrawn
):
    def offer(defences, min_run_us):
        offers = defended(image, *defences, min_run_us=min_run_us)
        ok(host.http.put("/v1/agent/facts", json=facts(image, **offers)))
        return tenant.get(f"/v1/instances/{made['id']}")

    image = unique("image")
    host = operator.host(image, **defended(image, *FLOORED, min_run_us=1000))
    service = tenant.service(mode="constant")
    made = tenant.post("/v1/instances", service_id=service["id"], image=image, **ALL_THREE)
    ok(report(host))
    shown = offer(offered, floor_us)
    assert shown["timing_defences"] == [each for each in FLOORED if each not in withdrawn]
    lapses = [(each["defence"], each["cause"]) for each in shown["defence_lapses"]]
    assert lapses == [(each, "withdrawn") for each in withdrawn]
    assert offer(FLOORED, 1000)["timing_defences"] == [*FLOORED]


@pytest.mark.parametrize(
    ("measured", "said"),
    [
        (None, "none has measured its speed"),
        (PACE | {"overhead_us": 20_000}, "cannot keep an interval of 10,000 µs"),
        (PACE | {"instructions_per_second": 10**8}, "keeps at most"),
    ],
)
def test_a_domain_goes_only_to_a_host_that_has_measured_its_speed(operator, tenant, measured, said):
    image, domain = unique("image"), new_domain(operator, interval_us=10_000)["name"]
    slow = operator.host(image, **defended(image, "mitigation-domain", domain_pace=measured))
    refused = cause(request(tenant, image, mitigation_domain=domain), 409, "no_host_fits")
    assert said in refused
    assert slow.name not in refused
    fast = operator.host(image, **defended(image, "mitigation-domain"))
    ok(request(tenant, image, mitigation_domain=domain))
    assert [len(host.state()["instances"]) for host in (slow, fast)] == [0, 1]


@pytest.mark.parametrize("measured", [2_100_000, 3_900_000, 4_000_000, 10**8])
def test_the_speed_that_a_refusal_names_is_one_that_fits(measured):
    named = int(pace.unkept(10_000, 10**9, measured, 0).split()[3].replace(",", ""))
    assert named >= kinds.LOWEST_SPEED
    assert pace.unkept(10_000, named, measured, 0) is None


@pytest.mark.parametrize("defence", ["mitigation-domain", "minimum-run-time"])
def test_a_core_is_free_only_once_its_guest_has_gone(operator, tenant, defence):
    image = unique("image")
    limits = {"domain_pace": PACE | {"cores": 2}, "min_run_us": 1000, "min_run_guests": 2}
    host = operator.host(image, **defended(image, defence, **limits))
    wish = {"min_run_us": 1000}
    if defence == "mitigation-domain":
        wish = {"mitigation_domain": new_domain(operator)["name"]}
    ok(request(tenant, image))
    first, _ = (ok(request(tenant, image, **wish)) for _ in range(2))
    tenant.delete(f"/v1/instances/{first['id']}")
    assert "a core" in cause(request(tenant, image, **wish), 409, "no_host_fits")
    host.obey(host.state())
    ok(request(tenant, image, **wish))


def hour_ago(hours):
    return (clock.hour_of(clock.now()) - hours * clock.HOUR).isoformat()


def test_the_ledger_bounds_what_missed_deadlines_told(operator, tenant, host):
    service = tenant.service()
    tenant.post("/v1/instances", service_id=service["id"], image=host.image)
    counted = {hour_ago(2): (1000, 0), hour_ago(1): (1000, 110)}
    host.meter(
        service,
        {hour: {"gate_intervals": n, "missed_deadlines": m} for hour, (n, m) in counted.items()},
    )
    hours = tenant.get(f"/v1/services/{service['id']}/ledger")["hours"]
    assert [hour["leaked_bits"] for hour in hours] == [0, 500]
