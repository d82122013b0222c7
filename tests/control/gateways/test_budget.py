"""The day's budget, as several gateways spend it and the tenant sees it."""

import re
from datetime import timedelta

import pytest

from evenwire_control.core import clock
from evenwire_control.gateways import readers, spending, sync
from evenwire_control.gateways.protocol import SyncRequest
from tests.support.control import Gateway, refusal

MB = 1 << 20


@pytest.fixture
def service(tenant):
    return tenant.service(public=True, daily_budget_mb=10)


def gauges(operator):
    found = re.findall(r"^evenwire_services_(\w+) (.*)$", operator.http.get("/metrics").text, re.M)
    return {name: float(value) for name, value in found}


def test_the_tenant_sees_the_budget_near_and_then_spent(operator, tenant, service, gateway):
    path, other = f"/v1/services/{service['id']}", Gateway(operator)

    def spend(here, there):
        """Report for tomorrow too, in case the day turns during the test."""
        for day in (clock.today(), clock.today() + timedelta(days=1)):
            gateway.sync({service["id"]: here}, day)
            other.sync({service["id"]: there}, day)
        seen = tenant.get(f"{path}/readers")
        assert (seen["spent_bytes"], seen["budget_bytes"]) == (here + there, 10 * MB)
        assert tenant.get(path)["readers"] == tenant.all("/v1/services")[0]["readers"]
        assert tenant.get(path)["readers"] == seen["state"]
        return seen["state"]

    assert spend(4 * MB, 4 * MB - 1) == "open"
    before = gauges(operator)
    assert spend(4 * MB, 4 * MB) == "near_budget"
    assert gauges(operator) == before | {"near_budget": before["near_budget"] + 1}
    assert spend(6 * MB, 4 * MB) == "budget_spent"
    assert gauges(operator) == before | {"budget_spent": before["budget_spent"] + 1}
    assert tenant.patch(path, daily_budget_mb=100)["readers"] == "open"
    assert gateway.route(service)["public"]["daily_bytes"] == 100 * MB


def test_a_gateway_hears_only_what_others_spent_and_counts_never_fall(operator, service, gateway):
    other, day, name = Gateway(operator), clock.today(), service["id"]
    for count in (700, 700, 300):
        assert name not in other.sync({name: count, "svc_unknown": 5}, day)["spent_elsewhere"]
    elsewhere = gateway.sync({name: 50}, day)["spent_elsewhere"]
    assert (elsewhere[name], "svc_unknown" in elsewhere) == (700, False)
    assert other.sync({}, day)["spent_elsewhere"][name] == 50
    assert name not in other.sync({}, day + timedelta(days=1))["spent_elsewhere"]


def test_a_gateway_with_a_wrong_clock_gets_routes_but_spends_nothing(tenant, service, gateway):
    wrong = clock.today() + timedelta(days=5)
    answer = gateway.sync({service["id"]: 10 * MB}, wrong)
    assert answer["day"] != wrong.isoformat()
    assert service["id"] in [each["id"] for each in answer["services"]]
    assert tenant.get(f"/v1/services/{service['id']}/readers")["spent_bytes"] == 0


def test_a_new_day_has_a_new_budget_and_old_days_are_forgotten(plane, service, monkeypatch):
    day = clock.today()

    def look(days_later):
        monkeypatch.setattr(clock, "today", lambda: day + timedelta(days=days_later))
        with plane.write() as scope:
            spending.forget_old(scope)
            state = readers.of_service(scope, service["id"]).state
            return state, spending.elsewhere(scope, day, "another").get(service["id"])

    sync.answer(plane, SyncRequest(gateway="one", day=day, spent={service["id"]: 10 * MB}))
    assert look(0) == ("budget_spent", 10 * MB)
    assert look(1) == ("open", 10 * MB)
    assert look(2) == ("open", None)


@pytest.mark.parametrize("count", [-1, 2**53, "many"])
def test_a_count_that_is_no_count_is_refused(service, gateway, count):
    body = {"gateway": "g", "day": clock.today().isoformat(), "spent": {service["id"]: count}}
    assert refusal(gateway.http.post("/v1/gateway/sync", json=body)) == (422, "invalid")
