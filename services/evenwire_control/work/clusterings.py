"""From a corpus to a clustering."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.clustering import Clustering
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.storage import dump_clustering, load_clustering
from evenwire_control import chunks, models, tables
from evenwire_control.chunks import Part, Piece
from evenwire_control.specs import ClusteringSpec
from evenwire_control.work import corpora
from evenwire_control.work.attempt import Attempt, Product


def make(attempt: Attempt) -> Product:
    spec = ClusteringSpec.model_validate(attempt.job.spec)
    corpus = corpora.load(attempt, spec.corpus_id)
    assert spec.min_size
    clustering = cluster_corpus(
        corpus, spec.min_size, spec.objective, progress=attempt.stage("clustering")
    )
    row = _describe(corpus, clustering)
    row.corpus_id, row.previous_id, row.objective = spec.corpus_id, spec.previous_id, spec.objective
    row.corpus_digest = attempt.get(models.Corpus, spec.corpus_id).digest
    row.min_size = spec.min_size
    counts, ceilings = clustering.counts.tolist(), clustering.ceilings.tolist()
    parts = {
        Part.ASSIGNMENTS: assignments(attempt, corpus, clustering.labels),
        Part.CLUSTERS: tables.paginate(zip(range(len(counts)), counts, ceilings, strict=True)),
        Part.BODY: [*chunks.split(dump_clustering(clustering))],
    }
    return Product(row, parts)


def load(attempt: Attempt, clustering_id: str) -> tuple[Corpus, Clustering]:
    row = attempt.get(models.Clustering, clustering_id)
    return corpora.load(attempt, row.corpus_id), load_clustering(attempt.load(row))


def assignments(attempt: Attempt, corpus: Corpus, *columns: NDArray[Any]) -> list[Piece]:
    """Make the table of each object's name, size and further `columns`."""
    progress = attempt.stage("indexing")
    rows = _rows(corpus.names, corpus.sizes, *columns)
    return tables.paginate(rows, lambda done: progress(done / len(corpus)))


def _rows(*columns: NDArray[Any]) -> Iterator[tuple[Any, ...]]:
    for start in range(0, len(columns[0]), tables.PAGE_ROWS):
        page = (column[start : start + tables.PAGE_ROWS].tolist() for column in columns)
        yield from zip(*page, strict=True)


def _describe(corpus: Corpus, clustering: Clustering) -> models.Clustering:
    return models.Clustering(
        objects=len(corpus),
        clusters=len(clustering.counts),
        smallest_cluster=int(clustering.counts.min()),
        mean_overhead=clustering.mean_overhead,
        byte_overhead=clustering.padding_bytes / max(corpus.total_bytes, 1),
        max_overhead=clustering.max_overhead,
    )
