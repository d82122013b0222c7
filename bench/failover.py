"""How long readers wait when a published site's host dies or is drained, on loopback.

Three readers are on the host, and load pages without a pause: stock Chromium, and `gpace connect`
by UDP and by WebSocket. A pause is the longest time between two of a reader's finished views.
"""

import argparse
import itertools
import signal
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench.parts import Row, run_parts
from tests.support.loaders import Loader
from tests.support.read_site import ReadSite
from tests.support.servers import wait_until
from tests.support.sites_cloud import sites_cloud

EVENTS = {"kill": signal.SIGKILL, "stop": signal.SIGSTOP, "drain": None}
NEW_READERS = 6


def _longest_pause(times: list[float]) -> float:
    return round(max(after - before for before, after in itertools.pairwise(times)), 2)


def _new_reader(site: ReadSite) -> float:
    site.view("udp")(0)
    return time.monotonic()


def _measure(site: ReadSite, death: signal.Signals | None) -> Row:
    views = {"chromium": site.view("chromium")}
    host = site.host_of(views["chromium"])
    views |= {way: site.view_on(host, way) for way in ("udp", "websocket")}
    loaders = {kind: site.enter_context(Loader(view)) for kind, view in views.items()}
    for loader in loaders.values():
        loader.await_views(10)
    row: Row = {
        f"{kind}_usual_pause_s": _longest_pause(each.times) for kind, each in loaders.items()
    }
    marks = {kind: len(each.times) - 1 for kind, each in loaders.items()}

    began = time.monotonic()
    if death:
        site.strike(host, death)
    else:
        site.cloud.operator.hosts.drain(host.host_id)
    with ThreadPoolExecutor(NEW_READERS) as pool:
        row["new_readers_s"] = round(max(pool.map(_new_reader, [site] * NEW_READERS)) - began, 2)
    others = set(site.cloud.agents) - {host}
    wait_until(lambda: others <= set(site.cloud.hosts_of(site.service)), "the second instance")
    row["replaced_s"] = round(time.monotonic() - began, 1)
    if not death:
        wait_until(lambda: not host.usage(site.service.id), "the old instance to end")
    for kind, loader in loaders.items():
        loader.await_views()
        row[f"{kind}_pause_s"] = _longest_pause(loader.times[marks[kind] :])
    return row


def _runs(death: signal.Signals | None, options: argparse.Namespace) -> Iterator[Row]:
    for _ in range(options.runs):
        with (
            tempfile.TemporaryDirectory() as folder,
            sites_cloud(Path(folder), hosts=3) as cloud,
            ReadSite(cloud) as site,
        ):
            yield _measure(site, death)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="of each part, each in a new cloud")
    run_parts("failover", parser, {name: partial(_runs, death) for name, death in EVENTS.items()})


if __name__ == "__main__":
    main()
