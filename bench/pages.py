"""What hiding whole pages costs: bytes for a visit, a wiki under load, and a large deploy.

Name parts to run only those. Each writes build/bench/pages-PART.json.
"""

import argparse
import json
import os

from bench import pages_bytes, pages_load, pages_scale
from bench.tunnel import BUILD
from tests.pages.fixtures.sites import FOLDERS, MANUALS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="bytes|load|scale")
    parser.add_argument("--sites", nargs="+", default=[*MANUALS], help=f"folders, or {[*FOLDERS]}")
    parser.add_argument("--visits", type=int, default=40, help="of ten pages, to each site")
    parser.add_argument("--readers", type=int, default=64)
    parser.add_argument("--views", type=int, default=10_000)
    parser.add_argument("--pages", type=int, nargs="+", default=[10_000, 100_000])
    options = parser.parse_args()
    parts = {
        "bytes": lambda: (pages_bytes.measure(site, options.visits) for site in options.sites),
        "load": lambda: [pages_load.measure(options.readers, options.views)],
        "scale": lambda: map(pages_scale.measure, options.pages),
    }
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    BUILD.mkdir(parents=True, exist_ok=True)
    for part in options.parts or parts:
        rows = []
        for row in parts[part]():
            rows.append(row | {"load_average": round(os.getloadavg()[1], 1)})
            print(part, json.dumps(rows[-1], indent=2), flush=True)
        (BUILD / f"pages-{part}.json").write_text(json.dumps(rows, indent=2) + "\n")


if __name__ == "__main__":
    main()
