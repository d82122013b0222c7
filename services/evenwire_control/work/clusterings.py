"""From a corpus to a clustering, and the plans and comparisons that help to choose one."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from evenwire_clustering import plan
from evenwire_clustering.baselines import compare
from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.clustering import Clustering
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.histogram import histogram
from evenwire_clustering.names import canonical_name
from evenwire_clustering.storage import dump_clustering, load_clustering
from evenwire_clustering.update import update_clustering
from evenwire_control import chunks, findings, models, tables
from evenwire_control.chunks import Part, Piece
from evenwire_control.specs import ClusteringSpec, ComparisonSpec, PlanSpec
from evenwire_control.work import corpora
from evenwire_control.work.attempt import Attempt, Product


def make(attempt: Attempt) -> Product:
    spec = ClusteringSpec.model_validate(attempt.job.spec)
    corpus = corpora.load(attempt, spec.corpus_id)
    row = models.Clustering(
        **spec.model_dump(exclude={"min_size"}),
        corpus_digest=attempt.get(models.Corpus, spec.corpus_id).digest,
        min_size=spec.min_size or _most_private(attempt, corpus, spec).min_size,
    )
    clustering = _cluster(attempt, corpus, spec, row)
    _describe(row, corpus, clustering)
    counts, ceilings = clustering.counts.tolist(), clustering.ceilings.tolist()
    bins = histogram(corpus.member_sums(corpus.sizes), clustering.ceilings)
    parts = {
        Part.ASSIGNMENTS: _assignments_as_uploaded(attempt, corpus, clustering),
        Part.CLUSTERS: tables.paginate(zip(range(len(counts)), counts, ceilings, strict=True)),
        Part.HISTOGRAM: tables.paginate(bins),
        Part.BODY: [*chunks.split(dump_clustering(clustering))],
    }
    return Product(row, parts)


def make_plan(attempt: Attempt) -> Product:
    spec = PlanSpec.model_validate(attempt.job.spec)
    corpus = corpora.load(attempt, spec.corpus_id)
    rows = plan.plan(
        corpus,
        spec.min_sizes,
        spec.objective,
        seed=spec.seed,
        effort=spec.effort,
        progress=attempt.stage("clustering"),
    )
    best = None if spec.overhead_budget is None else _most_private(attempt, corpus, spec)
    result = findings.PlanResult(rows=[*map(_plan_row, rows)], within_budget=best)
    return Product(models.Plan(spec=attempt.job.spec, result=result.model_dump()))


def make_comparison(attempt: Attempt) -> Product:
    spec = ComparisonSpec.model_validate(attempt.job.spec)
    methods = compare(
        corpora.load(attempt, spec.corpus_id),
        spec.min_size,
        spec.objective,
        seed=spec.seed,
        effort=spec.effort,
        progress=attempt.stage("clustering"),
    )
    result = findings.ComparisonResult.model_validate({"methods": methods})
    return Product(models.Comparison(spec=attempt.job.spec, result=result.model_dump()))


def load(attempt: Attempt, clustering_id: str) -> tuple[Corpus, Clustering]:
    row = attempt.get(models.Clustering, clustering_id)
    return corpora.load(attempt, row.corpus_id), load_clustering(attempt.load(row))


def assignments(attempt: Attempt, corpus: Corpus, *columns: NDArray[Any]) -> list[Piece]:
    """Make the table of each object's name, size and further `columns`."""
    progress = attempt.stage("indexing")
    rows = _rows(corpus.names, corpus.sizes, *columns)
    return tables.paginate(rows, lambda done: progress(done / len(corpus)))


def _cluster(
    attempt: Attempt, corpus: Corpus, spec: ClusteringSpec, row: models.Clustering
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
        slack=spec.slack,
        seed=spec.seed,
        effort=spec.effort,
        progress=progress,
    )
    row.added, row.removed, row.moved = update.added, update.removed, update.moved
    row.smallest_intersection, row.exposed = update.smallest_intersection, len(update.exposed)
    row.most_exposed = [*update.exposed[: models.Clustering.MOST_NAMED]]
    return update.clustering


def _most_private(
    attempt: Attempt, corpus: Corpus, spec: ClusteringSpec | PlanSpec
) -> findings.PlanRow:
    assert spec.overhead_budget is not None
    found = plan.most_private(
        corpus,
        spec.overhead_budget,
        spec.objective,
        seed=spec.seed,
        effort=spec.effort,
        progress=attempt.stage("searching"),
    )
    return _plan_row(found)


def _plan_row(row: plan.PlanRow) -> findings.PlanRow:
    return findings.PlanRow(**vars(row), byte_overhead=row.total_overhead)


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


def _describe(row: models.Clustering, corpus: Corpus, clustering: Clustering) -> None:
    row.objects, row.clusters = len(corpus), len(clustering.counts)
    row.smallest_cluster = int(clustering.counts.min())
    row.mean_overhead, row.max_overhead = clustering.mean_overhead, clustering.max_overhead
    row.byte_overhead = clustering.padding_bytes / max(corpus.total_bytes, 1)
