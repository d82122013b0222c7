"""Clustering of a whole corpus, whatever it holds."""

from evenwire_clustering.core.arrays import Indices
from evenwire_clustering.core.clustering import Clustering, Objective
from evenwire_clustering.core.progress import Progress, silent
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.documents import cluster_documents
from evenwire_clustering.pages.clusters import cluster_site
from evenwire_clustering.videos.library import label_titles, searching
from evenwire_clustering.videos.shapes import library_clustering


def cluster_corpus(
    corpus: Corpus,
    min_size: int,
    objective: Objective | str | None = None,
    *,
    seed: int = 0,
    effort: float = 1.0,
    progress: Progress = silent,
) -> Clustering:
    """Partition a corpus into clusters of at least `min_size` documents, pages or titles.

    One seed gives one result. `effort` scales the time spent on videos.
    """
    objective = Objective(objective or default_objective(corpus))
    titles = None
    if corpus.titles:
        method = searching(len(corpus.titles), effort, seed)
        titles = label_titles(corpus, min_size, objective, method, progress)
    if corpus.site is not None:
        found = cluster_site(corpus, min_size, objective, titles=titles, seed=seed)
    elif titles is not None:
        documents = label_documents(corpus, min_size, objective, seed)
        found = library_clustering(corpus, titles, documents, min_size)
    else:
        return cluster_documents(
            corpus.sizes, min_size, objective, corpus.weights, seed=seed, progress=progress
        )
    progress(1.0)
    return found


def default_objective(corpus: Corpus) -> Objective:
    """Pages are clustered for the fewest bytes. In a library the objective is that of the rest."""
    return Objective.BYTES if corpus.site is not None and not corpus.titles else Objective.RELATIVE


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
