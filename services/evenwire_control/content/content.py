"""Asking for corpora, clusterings and schedule sets, and deleting them."""

from typing import IO, Any

from evenwire_control.analyses.models import Profile
from evenwire_control.content.models import Clustering, Corpus, ScheduleSet
from evenwire_control.content.specs import ClusteringSpec, CorpusSpec, ScheduleSetSpec
from evenwire_control.core import chunks
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.models import Owned
from evenwire_control.core.scope import Scope
from evenwire_control.jobs import jobs
from evenwire_control.jobs.jobs import Kind
from evenwire_control.jobs.models import Job
from evenwire_control.releases.models import Release
from evenwire_control.services.models import Service

_USERS: dict[type[Owned], list[tuple[type[Owned], str]]] = {
    Corpus: [(Clustering, "corpus_id")],
    Clustering: [(ScheduleSet, "clustering_id"), (ScheduleSet, "also_fits_clustering_id")],
    Profile: [(ScheduleSet, "profile_id")],
    ScheduleSet: [(Service, "schedule_set_id"), (Release, "schedule_set_id")],
}


def submit_corpus(scope: Scope, spec: CorpusSpec) -> Job:
    return jobs.submit(scope, Kind.CORPUS, spec)


def attach_upload(scope: Scope, job: Job, upload: IO[bytes], size: int) -> Job:
    chunks.check_storage(scope, scope.tenant(), size)
    chunks.write(scope.db, job.tenant_id, job.id, chunks.Part.UPLOAD, chunks.split(upload))
    return job


def submit_clustering(scope: Scope, spec: ClusteringSpec) -> Job:
    spec.objective = spec.objective or scope.get(Corpus, spec.corpus_id).default_objective
    require(scope, Clustering, spec.previous_id)
    return jobs.submit(scope, Kind.CLUSTERING, spec)


def submit_schedule_set(scope: Scope, spec: ScheduleSetSpec) -> Job:
    require(scope, Clustering, spec.clustering_id)
    require(scope, Clustering, spec.also_fits_clustering_id)
    require(scope, ScheduleSet, spec.also_fits_schedule_set_id)
    require(scope, Profile, spec.profile_id)
    return jobs.submit(scope, Kind.SCHEDULE_SET, spec)


def spec_of(row: ScheduleSet) -> ScheduleSetSpec:
    """Return what was asked for, without the defaults that the kind of site filled in."""
    fields = {name: getattr(row, name) for name in ScheduleSetSpec.model_fields}
    chosen = {"header_bytes": row.chosen_header_bytes, "growth": row.chosen_growth}
    return ScheduleSetSpec.model_validate(fields | chosen)


def as_columns(options: dict[str, Any]) -> dict[str, Any]:
    """Name a spec's fields as the row does."""
    renamed = {"header_bytes": "chosen_header_bytes", "growth": "chosen_growth"}
    return {renamed.get(name, name): value for name, value in options.items()}


def delete(scope: Scope, model: type[Owned], identifier: str) -> Owned:
    row = scope.get(model, identifier)
    for user_model, column in _USERS.get(model, []):
        if user := scope.db.scalar(scope.select(user_model, **{column: identifier}).limit(1)):
            raise ControlError(
                Code.IN_USE, f"The {model.noun} is in use by {user_model.noun} {user.id}."
            )
    scope.db.delete(row)
    chunks.remove(scope.db, identifier)
    return row


def require(scope: Scope, model: type[Owned], identifier: str | None) -> None:
    if identifier is not None:
        scope.get(model, identifier)
