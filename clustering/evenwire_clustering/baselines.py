"""Other ways to pad a corpus, beside ours."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.core.arrays import Indices, Integers
from evenwire_clustering.core.clustering import (
    Clustering,
    Objective,
    check_min_size,
    measure,
    padding_cost,
)
from evenwire_clustering.core.progress import Progress, portion, silent
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.search.native import Matrix
from evenwire_clustering.videos.greedy import greedy_labels
from evenwire_clustering.videos.library import label_titles
from evenwire_clustering.videos.shapes import library_clustering

MAX_GREEDY_TITLES = 2000
"""The greedy's time grows with the cube of the titles, so a larger library goes without it."""


@dataclass(frozen=True)
class Outcome:
    """What one method costs, and what it hides."""

    method: str
    mean_overhead: float
    max_overhead: float
    padding_bytes: int
    clusters: int
    smallest_cluster: int
    alone: int
    """The documents or titles that look like no other."""


def compare(
    corpus: Corpus,
    min_size: int,
    objective: Objective | str = Objective.RELATIVE,
    *,
    seed: int = 0,
    effort: float = 1.0,
    progress: Progress = silent,
) -> list[Outcome]:
    """Pad a corpus by our method, the Pacer paper's greedy, powers of two and Padmé.

    The others know nothing of bundles, so all of them pad single files, even those of a site.
    """
    corpus = replace(corpus, site=None)
    ours = cluster_corpus(
        corpus, min_size, objective, seed=seed, effort=effort, progress=portion(progress, 0, 0.8)
    )
    outcomes = [_of_clustering("evenwire", ours)]
    if len(corpus.titles) <= MAX_GREEDY_TITLES:
        greedy = cluster_greedily(corpus, min_size, portion(progress, 0.8, 1))
        outcomes.append(_of_clustering("greedy", greedy))
    outcomes.append(_of_rounding("power of two", corpus, power_of_two))
    outcomes.append(_of_rounding("Padmé", corpus, padme))
    progress(1.0)
    return outcomes


def cluster_greedily(corpus: Corpus, min_size: int, progress: Progress = silent) -> Clustering:
    """Cluster as the Pacer paper does. For videos, take the better reading of its formula."""
    if not corpus.titles:
        return measure(corpus.sizes, greedy_documents(corpus.sizes, min_size), corpus.weights)
    sizes = corpus.sizes[corpus.documents]
    documents = greedy_documents(sizes, min_size) if len(sizes) >= min_size else None

    def reading(by_segment: bool, progress: Progress) -> Clustering:
        def method(matrix: Matrix, progress: Progress) -> Indices:
            return greedy_labels(matrix, by_segment=by_segment, progress=progress)

        titles = label_titles(corpus, min_size, Objective.RELATIVE, method, progress)
        return library_clustering(corpus, titles, documents, min_size)

    readings = reading(False, portion(progress, 0, 0.5)), reading(True, portion(progress, 0.5, 1))
    return min(readings, key=lambda clustering: clustering.mean_overhead)


def greedy_documents(sizes: Integers, min_size: int) -> Indices:
    """Take, round by round, all that is left under the ceiling with the least mean overhead."""
    check_min_size(min_size, len(sizes))
    distinct, kind, counts = np.unique(
        np.maximum(sizes, 1), return_inverse=True, return_counts=True
    )
    values = distinct.tolist()
    before = [0, *np.cumsum(counts).tolist()]
    inverses = [*np.cumsum((counts / distinct)[::-1])[::-1].tolist(), 0.0]
    starts = [0]
    while len(sizes) - before[starts[-1]] >= min_size:
        starts.append(_cheapest_end(values, before, inverses, starts[-1], min_size))
    # What is left over joins the last cluster.
    starts[-1] = len(values)
    return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))[kind]


def power_of_two(sizes: Integers) -> Integers:
    """Round up to a power of two."""
    return np.left_shift(1, _bit_length(np.maximum(sizes, 1) - 1))


def padme(sizes: Integers) -> Integers:
    """Round up as Padmé does: keep no more bits of mantissa than the exponent has."""
    exponent = np.maximum(_bit_length(sizes) - 1, 0)
    mask = (1 << (exponent - _bit_length(exponent))) - 1
    return (sizes + mask) & ~mask


def _cheapest_end(
    values: list[int], before: list[int], inverses: list[float], start: int, min_size: int
) -> int:
    end = best_end = bisect_left(before, before[start] + min_size)
    best = np.inf
    while end < len(before) and best > 1e-12:
        count = before[end] - before[start]
        total = values[end - 1] * (inverses[start] - inverses[end]) - count
        if total / count < best:
            best, best_end = total / count, end
        # The total only grows, so no set wins until it has enough members to share this much.
        end = max(end + 1, bisect_left(before, before[start] + total / max(best, 1e-12)))
    return best_end


def _bit_length(values: Integers) -> Integers:
    return np.frexp(values)[1].astype(np.int64)


def _of_clustering(method: str, clustering: Clustering) -> Outcome:
    cost = clustering.mean_overhead, clustering.max_overhead, clustering.padding_bytes
    return _outcome(method, cost, clustering.counts)


def _of_rounding(method: str, corpus: Corpus, round_up: Callable[[Integers], Integers]) -> Outcome:
    padded = round_up(corpus.sizes)
    cost = padding_cost(
        corpus.member_sums(corpus.sizes), corpus.member_sums(padded), corpus.member_weights
    )
    looks = Counter(
        frozenset(padded[each.segments].tobytes() for each in title.renditions)
        for title in corpus.titles
    )
    alike = np.unique(padded[corpus.documents], return_counts=True)[1]
    return _outcome(method, cost, np.array([*looks.values(), *alike]))


def _outcome(method: str, cost: tuple[float, float, int], counts: Integers) -> Outcome:
    return Outcome(method, *cost, len(counts), int(counts.min()), int((counts == 1).sum()))
