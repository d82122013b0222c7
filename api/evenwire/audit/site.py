"""A site beside the schedules in force, and the visits that sample them."""

import io
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from evenwire.client import Client
from evenwire_clustering.audit.findings import SiteFindings, site_findings
from evenwire_clustering.audit.loads import Crowds
from evenwire_clustering.core.arrays import Integers
from evenwire_clustering.core.names import canonical_name, canonical_target
from evenwire_clustering.core.progress import Progress
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.corpus.entry import Track
from evenwire_clustering.corpus.site import Kind
from evenwire_clustering.corpus.titles import Title
from evenwire_clustering.pages.bundles import bundle_sizes
from evenwire_clustering.pages.recipes import shell_in
from evenwire_clustering.schedule_db import FORM_NAME, SHELL_NAME, read_schedule_db
from evenwire_clustering.schedules.model import NO_RECIPE, Bundling, ScheduleSet
from evenwire_clustering.videos.groups import ladder

_UNLISTED = -1


@dataclass(frozen=True)
class Visit:
    """The requests that fetch a document, or play a title."""

    name: str
    sid: int
    """Of its first request. The members of a cluster share it."""
    size: int
    requests: tuple[str, ...]
    period_s: float = 0.0
    """The longest that a title's session is silent before it has ended."""
    has_keys: bool = False
    """Whether a `?` in a name starts a query."""


@dataclass(frozen=True)
class Page:
    """A page for a browser to open."""

    at: int
    name: str
    target: str
    schedule: int
    """Pages whose own schedules look alike have one number."""
    size: int


Item = TypeVar("Item", Visit, Page)
Anything = TypeVar("Anything")


class Site:
    """`folder` is where the corpus was read, unless it was crawled."""

    def __init__(self, folder: Path, corpus: Corpus, database: bytes, min_size: int) -> None:
        self._folder = folder
        self._corpus = corpus
        self.min_size = min_size
        self._database = read_schedule_db(database)
        self._names = self._names_in_force()
        found = map(self._database.find, self._names)
        self._schedule_of = np.array([_UNLISTED if at is None else at for at in found], np.int32)

    def __len__(self) -> int:
        return len(self._corpus)

    @property
    def is_bundled(self) -> bool:
        return self._database.site is not None

    @property
    def cell_size(self) -> int:
        return self._database.cell_size

    @cached_property
    def sizes(self) -> Integers:
        """What each object's schedule must carry: a page's bundle, if it has one."""
        stored = self._database.site
        if stored is None or self._corpus.site is None:
            return self._corpus.sizes
        return bundle_sizes(self._corpus, shell_in(stored.site_recipe))

    @cached_property
    def crowds(self) -> Crowds:
        return Crowds(self._corpus, self._schedule_set, self.min_size)

    def pages(self) -> list[Page]:
        if (site := self._corpus.site) is None:
            return []
        own, names = self.crowds.own_schedules, self._corpus.names
        return [
            Page(at, str(names[at]), str(site.targets[at]), int(own[at]), int(self.sizes[at]))
            for at in self.crowds.pages.tolist()
        ]

    def documents(self) -> list[Visit]:
        """A view is left out, because it may be a redirect or a copy of its page."""
        found, site = self._corpus.documents, self._corpus.site
        found = found[site.kinds[found] != Kind.VIEW] if site else found
        return [self._visit([at]) for at in found if self._is_listed(at)]

    def titles(self) -> list[Visit]:
        plays = map(self._play, self._corpus.titles)
        return [self._visit(objects) for objects in plays if self._is_listed(objects[0])]

    def unlisted(self) -> list[str]:
        return [self._names[at] for at in np.flatnonzero(self._schedule_of == _UNLISTED)]

    def outgrown(self) -> list[str]:
        """The files and bundles that do not fit their schedule even without a head."""
        capacities = [each.capacity(self.cell_size) for each in self._schedule_set.schedules]
        room = np.array(capacities)[self._schedule_of]
        return [self._names[at] for at in np.flatnonzero(self.sizes > room)]

    def findings(self, hosts: Collection[str], progress: Progress) -> SiteFindings:
        corpus, in_force = self._corpus, self._schedule_set
        return site_findings(
            corpus, in_force, self.min_size, self._read, hosts=hosts, progress=progress
        )

    def _names_in_force(self) -> list[str]:
        """A new crawl may choose other query keys than those that HyPace goes by."""
        site, stored = self._corpus.site, self._database.site
        if site is None or not site.crawled:
            return [canonical_name(name) for name in self._corpus.names]
        keys = stored.query_keys if stored else ()
        return [canonical_target(target, keys) for target in site.targets.tolist()]

    @cached_property
    def _schedule_set(self) -> ScheduleSet:
        database = self._database
        return ScheduleSet(
            database.cell_size,
            (*database.schedules, database.schedules[database.default]),
            self._schedule_of,
            np.arange(len(database.schedules), dtype=np.int32),
            self._bundling(),
        )

    def _bundling(self) -> Bundling | None:
        database = self._database
        if (stored := database.site) is None:
            return None
        positions: dict[str | None, int] = {text: at for at, text in enumerate(stored.recipes)}
        recipes = [positions.get(database.recipe_of(name), NO_RECIPE) for name in self._names]
        return Bundling(
            stored.view_bytes,
            stored.form_bytes,
            stored.query_keys,
            stored.site_recipe,
            stored.recipes,
            np.array(recipes, np.int32),
            stored.default_recipe,
            shell=database.find(SHELL_NAME) or 0,
            form=database.find(FORM_NAME),
        )

    def _read(self, name: str) -> bytes:
        return (self._folder / name).read_bytes()

    def _is_listed(self, at: int) -> bool:
        return bool(self._schedule_of[at] != _UNLISTED)

    def _play(self, title: Title) -> list[int]:
        """The manifest, the other extras, then each track's best rendition in order of play."""
        ladders = {track: ladder(title, track, self._corpus.sizes) for track in Track}
        best = {track: steps[0][0] for track, steps in ladders.items() if steps}
        timed = sorted(
            (index * each.nominal_duration_us, track, at)
            for track, each in best.items()
            for index, at in enumerate(each.segments.tolist())
        )
        extras = sorted(title.extras.tolist(), key=lambda at: self._names[at] != title.name)
        return [*extras, *(at for _, _, at in timed)]

    def _visit(self, objects: list[int]) -> Visit:
        schedules = self._schedule_of[objects].tolist()
        periods_us = (self._database.schedules[at].segment_duration_us for at in schedules)
        return Visit(
            name=self._names[objects[0]],
            sid=self._database.sids[schedules[0]],
            size=int(self._corpus.sizes[objects].sum()),
            requests=tuple(self._names[at] for at in objects),
            period_s=max(periods_us) / 1e6,
            has_keys=bool(self._database.site and self._database.site.query_keys),
        )


def site_in_force(client: Client, service_id: str, folder: Path, corpus: Corpus) -> Site:
    """Set a corpus beside the schedules that a service has now."""
    set_id, database = client.services.get(service_id).schedule_set_id, io.BytesIO()
    assert set_id is not None
    client.schedule_sets.download_database(set_id, database)
    clustering = client.clusterings.get(client.schedule_sets.get(set_id).clustering_id)
    return Site(folder, corpus, database.getvalue(), clustering.min_size)


def sample(
    members: Iterable[Item], group_of: Callable[[Item], int], groups: int, each: int
) -> list[Item]:
    """Take groups of two or more, and members of each, evenly from the smallest to the largest."""
    grouped = defaultdict(list)
    for member in sorted(members, key=lambda member: member.size):
        grouped[group_of(member)].append(member)
    shared = [own for own in grouped.values() if len(own) > 1]
    return [member for own in spread(shared, groups) for member in spread(own, each)]


def spread(items: Sequence[Anything], count: int) -> list[Anything]:
    """Take the first, the last, and others evenly between them."""
    return [items[round(at)] for at in np.linspace(0, len(items) - 1, min(count, len(items)))]
