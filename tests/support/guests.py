"""A guest that is only arithmetic, behind a host that speaks plain HTTP."""

import gzip
import io
from dataclasses import dataclass, field

from evenwire_clustering.corpus import site_corpus
from evenwire_clustering.corpus.site_builder import SiteBuilder
from evenwire_clustering.export import write_corpus
from tests.support.control import Host, Json, Tenant, ok
from tests.support.servers import wait_until

PAGES = {f"page-{n:02}.html": 2000 + 900 * n for n in range(24)}


def site_listing(pages=PAGES, *, crawled=False, origins=(), foreign=()) -> bytes:
    """List pages that share a stylesheet, and all link to one download."""
    builder = SiteBuilder(crawled=crawled)
    builder.origins = origins
    builder.foreign.update(foreign)
    builder.file("site.css", 30_000)
    builder.file("report.pdf", 50_000, download=True)
    for name, size in pages.items():
        builder.page(name, size, loads=["/site.css"], links=["report.pdf"])
    packed = io.BytesIO()
    with gzip.open(packed, "wt", encoding="utf-8", newline="") as text:
        write_corpus(site_corpus(builder), text)
    return packed.getvalue()


@dataclass
class Guest:
    """Each answer takes `work_us` of one of its `workers`."""

    host: Host
    work_us: int = 200
    workers: int = 2
    sizes: dict[str, int] = field(default_factory=dict)
    head_bytes: int = 200
    bundles: bool = True
    most_at_once: int = 128
    orders: list[Json] = field(default_factory=list)
    """Those that timed it."""

    def run(self, tenant: Tenant, job: Json) -> Json:
        """Answer a job's crawls until it ends, and return it."""
        while (standing := self.next_stop(tenant, job))["state"] == "waiting":
            self.answer()
        self.host.obey(self.host.state())
        return standing

    def next_stop(self, tenant: Tenant, job: Json) -> Json:
        def standing() -> Json:
            return tenant.get(f"/v1/jobs/{job['id']}")

        wait_until(lambda: standing()["state"] not in ("queued", "running"), "the job")
        return standing()

    def answer(self) -> None:
        [crawl] = self.host.state()["crawls"]
        order = self.host.get(f"/v1/agent/crawls/{crawl['id']}")
        timed = [each for each in order["requests"] if not each["sample"]]
        self.orders += [order] if timed else []
        traces = [self._trace(each, order["concurrency"]) for each in timed]
        result = {"traces": traces, "most_at_once": self.most_at_once}
        ok(self.host.http.put(f"/v1/agent/crawls/{crawl['id']}", json=result))

    def _trace(self, request: Json, concurrency: int) -> Json:
        took_us = self.work_us * max(1, concurrency // self.workers)
        size = (PAGES | self.sizes).get(request["name"], 100) + self.head_bytes
        trace = {"name": request["name"], "status": 200, "ready": [[took_us, size]]}
        if self.bundles and request["recipe"] is not None:
            trace["bundle"] = {"dropped": 0, "index_bytes": self.head_bytes}
        return trace
