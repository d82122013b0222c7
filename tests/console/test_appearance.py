"""Every page, wide and narrow, light and dark, and under axe."""

import os
import random
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.support import scenery
from tests.support.cloud import MANUAL, Cloud
from tests.support.control import PROBE, Host, Tenant, traffic
from tests.support.defences import defended

# Chromium now and then never answers a request for a screenshot, and no check reads one.
SHOTS = os.environ.get("SCREENSHOTS")
WIDTHS = {"wide": 1280, "narrow": 360}
TENANTS_LISTS = ("images", "storage", "jobs", "schedule-sets", "profiles", "studies", "account")
OPERATORS_LISTS = (
    "add-host",
    "gateways",
    "mitigation-domains",
    "openstack",
    "tenants",
    "tokens",
    "image-grants",
    "audit-log",
)
# Dark colours are the same on every page, and these have every tone between them.
CHECKED_IN_THE_DARK = ("service", "host", "billing", "failed")
LONG = "international-committee.for_refugee.assistance-eastern-region"

# Names that end in an ellipsis or are clipped, and words that run over two lines.
MANGLED = r"""() => {
    const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    const [range, found] = [new Range(), []];
    for (let text; (text = texts.nextNode()); ) {
        const holder = text.parentElement;
        if (!/committee|refugee|assistance/.test(text.data) || !holder.checkVisibility()) continue;
        for (const word of text.data.matchAll(/[a-z]{2,}/gi)) {
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            if (range.getClientRects().length > 1) found.push(word[0]);
        }
        const { overflow } = getComputedStyle(holder);
        const spills = holder.scrollWidth > holder.clientWidth
            || holder.scrollHeight > holder.clientHeight;
        if (overflow !== "visible" && spills) found.push(text.data);
    }
    return found;
}"""
# Charts and tables adapt to a new width at the end of a frame, so wait for the frame after it.
REDRAWN = "() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
UNNAMED_CONTROLS = """() => [...document.querySelectorAll("a, button, input, select, [role=img]")]
    .filter(each => !(each.labels?.length || each.ariaLabel || each.title
        || each.matches("a, button") && each.textContent.trim()))
    .map(each => each.outerHTML)"""


def build_fleet(operator, streams):
    hosts = []
    for number in range(1, 13):
        place = {"zone": f"eu-{'ab'[number > 6]}", "rack": f"r{(number + 2) // 3}"}
        defences = ["median-timing", "mitigation-domain"] if number % 4 else []
        offer = defended(scenery.IMAGE, *defences, replica_endpoint="127.0.0.1:4791")
        offer["capabilities"].append("kvm")
        name = f"{LONG}-{number}" if number < 3 else f"host-{number}"
        probe = PROBE | {"grade": "masked"} if number % 3 else PROBE
        hosts.append(scenery.named_host(operator, name, probe=probe, **place, **offer))
    for name in ("globex", LONG):
        tenant = scenery.named_tenant(operator, name)
        for number, service_name in enumerate(("archive", "clinic", "news", "video"), 1):
            timed = number == 2
            wish = {"replicas": 3 if number < 4 else 1, "cpus": 1 if timed else number + 1}
            service, instance = scenery.run(tenant, service_name, median_timing=timed, **wish)
            exchanges = random.Random(name + service_name).randrange(5000, 90_000)
            host = scenery.serving(operator, hosts, instance)
            scenery.busy_weeks(host, service, exchanges, replica_ms=timed * 3 * 3_600_000)
    for host in hosts[:-1]:
        host.obey(next(streams.enter_context(host.watch())))
    return hosts


@pytest.fixture(scope="module")
def tour(server, operator, tmp_path_factory):
    """The path of each page. The tenant's are of the PostgreSQL manual, on a real host."""
    with Cloud(server, tmp_path_factory.mktemp("cloud")) as cloud, ExitStack() as streams:
        shop, tenant = cloud.shop(MANUAL, min_size=32), Tenant(server, cloud.token, cloud.tenant_id)
        [corpus] = tenant.all("/v1/corpora")
        plan = tenant.post("/v1/plans", corpus_id=corpus["id"])
        audit = tenant.make("audits", crawl={"service_id": shop.service.id, "clusters": 2})
        meter = Host(operator, shop.agent.token(), shop.agent.host_id, shop.agent.name, "")
        counters = traffic(900, 7_000_000, default_schedules=12, overruns_too_large=3)
        meter.meter({"id": shop.service.id}, {scenery.hours_ago(n): counters for n in (5, 30, 55)})
        operator.post("/v1/prices", currency="EUR", wire_gb_out="0.09", instance_hour="0.002")
        hosts = build_fleet(operator, streams)
        last_month = datetime.now(UTC).replace(day=1) - timedelta(days=1)
        yield {
            tenant.token: {
                "services": "services",
                "service": f"services/{shop.service.id}",
                "publish": "publish",
                "corpora": "corpora",
                "corpus": f"corpora/{corpus['id']}",
                "job": f"jobs/{plan['id']}",
                "clustering": f"clusterings/{shop.schedule_set.clustering_id}",
                "schedule-set": f"schedule-sets/{shop.schedule_set.id}",
                "audits": "audits",
                "audit": f"audits/{audit['id']}",
                "settings": f"settings/{shop.service.id}",
                "assignments": f"assignments/{shop.schedule_set.clustering_id}",
                **{path: path for path in TENANTS_LISTS},
                "failed": "services/svc_gone",
            },
            server.operator_token: {
                "hosts": "hosts",
                "host": f"hosts/{hosts[0].id}",
                "placement": "placement",
                "placement-of-host": f"placement?host={hosts[0].id}",
                "billing": "billing",
                "prices": "prices",
                "closing": f"billing?month={last_month:%Y-%m}",
                "attention": "hosts?show=Needing+attention",
                "tenant": f"tenants/{tenant.id}",
                "no-tenant": "services",
                **{path: path for path in OPERATORS_LISTS},
            },
        }


def check(console, name):
    page, backgrounds = console.page, set()
    assert page.evaluate(UNNAMED_CONTROLS) == [], name
    faults = []
    for size, width in WIDTHS.items():
        page.set_viewport_size({"width": width, "height": 720})
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            page.wait_for_function(REDRAWN)
            if SHOTS:
                page.screenshot(path=Path(SHOTS, f"{name}-{size}-{scheme}.png"), full_page=True)
            if size == "wide" and (scheme == "light" or name in CHECKED_IN_THE_DARK):
                faults += console.axe()
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        faults += page.evaluate(MANGLED)
        if page.evaluate("document.documentElement.scrollWidth") != width:
            faults.append(f"It is wider than {width} pixels.")
    assert len(backgrounds) == 2, name
    return [f"{name}: {fault}" for fault in faults]


def test_every_page_fits_the_screen_and_names_its_controls(open_console, tour):
    faults = check(open_console(), "sign-in")
    for token, pages in tour.items():
        console = open_console(token)
        for name, path in pages.items():
            console.visit(path)
            if name == "host":
                console.button("Preview drain").click()
                console.shows("Nothing has changed yet")
                console.settle()
            faults += check(console, name)
            alerts = console.page.get_by_role("alert").all_inner_texts()
            if len(alerts) != (name == "failed"):
                faults.append(f"{name}: {alerts}")
    console.act_for(LONG)
    console.visit(pages["host"])
    console.button("Remove host").click()
    faults += check(console, "question")
    assert not faults, "\n".join(faults)


def test_the_checks_catch_a_page_that_is_at_fault(open_console):
    console = open_console()
    console.page.evaluate(
        """() => {
            const name = Object.assign(document.createElement("p"), { textContent: "committee" });
            name.style.width = "2rem";
            document.querySelector("main").append(name, document.createElement("input"));
        }"""
    )
    assert console.page.evaluate(MANGLED) == ["committee"]
    assert [fault.split()[0] for fault in console.axe()] == ["label"]
