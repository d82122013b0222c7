"""Reads a corpus with all that a tenant's machine has: its files, its network and a browser."""

import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from evenwire.errors import UsageError
from evenwire.survey.server import open_server, read_headers
from evenwire_clustering.core.progress import Progress
from evenwire_clustering.corpus import Corpus, read_corpus, read_corpus_stream
from evenwire_clustering.corpus.sites.crawl import CrawlOrder
from evenwire_clustering.corpus.sites.crawled import crawl_corpus
from evenwire_clustering.corpus.sites.scripts import Browse, Serve, Visit
from evenwire_clustering.corpus.sites.urls import origin_of


def read_files(
    path: str,
    origins: Sequence[str],
    progress: Progress,
    *,
    root: str | None,
    manifests: bool,
    pages: bool,
) -> Corpus:
    read = (
        partial(read_corpus_stream, sys.stdin.buffer) if path == "-" else partial(read_corpus, path)
    )
    return read(
        root=root,
        manifests=manifests,
        pages=pages,
        origins=origins,
        browse=browser(),
        progress=progress,
    )


def crawl_server(
    url: str,
    origins: Sequence[str],
    progress: Progress,
    *,
    headers_file: Path | None,
    exclude: Sequence[str] | None,
    max_pages: int,
    rate: float,
) -> Corpus:
    origin = origin_of(url)
    if "@" in urlsplit(url).netloc:
        raise UsageError("Leave the user out of the URL, and give credentials with --headers-file.")
    headers = read_headers(headers_file) if headers_file else {}
    order = CrawlOrder(
        url, max_pages, tuple(origins), tuple(exclude or ()), headers.get("host", "")
    )
    with open_server(origin, headers, rate) as server:
        return crawl_corpus(order, server.fetch, server.fetch_as_stranger, browser(), progress)


def browser() -> Browse | None:
    return None if os.environ.get("EVENWIRE_BROWSER") == "none" else _browse


def _browse(urls: Sequence[str], serve: Serve) -> list[Visit]:
    """Playwright is slow to import, and a site without scripts does not need it."""
    from evenwire.survey.browser import browse

    return browse(urls, serve)
