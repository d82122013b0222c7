"""The cheapest way to cut sorted sizes into runs, each of which is a cluster."""

import numpy as np

from evenwire_clustering.core.arrays import Flags, Floats, Indices, Integers
from evenwire_clustering.search import native


def cheapest_runs(rising: Integers, prices: Floats, joined: Flags, min_size: int) -> Indices:
    """Label rising sizes by the cheapest runs. A `joined` size stays with the one before it."""
    # Summing from the largest down keeps the tiny prices of large objects from being rounded away.
    tail = np.zeros(len(rising) + 1)
    np.cumsum(prices[::-1], out=tail[-2::-1])
    ends = native.partition_sorted(rising, tail, joined, min_size)
    return np.repeat(np.arange(len(ends), dtype=np.int32), np.diff(ends, prepend=0))


def number_by_ceiling(sizes: Integers, labels: Indices) -> Indices:
    """Number clusters by rising ceiling. Those of one ceiling look alike, so they become one."""
    ceilings = np.zeros(labels.max() + 1, np.int64)
    np.maximum.at(ceilings, labels, sizes)
    return np.unique(ceilings, return_inverse=True)[1].astype(np.int32)[labels]
