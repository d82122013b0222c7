"""Usage: counted once, held back as rule 13 says, and frozen when a month closes."""

import csv
import io
import itertools
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenwire_control.billing.hold_back import spread
from evenwire_control.core import clock
from evenwire_control.fleet import models
from tests.support.control import Party, refusal, traffic

KINDS = ("payload", "padding", "held_back", "resent", "protocol")


def at(hour, day=1):
    return f"2024-03-{day:02}T{hour:02}:00:00Z"


@pytest.fixture
def service(tenant, host):
    return tenant.run(host)[0]


def column(rows, name):
    return [row[name] for row in rows]


def every_report(tenant, service):
    """Ask for the first hours' usage in every way there is, and drop what names the service."""
    spans = itertools.combinations(map(at, range(4)), 2)
    ways = itertools.product(spans, [("hour", "service"), ("day", "tenant")])
    rows = [
        row
        for (start, end), (period, by) in ways
        for row in tenant.all("/v1/usage", start=start, end=end, period=period, by=by)
    ]
    ledger = tenant.get(f"/v1/services/{service['id']}/ledger", start=at(0), end=at(5))
    names = dict.fromkeys(("tenant_id", "tenant_name", "service_id", "service_name"))
    return [row | names for row in rows], ledger


def test_a_report_counts_once_however_it_is_repeated(tenant, host, service):
    with ThreadPoolExecutor(6) as pool:
        for exchanges in (3, 5, 5, 1, 5, 4):
            pool.submit(host.meter, service, {at(0): traffic(exchanges, 100 * exchanges)})
    restarted = {
        "service_id": service["id"],
        "meter": "m2",
        "hour": at(0),
        "counters": traffic(2, 9),
    }
    assert host.post("/v1/agent/usage", records=[restarted] * 2)["accepted"] == 2
    [row] = tenant.all("/v1/usage")
    assert (row["exchanges"], row["wire_bytes_out"]) == (7, 7 * 12_320)


def test_a_host_cannot_bill_a_service_that_it_never_ran(operator, tenant, service):
    receipt = operator.host().meter(service, {at(0): traffic(1, 1)})
    assert receipt == {"accepted": 0, "unknown_services": [service["id"]]}
    assert tenant.all("/v1/usage") == []


def test_payload_waits_for_enough_exchanges_and_for_the_hours_end(tenant, host, service):
    host.meter(service, {at(0): traffic(999, 999_000)}, complete_before=at(1))
    host.meter(service, {at(1): traffic(1, 7777)}, complete_before=at(1))
    for row in tenant.all("/v1/usage"):
        assert row["payload_held_back"]
        assert [row["payload_bytes_out"], row["padding_bytes_in"], row["overhead_ratio"]] == [
            None
        ] * 3

    host.meter(service, {at(1): traffic(1, 7777), at(2): traffic(1, 42)}, complete_before=at(3))
    rows = tenant.all("/v1/usage")
    assert column(rows, "payload_bytes_out") == [1_005_770, 1007, None]
    [day] = tenant.all("/v1/usage", period="day")
    assert (day["payload_bytes_out"], day["held_back_bytes_out"]) == (1_006_777, 11_840)
    assert day["overhead_ratio"] == pytest.approx(13_552_000 / 1_106_777 - 1)
    for row, way in itertools.product([*rows, day], ("out", "in")):
        assert row[f"wire_bytes_{way}"] == sum(row[f"{kind}_bytes_{way}"] or 0 for kind in KINDS)


def test_the_running_hour_is_held_back_whatever_the_host_claims(tenant, host, service):
    coming = clock.hour_of(clock.now()) + clock.HOUR
    host.meter(service, {coming.isoformat(): traffic(5000, 1)}, (coming + clock.HOUR).isoformat())
    assert column(tenant.all("/v1/usage"), "payload_bytes_out") == [None]


def test_no_report_depends_on_more_than_a_blocks_total(operator, host):
    def reports(lone_payload, held_payload, late_payload):
        tenant = operator.tenant()
        service, _ = tenant.run(host)
        seen = []
        for hours, complete_before in [
            ({at(0): traffic(1, lone_payload)}, at(1)),
            ({at(1): traffic(999, 500_000 - lone_payload), at(2): traffic(3, held_payload)}, at(3)),
            ({at(0): traffic(2, lone_payload + late_payload)}, at(3)),
        ]:
            host.meter(service, hours, complete_before)
            seen.append(every_report(tenant, service))
        return seen

    one = reports(10, 20, 30)
    assert one == reports(11_000, 30_000, 9000)
    assert any(row["payload_bytes_out"] for row in one[-1][0])


@given(st.lists(st.integers(0, 10**15), min_size=1), st.fractions(0, 1))
def test_a_spread_adds_up_and_fits_each_hour(rooms, fraction):
    total = int(sum(rooms) * fraction)
    shares = spread(total, rooms)
    assert sum(shares) == total
    assert all(0 <= share <= room for share, room in zip(shares, rooms, strict=True))


def test_reports_group_page_and_outlive_their_service(server, operator, tenant, host):
    schedule_set = tenant.schedule_set()
    pairs = [tenant.run(host, schedule_set_id=schedule_set["id"]) for _ in range(2)]
    for service, instance in pairs:
        host.meter(service, {at(23): traffic(1, 5), at(0, day=2): traffic(2, 5)})
        tenant.delete(f"/v1/instances/{instance['id']}")
        tenant.delete(f"/v1/services/{service['id']}")
    host.meter(service, {at(1, day=2): traffic(4, 5)})

    rows = tenant.all("/v1/usage", limit=2)
    assert column(rows, "exchanges") == [1, 1, 2, 2, 4]
    assert column(rows, "service_name")[:2] == [service["name"] for service, _ in pairs]
    assert rows[0]["predicted_overhead"] == pytest.approx(
        schedule_set["predicted_overhead"], abs=1e-6
    )
    assert column(tenant.all("/v1/usage", period="day", by="tenant", limit=1), "exchanges") == [
        2,
        8,
    ]
    assert column(tenant.all("/v1/usage", period="month"), "exchanges") == [3, 7]
    exported = [*csv.DictReader(io.StringIO(tenant.http.get("/v1/usage.csv").text))]
    assert exported == [{k: "" if v is None else str(v) for k, v in row.items()} for row in rows]
    accountant = Party(server, operator.post("/v1/tokens", role="billing")["token"])
    assert [row for row in accountant.all("/v1/usage") if row["tenant_id"] == tenant.id] == rows
    assert refusal(tenant.http.get("/v1/usage?cursor=abc")) == (422, "invalid")


def test_a_tenant_sees_its_ledger_by_the_hour_and_lateness_by_the_day(
    operator, tenant, host, service
):
    today = (clock.hour_of(clock.now()) + clock.HOUR).isoformat()
    hours = {
        at(3): traffic(9, 1, overruns_too_slow=2),
        at(20): traffic(1, 1, late_batches=31),
        at(0, day=2): traffic(1, 1),
        today: traffic(1, 1, late_batches=1),
    }
    host.meter(service, hours)
    path, span = f"/v1/services/{service['id']}/ledger", {"start": at(0), "end": at(0, day=3)}
    ledger = tenant.get(path, **span)

    assert column(ledger["hours"], "overruns_too_slow") == [2, 0, 0]
    assert "late_batches" not in str(ledger)
    assert column(ledger["days"], "grade") == ["late", "on-time"]
    assert tenant.get(path, start=at(3), end=at(4))["days"] == ledger["days"][:1]
    assert (
        tenant.get(path, end=(datetime.fromisoformat(today) + clock.HOUR).isoformat())["days"] == []
    )
    assert column(operator.get(f"/v1/hosts/{host.id}/ledger", **span)["hours"], "late_batches") == [
        0,
        31,
        0,
    ]


def test_a_month_names_its_gaps_closes_for_good_and_is_corrected_in_the_next(
    plane, operator, tenant, host, service
):
    with plane.write() as scope:
        scope.get(models.Host, host.id).usage_complete_before = datetime(2020, 1, 1, tzinfo=UTC)
    early, last = "2020-01-10T00:00:00Z", "2020-01-31T22:00:00Z"
    host.meter(service, {early: traffic(10, 500)}, complete_before=last)

    assert refusal(tenant.http.get("/v1/months/2020-01/usage")) == (409, "conflict")
    for month in ("2020-02", f"{clock.now():%Y-%m}"):
        assert refusal(operator.http.post(f"/v1/months/{month}/close")) == (409, "conflict")
    answer = operator.http.post("/v1/months/2020-01/close")
    assert refusal(answer) == (409, "usage_missing")
    assert f"{host.name}, 2 h from 2020-01-31T22:00Z" in answer.text
    closed = operator.post("/v1/months/2020-01/close", allow_missing=True)
    assert column(closed["missing"], "hours") == [2]
    exports = [f"/v1/months/2020-01/usage{suffix}" for suffix in ("", ".csv")]
    frozen = [tenant.http.get(path).content for path in exports]

    late = {early: traffic(10, 500), last: traffic(2000, 9000)}
    host.meter(service, late, complete_before=clock.hour_of(clock.now()).isoformat())
    assert [tenant.http.get(path).content for path in exports] == frozen
    assert operator.post("/v1/months/2020-01/close") == closed
    assert column(tenant.all(exports[0]), "exchanges") == [10]
    assert operator.tenant().all(exports[0]) == []
    operator.post("/v1/months/2020-02/close")
    [correction] = tenant.all("/v1/months/2020-02/usage")
    assert (correction["corrects"], correction["exchanges"]) == ("2020-01", 2000)
