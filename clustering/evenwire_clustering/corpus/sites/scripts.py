"""What scripts load, found by opening as few pages as will do in a real browser.

Pages that have the same script files form a group. A script finds its work by elements' names, so
pages of a group are opened until every name that its scripts mention has been seen on one. What any
of them loads is then given to the whole group, unless each loads something of its own.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice, zip_longest
from typing import TypeAlias

from evenwire_clustering.core import limits
from evenwire_clustering.corpus.sites.answers import Answer
from evenwire_clustering.corpus.sites.html import Outline
from evenwire_clustering.corpus.sites.survey import Page, Survey
from evenwire_clustering.corpus.sites.urls import is_own
from evenwire_clustering.errors import quoted

_MOST_IN_GROUP = 16
_ANSWERS_KEPT = 64


@dataclass
class Visit:
    """What a browser saw of one page, at all the sizes and themes that it tried."""

    requests: set[str] = field(default_factory=set)
    """The URL of each GET."""
    outlines: list[Outline] = field(default_factory=list)
    """The page once its scripts had run."""
    posts: bool = False
    """Whether it tried to send a request other than a GET."""
    finished: bool = True


Serve: TypeAlias = Callable[[str], Answer | None]
"""Answers a URL of the site, and no other."""
Browse: TypeAlias = Callable[[Sequence[str], Serve], list[Visit]]
"""Opens each URL in a browser whose only network is `Serve`."""


def add_script_loads(survey: Survey, browse: Browse | None) -> None:
    groups = _groups(survey)
    if not groups:
        return
    if browse is None:
        survey.notes.append(
            "No browser ran the pages' scripts, so what they load is not in the bundles, and "
            "readers will be refused it. Run evenwire deploy or evenwire scan to find it."
        )
        return
    browsing = _Browsing(survey, browse)
    in_turn = chain.from_iterable(zip_longest(*map(_representatives, groups)))
    browsing.open(filter(None, in_turn))
    browsing.open(page for group in groups if browsing.each_differs(group) for page in group)
    guessed = [page for group in groups for page in browsing.share_out(group)]
    if guessed:
        survey.notes.append(
            f"A browser opens at most {limits.MAX_BROWSED} pages. The scripts of {len(guessed):,} "
            f"more, such as {quoted(guessed[0].target)}, may load what their bundles lack."
        )
    browsing.note()


def _groups(survey: Survey) -> list[list[Page]]:
    """Return the groups, largest first."""
    groups = defaultdict(list)
    for target in sorted(survey.pages):
        if (page := survey.pages[target]).features:
            groups[frozenset(page.scripts)].append(page)
    return sorted(groups.values(), key=len, reverse=True)


def _representatives(group: list[Page]) -> list[Page]:
    """The first and the last are far apart, so they show whether loads depend on the page."""
    chosen = list(dict.fromkeys([group[0], group[-1]]))
    kinds = {page.features: page for page in group}
    seen = group[0].features | group[-1].features
    while len(chosen) < _MOST_IN_GROUP:
        richest = max(kinds, key=lambda features: len(features - seen))
        if richest <= seen:
            break
        chosen.append(kinds[richest])
        seen |= richest
    return chosen


class _Browsing:
    def __init__(self, survey: Survey, browse: Browse) -> None:
        self._survey = survey
        self._loader = survey.loader
        self._browse = browse
        self._fetch = lru_cache(_ANSWERS_KEPT)(survey.loader.fetch)
        self._found: dict[Page, set[str]] = {}
        """For each page that was opened, what it loaded that reading it had not shown."""
        self._posting: list[str] = []
        self._unfinished: list[str] = []

    def open(self, pages: Iterator[Page]) -> None:
        fresh = (page for page in pages if page not in self._found)
        chosen = list(islice(fresh, limits.MAX_BROWSED - len(self._found)))
        urls = [self._loader.scope.url(page.target) for page in chosen]
        for page, visit in zip(
            chosen, self._browse(urls, self._serve) if urls else [], strict=True
        ):
            self._found[page] = self._loads(page, visit).difference(page.named, page.unnamed)
            self._posting += [page.target] * visit.posts
            self._unfinished += [page.target] * (not visit.finished)

    def each_differs(self, group: list[Page]) -> bool:
        """Tell whether several of the pages that were opened load what no other does."""
        found = self._found_in(group)
        counts = Counter(chain.from_iterable(found))
        return sum(any(counts[load] == 1 for load in loads) for loads in found) > 1

    def share_out(self, group: list[Page]) -> list[Page]:
        """Give each page its loads. Return the pages for which those are only a guess."""
        found = self._found_in(group)
        alike = bool(found) and not self.each_differs(group)
        shared = set().union(*found) if alike else _usual(found or list(self._found.values()))
        for page in group:
            page.add_loads(shared | self._found.get(page, set()))
        return [] if alike else [page for page in group if page not in self._found]

    def note(self) -> None:
        for targets, what in (
            (
                self._posting,
                "send a request with a body as they load, which readers' clients refuse",
            ),
            (self._unfinished, "did not finish loading, so their bundles may lack something"),
        ):
            if targets:
                self._survey.notes.append(f"Pages such as {quoted(min(targets))} {what}.")

    def _found_in(self, group: list[Page]) -> list[set[str]]:
        return [self._found[page] for page in group if page in self._found]

    def _serve(self, url: str) -> Answer | None:
        load = self._loader.scope.resolve(url, url)
        target = self._loader.follow(load)[-1] if load not in self._survey.pages else load
        return self._fetch(target) if is_own(target) else None

    def _loads(self, page: Page, visit: Visit) -> set[str]:
        loader = self._loader
        requests = loader.scope.resolve_all(loader.scope.url(page.target), sorted(visit.requests))
        loads = {each for request in requests for each in loader.follow(request)}
        for outline in visit.outlines:
            loads |= loader.loads(page.target, outline).everything
        return {load for load in loads if not (is_own(load) and loader.resource(load).played)}


def _usual(found: list[set[str]]) -> set[str]:
    counts = Counter(chain.from_iterable(found))
    return {load for load, count in counts.items() if 2 * count > len(found)}
