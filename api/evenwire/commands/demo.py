"""The `demo` verb."""

from pathlib import Path
from typing import Annotated

import typer

from evenwire.commands.local_options import Manifests, check_output


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(
    site: Annotated[
        Path | None, typer.Option(help="The folder to serve; Python's own sources by default.")
    ] = None,
    min_size: Annotated[
        int, typer.Option(min=1, help="The fewest documents or titles in a cluster.")
    ] = 8,
    manifests: Manifests = True,
    keep: Annotated[bool, typer.Option("--keep", help="Stay up until Ctrl-C or SIGTERM.")] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print only JSON: with --keep, where everything is.")
    ] = False,
    plot: Annotated[Path | None, typer.Option(help="Draw the packets here, as an SVG.")] = None,
) -> None:
    """Run the whole system on loopback, and show what an observer of the wire sees."""
    from evenwire.demo import tour

    check_output(plot)
    tour.run(site, min_size, keep, as_json, plot, manifests=manifests)
