"""A billing engineer's job: payload against padding, by tenant and by service, and its CSV."""

import csv
import io
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support import scenery
from tests.support.control import traffic
from tests.support.scenery import hours_ago

# With `traffic`, 1,000 exchanges are 13,552,000 wire bytes, and 100,000 of payload go in.
BLOCKS = {("acme", "shop"): (3, 4_900_000), ("acme", "news"): (2, 900_000)}


@pytest.fixture(scope="module")
def books(operator):
    """Acme's payload is shown. Globex has too few exchanges, so its payload is held back."""
    host = scenery.named_host(operator, "host-1")
    tenants = {name: scenery.named_tenant(operator, name) for name in ("acme", "globex")}
    for (tenant, name), (days, payload) in BLOCKS.items():
        service, _ = scenery.run(tenants[tenant], name)
        counters = traffic(1000, payload, gated_ms=1_800_000 * (name == "shop"))
        hours = {hours_ago(24 * day): counters for day in range(1, days + 1)}
        host.meter(service, hours, complete_before=hours_ago(0))
    service, _ = scenery.run(tenants["globex"], "quiet")
    host.meter(service, {hours_ago(1): traffic(10, 4321)}, complete_before=hours_ago(0))
    return SimpleNamespace(**tenants)


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def csv_rows(console):
    return [*csv.DictReader(io.StringIO(console.download("Download CSV").decode()))]


def test_usage_is_followed_from_all_tenants_to_one_service(open_console, server, books):
    console = open_console(server.operator_token)
    console.press_on(console.link("Billing"), "Enter")
    console.arrive("Billing")
    assert columns(console.rows("Usage by tenant"), "Tenant", "Wire bytes", "Payload") == [
        ("acme", "67.8 MB", "17 MB"),
        ("globex", "136 kB", "\N{EN DASH}"),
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

    console.press_on(console.link("48 hours"), "Enter")
    expect(console.page.locator("rect.payload")).to_have_count(1)
    expect(console.link("48 hours")).to_be_focused()


def test_the_csv_is_the_apis_own(open_console, operator, books):
    console = open_console(operator.post("/v1/tokens", role="billing")["token"])
    assert console.page.get_by_role("navigation").inner_text() == "Billing"
    tenants = columns(console.rows("Usage by tenant"), "Tenant")
    assert tenants == [("acme",), ("globex",)]
    console.link("By service").click()
    expect(console.card("By service")).to_be_visible()
    expected = operator.http.get("/v1/usage.csv", params={"period": "day", "by": "service"})
    assert console.download("Download CSV") == expected.content
    assert len(expected.text.splitlines()) == 1 + 3 + 2 + 1


def test_a_tenants_billing_token_sees_only_that_tenant(open_console, books):
    console = open_console(books.globex.post("/v1/tokens", role="billing")["token"])
    console.visit(f"billing?tenant={books.acme.id}")
    assert columns(console.rows("Usage by service"), "Service", "Exchanges") == [("quiet", "10")]
    assert columns(csv_rows(console), "service_name", "payload_bytes_out") == [("quiet", "")]
    console.shows("told apart only once")
