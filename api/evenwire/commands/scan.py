"""The verb that writes what would leave a tenant's machine of a corpus."""

import codecs
import sys
from pathlib import Path
from typing import Annotated

import typer

from evenwire.commands.local_options import (
    CorpusPath,
    CrawlOptions,
    Exclude,
    HeadersFile,
    Manifests,
    MaxPages,
    Origins,
    Pages,
    Rate,
    Root,
    check_output,
    load_corpus,
)


def scan(
    path: CorpusPath,
    output: Annotated[Path | None, typer.Option(help="Write here, not to standard output.")] = None,
    root: Root = None,
    manifests: Manifests = True,
    pages: Pages = True,
    origins: Origins = None,
    headers_file: HeadersFile = None,
    exclude: Exclude = None,
    max_pages: MaxPages = CrawlOptions.max_pages,
    rate: Rate = CrawlOptions.rate,
) -> None:
    """List a corpus without its content: as a site listing if it has pages, or else as CSV."""
    from evenwire_clustering.export import write_corpus

    check_output(output, path, *filter(None, [headers_file]))
    crawl = CrawlOptions(headers_file, exclude, max_pages, rate)
    corpus = load_corpus(path, root, manifests, pages=pages, origins=origins or (), crawl=crawl)
    if output is None:
        write_corpus(corpus, codecs.getwriter("utf-8")(sys.stdout.buffer))
        return
    with output.open("w", encoding="utf-8", newline="") as file:
        write_corpus(corpus, file)
