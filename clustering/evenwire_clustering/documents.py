"""Document clustering: the exact optimum for both objectives."""

import numpy as np
from numpy.typing import ArrayLike

from evenwire_clustering import native
from evenwire_clustering.arrays import Floats, Indices, Integers
from evenwire_clustering.clustering import Clustering, Objective, check_min_size, measure
from evenwire_clustering.errors import ClusteringError


def cluster_documents(
    sizes: ArrayLike,
    min_size: int,
    objective: Objective | str = Objective.RELATIVE,
    weights: ArrayLike | None = None,
) -> Clustering:
    """Partition documents into clusters of at least `min_size`, numbered by rising ceiling.

    Without weights the result is the exact optimum. With them it is a heuristic.
    """
    sizes = np.asarray(sizes, np.int64)
    check_min_size(min_size, len(sizes))
    if sizes.min() < 0:
        raise ClusteringError("A size is negative.")
    popularity = None if weights is None else np.asarray(weights, np.float64)
    objective = Objective(objective)
    counted = np.maximum(sizes, 1) if objective is Objective.RELATIVE else sizes
    labels, ceilings = _cut_sorted(counted, _byte_prices(sizes, objective, popularity), min_size)
    ceilings[0] = sizes[labels == 0].max()
    return measure(sizes, labels, ceilings, popularity, exact=popularity is None)


def _byte_prices(sizes: Integers, objective: Objective, weights: Floats | None) -> Floats:
    prices = np.ones(len(sizes)) if weights is None else weights.copy()
    if objective is Objective.RELATIVE:
        prices /= np.maximum(sizes, 1)
    return prices


def _cut_sorted(sizes: Integers, prices: Floats, min_size: int) -> tuple[Indices, Integers]:
    order = np.argsort(sizes, kind="stable")
    rising = sizes[order]
    tail = np.zeros(len(sizes) + 1)
    np.cumsum(prices[order[::-1]], out=tail[-2::-1])
    ends = native.partition_sorted(rising, tail, min_size)
    ceilings, run_labels = np.unique(rising[ends - 1], return_inverse=True)
    labels = np.empty(len(sizes), np.int32)
    labels[order] = np.repeat(run_labels.astype(np.int32), np.diff(ends, prepend=0))
    return labels, ceilings
