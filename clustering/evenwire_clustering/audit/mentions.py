"""The URLs in a folder's pages that the corpus lacks, or that lie on other sites."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cache

from evenwire_clustering.core.names import canonical_name, canonical_target, target_of
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.corpus.sites.css import css_references
from evenwire_clustering.corpus.sites.html import html_references
from evenwire_clustering.corpus.sites.urls import rebase, split

MAX_PAGE_BYTES = 1 << 24
"""A larger page or style sheet is not read."""

Read = Callable[[str], bytes | None]
"""Returns the content that has a canonical name."""

_OWN = "http://site.invalid"


@dataclass(frozen=True)
class Mention:
    """A URL, and the pages that lead to it."""

    url: str
    pages: int
    first_page: str


def mentions(urls_and_pages: Iterable[tuple[str, str]]) -> tuple[Mention, ...]:
    pages = defaultdict(set)
    for url, page in urls_and_pages:
        pages[url].add(page)
    return tuple(Mention(url, len(own), min(own)) for url, own in sorted(pages.items()))


class Folder:
    """An absolute URL is the site's own if `hosts` has its host, with or without the port."""

    def __init__(self, corpus: Corpus, read: Read, hosts: Collection[str]) -> None:
        self._corpus = corpus
        self._read = read
        self._hosts = {_OWN.partition("://")[2], *map(str.lower, hosts)}
        self._find = cache(corpus.find)
        self._sheet_loads = cache(self._parse_sheet)
        self.unread: set[str] = set()

    def strays(self, page: str) -> tuple[set[str], set[str]]:
        """Return the paths that a page loads or links to in vain, and what it loads elsewhere."""
        markup = html_references(self._content(page))
        base = rebase(_OWN + target_of(page), markup.base)
        loads: set[str] = set()
        others: set[str] = set()
        pending = [(base, markup.loads)]
        while pending:
            own, foreign = self._resolve(*pending.pop())
            sheets = (name for name in own - loads if name.lower().endswith(".css"))
            pending += [(_OWN + target_of(name), self._sheet_loads(name)) for name in sheets]
            loads, others = loads | own, others | foreign
        names = loads | self._resolve(base, markup.links)[0]
        return {f"/{name}" for name in names if self._find(name) is None}, others

    def _resolve(self, base: str, references: Iterable[str]) -> tuple[set[str], set[str]]:
        """Return the canonical names of the site's own, and the whole URLs of the others."""
        own, others = set(), set()
        for reference in {each.strip().partition("#")[0] for each in references} - {""}:
            origin, target = split(base, reference)
            host = origin.partition("://")[2]
            if host in self._hosts or host.rpartition(":")[0] in self._hosts:
                own.add(canonical_target(target))
            elif origin:
                others.add(origin + target)
        return own, others

    def _parse_sheet(self, name: str) -> list[str]:
        return css_references(self._content(name).decode(errors="replace"))

    def _content(self, name: str) -> bytes:
        if (at := self._find(name)) is None:
            return b""
        name = canonical_name(self._corpus.names[at])
        content = self._read(name) if self._corpus.sizes[at] <= MAX_PAGE_BYTES else None
        if content is None:
            self.unread.add(name)
        return content or b""
