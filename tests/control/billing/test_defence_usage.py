"""The defences' counters reach the ledger and the reports, and change nothing else in them."""

import csv
import io

import pytest

from tests.support.control import traffic

EVENTS = {
    "gate_intervals": 3_600_000,
    "missed_deadlines": 7,
    "diverged_replicas": 1,
    "lost_replicas": 2,
    "short_runs": 3,
}
TIMES = {"gated_ms": 3_600_000, "replica_ms": 10_800_000, "blurred_ms": 40, "min_run_ms": 500}


def at(hour, day=1):
    return f"2024-04-{day:02}T{hour:02}:00:00Z"


@pytest.fixture
def service(tenant, host):
    return tenant.run(host)[0]


def count(host, service, hour, counters=EVENTS | TIMES):
    record = {"service_id": service["id"], "meter": "agent", "hour": hour, "counters": counters}
    host.post("/v1/agent/usage", records=[record])


def test_they_are_counted_once_for_their_own_tenant(operator, tenant, host, service):
    for counters in (EVENTS | TIMES, {"missed_deadlines": 2, "blurred_ms": 1}, EVENTS | TIMES):
        count(host, service, at(0), counters)
    span = {"start": at(0), "end": at(1)}
    ledger = tenant.get(f"/v1/services/{service['id']}/ledger", **span)
    [of_host] = operator.get(f"/v1/hosts/{host.id}/ledger", **span)["hours"]
    assert [hour.items() >= EVENTS.items() for hour in (*ledger["hours"], of_host)] == [True] * 2
    assert ledger["days"] == []

    [row] = tenant.all("/v1/usage")
    assert row.items() >= TIMES.items()
    shown = [row[name] for name in ("payload_held_back", "payload_bytes_out", "overhead_ratio")]
    assert shown == [False, 0, None]
    header, line = csv.reader(io.StringIO(tenant.http.get("/v1/usage.csv").text))
    assert header[20:25] == ["predicted_overhead", *TIMES]
    assert [*map(int, line[21:25])] == [*TIMES.values()]
    assert operator.tenant().all("/v1/usage") == []


def test_they_leave_held_back_payload_and_ratios_as_they_were(operator, host):
    def reports(defended):
        tenant, seen = operator.tenant(), []
        service, _ = tenant.run(host)
        for hour, exchanges in enumerate((400, 700, 5)):
            host.meter(service, {at(hour): traffic(exchanges, 99 * exchanges)}, at(hour + 1))
            for each in range(hour + 1) if defended else ():
                count(host, service, at(each), {"gated_ms": hour + 1, "gate_intervals": hour})
            seen += tenant.all("/v1/usage") + tenant.all("/v1/usage", period="day")
        assert seen[-1]["gated_ms"] == (9 if defended else 0)
        names = ("tenant_id", "tenant_name", "service_id", "service_name")
        return [row | dict.fromkeys((*names, *TIMES)) for row in seen]

    plain = reports(defended=False)
    assert reports(defended=True) == plain
    assert {row["payload_held_back"] for row in plain} == {True, False}
