"""From a crawl, which knows targets, to a corpus, which knows names."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache

from evenwire_clustering.core.names import canonical_target
from evenwire_clustering.core.progress import Progress, silent
from evenwire_clustering.corpus import Corpus, site_corpus
from evenwire_clustering.corpus.site_builder import SiteBuilder, Sizes
from evenwire_clustering.corpus.sites.answers import Fetch
from evenwire_clustering.corpus.sites.crawl import Crawl, CrawlOrder
from evenwire_clustering.corpus.sites.scripts import Browse, add_script_loads
from evenwire_clustering.corpus.sites.survey import FAVICON, Page
from evenwire_clustering.corpus.sites.urls import is_own
from evenwire_clustering.corpus.sites.views import Signs, classify
from evenwire_clustering.errors import CorpusError, quoted

_SERVER_ERROR = 500


def crawl_corpus(
    order: CrawlOrder,
    fetch: Fetch,
    fetch_as_stranger: Fetch,
    browse: Browse | None,
    progress: Progress = silent,
) -> Corpus:
    """Crawl a server. `fetch` sends the tenant's credentials, and `fetch_as_stranger` none."""
    crawl = Crawl(order, fetch, browsed=browse is not None)
    crawl.run(progress)
    listed = _Naming(crawl).listed_targets()
    crawl.survey.pages = {target: crawl.survey.pages[target] for target in listed}
    add_script_loads(crawl.survey, browse)
    shareable = _shareable(crawl, fetch_as_stranger)
    builder = _Naming(crawl).builder()
    crawl.survey.write_resources(builder, shareable.__contains__)
    return replace(site_corpus(builder), notes=(*crawl.survey.notes, *_notes(crawl)))


class _Naming:
    """The crawl under the query keys that it has found so far."""

    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self._keys = frozenset(crawl.keys.selecting)
        self._name = cache(self._name_of)
        self._targets: dict[str, list[str]] = defaultdict(list)
        """Of each name, with pages before redirects, and the shortest first."""
        signs = crawl.signs
        for target in sorted(signs, key=lambda t: (signs[t].redirect is not None, len(t), t)):
            if (name := self._name(target)) is not None:
                self._targets[name].append(target)
        by_name = {name: self._signs(each[0]) for name, each in self._targets.items()}
        self._page_of = classify(by_name, self._links)
        if not self._page_of:
            raise CorpusError("The crawl found no page. Give the URL of the site's home page.")

    def listed_targets(self) -> list[str]:
        return [target for name in self._page_of for target in self._targets[name]]

    def builder(self) -> SiteBuilder:
        builder = SiteBuilder(crawled=True, query_keys=self._keys)
        builder.origins = tuple(self._crawl.scope.origins)
        for name, page_name in self._page_of.items():
            if page := self._followed(name):
                links = (self._name(link) for link in page.links)
                names = [_listed(link) for link in links if link is not None]
                view_of = None if page_name == name else _listed(page_name)
                self._crawl.survey.write_page(builder, _listed(name), page, names, view_of)
        self._add_files(builder)
        return builder

    def _followed(self, name: str) -> Page | None:
        """A redirect's bundle also holds what it leads to."""
        page, onward = self._merged(name), self._signs(self._targets[name][0]).redirect
        leads_on = onward is not None and onward != name and onward in self._page_of
        end = self._followed(onward or "") if leads_on else None
        if not (page and end):
            return page
        sizes = Sizes(*map(sum, zip(page.sizes, end.sizes, strict=True)))
        return replace(end, target=page.target, sizes=sizes)

    def _merged(self, name: str) -> Page | None:
        """Targets that share a name share a schedule, which must hold any of them."""
        known = self._crawl.survey.pages
        pages = [known[target] for target in self._targets[name] if target in known]
        if len(pages) < 2:
            return next(iter(pages), None)
        largest = max(pages, key=lambda page: page.sizes.packed)
        merged = replace(pages[0], sizes=largest.sizes)
        merged.add_loads(load for page in pages for load in page.named + page.unnamed)
        return merged

    def _add_files(self, builder: SiteBuilder) -> None:
        """Resources are objects too, because a reader may ask for one alone."""
        crawl = self._crawl
        resources = crawl.survey.loader.resources
        loaded = (
            load for load in crawl.survey.load_counts() if is_own(load) and resources[load].ok
        )
        sizes = {target: resources[target].sizes.plain for target in loaded} | crawl.downloads
        largest = {self._name(t): t for t in sorted(sizes, key=lambda t: (sizes[t], t))}
        linked = set(map(self._name, crawl.downloads))
        for name, target in largest.items():
            if name is not None and name not in self._targets:
                builder.file(_listed(name), sizes[target], download=name in linked, target=target)

    def _links(self, name: str) -> Iterator[str | None]:
        page = self._merged(name)
        return map(self._name, page.links if page else ())

    def _signs(self, target: str) -> Signs:
        signs = self._crawl.signs[target]
        redirect, canonical = (t and self._name(t) for t in (signs.redirect, signs.canonical))
        return replace(signs, redirect=redirect, canonical=canonical)

    def _name_of(self, target: str) -> str | None:
        """A corpus cannot list a name that is not text, or whose path looks like a query."""
        path = canonical_target(target)
        listable = path.isprintable() and "?" not in path
        return canonical_target(target, self._keys) if listable else None


def _listed(name: str) -> str:
    return name or "/"


def _shareable(crawl: Crawl, fetch_as_stranger: Fetch) -> Collection[str]:
    """Of what several pages load, keep what a stranger gets too, and unchanged at a later time."""
    crawl.survey.loader.resource(FAVICON)
    counts = crawl.survey.load_counts()
    shared = (target for target in crawl.digests if counts[target] > 1 or target == FAVICON)
    return {
        target
        for target in shared
        if (again := fetch_as_stranger(target)).status < _SERVER_ERROR
        and again.digest == crawl.digests[target]
    }


def _notes(crawl: Crawl) -> list[str]:
    failed = [target for target, status in crawl.failures.items() if status != 404]
    notes = [
        (crawl.skipped, "links that may change something were not followed"),
        (failed, "links drew an error other than 404"),
        (crawl.keys.left_out, "query keys cannot be kept in names"),
    ]
    return [f"{len(each):,} {what}, such as {quoted(min(each))}." for each, what in notes if each]
