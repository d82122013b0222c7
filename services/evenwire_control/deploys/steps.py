"""A deploy's job: cluster, schedule, check, and switch the service over.

Every attempt runs the steps from the top, and each step finds what an earlier attempt stored. A
step that needs a host returns a crawl order, which frees the worker until the host has answered.
"""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np

from evenwire_clustering.corpus import canonical_names
from evenwire_clustering.errors import ClusteringError
from evenwire_control.content import clusterings, corpora, schedule_sets
from evenwire_control.content.models import Clustering, ScheduleSet
from evenwire_control.core import chunks, clock
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.scope import Scope
from evenwire_control.deploys import checking, checks, deploys, drafts
from evenwire_control.deploys.choices import Choices
from evenwire_control.deploys.models import Deploy, Draft
from evenwire_control.fleet.protocol import CrawlOrder
from evenwire_control.jobs.attempt import Attempt, Passed, Product
from evenwire_control.services import services

_FROM_SPEC = {"service_id", "finish", "rollback", "force", "dry_run"}
_FROM_CLUSTERING = (
    *("corpus_id", "corpus_digest", "min_size", "objective", "objects", "clusters"),
    *("mean_overhead", "moved", "smallest_intersection", "exposed", "most_exposed"),
)


def run(attempt: Attempt) -> Product | CrawlOrder:
    try:
        with attempt.reading() as scope:
            choices = Choices(scope, deploys.spec_of(attempt.job), attempt.job.id)
        clustering = _cluster(attempt, choices)
        _check_budget(choices, clustering)
        schedule_set = _schedule(attempt, choices, clustering)
        checked = _check(attempt, choices, schedule_set)
    except (ControlError, ClusteringError):
        with attempt.writing() as scope:
            drafts.discard(scope, attempt.job.id)
        raise
    if isinstance(checked, CrawlOrder):
        return checked
    deploy = _describe(choices, clustering, schedule_set)
    deploy.job_id, deploy.notes = attempt.job.id, checked.notes
    _compare_names(attempt, deploy, choices.current)
    return Product(deploy, effect=partial(_switch, deploy))


def _cluster(attempt: Attempt, choices: Choices) -> Clustering:
    with attempt.reading() as scope:
        chosen = choices.clustering(scope)
    if isinstance(chosen, Clustering):
        return chosen
    return cast(Clustering, _draft(attempt, "clu", partial(clusterings.build, attempt, chosen)))


def _check_budget(choices: Choices, clustering: Clustering) -> None:
    if choices.over_budget(clustering):
        raise ControlError(
            Code.OVER_BUDGET,
            f"The mean overhead would be {_percent(clustering.mean_overhead)}, over the limit of "
            f"{_percent(choices.spec.max_overhead or 0)}.",
        )


def _schedule(attempt: Attempt, choices: Choices, clustering: Clustering) -> ScheduleSet:
    with attempt.reading() as scope:
        chosen = choices.schedule_set(scope, clustering)
    if isinstance(chosen, ScheduleSet):
        return chosen
    return cast(ScheduleSet, _draft(attempt, "set", partial(schedule_sets.build, attempt, chosen)))


def _check(attempt: Attempt, choices: Choices, schedule_set: ScheduleSet) -> Passed | CrawlOrder:
    if choices.spec.force or schedule_set.id == choices.service.schedule_set_id:
        return Passed([])
    return checks.compare(attempt, checking.record_for(choices.service, schedule_set.id))


def _switch(deploy: Deploy, scope: Scope) -> None:
    """Change the service. This commits with the job's success, so it happens exactly once."""
    if deploy.changed and deploy.schedule_set_id:
        services.activate(scope, deploy.service_id, deploy.schedule_set_id, deploy.version)
    drafts.discard(scope, deploy.job_id, but=(deploy.clustering_id, deploy.schedule_set_id))


def _draft(attempt: Attempt, prefix: str, build: Callable[[], Product]) -> object:
    with attempt.reading() as scope:
        chunks.check_storage(scope, scope.tenant())
    product = build()
    product.resource.id = clock.new_id(prefix)
    with attempt.writing() as scope:
        product.store(scope, attempt.job.tenant_id)
        scope.add(Draft(resource_id=product.resource.id, job_id=attempt.job.id))
    return product.resource


def _describe(choices: Choices, clustering: Clustering, schedule_set: ScheduleSet) -> Deploy:
    spec, service = choices.spec, choices.service
    changed = schedule_set.id != service.schedule_set_id
    kept = not (changed and spec.dry_run)
    return Deploy(
        **spec.model_dump(include=_FROM_SPEC),
        **{name: getattr(clustering, name) for name in _FROM_CLUSTERING},
        version=service.version,
        changed=changed,
        clustering_id=clustering.id if kept or spec.keep_clustering else None,
        schedule_set_id=schedule_set.id if kept else None,
        previous_schedule_set_id=service.schedule_set_id,
        fits_old_sizes=schedule_set.also_fits_clustering_id is not None,
        predicted_wire_overhead=schedule_set.predicted_wire_overhead,
    )


def _compare_names(attempt: Attempt, deploy: Deploy, before: Clustering | None) -> None:
    if before and before.corpus_digest == deploy.corpus_digest:
        return
    added = corpora.load(attempt, deploy.corpus_id).names
    removed = corpora.load(attempt, before.corpus_id).names if before else added[:0]
    if before:
        keys = canonical_names(added), canonical_names(removed)
        _, in_new, in_old = np.intersect1d(*keys, assume_unique=True, return_indices=True)
        added, removed = np.delete(added, in_new), np.delete(removed, in_old)
    deploy.added, deploy.added_names = len(added), added[: Clustering.MOST_NAMED].tolist()
    deploy.removed, deploy.removed_names = len(removed), removed[: Clustering.MOST_NAMED].tolist()


def _percent(fraction: float) -> str:
    return f"{fraction:,.1%}" if fraction >= 0.01 else f"{fraction:.2%}"
