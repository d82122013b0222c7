"""A billing engineer's job: payload against padding, by tenant and by service, and its CSV."""

import csv
import io
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support import scenery
from tests.support.control import traffic
from tests.support.scenery import hours_ago

# With `traffic`, 1,000 exchanges are 13,552,000 wire bytes, and 100,000 of payload go in.
BLOCKS = {("acme", "shop"): (3, 4_900_000), ("acme", "news"): (2, 900_000)}
MONTH = f"{datetime.now(UTC).replace(day=1) - timedelta(days=1):%Y-%m}"


@pytest.fixture(scope="module")
def books(operator):
    """Acme's payload is shown. Globex has too few exchanges, so its payload is held back."""
    host = scenery.named_host(operator, "host-1")
    tenants = {name: scenery.named_tenant(operator, name) for name in ("acme", "globex")}
    for (tenant, name), (days, payload) in BLOCKS.items():
        service, _ = scenery.run(tenants[tenant], name)
        counters = traffic(1000, payload, gated_ms=1_800_000 * (name == "shop"))
        hours = {f"{MONTH}-{day:02}T12:00:00Z": counters for day in range(1, days + 1)}
        host.meter(service, hours, complete_before=hours_ago(0))
    service, _ = scenery.run(tenants["globex"], "quiet")
    host.meter(service, {f"{MONTH}-09T12:00:00Z": traffic(10, 4321)}, complete_before=hours_ago(0))
    return SimpleNamespace(host=host, **tenants)


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def csv_rows(console):
    return [*csv.DictReader(io.StringIO(console.download("Download CSV").decode()))]


def test_usage_is_followed_from_all_tenants_to_one_service(open_console, server, books):
    console = open_console(server.operator_token)
    console.press_on(console.link("Billing"), "Enter")
    console.arrive("Billing")
    console.press_on(console.page.locator("#earlier-month"), "Enter")
    console.shows("is not closed")
    console.settle()
    assert columns(console.rows("Usage by tenant"), "Tenant", "Wire bytes", "Payload") == [
        ("acme", "67.8 MB", "17 MB"),
        ("globex", "136 kB", "held back"),
    ]
    assert console.value("Overhead") == "299%"
    for kind, days in {"payload": 3, "padding": 3, "held": 1}.items():
        expect(console.page.locator(f"rect.{kind}")).to_have_count(days)
    defences = console.rows("Time under timing defences")
    assert defences == [{"Tenant": "acme", "In a mitigation domain": "1.5 h"}]

    console.press_on(console.link("acme").first, "Enter")
    expect(console.card("By service")).to_be_visible()
    console.settle()
    assert columns(console.rows("Usage by service"), "Service", "Payload", "Padding") == [
        ("shop", "15 MB", "24.1 MB"),
        ("news", "2 MB", "24 MB"),
    ]
    console.press_on(console.link("news"), "Enter")
    expect(console.page.locator("rect.payload")).to_have_count(2)
    assert (
        columns(csv_rows(console), "service_name", "payload_bytes_out") == [("news", "900000")] * 2
    )

    console.press_on(console.link("12 months"), "Enter")
    expect(console.page.locator("rect.payload")).to_have_count(1)
    expect(console.link("12 months")).to_be_focused()


def test_any_span_of_hours_is_shown_and_downloaded(open_console, server, books):
    console = open_console(server.operator_token, timezone_id="Asia/Kolkata")
    console.visit(f"billing?tenant={books.acme.id}")
    console.link("Chosen hours").click()
    year = int(MONTH[:4])
    for start, end, periods in (
        (f"{MONTH}-02T12:00", f"{MONTH}-03T12:00", [f"{MONTH}-02T12"] * 2),
        (f"{MONTH}-02T13:00", f"{MONTH}-20T01:00", [f"{MONTH}-03T00"]),
        (f"{year - 1}-06-15T05:00", f"{MONTH}-01T13:00", [f"{MONTH}-01T00"] * 2),
    ):
        console.choose_hours(start, end)
        console.shows(f"From {start.replace('T', ' ')} UTC until {end.replace('T', ' ')} UTC")
        expect(console.page.locator("rect.payload")).to_have_count(1)
        assert [row["period_start"][:13] for row in check_totals(console)] == periods
    assert console.axe() == []
    console.link("news").click()
    console.shows("acme › news")  # noqa: RUF001
    assert columns(csv_rows(console), "service_name", "exchanges") == [("news", "1000")]
    console.choose_hours(f"{MONTH}-02T00:00", f"{MONTH}-02T00:00")
    console.shows("The span must end after it starts")


def test_the_csv_is_the_apis_own(open_console, operator, books):
    console = open_console(operator.post("/v1/tokens", role="billing")["token"])
    assert console.page.get_by_role("navigation").inner_text() == "Billing"
    console.visit(f"billing?month={MONTH}")
    tenants = columns(console.rows("Usage by tenant"), "Tenant")
    assert tenants == [("acme",), ("globex",)]
    console.link("By service").click()
    expect(console.card("By service")).to_be_visible()
    expected = operator.http.get("/v1/usage.csv", params={"period": "day", "by": "service"})
    assert console.download("Download CSV") == expected.content
    assert len(expected.text.splitlines()) == 1 + 3 + 2 + 1


def test_a_tenants_billing_token_sees_only_that_tenant(open_console, books):
    console = open_console(books.globex.post("/v1/tokens", role="billing")["token"])
    console.visit(f"billing?month={MONTH}&tenant={books.acme.id}")
    expect(console.page.get_by_role("banner")).to_contain_text("globex")
    assert columns(console.rows("Usage by service"), "Service", "Exchanges") == [("quiet", "10")]
    assert columns(csv_rows(console), "service_name", "payload_bytes_out") == [("quiet", "")]
    [held] = console.rows("Held back")
    assert held["When it will be shown"].startswith("After 990 more exchanges. At its pace")


def check_totals(console):
    """Return the CSV's rows, once its columns are seen to add up to the page's totals."""
    rows = csv_rows(console)
    console.settle()
    console.page.locator("details:has(table[aria-label='Totals of the CSV'])").evaluate(
        "details => details.open = true"
    )
    shown = {each["Column"]: each["Total"].split()[0] for each in console.rows("Totals of the CSV")}
    assert "wire_bytes_out" in shown
    for column, total in shown.items():
        assert Decimal(total) == sum(Decimal(row[column] or 0) for row in rows), column
    return rows


def test_the_csv_has_the_pages_totals_even_as_usage_arrives(open_console, operator, books):
    operator.post("/v1/prices", currency="EUR", wire_gb_out="0.1", wire_gb_in="0.000000007")
    console = open_console(books.acme.token)
    console.visit("billing?period=hour")
    for service in books.acme.all("/v1/services"):
        books.host.meter(service, {hours_ago(0): traffic(333, 77)})
    rows = check_totals(console)
    assert sum(Decimal(row["cost"]) for row in rows) == Decimal("0.000820512005743584")


def test_a_month_is_closed_and_keeps_its_names_and_figures(open_console, server, operator, books):
    [quiet] = books.globex.all("/v1/services")
    books.globex.delete(f"/v1/instances/{books.globex.all('/v1/instances')[0]['id']}")
    books.host.obey(books.host.state())
    books.globex.delete(f"/v1/services/{quiet['id']}")
    operator.delete(f"/v1/tenants/{books.globex.id}")
    namesake = scenery.named_tenant(operator, "globex")
    service, _ = scenery.run(namesake, "quiet")
    books.host.meter(service, {f"{MONTH}-10T00:00:00Z": traffic(1, 1)})
    behind = scenery.named_host(operator, "behind")
    last_hour = datetime.fromisoformat(hours_ago(0)).replace(day=1, hour=0) - timedelta(hours=1)
    scenery.backdate(server, behind, usage_complete_before=last_hour)

    console = open_console(server.operator_token)
    console.visit(f"billing?month={MONTH}")
    tenants = [("acme",), (f"globex ({books.globex.id})",), (f"globex ({namesake.id})",)]
    assert columns(console.rows("Usage by tenant"), "Tenant") == tenants
    console.shows("Never: the service was deleted")
    assert columns(console.rows("Missing hours"), "Host", "Hours") == [("behind", "1")]
    console.press_on(console.button("Close month"), "Enter")
    console.confirm("Close month")
    console.shows("Wait for those hosts, or allow the missing hours.")
    console.press_on(console.page.get_by_label("Allow the missing hours"), "Space")
    console.press_on(console.button("Close month"), "Enter")
    console.confirm("Close month")
    console.shows("is closed, so its bill is final.")

    books.host.meter(service, {f"{MONTH}-10T00:00:00Z": traffic(5000, 1)})
    assert sum(int(row["exchanges"]) for row in check_totals(console)) == 5011
    assert columns(console.rows("Usage by tenant"), "Tenant") == tenants
