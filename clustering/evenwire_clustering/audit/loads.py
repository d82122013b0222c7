"""Which pages' whole loads look alike: by a schedule set, and by what was captured of them."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from evenwire_clustering.core.arrays import Integers
from evenwire_clustering.core.names import canonical_target
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.corpus.site import Kind
from evenwire_clustering.pages.bundles import objects_of_resources, site_of
from evenwire_clustering.pages.recipes import SCAN
from evenwire_clustering.schedules.model import NO_RECIPE, ScheduleSet


@dataclass(frozen=True)
class TellingLoad:
    """A page whose load too few pages share. It is one of those that it counts."""

    page: str
    resources: int
    shared_by: int


class Crowds:
    """A site's pages, grouped by the schedules that a set draws for each one's whole load."""

    def __init__(self, corpus: Corpus, schedule_set: ScheduleSet, min_size: int) -> None:
        self._corpus = corpus
        self._site = site_of(corpus)
        self.pages = self._site.of_kind(Kind.PAGE)
        self.needed = min(min_size, len(self.pages))
        """The size of a crowd that hides a page. A small site has only one to offer."""
        # Two schedules with different sids may still put the same cells on the wire.
        numbers = {each: at for at, each in enumerate(schedule_set.schedules)}
        alike = np.array([numbers[each] for each in schedule_set.schedules], np.int64)
        self.own_schedules: Integers = alike[schedule_set.of_object]
        self.of_object = self.own_schedules if schedule_set.bundling else self._by_files(alike[-1])
        self._sizes = np.bincount(self.of_object[self.pages], minlength=1)

    def predicted(self) -> list[TellingLoad]:
        """List the pages that stand out even if every load goes as the set intends."""
        sizes = self._sizes[self.of_object[self.pages]]
        return self._telling(dict(zip(self.pages.tolist(), sizes.tolist(), strict=True)))

    def captured(self, outlines: Mapping[int, Hashable]) -> list[TellingLoad]:
        """List the sampled pages that stand out by their outlines on the wire.

        A page outside the sample is taken to look as most of its crowd did. If none of its crowd
        was sampled, it hides no other.
        """
        sharing: Counter[Hashable] = Counter()
        crowds: dict[int, Counter[Hashable]] = defaultdict(Counter)
        for at, outline in outlines.items():
            crowds[self.of_object[at]][outline] += 1
        for crowd, seen in crowds.items():
            sharing += seen
            sharing[seen.most_common(1)[0][0]] += int(self._sizes[crowd]) - seen.total()
        return self._telling({at: sharing[outline] for at, outline in outlines.items()})

    def _telling(self, shared_by: Mapping[int, int]) -> list[TellingLoad]:
        rare = (
            TellingLoad(str(self._corpus.names[at]), len(self._site.loads[at]), count)
            for at, count in shared_by.items()
            if count < self.needed
        )
        return sorted(rare, key=lambda each: (each.shared_by, each.page))

    def _by_files(self, default: int) -> Integers:
        """Without bundles, a page's resources draw their own schedules, in no telling order."""
        crowds, objects = self.own_schedules.copy(), objects_of_resources(self._site, self._corpus)
        of_resource = np.append(self.own_schedules, default)[objects]
        numbers: dict[tuple[int, ...], int] = {}
        for at in self.pages.tolist():
            load = (crowds[at], *np.sort(of_resource[self._site.loads[at]]).tolist())
            crowds[at] = numbers.setdefault(load, len(numbers))
        return crowds


def unforeseen_loads(corpus: Corpus, schedule_set: ScheduleSet) -> Iterator[tuple[str, str]]:
    """Yield each target that a page loads and that its bundle and the shell lack, with the page."""
    site, bundling = site_of(corpus), schedule_set.bundling
    if bundling is None:
        return
    name_of = cache(partial(canonical_target, query_keys=bundling.query_keys))
    shell = set(map(name_of, _arguments(bundling.site_recipe, "shell")))
    for at in site.of_kind(Kind.PAGE).tolist():
        position = bundling.recipe_of_object[at]
        recipe = "" if position == NO_RECIPE else bundling.recipes[position]
        listed, loads = set(map(name_of, _arguments(recipe, "load"))), site.loads[at]
        unscanned = loads[~site.named[site.loads.span(at)]] if recipe.startswith(SCAN) else loads
        for target in site.resources.targets[unscanned].tolist():
            if name_of(target) not in shell and name_of(target) not in listed:
                yield target, str(corpus.names[at])


def _arguments(recipe: str, word: str) -> list[str]:
    lines = (line.partition(" ") for line in recipe.splitlines())
    return [argument for first, _, argument in lines if first == word]
