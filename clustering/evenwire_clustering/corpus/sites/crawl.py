"""The site on a running server, found by following its links and its sitemaps."""

import sys
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from evenwire_clustering.core.names import query_pairs
from evenwire_clustering.core.progress import Progress
from evenwire_clustering.corpus.sites.answers import MISSING, Answer, Fetch
from evenwire_clustering.corpus.sites.caution import Exclusions, acting_keys, changes_state
from evenwire_clustering.corpus.sites.html import Markup, html_references
from evenwire_clustering.corpus.sites.keys import QueryKeys
from evenwire_clustering.corpus.sites.loads import Loader
from evenwire_clustering.corpus.sites.sitemaps import sitemap_targets
from evenwire_clustering.corpus.sites.survey import Page, Survey
from evenwire_clustering.corpus.sites.urls import Scope, is_own, origin_of, split
from evenwire_clustering.corpus.sites.views import Signs
from evenwire_clustering.errors import CorpusError, LimitError, quoted

_BARREN_VIEWS = 16
_QUEUED_PER_PAGE = 20


@dataclass(frozen=True)
class CrawlOrder:
    url: str
    max_pages: int
    """The most links to follow, whether they lead to pages, to views or to downloads."""
    origins: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    host: str = ""
    """The `Host` that is sent, if it is not the URL's."""


class _Link(NamedTuple):
    target: str
    from_view: bool


class _Sorts:
    """Targets with the same query keys are taken to be of one sort.

    Views link to more views without end: each revision to every other, each filter to the next. So
    only a few of each sort are read, not counting those that lead to new pages, as an archive does.
    """

    def __init__(self) -> None:
        self._of_pages: set[frozenset[str]] = set()
        self._barren: Counter[frozenset[str]] = Counter()
        self._titles: set[int] = set()

    def admits(self, target: str) -> bool:
        """Tell whether to follow a view's link."""
        return (sort := _sort(target)) in self._of_pages or self._barren[sort] < _BARREN_VIEWS

    def repeats(self, target: str, title: int) -> bool:
        """Tell whether a target only adds keys to a sort of page, and shows a known title."""
        known, sort = title in self._titles, _sort(target)
        self._titles.add(title)
        return known and any(each and each < sort for each in self._of_pages)

    def record(self, target: str, fresh_links: Iterable[str], *, is_view: bool) -> None:
        if not is_view:
            self._of_pages.add(_sort(target))
        elif self._of_pages.isdisjoint(map(_sort, fresh_links)):
            self._barren[_sort(target)] += 1


class Crawl:
    """`fetch` is only ever given targets, so no request can go to another server."""

    def __init__(self, order: CrawlOrder, fetch: Fetch, *, browsed: bool) -> None:
        self._order = order
        self._server = fetch
        self._excluded = Exclusions(order.exclude)
        shown = (
            f"{origin_of(order.url).partition(':')[0]}://{order.host}" if order.host else order.url
        )
        self.scope = Scope(shown, [order.url, *order.origins])
        self.start = split(order.url, order.url)[1]
        self.keys = QueryKeys(self._fetch)
        self.survey = Survey(Loader(self.scope, self._fetch_resource, browsed=browsed))
        self.signs: dict[str, Signs] = {}
        """By target, as are the references in them."""
        self.downloads: dict[str, int] = {}
        self.digests: dict[str, bytes] = {}
        """Of each resource whose head allows it to be shared."""
        self.skipped: set[str] = set()
        self.failures: dict[str, int] = {}
        self._queue: deque[_Link] = deque()
        self._queued: set[str] = set()
        self._asked: set[str] = set()
        self._endorsed: set[str] = set()
        """What a sitemap lists, or a link names without `nofollow`."""
        self._sorts = _Sorts()
        self._noindex_tells = True

    def run(self, progress: Progress) -> None:
        self._enter()
        self._enqueue(self._endorse(sitemap_targets(self.scope, self._fetch, self.start)))
        furthest = 0.0
        while self._queue:
            self._visit(self._queue.popleft())
            progress(furthest := max(furthest, 1 - len(self._queue) / len(self._queued)))
        for target, signs in self.signs.items():
            if target not in self._endorsed:
                self.signs[target] = replace(signs, hidden=True)

    def _enter(self) -> None:
        """Read the first page, which says where the site lives and whether all of it is hidden."""
        end = self.survey.loader.follow(self.start)[-1]
        answer = self._fetch(end) if is_own(end) else MISSING
        if not is_own(end) or answer.location:
            raise CorpusError(
                f"{quoted(self._order.url)} redirects to {quoted(answer.location or end)}. "
                "Crawl that URL instead, or sign in with --headers-file."
            )
        if not (answer.ok and answer.is_html):
            raise CorpusError(
                f"{quoted(self._order.url)} gives status {answer.status} and "
                f"{quoted(answer.media_type or 'no type')}, which is not a page. Give the URL of "
                "the home page, and any credentials with --headers-file."
            )
        home = html_references(answer.body)
        self.survey.adopt_origin(home, lambda target: target in (self.start, end))
        self._noindex_tells = bool(home.canonical) or not _noindex(answer, home)
        self._enqueue(self._endorse([self.start]))

    def _visit(self, link: _Link) -> None:
        target = self.keys.reduce(link.target)
        if link.target in self._endorsed:
            self._endorsed.add(target)
        if target in self._asked or (link.from_view and not self._sorts.admits(target)):
            return
        self._asked.add(target)
        self._check_count(len(self._asked), self._order.max_pages)
        answer = self._fetch(target)
        if answer.status >= 400:
            self.failures[target] = answer.status
            return
        self.keys.learn(target, answer)
        if answer.location:
            self._add_redirect(target, answer, link.from_view)
        elif answer.ok and answer.is_html:
            self._add_page(target, answer)
        elif answer.ok:
            self.downloads[target] = answer.size

    def _add_redirect(self, target: str, answer: Answer, from_view: bool) -> None:
        onward = self.scope.resolve(self.scope.url(target), answer.location)
        if is_own(onward):
            self.survey.pages[target] = Page(target, answer.measure())
            self.signs[target] = Signs(redirect=onward)
            if target in self._endorsed:
                self._endorse([onward])
            self._enqueue(self._harmless([onward]), from_view)

    def _add_page(self, target: str, answer: Answer) -> None:
        markup = html_references(answer.body, target)
        page = self.survey.add(target, answer.measure(), markup)
        self.keys.add(markup.text_keys)
        canonical, refresh = (
            next(iter(self.survey.own(target, markup, [url])), None)
            for url in (markup.canonical, markup.refresh)
        )
        hidden = self._noindex_tells and _noindex(answer, markup)
        self.signs[target] = Signs(refresh, canonical, hash(markup.title), answer.digest, hidden)
        repeats = self._sorts.repeats(target, hash(markup.title))
        is_view = canonical != target and (hidden or repeats or target not in self._endorsed)
        followable = self.survey.own(target, markup, markup.followable)
        onward = self._endorse([*filter(None, (canonical, refresh)), *followable])
        fresh = list(self._harmless(onward if is_view else [*onward, *page.links]))
        self._sorts.record(target, fresh, is_view=is_view)
        self._enqueue(fresh, is_view)

    def _endorse(self, targets: Iterable[str]) -> list[str]:
        kept = []
        for target in map(sys.intern, targets):
            self._endorsed.add(target)
            kept.append(target)
            self._check_count(len(self._endorsed), _QUEUED_PER_PAGE * self._order.max_pages)
        return kept

    def _harmless(self, targets: Iterable[str]) -> Iterator[str]:
        for target in targets:
            if target in self._queued or target in self.skipped:
                continue
            if changes_state(target):
                self.skipped.add(target)
                self.keys.add(acting_keys(target))
            else:
                yield target

    def _enqueue(self, targets: Iterable[str], from_view: bool = False) -> None:
        for target in targets:
            if target not in self._queued and target not in self._excluded:
                self._queued.add(target)
                self._queue.append(_Link(target, from_view))

    def _check_count(self, count: int, most: int) -> None:
        if count > most:
            starts = Counter(each.partition("?")[0].rstrip("0123456789/-") for each in self._queued)
            raise LimitError(
                f"The site has over {self._order.max_pages:,} links to follow, such as those at "
                f"{quoted(starts.most_common(1)[0][0] or '/')}. Leave out any that never end, as a "
                "calendar's do, with --exclude, or raise --max-pages."
            )

    def _fetch(self, target: str) -> Answer:
        return MISSING if target in self._excluded else self._server(target)

    def _fetch_resource(self, target: str) -> Answer:
        answer = self._fetch(target)
        if target not in self.survey.loader.resources and target not in self.survey.pages:
            if answer.ok:
                self.keys.learn(target, answer)
            if not answer.private and target not in self._excluded:
                self.digests[target] = answer.digest
        return answer


def _noindex(answer: Answer, markup: Markup) -> bool:
    return markup.noindex or "noindex" in answer.robots.lower()


def _sort(target: str) -> frozenset[str]:
    return frozenset(key for key, _ in query_pairs(target.partition("?")[2]))
