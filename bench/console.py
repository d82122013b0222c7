"""How long the console's pages take in Chromium, with a large corpus and a large fleet.

Run it from the checkout, as `python -m bench.console`. docs/benchmarks.md explains the figures.
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser
from sqlalchemy import select, update

from evenwire_control.billing import metering
from evenwire_control.core.config import Config
from evenwire_control.core.plane import ControlPlane
from evenwire_control.fleet.models import ApiProcess, Host
from evenwire_control.fleet.protocol import UsageReport
from evenwire_control.placement.models import Duty, Replica
from tests.support.browser import Console, chromium
from tests.support.control import Json, Operator, traffic
from tests.support.fleet import Fleet
from tests.support.scenery import hours_ago, size_list
from tests.support.servers import ControlServer

RESULTS = Path("build/bench")
ROUNDS = 5
DAYS = 30
SLOWEST_JOB_MS = 1_800_000

# From the change of address until nothing is loading and the result has been painted.
TIME_A_PAGE = """async hash => {
    const frame = () => new Promise(requestAnimationFrame);
    performance.clearResourceTimings();
    const began = performance.now();
    history.pushState(null, "", hash);
    dispatchEvent(new Event("hashchange"));
    while (document.querySelector("[aria-busy=true]")) await frame();
    await frame().then(frame);
    const fetched = performance.getEntriesByType("resource");
    const bytes = fetched.reduce((sum, each) => sum + each.encodedBodySize, 0);
    return { ms: performance.now() - began, requests: fetched.length, bytes };
}"""


def time_page(console: Console, name: str, path: str) -> Json:
    rounds = [console.page.evaluate(TIME_A_PAGE, f"#/{path}") for _ in range(ROUNDS)]
    assert console.page.get_by_role("alert").count() == 0, name
    console.page.screenshot(path=RESULTS / f"console-{name}.png", full_page=True)
    return rounds[-1] | {"ms": round(statistics.median(each["ms"] for each in rounds))}


def tenant_pages(browser: Browser, server: ControlServer, sizes: Path) -> Json:
    """Take a size list through the console to a rollout, and then time each page on the way."""
    tenant = Operator(server).tenant()
    service = tenant.service()
    console = Console(browser, server.url)
    console.sign_in(tenant.token)
    console.visit("corpora")
    console.page.get_by_label("Drop a size list").set_input_files(sizes)
    jobs, began = {}, time.perf_counter()
    for job, button in {"curve": "Preview these clusters", "clustering": "Roll out"}.items():
        console.button(button).click(timeout=SLOWEST_JOB_MS)
        jobs[f"until_{job}_s"] = round(time.perf_counter() - began)
    console.card("Shaping").wait_for(timeout=SLOWEST_JOB_MS)
    jobs["until_rollout_s"] = round(time.perf_counter() - began)
    paths = {"service": f"services/{service['id']}"}
    for kind in ("corpora", "clusterings", "schedule-sets"):
        paths[kind] = f"{kind}/{tenant.all(f'/v1/{kind}')[0]['id']}"
    return jobs | {name: time_page(console, name, path) for name, path in paths.items()}


def build_fleet(plane: ControlPlane, hosts: int) -> Fleet:
    """Two instances of three replicas for each host, and a month's usage for a quarter of them."""
    fleet = Fleet(plane)
    for number in range(hosts):
        fleet.add_host(8, zone=f"zone-{number % 4}", rack=f"rack-{number // 80}")
    for _ in range(2 * hosts):
        fleet.create()
    for instance_id in fleet.instances[::4]:
        with plane.write() as scope:
            serving = select(Replica).filter_by(instance_id=instance_id, duty=Duty.SERVING)
            replica = scope.db.scalars(serving).one()
            meter = {"service_id": replica.instance.service_id, "meter": "m"}
            records = [
                meter | {"hour": hours_ago(24 * day), "counters": traffic(5000, 40_000_000)}
                for day in range(DAYS)
            ]
            report = UsageReport(records=records, complete_before=hours_ago(0))
            metering.take_report(scope, replica.host_id, report)
    return fleet


def bring_online(plane: ControlPlane, operator: Operator) -> None:
    """Mark every host as connected to the API process, which has a row once one host has been."""
    first = operator.host()
    first.state()
    operator.delete(f"/v1/hosts/{first.id}")
    with plane.write() as scope:
        scope.db.execute(update(Host).values(process_id=scope.db.scalar(select(ApiProcess.id))))


def operator_pages(browser: Browser, server: ControlServer, hosts: int) -> Json:
    plane = ControlPlane(Config(state=server.state))
    fleet = build_fleet(plane, hosts)
    bring_online(plane, Operator(server))
    console = Console(browser, server.url)
    console.sign_in(server.operator_token)
    paths = {
        "hosts": "hosts",
        "host": f"hosts/{fleet.hosts[0]}",
        "placement": "placement",
        "placement-of-host": f"placement?host={fleet.hosts[0]}",
        "billing-by-tenant": "billing",
        "billing-by-service": "billing?by=service",
    }
    return {name: time_page(console, name, path) for name, path in paths.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=1_000_000)
    parser.add_argument("--hosts", type=int, default=1000)
    options = parser.parse_args()
    RESULTS.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        ControlServer(Path(folder) / "state") as server,
        chromium() as browser,
    ):
        sizes = Path(folder) / "sizes.csv"
        sizes.write_text("".join(size_list(options.objects)))
        results = vars(options) | {
            "tenant": tenant_pages(browser, server, sizes),
            "operator": operator_pages(browser, server, options.hosts),
        }
    text = json.dumps(results, indent=2)
    (RESULTS / "console.json").write_text(text + "\n")
    print(text)


if __name__ == "__main__":
    main()
