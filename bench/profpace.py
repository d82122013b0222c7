"""ProfPace end to end, on nginx with the PostgreSQL manual: `make bench-profpace`.

The host agent crawls the guest once for each rule. Each schedule set is then rolled out in turn,
and every page is fetched through the tunnel. The turns repeat, so that no set has a quiet minute to
itself.
"""

import argparse
import http.client
import json
import os
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from urllib.parse import quote

import numpy as np

from evenwire.client.models import Score
from evenwire.commands.session import Session
from evenwire.observer import split_endpoint
from evenwire_clustering.audit.recordings import fetch_order
from evenwire_clustering.core.rates import rate_bound
from evenwire_clustering.corpus import read_corpus
from tests.support.cloud import MANUAL, Cloud, Shop
from tests.support.servers import ControlServer

OUTPUT = Path("build/bench/profpace.json")
CONNECTIONS = 6


@dataclass
class Candidate:
    name: str
    schedule_set_id: str
    held_out: Score
    latencies_ms: list[float] = field(default_factory=list)
    outcomes: Counter[str] = field(default_factory=Counter)

    def row(self) -> dict[str, object]:
        fetches, overruns = self.outcomes.total(), self.outcomes.total() - self.outcomes["ok"]
        median, p99 = np.quantile(self.latencies_ms, [0.5, 0.99]).tolist()
        return {
            "schedules": self.name,
            "median_ms": median,
            "p99_ms": p99,
            "fetches": fetches,
            "overruns": overruns,
            "overrun_rate": overruns / fetches,
            "overrun_bound": rate_bound(overruns, fetches),
            "outcomes": self.outcomes,
            "held_out": self.held_out.model_dump(),
        }


def make_candidates(cloud: Cloud, shop: Shop, requests: int) -> list[Candidate]:
    tenant, candidates = cloud.tenant, []
    for rule in ("paper", "envelope"):
        job = tenant.profiles.create(
            shop.service.id, rule=rule, requests=requests, concurrency=CONNECTIONS
        )
        result = tenant.profiles.get(Session(tenant).finish(job).resource_id).result
        candidates.append(Candidate(rule, result.schedule_set_id, result.held_out))
    return [Candidate("unprofiled", shop.schedule_set.id, result.unprofiled), *candidates]


def fetch_all(url: str, site: Path, names: list[str]) -> list[tuple[str, float]]:
    """Fetch in turn on one connection. Each time runs from the request to its last byte."""
    connection = http.client.HTTPConnection(*split_endpoint(url.removeprefix("http://")))
    results = []
    for name in names:
        began = time.perf_counter()
        connection.request("GET", f"/{quote(name)}")
        response = connection.getresponse()
        body = response.read()
        elapsed_ms = (time.perf_counter() - began) * 1000
        cause = response.getheader("X-Evenwire-Error")
        if not cause and body != (site / name).read_bytes():
            raise SystemExit(f"{name} arrived changed, with status {response.status}.")
        results.append((cause or "ok", elapsed_ms))
    connection.close()
    return results


def take_turn(cloud: Cloud, shop: Shop, url: str, candidate: Candidate, names: list[str]) -> None:
    cloud.tenant.services.update(shop.service.id, schedule_set_id=candidate.schedule_set_id)
    cloud.settle(shop.service)
    shares = [names[first::CONNECTIONS] for first in range(CONNECTIONS)]
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        for results in pool.map(partial(fetch_all, url, shop.site), shares):
            candidate.outcomes.update(outcome for outcome, _ in results)
            candidate.latencies_ms += [elapsed_ms for _, elapsed_ms in results]


def measure(cloud: Cloud, site: Path, requests: int, turns: int) -> dict[str, object]:
    load_before = os.getloadavg()[0]
    shop = cloud.shop(site)
    candidates = make_candidates(cloud, shop, requests)
    url, pages = cloud.connect(shop), read_corpus(site, pages=False).names.tolist()
    for turn in range(turns):
        names = fetch_order(pages, rounds=1, seed=turn)
        for candidate in candidates:
            # An unprofiled fetch is slow, so one round of them is spread over the turns.
            own = pages[turn::turns] if candidate.name == "unprofiled" else names
            take_turn(cloud, shop, url, candidate, own)
    return {
        "pages": len(pages),
        "connections": CONNECTIONS,
        "crawl_requests": requests,
        "cpus": os.cpu_count(),
        "host_grade": cloud.operator.hosts.get(shop.agent.host_id).facts.probe.grade,
        "load_average": {"before": load_before, "after": os.getloadavg()[0]},
        "rows": [candidate.row() for candidate in candidates],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--site", type=Path, default=MANUAL)
    parser.add_argument("--requests", type=int, default=8000, help="in each crawl")
    parser.add_argument("--turns", type=int, default=8, help="fetches of each page for each rule")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        ControlServer(Path(folder, "control")) as server,
        Cloud(server, Path(folder)) as cloud,
    ):
        report = measure(cloud, options.site, options.requests, options.turns)
    OUTPUT.parent.mkdir(parents=True, exist_ok=True)
    OUTPUT.write_text(json.dumps(report, indent=2) + "\n")
    print(
        "| Schedules | Median | 99th percentile | Overruns | At most (95%) |\n|---|---|---|---|---|"
    )
    for row in report["rows"]:
        print(
            "| {schedules} | {median_ms:.1f} ms | {p99_ms:.1f} ms | {overruns} of {fetches:,} "
            "({overrun_rate:.2%}) | {overrun_bound:.2%} |".format(**row)
        )
    print(f"\nLoad average {report['load_average']}. Wrote {OUTPUT}.")


if __name__ == "__main__":
    main()
