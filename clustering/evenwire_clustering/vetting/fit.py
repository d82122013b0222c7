"""Which of the objects that one schedule set carries would get a 502 from another."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenwire_clustering.core.arrays import Integers
from evenwire_clustering.core.names import spellings
from evenwire_clustering.corpus import Corpus, canonical_names
from evenwire_clustering.corpus.pairing import pair
from evenwire_clustering.schedules.model import ScheduleSet

_USUAL_HEAD_BYTES = 512
_USUAL_PACKING = 4


@dataclass(frozen=True)
class Fit:
    """A schedule set, with every object that it was made for."""

    corpus: Corpus
    schedule_set: ScheduleSet

    def capacity(self, canonical: str) -> int:
        """Return the largest plain response for a name that the set could carry."""
        at, own = self.corpus.find(canonical), self.schedule_set
        if at is not None:
            return int(self.capacities[at])
        packs = own.bundling is not None and canonical.endswith((".html", ".htm"))
        return own.default.capacity(own.cell_size) * (_USUAL_PACKING if packs else 1)

    @cached_property
    def capacities(self) -> Integers:
        """Each object's `capacity`. A page is taken to pack as well as the listed one does."""
        own, site = self.schedule_set, self.corpus.site
        each = np.array([each.capacity(own.cell_size) for each in own.schedules])[own.of_object]
        if site is None:
            return np.asarray(each, np.int64)
        packing = np.maximum(self.corpus.sizes / np.maximum(site.packed, 1), 1)
        return np.asarray(np.ceil(each * packing), np.int64)


def outgrown(old: Fit, new: Fit) -> list[str]:
    """Return the names in `old` that are too large for `new`, from the smallest to the largest."""
    own = new.schedule_set
    old_names, new_names = canonical_names(old.corpus.names), canonical_names(new.corpus.names)
    (olds, news), respelled = pair(old.corpus, old_names, new.corpus, new_names)
    room = np.full(len(old.corpus), own.default.capacity(own.cell_size))
    room[olds] = new.capacities[news]
    np.minimum.at(room, respelled.olds, new.capacities[respelled.news])
    needed = old.corpus.sizes + _USUAL_HEAD_BYTES
    tight = np.flatnonzero(needed > room)
    tight = tight[np.argsort(needed[tight], kind="stable")]
    # A name that is not in the new corpus may still be an alias there.
    names = ((at, _tightest_spelling(old_names[at], old, new)) for at in tight)
    return [name for at, name in names if needed[at] > new.capacity(name)]


def _tightest_spelling(name: str, old: Fit, new: Fit) -> str:
    """Among the spellings of an old object that `new` lists, pick the one with least room."""
    if len(requests := spellings(name)) == 1:
        return name
    same = (each for each in requests if old.corpus.find(each) == old.corpus.find(name))
    listed = [each for each in same if new.corpus.find(each) is not None]
    return min(listed, key=new.capacity, default=name)
