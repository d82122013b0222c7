"""What a deploy's record says."""

import numpy as np

from evenwire_clustering.corpus import canonical_names
from evenwire_control.analyses.exposure import has_html
from evenwire_control.content import corpora
from evenwire_control.content.models import Clustering, Corpus, ScheduleSet
from evenwire_control.deploys.choices import Choices
from evenwire_control.deploys.models import Deploy
from evenwire_control.gateways.names import origins_of
from evenwire_control.jobs.attempt import Attempt

_FROM_SPEC = {"service_id", "finish", "rollback", "force", "dry_run"}
_FROM_CLUSTERING = (
    *("corpus_id", "corpus_digest", "min_size", "objective", "objects", "clusters", "site"),
    *("mean_overhead", "moved", "smallest_intersection", "exposed", "most_exposed"),
    *("afresh", "exposed_pages", "shell_resources", "shell_bytes"),
)
_FROM_SET = (
    *("predicted_wire_overhead", "visit_bytes", "visit_bytes_in", "visit_cost", "wire_cost"),
    *("allowed_origins", "wait_us", "admits"),
)
_FILES_ONLY = (
    "This hides files and not pages: the set of files that a page loads can still name it. To "
    "hide pages, deploy the site's folder, an archive of it, or its URL."
)
_UNRELATED = (
    "These clusters were not made from the ones in force, so someone who watches before and after "
    "can narrow a page down to what its two clusters share."
)
_KEPT_CLUSTERS = (
    "Pages kept their clusters, so the new goal applies only to new pages. To regroup them all, "
    "deploy afresh."
)


def describe(
    attempt: Attempt, choices: Choices, clustering: Clustering, made: ScheduleSet, found: list[str]
) -> Deploy:
    spec, service = choices.spec, choices.service
    corpus = attempt.get(Corpus, clustering.corpus_id)
    changed = made.id != service.schedule_set_id
    kept = not (changed and spec.dry_run)
    in_force = choices.current is not None and choices.current.id == clustering.id
    at_gateways = origins_of(attempt.plane.config, service)
    reachable = {*made.allowed_origins, *service.origins, *at_gateways}
    deploy = Deploy(
        **spec.model_dump(include=_FROM_SPEC),
        **{name: getattr(clustering, name) for name in _FROM_CLUSTERING},
        **{name: getattr(made, name) for name in _FROM_SET},
        job_id=attempt.job.id,
        version=service.version,
        changed=changed,
        clustering_id=clustering.id if kept or spec.keep_clustering or in_force else None,
        schedule_set_id=made.id if kept else None,
        previous_schedule_set_id=service.schedule_set_id,
        fits_old_sizes=made.also_fits_clustering_id is not None,
        page_count=corpus.page_count,
        download_count=corpus.download_count,
        blocked_origins=[origin for origin in corpus.foreign_origins if origin not in reachable],
        notes=[*_notes(attempt, choices, clustering), *found],
    )
    _compare_names(attempt, deploy, choices.current)
    if (before := choices.current) and before.id not in (clustering.id, clustering.previous_id):
        # The clustering's counts compare it with another, and say nothing about this change.
        deploy.moved = deploy.smallest_intersection = deploy.exposed = deploy.exposed_pages = None
        deploy.most_exposed = []
    return deploy


def _notes(attempt: Attempt, choices: Choices, clustering: Clustering) -> list[str]:
    """Say what is new about the clusters, which a finish or a rollback has already said."""
    before = choices.current
    if choices.spec.rollback or (before and before.id == clustering.id):
        return []
    notes = [*clustering.notes]
    if clustering.site is None and has_html(corpora.load(attempt, clustering.corpus_id)):
        notes.append(_FILES_ONLY)
    if before and before.site and clustering.site:
        notes += _against_old_pages(before, clustering)
    return notes


def _against_old_pages(before: Clustering, clustering: Clustering) -> list[str]:
    if clustering.previous_id != before.id:
        return [_UNRELATED]
    other_goal = clustering.min_size < before.min_size or clustering.objective != before.objective
    return [_KEPT_CLUSTERS] if other_goal and not clustering.afresh else []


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
