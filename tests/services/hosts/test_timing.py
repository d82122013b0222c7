"""A slow server works after a default deploy, even under a burst."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler

import pytest

from tests.support.cloud import Shop
from tests.support.command import Command
from tests.support.control import listing, unique
from tests.support.traffic import get
from tests.support.web_server import WebServer

NAMES = [f"page-{number}.html" for number in range(10)]
LINKS = "".join(f'<a href="/{name}">{name}</a>' for name in NAMES)
BURST = 64


def page(name):
    return f"<!doctype html><title>{name}</title>{LINKS}".encode()


class Slow(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.removeprefix("/").partition("?")[0]
        with self.server.workers:
            time.sleep(0.3)
        self.send_response(200 if name in ("", *NAMES) else 404)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(page(name))))
        self.end_headers()
        self.wfile.write(page(name))

    def log_message(self, *_):
        pass


class EightWorkers(WebServer):
    workers = threading.Semaphore(8)


@pytest.fixture
def upstream():
    with EightWorkers(("127.0.0.1", 0), Slow) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def failures(url):
    """Each request is new, because a repeated one would collect a late answer."""
    names = [NAMES[number % len(NAMES)] for number in range(BURST)]
    with ThreadPoolExecutor(BURST) as pool:
        answers = pool.map(lambda name: get(url, name, params={"n": unique("n")}), names)
    pairs = zip(names, answers, strict=True)
    return [
        each.headers.get("X-Evenwire-Error") for name, each in pairs if each.content != page(name)
    ]


@pytest.mark.parametrize("content", ["listing", "url"])
def test_a_server_that_takes_300_ms_needs_no_setting(cloud, upstream, content, capsys):
    tenant, image = Command(capsys, cloud.server.url, cloud.token), unique("image")
    agent = cloud.host({image: upstream})
    sizes = cloud.folder / "sizes.csv"
    sizes.write_bytes(listing({name: len(page(name)) for name in NAMES}))
    source = sizes if content == "listing" else f"http://{upstream}"
    service = cloud.tenant.services.create(unique("shop"))
    untimed = tenant(f"deploy {source} --service {service.name}")["schedule_set_id"]
    tenant(f"instances create {service.name} --image {image} --wait")
    key_id, config = cloud.key(service)
    url = cloud.connect(Shop(None, agent, service, None, None, config, key_id))
    assert failures(url) == []

    again = tenant(f"deploy {source} --service {service.name}")
    assert (again["changed"], again["wait_us"] > 300_000, again["admits"] > 0) == (
        False,
        True,
        True,
    )
    tenant(f"services update {service.name} --schedule-set {untimed} --force --wait")
    assert failures(url) == ["too-slow"] * BURST

    assert tenant(f"deploy {source} --service {service.name}")["changed"]
    assert failures(url) == []
