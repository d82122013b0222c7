"""The bytes of ten-page visits in Chromium, shaped and straight from nginx with gzip.

Both sides count all that passes above UDP or TCP, either way. So the tunnel pays for its handshake
and acknowledgements, and TCP does not pay for its own.
"""

import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from evenwire.audit.browser import Readers, open_readers
from evenwire.audit.paths import Watched, straight_to
from tests.pages.fixtures.served import Served, read, serve
from tests.pages.fixtures.sites import FOLDERS

AIMS = {"gimp": 1.4, "python": 1.7, "postgresql": 2.2}
VISIT_PAGES = 10
READERS = 4
RESAMPLES = 2000


def cost(readers: Readers, path: Watched, targets: list[str]) -> tuple[int, int]:
    """Return a visit's bytes, and how many of its pages and resources did not arrive."""
    loads = readers.visit(path, targets)
    packets = [*path.handshake, *(packet for load in loads for packet in load.packets)]
    failed = sum(bool(load.failure) + len(load.refused) for load in loads)
    return sum(packet.size for packet in packets), failed


def both_ways(served: Served, readers: Readers, targets: list[str]) -> list[int]:
    with straight_to(served.stack.upstream) as direct, served.tunnel() as shaped:
        return [*cost(readers, direct, targets), *cost(readers, shaped, targets)]


def measure(site: str, visits: int) -> dict[str, object]:
    """Each visit starts with an empty cache, and draws its pages evenly. None is left out."""
    with (
        serve(read(FOLDERS.get(site, Path(site)))) as served,
        open_readers(icons=False) as readers,
        ThreadPoolExecutor(READERS) as pool,
    ):
        chance, targets = random.Random(0), [page.target for page in served.site.pages()]
        drawn = [chance.sample(targets, VISIT_PAGES) for _ in range(visits)]
        rows = list(pool.map(lambda each: both_ways(served, readers, each), drawn))
        wait_ms = served.in_force().wait_us / 1000
    direct, direct_failed, shaped, shaped_failed = np.array(rows).T
    resampled = np.random.default_rng(0).integers(visits, size=(RESAMPLES, visits))
    ratios = shaped[resampled].sum(axis=1) / direct[resampled].sum(axis=1)
    return {
        "site": site,
        "pages": len(targets),
        "visits": visits,
        "direct_bytes": round(direct.mean()),
        "shaped_bytes": round(shaped.mean()),
        "ratio": round(shaped.sum() / direct.sum(), 3),
        "interval": np.quantile(ratios, [0.025, 0.975]).round(3).tolist(),
        "aim": AIMS.get(site),
        "wait_ms": wait_ms,
        "failed_direct": int(direct_failed.sum()),
        "failed_shaped": int(shaped_failed.sum()),
    }
