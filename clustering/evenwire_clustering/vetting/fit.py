"""Which of the objects that one schedule set carries would get a 502 from another."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenwire_clustering.core.arrays import Floats, Integers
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

    def capacity(self, canonical: str, before: "Fit | None" = None) -> int:
        """Return the largest plain response for a name that the set could carry.

        A page is taken to pack as well as the listed one, or as the one `before` if that is worse.
        """
        at, own = self.corpus.find(canonical), self.schedule_set
        if at is None:
            packs = own.bundling is not None and canonical.endswith((".html", ".htm"))
            return own.default.capacity(own.cell_size) * (_USUAL_PACKING if packs else 1)
        packing = self.packings[at]
        if before and before.corpus.site and (old := before.corpus.find(canonical)) is not None:
            packing = min(packing, before.packings[old])
        return int(self.capacities[at] * packing)

    @cached_property
    def capacities(self) -> Integers:
        """The capacity of each object's schedule."""
        own = self.schedule_set
        each = np.array([schedule.capacity(own.cell_size) for schedule in own.schedules], np.int64)
        return each[own.of_object]

    @cached_property
    def packings(self) -> Floats:
        """How many times smaller each object is in its response."""
        corpus = self.corpus
        packed = corpus.site.packed if corpus.site else corpus.sizes
        ratios: Floats = np.maximum(corpus.sizes / np.maximum(packed, 1), 1)
        return ratios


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
    # A name that is not in the new corpus may still be an alias there, and a page may pack.
    names = ((at, _tightest_spelling(old_names[at], old, new)) for at in tight)
    return [name for at, name in names if needed[at] > new.capacity(name, old)]


def _tightest_spelling(name: str, old: Fit, new: Fit) -> str:
    """Among the spellings of an old object that `new` lists, pick the one with least room."""
    if len(requests := spellings(name)) == 1:
        return name
    same = (each for each in requests if old.corpus.find(each) == old.corpus.find(name))
    listed = [each for each in same if new.corpus.find(each) is not None]
    return min(listed, key=new.capacity, default=name)
