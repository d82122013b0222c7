"""From a corpus to a clustering."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenwire_clustering import plan
from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.core.arrays import Integers
from evenwire_clustering.core.clustering import Clustering
from evenwire_clustering.core.names import canonical_name
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.corpus.histogram import histogram
from evenwire_clustering.corpus.site import Kind
from evenwire_clustering.pages.bundles import bundle_sizes, shell_size
from evenwire_clustering.storage import dump_clustering, load_clustering
from evenwire_clustering.update import update_clustering
from evenwire_control.content import corpora
from evenwire_control.content.models import Clustering as ClusteringRow
from evenwire_control.content.models import Corpus as CorpusRow
from evenwire_control.content.specs import ClusteringSpec
from evenwire_control.core import chunks, tables
from evenwire_control.core.chunks import Part, Piece
from evenwire_control.jobs.attempt import Attempt, Product


def make(attempt: Attempt) -> Product:
    return build(attempt, ClusteringSpec.model_validate(attempt.job.spec))


def build(attempt: Attempt, spec: ClusteringSpec) -> Product:
    corpus = corpora.load(attempt, spec.corpus_id)
    uploaded = attempt.get(CorpusRow, spec.corpus_id)
    row = ClusteringRow(
        **spec.model_dump(exclude={"min_size"}),
        corpus_digest=uploaded.digest,
        site=uploaded.site,
        notes=[],
        min_size=spec.min_size or _min_size_within_budget(attempt, corpus, spec),
    )
    clustering = _cluster(attempt, corpus, spec, row)
    _describe(row, corpus, clustering)
    counts, ceilings = clustering.counts.tolist(), clustering.ceilings.tolist()
    bins = histogram(_member_sizes(corpus, clustering), clustering.ceilings)
    parts = {
        Part.ASSIGNMENTS: _assignments_as_uploaded(attempt, corpus, clustering),
        Part.CLUSTERS: tables.paginate(zip(range(len(counts)), counts, ceilings, strict=True)),
        Part.HISTOGRAM: tables.paginate(bins),
        Part.BODY: [*chunks.split(dump_clustering(clustering))],
    }
    return Product(row, parts)


def load(attempt: Attempt, clustering_id: str) -> tuple[Corpus, Clustering]:
    row = attempt.get(ClusteringRow, clustering_id)
    return corpora.load(attempt, row.corpus_id), load_clustering(attempt.load(row))


def assignments(attempt: Attempt, corpus: Corpus, *columns: NDArray[Any]) -> list[Piece]:
    """Make the table of each object's name, size and further `columns`."""
    progress = attempt.stage("indexing")
    rows = _rows(corpus.names, corpus.sizes, *columns)
    return tables.paginate(rows, lambda done: progress(done / len(corpus)))


def _cluster(
    attempt: Attempt, corpus: Corpus, spec: ClusteringSpec, row: ClusteringRow
) -> Clustering:
    """Cluster afresh, or else update the previous clustering and note in `row` what changed."""
    previous = None if spec.previous_id is None else load(attempt, spec.previous_id)
    goal = (corpus, row.min_size, spec.objective)
    progress = attempt.stage("clustering")
    if previous is None:
        return cluster_corpus(*goal, seed=spec.seed, effort=spec.effort, progress=progress)
    old_corpus, old = previous
    update = update_clustering(
        old_corpus,
        old.labels,
        *goal,
        afresh=spec.afresh,
        slack=spec.slack,
        seed=spec.seed,
        effort=spec.effort,
        progress=progress,
    )
    row.added, row.removed, row.moved = update.added, update.removed, update.moved
    row.smallest_intersection, row.exposed = update.smallest_intersection, len(update.exposed)
    row.most_exposed = [*update.exposed[: ClusteringRow.MOST_NAMED]]
    row.afresh, row.exposed_pages, row.notes = update.afresh, update.exposed_pages, [*update.notes]
    return update.clustering


def _min_size_within_budget(attempt: Attempt, corpus: Corpus, spec: ClusteringSpec) -> int:
    assert spec.overhead_budget is not None
    goal = (corpus, spec.overhead_budget, spec.objective)
    progress = attempt.stage("searching")
    return plan.most_private(*goal, seed=spec.seed, effort=spec.effort, progress=progress).min_size


def _assignments_as_uploaded(
    attempt: Attempt, corpus: Corpus, clustering: Clustering
) -> list[Piece]:
    """A table of `name,segment,size` names videos and not their segments, and so does this."""
    if not (corpus.titles and corpus.titles[0].listed):
        return assignments(attempt, corpus, clustering.labels)
    videos = [
        (one.name, int(corpus.sizes[one.segments].sum()), int(clustering.labels[one.segments[0]]))
        for title in corpus.titles
        for one in title.renditions
    ]
    return tables.paginate(sorted(videos, key=lambda row: canonical_name(row[0])))


def _rows(*columns: NDArray[Any]) -> Iterator[tuple[Any, ...]]:
    for start in range(0, len(columns[0]), tables.PAGE_ROWS):
        page = (column[start : start + tables.PAGE_ROWS].tolist() for column in columns)
        yield from zip(*page, strict=True)


def _describe(row: ClusteringRow, corpus: Corpus, clustering: Clustering) -> None:
    row.objects, row.clusters = len(corpus), len(clustering.counts)
    row.smallest_cluster = int(clustering.counts.min())
    row.mean_overhead, row.max_overhead = clustering.mean_overhead, clustering.max_overhead
    row.byte_overhead = clustering.padding_bytes / max(
        int(_member_sizes(corpus, clustering).sum()), 1
    )
    row.notes = [*dict.fromkeys([*clustering.notes, *row.notes])]
    row.shell_resources = len(clustering.shell)
    row.shell_bytes = shell_size(corpus.site, clustering.shell) if corpus.site else 0


def _member_sizes(corpus: Corpus, clustering: Clustering) -> Integers:
    """Return the bytes of each title and each other object. A page's are its bundle's."""
    if corpus.site is None:
        return corpus.member_sums(corpus.sizes)
    sizes = corpus.member_sums(bundle_sizes(corpus, clustering.shell))
    is_view = corpus.site.kinds[corpus.documents] == Kind.VIEW
    return np.delete(sizes, len(corpus.titles) + np.flatnonzero(is_view))
