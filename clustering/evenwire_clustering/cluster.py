"""Clustering of a whole corpus, whatever it holds."""

from evenwire_clustering.clustering import Clustering, Objective
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.documents import cluster_documents
from evenwire_clustering.progress import Progress, silent


def cluster_corpus(
    corpus: Corpus,
    min_size: int,
    objective: Objective | str = Objective.RELATIVE,
    *,
    progress: Progress = silent,
) -> Clustering:
    """Partition a corpus into clusters of at least `min_size`."""
    clustering = cluster_documents(corpus.sizes, min_size, objective, corpus.weights)
    progress(1.0)
    return clustering
