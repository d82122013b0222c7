"""The far reader: pages and files beside nginx with HTTP/2 and BBR, and fairness to TCP.

Name parts to run only those. Each writes build/bench/path-PART.json.
"""

import argparse
import json
import os
from dataclasses import replace
from pathlib import Path

from bench import path_sharing, path_times
from bench.mirror import Route, enter_own_namespace
from bench.tunnel import BUILD


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="pages|files|sharing")
    parser.add_argument("--rtts", type=int, nargs="+", default=[20, 80, 200], help="in ms")
    parser.add_argument("--visits", type=int, default=6, help="of five pages, on each path")
    parser.add_argument("--seconds", type=int, default=40, help="for which sharing is measured")
    options = parser.parse_args()
    routes = [Route(rtt, loss) for rtt in options.rtts for loss in (0.0, 0.01)]
    reordering = [replace(route, reordering=0.01) for route in routes]
    parts = {
        "pages": lambda: path_times.pages(routes, options.visits),
        "files": lambda: path_times.files([(routes, False), (routes, True), (reordering, False)]),
        "sharing": lambda: path_sharing.measure([*map(Route, options.rtts)], options.seconds),
    }
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    enter_own_namespace("bench.path")
    Path("/proc/sys/net/ipv4/tcp_congestion_control").write_text("bbr")
    BUILD.mkdir(parents=True, exist_ok=True)
    for part in options.parts or parts:
        rows = [row | {"load_average": round(os.getloadavg()[0], 1)} for row in parts[part]()]
        print(part, *map(json.dumps, rows), sep="\n", flush=True)
        (BUILD / f"path-{part}.json").write_text(json.dumps(rows, indent=2) + "\n")


if __name__ == "__main__":
    main()
