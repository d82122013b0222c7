"""Every page, wide and narrow, light and dark. The screenshots go to build/console."""

import random
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support import scenery
from tests.support.cloud import MANUAL, Cloud
from tests.support.control import PROBE, Host, Tenant, traffic
from tests.support.defences import defended

SHOTS = Path(__file__).parents[2] / "build" / "console"
WIDTHS = {"wide": 1280, "narrow": 360}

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
        probe = PROBE | {"grade": "masked"} if number % 3 else PROBE
        hosts.append(scenery.named_host(operator, f"host-{number}", probe=probe, **place, **offer))
    for name in ("globex", "initech"):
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
        meter = Host(server, shop.agent.token(), shop.agent.host_id, shop.agent.name, "")
        counters = traffic(900, 7_000_000, default_schedules=12, overruns_too_large=3)
        meter.meter({"id": shop.service.id}, {scenery.hours_ago(n): counters for n in (5, 30, 55)})
        operator.post("/v1/prices", currency="EUR", wire_gb_out="0.09", instance_hour="0.002")
        hosts = build_fleet(operator, streams)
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
                "failed": "services/svc_gone",
            },
            server.operator_token: {
                "hosts": "hosts",
                "host": f"hosts/{hosts[0].id}",
                "placement": "placement",
                "placement-of-host": f"placement?host={hosts[0].id}",
                "billing": "billing",
                "prices": "prices",
                "tenants": "services",
            },
        }


def check_and_shoot(console, name):
    page, backgrounds = console.page, set()
    assert page.evaluate(UNNAMED_CONTROLS) == [], name
    for size, width in WIDTHS.items():
        page.set_viewport_size({"width": width, "height": 720})
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=SHOTS / f"{name}-{size}-{scheme}.png", full_page=True)
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert page.evaluate("document.documentElement.scrollWidth") == width, name
    assert len(backgrounds) == 2, name


def test_every_page_fits_the_screen_and_names_its_controls(open_console, tour):
    check_and_shoot(open_console(), "sign-in")
    for token, pages in tour.items():
        console = open_console(token)
        for name, path in pages.items():
            console.visit(path)
            if name == "host":
                console.button("Preview drain").click()
                console.shows("Nothing has changed yet")
                console.settle()
            check_and_shoot(console, name)
            assert console.page.get_by_role("alert").count() == (name == "failed"), name
