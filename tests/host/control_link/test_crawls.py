"""A crawl's order becomes one HTTP request each, and its traces say what came back."""

import queue
import re

import pytest

from evenwire_control.fleet.protocol import OLD_HYPACE, CrawlOrder, CrawlResult, ServiceStatus
from evenwire_host.control_link.crawls import MOST_AT_ONCE, BadOrderError, Crawls, http_request
from tests.tunnel.rig import PATIENCE_S, Rig, database, schedule


def test_a_request_carries_its_host_and_range():
    request = http_request("shop", {"name": "a b", "target": "/a%20b", "range": "bytes=0-9"})
    assert request.split(b"\r\n") == [
        b"GET /a%20b HTTP/1.1",
        b"Host: shop",
        b"User-Agent: evenwire-crawl",
        b"Range: bytes=0-9",
        b"",
        b"",
    ]


@pytest.mark.parametrize(
    ("host", "target", "byte_range"),
    [("shop\r\nX: y", "/", None), ("shop", "/a b", None), ("shop", "/", "bytes=0-\n")],
)
def test_text_that_would_end_a_line_is_refused(host, target, byte_range):
    with pytest.raises(BadOrderError):
        http_request(host, {"name": "", "target": target, "range": byte_range})


def test_a_request_with_a_recipe_names_its_view_and_a_token_of_its_own():
    asked = {"name": "", "target": "/", "range": None, "recipe": "", "view": "shell"}
    pattern = rb"\r\nEvenwire: shell ([0-9a-f]{32})\r\n"
    assert len({re.search(pattern, http_request("shop", asked))[1] for _ in range(2)}) == 2


class OneOrder:
    """The two calls that a crawl makes to the control plane."""

    def __init__(self, order):
        self.order, self.results = order, queue.Queue()

    def crawl_order(self, _):
        return self.order.model_dump()

    def put_crawl(self, _, result):
        self.results.put(CrawlResult(**result))


@pytest.fixture
def crawl(tmp_path):
    """Crawls a real guest, whose set in force has no site."""
    root = tmp_path / "site"
    root.mkdir()
    for name in ("a.html", "a.css", "a.js"):
        (root / name).write_text(name * 1000)

    def run(requests, **more):
        ids = {"id": "crawl", "service_id": service.name}
        asked = [{"name": "", "range": None} | request for request in requests]
        uplink = OneOrder(CrawlOrder(**ids, host_header="shop", requests=asked, **more))
        Crawls(uplink, tmp_path / "control").converge([ids])
        return uplink.results.get(timeout=PATIENCE_S)

    with Rig(tmp_path) as rig:
        service = rig.service(database([schedule(3)]), rig.nginx(root))
        yield run


def test_traces_tell_bundles_from_plain_answers(crawl):
    requests = [
        {"target": "/a.html"},
        {"target": "/a.html", "recipe": ""},
        {"target": "/a.html", "recipe": "load /a.js\n"},
        {"target": "/gone.html", "recipe": ""},
    ]
    result = crawl(requests, concurrency=2, site_recipe="shell /a.css\n")
    plain, alone, loading, gone = result.traces
    assert [trace.status for trace in result.traces] == [200, 200, 200, 404]
    assert (plain.bundle, loading.bundle.dropped, gone.bundle.dropped) == (None, 0, 0)
    assert alone.bundle.index_bytes < alone.ready[-1][1] < loading.ready[-1][1] < plain.ready[-1][1]


def test_a_crawl_that_is_out_of_time_returns_its_first_traces(crawl):
    requests = [{"name": str(at), "target": "/a.html"} for at in range(200)]
    result = crawl(requests, concurrency=MOST_AT_ONCE, seconds=0)
    assert [trace.name for trace in result.traces] == [str(at) for at in range(MOST_AT_ONCE)]
    assert result.most_at_once == MOST_AT_ONCE


def test_an_older_hypace_s_refusal_gains_its_remedy():
    said = (
        "the schedule database is refused, because its version is not one that this HyPace reads. "
        "The last good one stays in force"
    )
    assert ServiceStatus(id="a", error=said).error == OLD_HYPACE
    assert ServiceStatus(id="a", error="another cause").error == "another cause"
