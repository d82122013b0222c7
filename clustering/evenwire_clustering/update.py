"""Clustering of a changed corpus.

An observer who sees an object fetched before and after an update can intersect its old and new
clusters. So what is left of an old cluster is never split: it only gains members, or merges.
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from evenwire_clustering.core.arrays import Indices, Integers, Names, name_array
from evenwire_clustering.core.clustering import (
    Clustering,
    Objective,
    byte_prices,
    check_min_size,
    measure,
)
from evenwire_clustering.core.progress import Progress, silent
from evenwire_clustering.corpus import Corpus, canonical_names
from evenwire_clustering.documents.update import NEW, staying_clusters, update_documents
from evenwire_clustering.errors import ClusteringError
from evenwire_clustering.videos.shapes import library_clustering
from evenwire_clustering.videos.update import update_titles

DEFAULT_SLACK = 0.25


@dataclass(frozen=True, eq=False)
class Update:
    """The counts are of documents and titles."""

    clustering: Clustering
    added: int
    removed: int
    moved: int
    """Those that had to leave the rest of their old cluster."""
    smallest_intersection: int | None
    """The fewest that share both an old and a new cluster. None if nothing survived."""
    exposed: tuple[str, ...]
    """Those whose intersection is under `min_size`, the smallest first."""


def update_clustering(
    old: Corpus,
    old_labels: Indices,
    new: Corpus,
    min_size: int,
    objective: Objective | str = Objective.RELATIVE,
    *,
    slack: float = DEFAULT_SLACK,
    seed: int = 0,
    effort: float = 1.0,
    progress: Progress = silent,
) -> Update:
    """Cluster `new`, keeping together what `old_labels` put together.

    A document leaves its cluster only if it outgrows the ceiling by more than `slack`, a fraction.
    A title leaves only if its segment duration changes.
    """
    if not slack >= 0:
        raise ClusteringError(f"slack is {slack}, but must be 0 or more.")
    objective = Objective(objective)
    titles = len(new.titles)
    check_min_size(min_size, titles or len(new), "titles" if titles else "objects")
    before = _old_clusters(old, old_labels, new)
    documents = None
    if len(new.documents) >= min_size:
        prices = byte_prices(new.member_sums(new.sizes), objective, new.member_weights)[titles:]
        sizes = new.sizes[new.documents]
        staying = staying_clusters(old, old_labels, before[titles:], sizes, slack)
        documents = update_documents(sizes, prices, staying, min_size)
    if titles or documents is None:
        labels = update_titles(new, before[:titles], min_size, objective, effort, seed, progress)
        clustering = library_clustering(new, labels, documents, min_size)
    else:
        clustering = measure(new.sizes, documents, new.weights)
    clustering = _keep_numbers(clustering, before, _member_labels(new, clustering.labels))
    progress(1.0)
    return _report(old, new, before, clustering, min_size)


def _member_labels(corpus: Corpus, labels: Indices) -> Indices:
    firsts = np.array([title.renditions[0].segments[0] for title in corpus.titles], np.int64)
    return np.concatenate([labels[firsts], labels[corpus.documents]])


def _member_names(corpus: Corpus) -> Names:
    titles = name_array([title.name for title in corpus.titles])
    return np.concatenate([titles, corpus.names[corpus.documents]])


def _member_keys(corpus: Corpus) -> Names:
    """No canonical name starts with a slash, so a title's key never equals a document's."""
    keys = canonical_names(_member_names(corpus))
    keys[: len(corpus.titles)] = ["/" + title.name for title in corpus.titles]
    return keys


def _old_clusters(old: Corpus, old_labels: Indices, new: Corpus) -> Indices:
    if len(old_labels) != len(old):
        raise ClusteringError("The old clustering is not a clustering of the old corpus.")
    _, olds, news = np.intersect1d(
        _member_keys(old), _member_keys(new), assume_unique=True, return_indices=True
    )
    before = np.full(len(new.titles) + len(new.documents), NEW, np.int32)
    before[news] = _member_labels(old, old_labels)[olds]
    return before


def _pairs(before: Indices, after: Indices) -> tuple[Integers, Integers, Integers]:
    """Return each survivor's pair of clusters, the pairs, and how many survivors each has."""
    keys = before[before != NEW].astype(np.int64) << 32 | after[before != NEW]
    distinct, of_survivor, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return of_survivor, np.column_stack([distinct >> 32, distinct & 0xFFFFFFFF]), counts


def _keep_numbers(clustering: Clustering, before: Indices, after: Indices) -> Clustering:
    """Give each cluster its old number, where that is still in range and free."""
    _, pairs, counts = _pairs(before, after)
    numbers = np.full(len(clustering.counts), NEW, np.int32)
    free = np.ones(len(numbers), np.bool)
    for old_number, cluster in pairs[np.argsort(-counts, kind="stable")].tolist():
        if old_number < len(numbers) and free[old_number] and numbers[cluster] == NEW:
            numbers[cluster], free[old_number] = old_number, False
    numbers[numbers == NEW] = np.flatnonzero(free)
    order, shapes = np.argsort(numbers), clustering.video_shapes
    return replace(
        clustering,
        labels=numbers[clustering.labels],
        ceilings=clustering.ceilings[order],
        counts=clustering.counts[order],
        video_shapes=shapes and replace(shapes, clusters=numbers[shapes.clusters]),
    )


def _report(
    old: Corpus, new: Corpus, before: Indices, clustering: Clustering, min_size: int
) -> Update:
    of_survivor, pairs, counts = _pairs(before, _member_labels(new, clustering.labels))
    survivors = np.flatnonzero(before != NEW)
    largest_part: Counter[int] = Counter()
    for old_number, count in zip(pairs[:, 0].tolist(), counts.tolist(), strict=True):
        largest_part[old_number] = max(largest_part[old_number], count)
    intersections = counts[of_survivor]
    order = np.argsort(intersections, kind="stable")
    exposed = survivors[order[intersections[order] < min_size]]
    return Update(
        clustering,
        added=len(before) - len(survivors),
        removed=len(old.titles) + len(old.documents) - len(survivors),
        moved=len(survivors) - largest_part.total(),
        smallest_intersection=int(counts.min()) if len(counts) else None,
        exposed=tuple(_member_names(new)[exposed].tolist()),
    )
