"""Which of the objects that one schedule set carries would get a 502 from another."""

from dataclasses import dataclass

import numpy as np

from evenwire_clustering.corpus import Corpus, canonical_names
from evenwire_clustering.schedules import ScheduleSet

_USUAL_HEAD_BYTES = 512


@dataclass(frozen=True)
class Fit:
    """A schedule set, with every object that it was made for."""

    corpus: Corpus
    schedule_set: ScheduleSet

    def capacity(self, canonical: str) -> int:
        at, own = self.corpus.find(canonical), self.schedule_set
        schedule = own.default if at is None else own.schedules[own.of_object[at]]
        return schedule.capacity(own.cell_size)


def outgrown(old: Fit, new: Fit) -> list[str]:
    """Return the names in `old` that are too large for `new`, from the smallest to the largest."""
    own = new.schedule_set
    capacities = np.array([each.capacity(own.cell_size) for each in own.schedules])
    old_names, new_names = canonical_names(old.corpus.names), canonical_names(new.corpus.names)
    _, olds, news = np.intersect1d(old_names, new_names, assume_unique=True, return_indices=True)
    room = np.full(len(old.corpus), capacities[-1])
    room[olds] = capacities[own.of_object[news]]
    needed = old.corpus.sizes + _USUAL_HEAD_BYTES
    tight = np.flatnonzero(needed > room)
    tight = tight[np.argsort(needed[tight], kind="stable")]
    # A name that is not in the new corpus may still be an alias there.
    return [old_names[at] for at in tight if needed[at] > new.capacity(old_names[at])]
