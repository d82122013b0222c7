"""A site's files beside the schedules in force, and the visits that sample them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from evenwire_clustering.audit.findings import SiteFindings, site_findings
from evenwire_clustering.core.names import canonical_name
from evenwire_clustering.core.progress import Progress
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.corpus.entry import Track
from evenwire_clustering.corpus.titles import Title
from evenwire_clustering.schedule_db import read_schedule_db
from evenwire_clustering.schedules.model import ScheduleSet
from evenwire_clustering.videos.groups import ladder

_UNLISTED = -1

Item = TypeVar("Item")


@dataclass(frozen=True)
class Visit:
    """The requests that fetch a page, or play a title."""

    name: str
    sid: int
    """Of its first request. The members of a cluster share it."""
    size: int
    requests: tuple[str, ...]
    period_s: float = 0.0
    """The longest that a title's session is silent before it has ended."""


class Site:
    def __init__(self, folder: Path, corpus: Corpus, database: bytes, min_size: int) -> None:
        self._folder = folder
        self._corpus = corpus
        self._min_size = min_size
        self._database = read_schedule_db(database)
        self._names = [canonical_name(name) for name in corpus.names]
        found = map(self._database.find, self._names)
        self._schedule_of = np.array([_UNLISTED if at is None else at for at in found], np.int32)

    def pages(self) -> list[Visit]:
        return [self._visit([at]) for at in self._corpus.documents if self._is_listed(at)]

    def titles(self) -> list[Visit]:
        plays = map(self._play, self._corpus.titles)
        return [self._visit(objects) for objects in plays if self._is_listed(objects[0])]

    def unlisted(self) -> list[str]:
        return [self._names[at] for at in np.flatnonzero(self._schedule_of == _UNLISTED)]

    def outgrown(self) -> list[str]:
        """The files that do not fit their schedule even without a head."""
        database = self._database
        capacities = [each.capacity(database.cell_size) for each in database.schedules]
        room = np.array([*capacities, capacities[database.default]])[self._schedule_of]
        return [self._names[at] for at in np.flatnonzero(self._corpus.sizes > room)]

    def findings(self, hosts: Collection[str], progress: Progress) -> SiteFindings:
        database = self._database
        schedule_set = ScheduleSet(
            database.cell_size,
            (*database.schedules, database.schedules[database.default]),
            self._schedule_of,
            np.arange(len(database.schedules), dtype=np.int32),
        )
        return site_findings(
            self._corpus, schedule_set, self._min_size, self._read, hosts=hosts, progress=progress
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
        )


def sample(visits: Iterable[Visit], clusters: int, members: int) -> list[Visit]:
    """Take clusters, and members of each, evenly from the smallest to the largest."""
    by_sid = defaultdict(list)
    for visit in sorted(visits, key=lambda visit: visit.size):
        by_sid[visit.sid].append(visit)
    shared = [own for own in by_sid.values() if len(own) > 1]
    return [visit for own in _spread(shared, clusters) for visit in _spread(own, members)]


def _spread(items: Sequence[Item], count: int) -> list[Item]:
    return [items[round(at)] for at in np.linspace(0, len(items) - 1, min(count, len(items)))]
