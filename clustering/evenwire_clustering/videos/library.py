"""Clustering of a library's titles, group by group."""

from collections.abc import Callable, Sequence

import numpy as np

from evenwire_clustering.core.arrays import Floats, Indices
from evenwire_clustering.core.clustering import Objective, byte_prices, check_min_size
from evenwire_clustering.core.progress import Progress, portion
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.errors import ClusteringError
from evenwire_clustering.search.matrix import video_matrix
from evenwire_clustering.search.native import Matrix
from evenwire_clustering.videos.groups import profiles, title_groups
from evenwire_clustering.videos.search import default_work, search_labels

MAX_EFFORT = 100

Method = Callable[[Matrix, Progress], Indices]


def searching(titles: int, effort: float, seed: int) -> Method:
    """Return the default method, with the work for `titles` titles shared among their groups."""
    if not 0 <= effort <= MAX_EFFORT:
        raise ClusteringError(f"effort is {effort}, but must be 0 to {MAX_EFFORT}.")

    def search(matrix: Matrix, progress: Progress) -> Indices:
        share = default_work(titles) * len(matrix) / titles
        work = effort * min(share, default_work(len(matrix)))
        return search_labels(matrix, work, seed, progress)

    return search


def label_titles(
    corpus: Corpus, min_size: int, objective: Objective, method: Method, progress: Progress
) -> Indices:
    """Give each title a cluster of at least `min_size` titles."""
    check_min_size(min_size, len(corpus.titles), "titles")
    prices = title_prices(corpus, objective)
    labels = np.empty(len(corpus.titles), np.int32)
    clusters = done = 0
    for group in title_groups(corpus.titles, min_size):
        report = portion(progress, done / len(labels), (done + len(group)) / len(labels))
        labels[group] = clusters + method(group_matrix(corpus, group, prices, min_size), report)
        clusters = int(labels[group].max()) + 1
        done += len(group)
    return labels


def title_prices(corpus: Corpus, objective: Objective) -> Floats:
    prices = byte_prices(corpus.member_sums(corpus.sizes), objective, corpus.member_weights)
    return prices[: len(corpus.titles)]


def group_matrix(corpus: Corpus, group: Sequence[int], prices: Floats, min_size: int) -> Matrix:
    titles = [corpus.titles[at] for at in group]
    return video_matrix(profiles(titles, corpus.sizes), prices[list(group)], min_size)
