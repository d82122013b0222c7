"""Document clustering: the exact optimum for both objectives, and a heuristic for weights."""

import numpy as np
from numpy.typing import ArrayLike

from evenwire_clustering.core.arrays import Floats, Indices, Integers
from evenwire_clustering.core.clustering import (
    Clustering,
    Objective,
    byte_prices,
    check_min_size,
    check_weights,
    measure,
)
from evenwire_clustering.core.progress import Progress, silent
from evenwire_clustering.documents.runs import cheapest_runs, number_by_ceiling
from evenwire_clustering.errors import ClusteringError
from evenwire_clustering.search.annealer import Annealer
from evenwire_clustering.search.matrix import document_matrix

_MAX_ANNEALED = 200_000
_NEIGHBOURS = 32
_WORK_PER_OBJECT = 2e5
_MAX_WORK = 1e9
# Popularity spans orders of magnitude, so the temperatures must too.
_COOLING = np.append(np.geomspace(100, 0.003, 31), 0)


def cluster_documents(
    sizes: ArrayLike,
    min_size: int,
    objective: Objective | str = Objective.RELATIVE,
    weights: ArrayLike | None = None,
    *,
    seed: int = 0,
    progress: Progress = silent,
) -> Clustering:
    """Partition documents into clusters of at least `min_size`, numbered by rising ceiling.

    Without weights the result is the exact optimum: the best clusters are then runs of the sorted
    sizes. With weights it is a heuristic that starts from the best runs.
    """
    sizes = _checked_sizes(sizes)
    check_min_size(min_size, len(sizes))
    popularity = None if weights is None else check_weights(weights, len(sizes))
    objective = Objective(objective)
    order = _rising_order(sizes)
    rising = sizes[order]
    if objective is Objective.RELATIVE:
        np.maximum(rising, 1, out=rising)
    prices = byte_prices(rising, objective, None if popularity is None else popularity[order])
    runs = cheapest_runs(rising, prices, np.zeros(len(sizes), np.bool), min_size)
    exact = popularity is None or min_size == 1 or len(sizes) < 2 * min_size
    if not exact and len(sizes) <= _MAX_ANNEALED:
        runs = _mix_runs(rising, prices, runs, min_size, seed, progress)
    labels = np.empty(len(sizes), np.int32)
    labels[order] = number_by_ceiling(rising, runs)
    del order, rising, prices, runs  # Freeing these saves a third of the peak memory.
    progress(1.0)
    return measure(sizes, labels, popularity, exact=exact)


def _rising_order(sizes: Integers) -> Integers:
    """Sort stably. With a position packed under each size, a much faster plain sort does it."""
    bits = len(sizes).bit_length()
    if int(sizes.max()).bit_length() + bits > 63:
        return np.argsort(sizes, kind="stable")
    packed = sizes << bits
    packed |= np.arange(len(sizes))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def _mix_runs(
    rising: Integers, prices: Floats, runs: Indices, min_size: int, seed: int, progress: Progress
) -> Indices:
    """Let unpopular documents fill the clusters of larger, popular ones."""
    count = len(rising)
    reach = np.unique(np.geomspace(1, 8 * min_size, _NEIGHBOURS // 2).astype(np.int32))
    neighbours = np.arange(count, dtype=np.int32)[:, None] + np.concatenate([-reach, reach])
    matrix = document_matrix(rising, prices, min_size)
    annealer = Annealer(matrix, neighbours.clip(0, count - 1), seed)
    start = annealer.price(runs)
    cooling = _COOLING * annealer.mean_padding_cost(start)
    work = min(_WORK_PER_OBJECT * count, _MAX_WORK)
    return annealer.improve(start, cooling, work, progress).labels


def _checked_sizes(values: ArrayLike) -> Integers:
    sizes = np.asarray(values)
    whole = sizes.size == 0 or (
        sizes.dtype.kind in "iu" and 0 <= sizes.min() <= sizes.max() < 2**53
    )
    if sizes.ndim != 1 or not whole:
        raise ClusteringError("Sizes must be one list of whole numbers of bytes, none negative.")
    return sizes.astype(np.int64, copy=False)
