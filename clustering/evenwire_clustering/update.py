"""Clustering of a changed corpus.

An observer who sees an object fetched before and after an update can intersect its old and new
clusters. So what is left of an old cluster is never split: it only gains members, or merges.
Clusters of equal cell counts look like one, which can only widen such an intersection.
"""

from dataclasses import replace

import numpy as np

from evenwire_clustering.changes import History, Update, report
from evenwire_clustering.cluster import cluster_corpus, default_objective
from evenwire_clustering.core.arrays import Indices
from evenwire_clustering.core.clustering import (
    Clustering,
    Objective,
    byte_prices,
    check_min_size,
    measure,
)
from evenwire_clustering.core.progress import Progress, silent
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.documents.update import NEW, staying_clusters, update_documents
from evenwire_clustering.errors import ClusteringError
from evenwire_clustering.pages.clusters import cluster_site
from evenwire_clustering.videos.shapes import library_clustering
from evenwire_clustering.videos.update import update_titles

__all__ = ["Update", "update_clustering"]

DEFAULT_SLACK = 0.25


def update_clustering(
    old: Corpus,
    old_labels: Indices,
    new: Corpus,
    min_size: int,
    objective: Objective | str | None = None,
    *,
    afresh: bool = False,
    slack: float = DEFAULT_SLACK,
    seed: int = 0,
    effort: float = 1.0,
    progress: Progress = silent,
) -> Update:
    """Cluster `new`, keeping together what `old_labels` put together, unless it starts `afresh`.

    Nothing in a site leaves its cluster. Without a site, a document leaves only if it outgrows the
    ceiling by more than `slack`, a fraction. A title leaves only if its segment duration changes.
    A corpus that gains a site keeps only its titles' clusters, because the others mix pages with
    files.
    """
    if not slack >= 0:
        raise ClusteringError(f"slack is {slack}, but must be 0 or more.")
    objective = Objective(objective or default_objective(new))
    history = History(old, old_labels, new)
    if afresh:
        found = cluster_corpus(
            new, min_size, objective, seed=seed, effort=effort, progress=progress
        )
        return report(history, found, min_size, afresh=True)
    titles = None
    if new.titles:
        check_min_size(min_size, len(new.titles), "titles")
        before = history.before[: len(new.titles)]
        titles = update_titles(new, before, min_size, objective, effort, seed, progress)
    if new.site is None:
        found = _update_files(history, titles, min_size, objective, slack)
    else:
        staying = history.staying_in_site()
        found = cluster_site(new, min_size, objective, titles=titles, staying=staying, seed=seed)
    progress(1.0)
    if history.gains_site:
        return report(history, found, min_size, afresh=True)
    return report(history, _keep_numbers(found, history), min_size, afresh=False)


def _update_files(
    history: History, titles: Indices | None, min_size: int, objective: Objective, slack: float
) -> Clustering:
    new, first = history.new, len(history.new.titles)
    if titles is None:
        check_min_size(min_size, len(new))
    elif len(new.documents) < min_size:
        return library_clustering(new, titles, None, min_size)
    prices = byte_prices(new.member_sums(new.sizes), objective, new.member_weights)[first:]
    sizes = new.sizes[new.documents]
    before = history.before[first:]
    staying = staying_clusters(history.old, history.old_labels, before, sizes, slack)
    documents = update_documents(sizes, prices, staying, min_size)
    if titles is None:
        return measure(new.sizes, documents, new.weights)
    return library_clustering(new, titles, documents, min_size)


def _keep_numbers(clustering: Clustering, history: History) -> Clustering:
    """Give each cluster its old number, where that is still in range and free."""
    _, pairs, counts = history.pairs(clustering)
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
