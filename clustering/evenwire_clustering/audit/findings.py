"""What a site gives away although each of its objects is hidden in a cluster."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from urllib.parse import quote, urljoin, urlsplit

from evenwire_clustering.audit.references import References, css_references, html_references
from evenwire_clustering.core.names import canonical_name, canonical_target
from evenwire_clustering.core.progress import Progress, silent
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.profpace.profile import DEFAULT_PROFILE_SETTINGS
from evenwire_clustering.profpace.traces import Trace, lateness_us
from evenwire_clustering.schedules.model import ScheduleSet, cell_payload

MAX_PAGE_BYTES = 1 << 24
"""A larger page or style sheet is not read."""

_PAGE_SUFFIXES = (".html", ".htm", ".xhtml")


@dataclass(frozen=True)
class Mention:
    """A URL, and the pages that lead to it."""

    url: str
    pages: int
    first_page: str


@dataclass(frozen=True)
class TellingLoad:
    """A page whose schedules, with those of its resources, too few other pages share."""

    page: str
    resources: int
    shared_by: int


@dataclass(frozen=True)
class SiteFindings:
    pages: int
    telling_loads: tuple[TellingLoad, ...]
    default_schedule: tuple[Mention, ...]
    other_sites: tuple[Mention, ...]
    unread: tuple[str, ...]
    """Pages and style sheets that were too large or could not be had."""


@dataclass(frozen=True)
class Overrun:
    name: str
    too_large: int
    too_slow: int
    fetches: int


def site_findings(
    corpus: Corpus,
    schedule_set: ScheduleSet,
    min_size: int,
    read: Callable[[str], bytes | None],
    *,
    hosts: Collection[str] = (),
    progress: Progress = silent,
) -> SiteFindings:
    """Follow each page as a browser with an empty cache and no scripts would.

    `read` returns the content for a canonical name. `hosts` are the names by which clients reach
    the tunnel: an absolute URL with any other, even the site's own, goes around it.
    """
    site = _Site(corpus, read, {host.lower() for host in hosts})
    pages = [name for name in map(canonical_name, corpus.names) if _is_page(name)]
    loads = {}
    unlisted, foreign = defaultdict(set), defaultdict(set)
    for step, page in enumerate(pages, 1):
        own, others = site.load(page)
        loads[page] = _schedules(schedule_set, site.find(page), map(site.find_url, own))
        for url in (*own, *site.links(page)):
            if site.find_url(url) is None:
                unlisted["/" + canonical_target(url)].add(page)
        for url in others:
            foreign[url].add(page)
        progress(step / len(pages))
    telling = _telling(loads, min_size)
    unread = tuple(sorted(site.unread))
    return SiteFindings(len(pages), telling, _mentions(unlisted), _mentions(foreign), unread)


def overrun_findings(
    corpus: Corpus,
    schedule_set: ScheduleSet,
    traces: Iterable[Trace],
    margin_us: int = DEFAULT_PROFILE_SETTINGS.margin_us,
) -> list[Overrun]:
    """Replay unshaped traces, and list the names whose schedule would not have carried them."""
    payload, find = cell_payload(schedule_set.cell_size), cache(corpus.find)
    lateness = defaultdict(list)
    for trace in traces:
        at = find(canonical_name(trace.name))
        schedule = schedule_set.schedules[-1 if at is None else schedule_set.of_object[at]]
        lateness[trace.name].append(lateness_us(trace, schedule, payload) + margin_us)
    found = []
    for name, own in sorted(lateness.items()):
        overruns, too_large = sum(late > 0 for late in own), own.count(float("inf"))
        if overruns:
            found.append(Overrun(name, too_large, overruns - too_large, len(own)))
    return found


class _Site:
    def __init__(
        self, corpus: Corpus, read: Callable[[str], bytes | None], hosts: set[str]
    ) -> None:
        self._corpus = corpus
        self._read = read
        self._hosts = {"", *hosts}
        self._references = cache(self._parse)
        self.find = cache(corpus.find)
        self.unread: set[str] = set()

    def find_url(self, url: str) -> int | None:
        return self.find(canonical_target(url))

    def load(self, page: str) -> tuple[set[str], set[str]]:
        """Return the URLs that a page loads through the tunnel, and those it loads around it."""
        own: dict[tuple[str, str], str] = {}
        others: set[str] = set()
        pending = list(self._references(page).loads)
        while pending:
            url = pending.pop()
            request = canonical_target(url), urlsplit(url).query
            if not self._is_own(url):
                others.add(url)
            elif request not in own and request != (page, ""):
                own[request] = url
                if (at := self.find_url(url)) is not None:
                    pending += self._references(canonical_name(self._corpus.names[at])).loads
        return set(own.values()), others

    def links(self, page: str) -> Iterator[str]:
        return filter(self._is_own, self._references(page).links)

    def _is_own(self, url: str) -> bool:
        parts = urlsplit(url)
        return (parts.hostname or "") in self._hosts or parts.netloc.lower() in self._hosts

    def _parse(self, name: str) -> References:
        if not _is_page(name) and not name.lower().endswith(".css"):
            return References()
        at = self.find(name)
        small = at is not None and self._corpus.sizes[at] <= MAX_PAGE_BYTES
        content = self._read(name) if small else None
        if content is None:
            self.unread.add(name)
            return References()
        parse = html_references if _is_page(name) else css_references
        found = parse(content[:MAX_PAGE_BYTES].decode(errors="replace"))
        url = "/" + quote(name)
        base = next(iter(_resolve(url, [found.base])), url)
        return References(_resolve(base, found.loads), _resolve(base, found.links))


def _resolve(base: str, references: Iterable[str]) -> list[str]:
    """Keep the references that are requests, as absolute paths or whole URLs."""
    urls = []
    for reference in dict.fromkeys(each.strip().partition("#")[0] for each in references):
        try:
            url = urljoin(base, reference)
            if reference and urlsplit(url).scheme in ("", "http", "https"):
                urls.append(url)
        except ValueError:
            continue  # A browser does not request a malformed URL either.
    return urls


def _is_page(name: str) -> bool:
    return name.lower().endswith(_PAGE_SUFFIXES)


def _schedules(
    schedule_set: ScheduleSet, page: int | None, resources: Iterable[int | None]
) -> tuple[int, ...]:
    """Return the page's schedule, then its resources' in no telling order. The default is -1."""
    first, *rest = (
        -1 if at is None else int(schedule_set.of_object[at]) for at in (page, *resources)
    )
    return first, *sorted(rest)


def _telling(loads: Mapping[str, tuple[int, ...]], min_size: int) -> tuple[TellingLoad, ...]:
    sharing = Counter(loads.values())
    found = (TellingLoad(page, len(load) - 1, sharing[load]) for page, load in loads.items())
    rare = (each for each in found if each.shared_by < min_size)
    return tuple(sorted(rare, key=lambda each: (each.shared_by, each.page)))


def _mentions(pages_by_url: Mapping[str, set[str]]) -> tuple[Mention, ...]:
    return tuple(
        Mention(url, len(pages), min(pages)) for url, pages in sorted(pages_by_url.items())
    )
