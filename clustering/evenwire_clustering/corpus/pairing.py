"""Which objects of two corpora answer the same requests."""

from typing import NamedTuple

import numpy as np

from evenwire_clustering.core.arrays import Integers, Names
from evenwire_clustering.core.names import spellings
from evenwire_clustering.corpus import Corpus


class Pairs(NamedTuple):
    """Positions in the old corpus, and beside each its partner's in the new."""

    olds: Integers
    news: Integers


def pair(old: Corpus, old_keys: Names, new: Corpus, new_keys: Names) -> tuple[Pairs, Pairs]:
    """Return the pairs of one name, and then those of two spellings. Keys are canonical names."""
    _, olds, news = np.intersect1d(old_keys, new_keys, assume_unique=True, return_indices=True)
    found = set()
    for name in np.concatenate([np.delete(old_keys, olds), np.delete(new_keys, news)]).tolist():
        if len(requests := spellings(name)) > 1:
            found |= {(old.find(each), new.find(each)) for each in requests}
    both = sorted((a, b) for a, b in found if a is not None and b is not None)
    return Pairs(olds, news), Pairs(*np.array(both, np.int64).reshape(-1, 2).T)
