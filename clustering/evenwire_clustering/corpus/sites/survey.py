"""The pages that have been read so far, whether from files or from a server."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from evenwire_clustering.core import limits
from evenwire_clustering.corpus.site_builder import SiteBuilder, Sizes
from evenwire_clustering.corpus.sites.html import Outline
from evenwire_clustering.corpus.sites.loads import Loader
from evenwire_clustering.corpus.sites.urls import is_own, rebase, split
from evenwire_clustering.errors import LimitError, quoted

FAVICON = "/favicon.ico"

_LINKS_KEPT = 20_000_000


@dataclass(eq=False, slots=True)
class Page:
    """An HTML answer or a redirect. Which of these count as pages is decided once all are known."""

    target: str
    sizes: Sizes
    named: tuple[str, ...] = ()
    unnamed: tuple[str, ...] = ()
    """Other targets that it loads, and the other sites' origins that it loads from."""
    links: tuple[str, ...] = ()
    scripts: tuple[str, ...] = ()
    features: frozenset[int] = frozenset()
    """What its scripts may react to, by number."""

    def add_loads(self, loads: Iterable[str]) -> None:
        self.unnamed = _shared({*self.unnamed, *loads}.difference(self.named))


@dataclass
class Survey:
    loader: Loader
    notes: list[str] = field(default_factory=list)
    pages: dict[str, Page] = field(default_factory=dict)
    """By target."""
    _numbers: dict[str, int] = field(default_factory=dict)
    _feature_sets: dict[frozenset[int], frozenset[int]] = field(default_factory=dict)
    _load_count: int = 0

    def add(self, target: str, sizes: Sizes, markup: Outline) -> Page:
        loads = self.loader.loads(target, markup)
        numbers = self._numbers
        features = frozenset(numbers.setdefault(each, len(numbers)) for each in loads.features)
        page = self.pages[target] = Page(
            target,
            sizes,
            named=_shared(filter(is_own, loads.named)),
            links=_shared(self.own(target, markup, markup.links)),
            scripts=_shared(loads.scripts),
            features=self._feature_sets.setdefault(features, features),
        )
        page.add_loads(loads.everything)
        self._load_count += len(loads.everything)
        if self._load_count > limits.MAX_TOTAL_LOADS:
            raise LimitError(f"Pages make over {limits.MAX_TOTAL_LOADS:,} loads. Split the site.")
        return page

    def own(self, target: str, markup: Outline, references: Iterable[str]) -> list[str]:
        """Resolve a page's references, and keep those within the site."""
        scope = self.loader.scope
        base = rebase(scope.url(target), markup.base)
        return list(filter(is_own, scope.resolve_all(base, references)))

    def adopt_origin(self, home: Outline, is_home: Callable[[str], bool]) -> None:
        """A home page whose canonical URL is its own says where the site lives."""
        scope = self.loader.scope
        origin, target = split(scope.url("/"), home.canonical)
        if origin and not scope.owns(origin) and is_home(target):
            scope.origins.append(origin)
            self.notes.append(f"The home page says that {quoted(origin)} is this site's origin.")

    def write_page(
        self,
        builder: SiteBuilder,
        name: str,
        page: Page,
        links: Iterable[str],
        view_of: str | None,
    ) -> None:
        """Links serve only estimates, so a site that has very many keeps each page's first."""
        builder.page(
            name,
            page.sizes,
            loads=page.named,
            unnamed=filter(is_own, page.unnamed),
            links=[link for link in links if link != name][: _LINKS_KEPT // len(self.pages)],
            view_of=view_of,
            target=page.target,
        )
        builder.foreign.update(load for load in page.unnamed if not is_own(load))

    def write_resources(self, builder: SiteBuilder, shareable: Callable[[str], bool]) -> None:
        """Finish a builder that has been given its pages."""
        builder.favicon = FAVICON
        self.loader.resource(FAVICON)
        for target, resource in self.loader.resources.items():
            builder.resource(target, resource.sizes, shareable=shareable(target))
        self._note_broken()

    def load_counts(self) -> Counter[str]:
        """Count the pages that load each target or origin."""
        return Counter(load for page in self.pages.values() for load in page.named + page.unnamed)

    def _note_broken(self) -> None:
        resources = self.loader.resources
        own = filter(is_own, self.load_counts())
        broken = [each for each in own if not (resources[each].ok or resources[each].redirect)]
        if broken:
            self.notes.append(
                f"Pages refer to {len(broken):,} resources that are not served, such as "
                f"{quoted(min(broken))}. Bundles have room for their errors."
            )


def _shared(texts: Iterable[str]) -> tuple[str, ...]:
    """Pages repeat the same targets, so one copy of each is kept."""
    return tuple(map(sys.intern, texts))
