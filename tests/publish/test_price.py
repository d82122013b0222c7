"""What `plan` and `publish` predict, beside the bill for real visits."""

import csv
import io
import json
import random
from decimal import Decimal

import httpx
import pytest

from tests.support.servers import PATIENCE_S, wait_until

PAGES, VISIT_PAGES, VISITS = 20, 10, 4
PRICES = "--currency EUR --wire-gb-out 90 --wire-gb-in 20 --instance-hour 0.002 --cpu-hour 0.03"
NAVIGATION = {"Sec-Fetch-Dest": "document", "Sec-Fetch-Mode": "navigate"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, noise = tmp_path_factory.mktemp("site"), random.Random(0)
    (folder / "style.css").write_text(f"/* {noise.randbytes(20_000).hex()} */")
    for number in range(PAGES):
        head = '<!doctype html><link rel="stylesheet" href="style.css">'
        (folder / f"{number}.html").write_text(head + noise.randbytes(2000 * number).hex())
    return folder


def output(cloud, *words, token=None):
    result = cloud.command(*words, token=token)
    assert result.returncode == 0, result.stderr
    return result.stdout


def visit(cloud, service, first):
    """A new reader views ten pages. Two such visits view every page once."""
    with httpx.Client(base_url=cloud.reader(service), timeout=PATIENCE_S, trust_env=False) as http:
        for number in range(first, first + VISIT_PAGES):
            http.get(f"/{number % PAGES}.html", headers=NAVIGATION).raise_for_status()
            http.get("/style.css", headers={"Sec-Fetch-Dest": "style"}).raise_for_status()


def test_plan_needs_no_server(cloud, site):
    plan = ("plan", site, "--min-size", 8, "--visits", 1000, "--json")
    result = cloud.command(*plan, "--url", "http://127.0.0.1:1")
    [row] = json.loads(result.stdout)["plan"]
    assert row["month_wire_bytes"] == 1000 * row["visit_wire_bytes"]
    assert "month_cost" not in row
    assert "no money" in result.stderr


def test_the_estimate_predicts_the_bill(cloud, site):
    output(cloud, "prices", "set", *PRICES.split(), token=cloud.server.operator_token)
    plan = output(cloud, "plan", site, "--min-size", 8, "--visits", VISITS, "--json")
    [planned] = json.loads(plan)["plan"]
    estimate = cloud.publish(site, "shop", "--visits", VISITS)["estimate"]
    predicted = {line["item"]: Decimal(line["cost"]) for line in estimate["lines"]}
    assert (predicted["instance_hour"], predicted["cpu_hour"]) == (Decimal("2.92"), Decimal("4.38"))
    assert planned["month_wire_bytes"] == pytest.approx(estimate["wire_bytes"], rel=0.02)
    assert float(planned["month_cost"]) == pytest.approx(float(estimate["cost"]), rel=0.001)

    service = cloud.tenant.services.find("shop")
    for number in range(VISITS):
        visit(cloud, service, number * VISIT_PAGES)

    def whole_bill():
        rows = list(cloud.tenant.usage.list(service_id=service.id))
        # Each visit also fetches the shell.
        reported = sum(row.exchanges for row in rows) >= VISITS * (VISIT_PAGES + 1)
        return reported and any(Decimal(row.instance_cost) for row in rows)

    wait_until(whole_bill, "the hosts' reports and the meter", 3 * PATIENCE_S)
    billed = dict.fromkeys(predicted, Decimal(0))
    for row in csv.DictReader(io.StringIO(output(cloud, "usage", "--focus", "-"))):
        billed[row["SkuId"]] += Decimal(row["BilledCost"])
    print({item: float(billed[item] / predicted[item]) for item in ("wire_gb_out", "wire_gb_in")})
    assert billed["wire_gb_out"] == pytest.approx(predicted["wire_gb_out"], rel=Decimal("0.05"))
    # Acknowledgements depend on when cells arrive, so the way in is less certain.
    assert billed["wire_gb_in"] == pytest.approx(predicted["wire_gb_in"], rel=Decimal("0.2"))
    shares = [billed[item] / predicted[item] for item in ("instance_hour", "cpu_hour")]
    assert shares[0] == pytest.approx(shares[1], rel=Decimal("0.001"))
