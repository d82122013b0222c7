"""Plans and comparisons, which help a tenant to choose a clustering."""

from functools import partial

from evenwire_clustering import plan
from evenwire_clustering.baselines import compare
from evenwire_control.analyses import findings
from evenwire_control.analyses.models import Comparison, Plan
from evenwire_control.analyses.specs import ComparisonSpec, PlanSpec
from evenwire_control.billing import estimates
from evenwire_control.billing.specs import EstimateSpec
from evenwire_control.content import corpora
from evenwire_control.jobs.attempt import Attempt, Product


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
    describe = partial(_plan_row, attempt, spec.visits, corpus.total_bytes)
    result = findings.PlanResult(rows=[*map(describe, rows)], within_budget=None)
    if spec.overhead_budget is not None:
        goal = (corpus, spec.overhead_budget, spec.objective)
        progress = attempt.stage("searching")
        best = plan.most_private(*goal, seed=spec.seed, effort=spec.effort, progress=progress)
        result.within_budget = describe(best)
    return Product(Plan(spec=attempt.job.spec, result=result.model_dump()))


def make_comparison(attempt: Attempt) -> Product:
    spec = ComparisonSpec.model_validate(attempt.job.spec)
    assert spec.objective is not None
    methods = compare(
        corpora.load(attempt, spec.corpus_id),
        spec.min_size,
        spec.objective,
        seed=spec.seed,
        effort=spec.effort,
        progress=attempt.stage("clustering"),
    )
    result = findings.ComparisonResult.model_validate({"methods": methods})
    return Product(Comparison(spec=attempt.job.spec, result=result.model_dump()))


def _plan_row(
    attempt: Attempt, visits: int | None, stored_bytes: int, row: plan.PlanRow
) -> findings.PlanRow:
    found = findings.PlanRow(**vars(row), byte_overhead=row.total_overhead)
    if row.visit:
        found.visit_bytes, found.visit_cost = row.visit.wire_bytes, row.visit.ratio
    if visits is not None:
        site = EstimateSpec(visits=visits, stored_bytes=stored_bytes, visit_bytes=found.visit_bytes)
        site.visit_bytes_in = row.visit.wire_bytes_in if row.visit else None
        with attempt.plane.read() as scope:
            found.estimate = estimates.estimate(scope, site)
    return found
