"""New titles in a library whose old clusters must not split."""

import numpy as np

from evenwire_clustering.core.arrays import Indices, positions_by_label
from evenwire_clustering.core.clustering import Objective
from evenwire_clustering.core.progress import Progress, portion
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.search.native import Matrix
from evenwire_clustering.videos.groups import by_rhythm
from evenwire_clustering.videos.library import Method, group_matrix, searching, title_prices

# Placing titles one by one takes a pass over every cluster for each.
_MAX_PLACED_SINGLY = 500


def update_titles(
    corpus: Corpus,
    before: Indices,
    min_size: int,
    objective: Objective,
    effort: float,
    seed: int,
    progress: Progress,
) -> Indices:
    """Label each title. `before` has its old cluster, or -1 if it is new."""
    prices = title_prices(corpus, objective)
    search = searching(max(1, int((before < 0).sum())), effort, seed)
    labels = np.empty(len(before), np.int32)
    clusters = done = 0
    for group in by_rhythm(corpus.titles, min_size):
        matrix = group_matrix(corpus, group, prices, min_size)
        report = portion(progress, done / len(labels), (done + len(group)) / len(labels))
        labels[group] = clusters + _update_group(matrix, before[group], search, report)
        clusters = int(labels[group].max()) + 1
        done += len(group)
    return labels


def _update_group(matrix: Matrix, before: Indices, search: Method, progress: Progress) -> Indices:
    """Let the new titles join clusters one by one, or make their own, whichever is cheaper."""
    new = np.flatnonzero(before < 0)
    starts: list[Indices] = []
    if len(new) < max(_MAX_PLACED_SINGLY, matrix.min_size):
        starts.append(np.arange(len(new), dtype=np.int32))
    if len(new) >= matrix.min_size:
        starts.append(search(matrix.reordered(new), progress))
    outcomes = []
    for start in starts:
        labels = before.copy()
        labels[new] = -1 - start
        outcomes.append(_merge_small(matrix, _renumbered(labels)))
    return min(outcomes, key=lambda outcome: outcome[0])[1]


def _merge_small(matrix: Matrix, labels: Indices) -> tuple[float, Indices]:
    """Merge each cluster that is too small into the one where it adds the least cost."""
    members = positions_by_label(labels)
    ceilings = np.array([matrix.sizes[own].max(axis=0) for own in members])
    totals = ceilings.sum(axis=1)
    prices = np.array([matrix.prices[own].sum() for own in members])
    counts = np.bincount(labels)
    while len(small := np.flatnonzero((counts > 0) & (counts < matrix.min_size))):
        source = small[counts[small].argmin()]
        used = matrix.lengths[labels == source].max()
        raised = np.maximum(ceilings[source, :used] - ceilings[:, :used], 0).sum(axis=1)
        added = raised * prices + (totals + raised) * prices[source]
        counts[source], moving = 0, counts[source]
        target = np.where(counts > 0, added, np.inf).argmin()
        np.maximum(ceilings[target], ceilings[source], out=ceilings[target])
        totals[target] += raised[target]
        prices[target] += prices[source]
        counts[target] += moving
        labels[labels == source] = target
    return float((totals * prices)[counts > 0].sum()), _renumbered(labels)


def _renumbered(labels: Indices) -> Indices:
    return np.unique(labels, return_inverse=True)[1].astype(np.int32)
