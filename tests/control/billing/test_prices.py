"""Money: exact, priced at the time of use, frozen with its month, and exported as FOCUS."""

import csv
import io
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from hashlib import sha256

import pytest
from sqlalchemy import delete, update

from evenwire_control.billing.items import ITEMS
from evenwire_control.billing.models import Charge, PriceList
from evenwire_control.billing.specs import Prices
from evenwire_control.core import clock
from evenwire_control.core.config import Config
from evenwire_control.core.plane import ControlPlane
from evenwire_control.placement.models import Instance
from evenwire_control.tenants.models import Tenant
from tests.support.control import Party, ok, refusal, traffic
from tests.support.servers import ControlServer, wait_until

# The columns that FOCUS 1.2 makes mandatory, less ChargeClass and ChargeDescription.
NEVER_NULL = """BilledCost BillingAccountId BillingAccountName BillingCurrency BillingPeriodEnd
    BillingPeriodStart ChargeCategory ChargePeriodEnd ChargePeriodStart ContractedCost EffectiveCost
    InvoiceIssuerName ListCost PricingQuantity PricingUnit ProviderName PublisherName
    ServiceCategory ServiceName"""
MONEY = ("currency", "cost", "wire_cost", "instance_cost", "storage_cost", "defence_cost")


@pytest.fixture(scope="module")
def server(new_settings, tmp_path_factory):
    """Prices are the whole cloud's, so these tests share no server with others."""
    with ControlServer(tmp_path_factory.mktemp("prices") / "state", new_settings()) as running:
        yield running
    assert '"level": "error"' not in running.log.read_text()


@pytest.fixture
def plane(server):
    url = server.env.get("EVENWIRE_DATABASE_URL")
    plane = ControlPlane(Config(state=server.state, database_url=url))
    yield plane
    with plane.database.write() as db:
        # This waits for the meter, and then stops it.
        db.execute(update(PriceList).values(ends_at=PriceList.metered_until))
    with plane.database.write() as db:
        db.execute(delete(Charge))
        db.execute(delete(PriceList))
    plane.database.engine.dispose()


@pytest.fixture
def priced(plane):
    """Return a function that adds the prices of a time in the past."""

    def priced(start, end, **prices):
        times = {"starts_at": start, "metered_until": start, "ends_at": end}
        fields = Prices(currency="EUR", **prices).model_dump()
        with plane.database.write() as db:
            db.add(PriceList(id=clock.new_id("prc"), **times, **fields))

    return priced


def at(month, day=1, hour=0):
    return datetime(2021, month, day, hour, tzinfo=UTC)


def focus(party, path="/v1/usage/focus.csv", **query):
    """Fetch an export, and check the rules that FOCUS states for each row."""
    answer = party.http.get(path, params=query).raise_for_status()
    rows = [*csv.DictReader(io.StringIO(answer.text))]
    for row in rows:
        assert all(row[name] for name in NEVER_NULL.split()), row
        assert row["ChargeDescription"]
        assert row["ChargeClass"] in ("", "Correction")
        assert row["ChargePeriodStart"] < row["ChargePeriodEnd"]
        product = Decimal(row["ListUnitPrice"]) * Decimal(row["PricingQuantity"])
        assert product == Decimal(row["ListCost"]) == Decimal(row["BilledCost"])
    return rows


def total(rows, column="cost"):
    return sum(Decimal(row[column] or 0) for row in rows)


def test_a_change_of_prices_alters_nothing_that_was_used_before(operator, tenant, host, plane):
    assert Prices.model_fields.keys() == {"currency", "issuer", *ITEMS}
    service, _ = tenant.run(host)
    hour = clock.hour_of(clock.now())
    # A host whose clock is ahead keeps this test in one hour, whenever it runs.
    running, past = (hour + clock.HOUR).isoformat(), (hour - clock.HOUR).isoformat()
    host.meter(service, {running: traffic(1, 5)})
    assert [tenant.all("/v1/usage")[0][name] for name in MONEY] == [None] * 6
    assert refusal(tenant.http.get("/v1/prices/current")) == (404, "not_found")
    assert refusal(tenant.http.get("/v1/usage/focus.csv")) == (409, "conflict")

    first = operator.post("/v1/prices", currency="EUR", wire_gb_out=0.1, wire_gb_in="0.000000001")
    host.meter(service, {running: traffic(4, 5), past: traffic(7, 5)})
    before = tenant.all("/v1/usage")
    assert [row["cost"] for row in before] == [None, "0.000003696000003696"]

    second = operator.post("/v1/prices", wire_gb_out="30")
    assert (second["currency"], second["wire_gb_in"]) == ("EUR", "0.000000001")
    assert tenant.get("/v1/prices/current") == second
    assert tenant.all("/v1/prices") == [first | {"ends_at": second["starts_at"]}, second]
    assert tenant.all("/v1/usage") == before
    host.meter(service, {running: traffic(5, 5)})
    assert total(tenant.all("/v1/usage")) == Decimal("0.000373296000004928")
    outward = [row for row in focus(tenant) if row["SkuId"] == "wire_gb_out"]
    assert [row["ListUnitPrice"] for row in outward] == ["0.1", "30"]


def test_wrong_prices_are_refused_and_a_month_has_one_currency(operator, tenant, host, plane):
    def refused(**body):
        return refusal(operator.http.post("/v1/prices", json=body))

    assert refused(wire_gb_out="1") == (422, "invalid")
    for wrong in ("-1", "1e3", "0,09", "NaN", "1\n", "0.0000000001", "\u0661", True, -0.5, 1e300):
        assert refused(currency="EUR", cpu_hour=wrong) == (422, "invalid"), wrong
    assert refused(currency="eur") == (422, "invalid")
    assert refused(currency="EUR", starts_at=at(1).isoformat()) == (422, "invalid")

    operator.post("/v1/prices", currency="USD", cpu_hour="5")
    corrected = operator.post("/v1/prices", currency="EUR", wire_gb_out="1")
    assert (tenant.all("/v1/prices"), corrected["cpu_hour"]) == ([corrected], "0")
    coming = clock.hour_of(clock.now()) + clock.HOUR
    host.meter(tenant.run(host)[0], {coming.isoformat(): traffic(1, 1)})
    assert refused(currency="USD") == (409, "conflict")
    later = clock.month_after(clock.month_after(coming))
    assert refused(currency="USD", starts_at=(later + clock.HOUR).isoformat()) == (409, "conflict")
    operator.post("/v1/prices", currency="USD", starts_at=later.isoformat())
    assert tenant.get("/v1/prices/current")["id"] == corrected["id"]
    operator.post("/v1/prices", wire_gb_out="2")
    assert [each["currency"] for each in tenant.all("/v1/prices")] == ["EUR", "EUR"]


def test_a_closed_month_keeps_its_money_and_names(server, operator, tenant, host, priced):
    priced(at(1), at(2), wire_gb_out="100", gated_hour="0.3", issuer="=1+1")
    service, instance = tenant.run(host)
    for ms in (1, 1_200_000, 3_600_000):
        host.meter(service, {at(1, 9).isoformat(): traffic(1000, 5, gated_ms=ms)})
    tenant.delete(f"/v1/instances/{instance['id']}")
    tenant.delete(f"/v1/services/{service['id']}")
    name = operator.get(f"/v1/tenants/{tenant.id}")["name"]
    operator.delete(f"/v1/tenants/{tenant.id}")
    operator.post("/v1/months/2021-01/close", allow_missing=True)

    biller = Party(server, operator.post("/v1/tokens", role="billing")["token"])
    [row] = biller.all("/v1/months/2021-01/usage")
    assert [row[each] for each in MONEY] == ["EUR", "1.532", "1.232", "0", "0", "0.3"]
    closed = focus(biller, "/v1/months/2021-01/usage/focus.csv")
    assert total(closed, "BilledCost") == Decimal(row["cost"])
    assert {each["BillingAccountName"] for each in closed} == {row["tenant_name"]} == {name}
    assert {each["InvoiceIssuerName"] for each in closed} == {"'=1+1"}
    assert focus(operator.tenant(), "/v1/months/2021-01/usage/focus.csv") == []
    assert refusal(biller.http.get("/v1/months/2021-02/usage/focus.csv")) == (409, "conflict")

    priced(at(2), at(2, 2), wire_gb_out="999")
    host.meter(service, {at(1, 9).isoformat(): traffic(1001, 5)})
    assert biller.all("/v1/months/2021-01/usage") == [row]
    assert focus(biller, "/v1/months/2021-01/usage/focus.csv") == closed
    late, _ = focus(biller, start=at(2).isoformat(), end=at(3).isoformat())
    assert (late["ChargeClass"], late["BilledCost"]) == ("Correction", "0.001232")
    periods = (late["ChargePeriodStart"], late["BillingPeriodStart"])
    assert periods == ("2021-01-01T00:00:00Z", "2021-02-01T00:00:00Z")


def test_money_does_not_depend_on_payload(operator, host, priced):
    priced(at(5), at(6), wire_gb_out="7", wire_gb_in="3")

    def bill(payload, **more):
        tenant = operator.tenant()
        host.meter(tenant.run(host)[0], {at(5).isoformat(): traffic(1, payload, **more)})
        [row] = tenant.all("/v1/usage")
        return [row[name] for name in MONEY], [each["BilledCost"] for each in focus(tenant)]

    assert bill(10) == bill(11_000) != bill(10, wire_bytes_out=12_321)


def test_the_estimate_is_the_bill_for_what_runs_and_is_stored(
    operator, tenant, host, plane, priced
):
    service, instance = tenant.service(), {"image": host.image, "cpus": 2, "memory_mb": 1000}
    tenant.post("/v1/instances", service_id=service["id"], **instance)
    _, stopped = tenant.run(host)
    tenant.patch(f"/v1/instances/{stopped['id']}", power="stopped")
    content = b"x" * 730_000
    ok(tenant.http.put(f"/v1/blobs/{sha256(content).hexdigest()}", content=content))
    start, end = at(7), at(7) + timedelta(hours=10)
    with plane.database.write() as db:
        db.execute(update(Tenant).filter_by(id=tenant.id).values(created_at=start))
        mine = update(Instance).filter_by(tenant_id=tenant.id)
        db.execute(mine.values(created_at=start, disk_mb=0))
    prices = {name: f"{number}.07" for number, name in enumerate(ITEMS)}
    with host.watch() as states:
        host.obey(next(states))
        change = start + timedelta(minutes=130)
        priced(start, change, **prices)
        priced(change, end, **prices)
        query = {"end": end.isoformat(), "period": "month", "complete": True}
        wait_until(lambda: tenant.http.get("/v1/usage", params=query).is_success, "the meter")
    host.meter(service, {start.isoformat(): traffic(100, 1)})

    visit = {"visit_bytes": 13_552, "visit_bytes_in": 1232, "stored_bytes": len(content)}
    estimate = tenant.get("/v1/estimate", service_id=service["id"], visits=7300, **visit)
    hourly = tenant.all("/v1/usage", limit=3)
    assert [row["service_id"] for row in hourly] == [None, service["id"]] * 10
    assert total(hourly) == total(tenant.all("/v1/usage", period="month", by="tenant"))
    assert 73 * total(hourly) == Decimal(estimate["cost"])
    billed = Counter()
    for row in focus(tenant, period="day"):
        billed[row["SkuId"]] += 73 * Decimal(row["PricingQuantity"])
    assert billed == {line["item"]: Decimal(line["quantity"]) for line in estimate["lines"]}
    assert (billed["cpu_hour"], billed["storage_gb_month"]) == (1460, Decimal("0.00073"))
    rival = operator.tenant().http.get("/v1/estimate", params={"service_id": service["id"]})
    assert refusal(rival) == (404, "not_found")
