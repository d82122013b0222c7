"""What the demo shapes: a folder, a server that already runs, or a site of its own."""

from dataclasses import dataclass, field
from pathlib import Path

from evenwire import display
from evenwire.commands.local_options import CrawlOptions, load_corpus
from evenwire.demo.reference import write_reference
from evenwire.errors import EvenwireError, UsageError
from evenwire.survey.server import read_headers
from evenwire_clustering.core.names import target_of
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.corpus.sites.urls import origin_of


@dataclass(frozen=True)
class Wanted:
    site: Path | None
    upstream: str | None
    manifests: bool
    pages: bool
    crawl: CrawlOptions


@dataclass(frozen=True)
class Content:
    corpus: Corpus
    folder: Path = field(default_factory=Path)
    server: str | None = None
    """The HOST:PORT that serves it. Without one, the demo serves `folder`."""
    headers: dict[str, str] = field(default_factory=dict)

    def target(self, name: str) -> str:
        return target_of(name, has_keys=bool(self.corpus.site and self.corpus.site.query_keys))


def read_content(wanted: Wanted, scratch: Path, min_size: int) -> Content:
    if wanted.upstream:
        content = _crawl(wanted.upstream, wanted.crawl)
    else:
        content = _read(wanted.site or write_reference(scratch / "reference"), wanted)
    corpus = content.corpus
    if corpus.site is None and len(corpus) < min_size:
        raise EvenwireError(
            f"The site has {len(corpus):,} objects, too few for a cluster of {min_size:,}. "
            "Lower --min-size."
        )
    display.step(f"The site has {len(corpus):,} objects, {corpus.total_bytes:,} bytes in all")
    return content


def _read(folder: Path, wanted: Wanted) -> Content:
    if not folder.is_dir():
        raise EvenwireError(f"There is no folder {folder}. Give --site a folder of files to serve.")
    return Content(load_corpus(folder, manifests=wanted.manifests, pages=wanted.pages), folder)


def _crawl(url: str, crawl: CrawlOptions) -> Content:
    if not url.lower().startswith("http://"):
        raise UsageError(
            "--upstream must start with http://. A guest reaches its server without TLS."
        )
    host = origin_of(url).removeprefix("http://")
    has_port = host.rpartition(":")[2].isdigit()
    headers = read_headers(crawl.headers_file) if crawl.headers_file else {}
    corpus = load_corpus(url, crawl=crawl)
    return Content(corpus, server=host if has_port else f"{host}:80", headers=headers)
