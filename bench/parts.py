"""Runs the parts of a benchmark that its command line names, or all of them."""

import argparse
import json
import os
from collections.abc import Callable, Iterable, Mapping

from bench.tunnel import BUILD

Row = dict[str, object]
Part = Callable[[argparse.Namespace], Iterable[Row]]


def run_parts(benchmark: str, parser: argparse.ArgumentParser, parts: Mapping[str, Part]) -> None:
    """A part gets the parsed options. Its rows are printed as they come, and then saved."""
    saved = f"run only these; each writes build/bench/{benchmark}-PART.json"
    parser.add_argument("parts", nargs="*", metavar="|".join(parts), help=saved)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    BUILD.mkdir(parents=True, exist_ok=True)
    for part in options.parts or parts:
        rows = []
        for row in parts[part](options):
            rows.append(row | {"load_average": round(os.getloadavg()[0], 1)})
            print(part, json.dumps(rows[-1]), flush=True)
        (BUILD / f"{benchmark}-{part}.json").write_text(json.dumps(rows, indent=2) + "\n")
