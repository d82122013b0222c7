"""The `demo` verb."""

from pathlib import Path
from typing import Annotated

import typer

from evenwire.commands.local_options import (
    CrawlOptions,
    Exclude,
    HeadersFile,
    Manifests,
    MaxPages,
    Pages,
    Rate,
    check_output,
)
from evenwire.errors import UsageError


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(
    site: Annotated[
        Path | None,
        typer.Option(help="The folder to serve; Python's language reference by default."),
    ] = None,
    upstream: Annotated[
        str | None, typer.Option(help="Crawl and shape the server that runs at this http URL.")
    ] = None,
    min_size: Annotated[
        int, typer.Option(min=1, help="The fewest pages, files or titles in a cluster.")
    ] = 8,
    manifests: Manifests = True,
    pages: Pages = True,
    keep: Annotated[
        bool, typer.Option("--keep", help="Stay up, on two hosts, until Ctrl-C or SIGTERM.")
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print only JSON: with --keep, where everything is.")
    ] = False,
    plot: Annotated[Path | None, typer.Option(help="Draw the packets here, as an SVG.")] = None,
    headers_file: HeadersFile = None,
    exclude: Exclude = None,
    max_pages: MaxPages = CrawlOptions.max_pages,
    rate: Rate = CrawlOptions.rate,
) -> None:
    """Run the whole system on loopback, and show what an observer of the wire sees."""
    from evenwire.demo import tour
    from evenwire.demo.content import Wanted

    if site and upstream:
        raise UsageError("Give --site or --upstream, and not both.")
    check_output(plot, *filter(None, [headers_file]))
    crawl = CrawlOptions(headers_file, exclude, max_pages, rate)
    tour.run(Wanted(site, upstream, manifests, pages, crawl), min_size, keep, as_json, plot)
