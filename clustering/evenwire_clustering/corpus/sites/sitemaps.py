"""The targets that a server's sitemaps list."""

import zlib
from collections.abc import Iterator
from urllib.robotparser import RobotFileParser
from xml.etree.ElementTree import ParseError

from defusedxml.ElementTree import fromstring

from evenwire_clustering.core import limits
from evenwire_clustering.corpus.sites.answers import Fetch
from evenwire_clustering.corpus.sites.urls import Scope, split

_GZIP_MAGIC = b"\x1f\x8b"
_MAX_SITEMAPS = 1000


def sitemap_targets(scope: Scope, fetch: Fetch, start: str) -> Iterator[str]:
    """A sitemap names the site's public origin, wherever it is served, so origins are ignored."""
    pending = ["/sitemap.xml", split(scope.url(start), "sitemap.xml")[1], *_announced(scope, fetch)]
    seen: set[str] = set()
    while pending and len(seen) < _MAX_SITEMAPS:
        if (target := pending.pop()) in seen or not target:
            continue
        seen.add(target)
        answer = fetch(target)
        pages, sitemaps = parse_sitemap(answer.body) if answer.ok else ([], [])
        url = scope.url(target)
        pending += [split(url, each)[1] for each in filter(None, [*sitemaps, answer.location])]
        yield from filter(None, (split(url, each)[1] for each in pages))


def parse_sitemap(body: bytes) -> tuple[list[str], list[str]]:
    """Return the URLs of pages, and of further sitemaps. What is no sitemap lists neither."""
    try:
        if body.startswith(_GZIP_MAGIC):
            body = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(body, limits.MAX_BODY_BYTES)
        root = fromstring(body)
    except (LookupError, ParseError, ValueError, zlib.error):
        return [], []
    pages, sitemaps = (
        [(each.text or "").strip() for each in root.iterfind(f"{{*}}{tag}/{{*}}loc")]
        for tag in ("url", "sitemap")
    )
    return pages, sitemaps


def _announced(scope: Scope, fetch: Fetch) -> list[str]:
    robots = RobotFileParser()
    lines = fetch("/robots.txt").body.decode(errors="replace").splitlines()
    robots.parse(line for line in lines if line.lower().startswith("sitemap"))
    return [split(scope.url("/"), url)[1] for url in robots.site_maps() or ()]
