"""What hiding whole pages costs: bytes for a visit, a wiki under load, and a large deploy."""

import argparse

from bench import pages_bytes, pages_load, pages_scale
from bench.parts import Part, run_parts
from tests.pages.fixtures.sites import FOLDERS, MANUALS

PARTS: dict[str, Part] = {
    "bytes": lambda options: (pages_bytes.measure(site, options.visits) for site in options.sites),
    "load": lambda options: [pages_load.measure(options.readers, options.views)],
    "scale": lambda options: map(pages_scale.measure, options.pages),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", nargs="+", default=[*MANUALS], help=f"folders, or {[*FOLDERS]}")
    parser.add_argument("--visits", type=int, default=40, help="of ten pages, to each site")
    parser.add_argument("--readers", type=int, default=64)
    parser.add_argument("--views", type=int, default=10_000)
    parser.add_argument("--pages", type=int, nargs="+", default=[10_000, 100_000])
    run_parts("pages", parser, PARTS)


if __name__ == "__main__":
    main()
