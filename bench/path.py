"""The far reader: pages and files beside nginx with HTTP/2 and BBR, and fairness to TCP."""

import argparse
from dataclasses import replace
from pathlib import Path

from bench import path_browser, path_sharing, path_times
from bench.mirror import Route, enter_own_namespace
from bench.parts import Part, Row, run_parts
from tests.support.stock_browsers import BROWSERS


def _routes(options: argparse.Namespace) -> list[Route]:
    return [Route(rtt, loss) for rtt in options.rtts for loss in (0.0, 0.01)]


def _files(options: argparse.Namespace) -> list[Row]:
    routes = _routes(options)
    reordering = [replace(route, reordering=0.01) for route in routes]
    return path_times.files([(routes, False), (routes, True), (reordering, False)])


PARTS: dict[str, Part] = {
    "pages": lambda options: path_times.pages(_routes(options), options.visits),
    "files": _files,
    "sharing": lambda options: path_sharing.measure([*map(Route, options.rtts)], options.seconds),
    "browser": lambda options: path_browser.pages(options.browsers, options.visits, True),
    "own-server": lambda options: path_browser.pages(options.browsers, options.visits, False),
    "client": lambda options: path_browser.client(options.browsers),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rtts", type=int, nargs="+", default=[20, 80, 200], help="in ms")
    parser.add_argument("--visits", type=int, default=6, help="of five pages, on each path")
    parser.add_argument("--seconds", type=int, default=40, help="for which sharing is measured")
    parser.add_argument("--browsers", nargs="+", default=[*BROWSERS], choices=BROWSERS)
    enter_own_namespace("bench.path")
    Path("/proc/sys/net/ipv4/tcp_congestion_control").write_text("bbr")
    run_parts("path", parser, PARTS)


if __name__ == "__main__":
    main()
