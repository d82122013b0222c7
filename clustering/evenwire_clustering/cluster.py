"""Clustering of a whole corpus, whatever it holds."""

from evenwire_clustering.core.arrays import Indices
from evenwire_clustering.core.clustering import Clustering, Objective
from evenwire_clustering.core.progress import Progress, silent
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.documents import cluster_documents
from evenwire_clustering.videos.library import label_titles, searching
from evenwire_clustering.videos.shapes import library_clustering


def cluster_corpus(
    corpus: Corpus,
    min_size: int,
    objective: Objective | str = Objective.RELATIVE,
    *,
    seed: int = 0,
    effort: float = 1.0,
    progress: Progress = silent,
) -> Clustering:
    """Partition a corpus into clusters of at least `min_size` documents or titles.

    One seed gives one result. `effort` scales the time spent on videos.
    """
    objective = Objective(objective)
    if not corpus.titles:
        return cluster_documents(
            corpus.sizes, min_size, objective, corpus.weights, seed=seed, progress=progress
        )
    method = searching(len(corpus.titles), effort, seed)
    titles = label_titles(corpus, min_size, objective, method, progress)
    documents = label_documents(corpus, min_size, objective, seed)
    progress(1.0)
    return library_clustering(corpus, titles, documents, min_size)


def label_documents(
    corpus: Corpus, min_size: int, objective: Objective, seed: int = 0
) -> Indices | None:
    """Cluster the objects beside a library's titles, if there are enough of them."""
    if len(corpus.documents) < min_size:
        return None
    weights = None if corpus.weights is None else corpus.weights[corpus.documents]
    if weights is not None and not weights.any():
        weights = None
    sizes = corpus.sizes[corpus.documents]
    return cluster_documents(sizes, min_size, objective, weights, seed=seed).labels
