"""New and changed documents in a corpus whose old clusters must not split."""

import numpy as np

from evenwire_clustering.core.arrays import Floats, Indices, Integers
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.documents.runs import cheapest_runs, number_by_ceiling

NEW = -1
"""In place of an old cluster or position, for what has none."""


def staying_clusters(
    old: Corpus, old_labels: Indices, before: Indices, sizes: Integers, slack: float
) -> Indices:
    """Give each document its old cluster, or NEW if it has none or has outgrown it."""
    ceilings = np.zeros(old_labels.max() + 1, np.int64)
    np.maximum.at(ceilings, old_labels[old.documents], old.sizes[old.documents])
    return np.where(sizes <= ceilings[before] * (1 + slack), before, NEW)


def update_documents(sizes: Integers, prices: Floats, staying: Indices, min_size: int) -> Indices:
    """Find the best runs, with each old cluster as one block at the size of its ceiling."""
    stays = staying != NEW
    ceilings = np.zeros(staying.max() + 2, np.int64)
    np.maximum.at(ceilings, staying, sizes)
    padded = np.where(stays, ceilings[staying], sizes)
    order = np.lexsort((staying, padded))
    joined = stays[order] & (np.diff(staying[order], prepend=NEW) == 0)
    labels = np.empty(len(sizes), np.int32)
    labels[order] = cheapest_runs(padded[order], prices[order], joined, min_size)
    return number_by_ceiling(sizes, labels)
