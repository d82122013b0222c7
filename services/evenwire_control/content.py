"""Asking for corpora and what is made from them, and deleting them. `work` does the making."""

from typing import IO

from evenwire_control import chunks, jobs
from evenwire_control.errors import Code, ControlError
from evenwire_control.jobs import Kind
from evenwire_control.models import Clustering, Corpus, Job, Owned, Profile, ScheduleSet, Service
from evenwire_control.scope import Scope
from evenwire_control.specs import ClusteringSpec, CorpusSpec, ScheduleSetSpec

_USERS: dict[type[Owned], tuple[type[Owned], str]] = {
    Corpus: (Clustering, "corpus_id"),
    Clustering: (ScheduleSet, "clustering_id"),
    ScheduleSet: (Service, "schedule_set_id"),
}


def submit_corpus(scope: Scope, spec: CorpusSpec, upload: IO[bytes], size: int) -> Job:
    job = jobs.submit(scope, Kind.CORPUS, spec, size)
    chunks.write(scope.db, job.tenant_id, job.id, chunks.Part.UPLOAD, chunks.split(upload))
    return job


def submit_clustering(scope: Scope, spec: ClusteringSpec) -> Job:
    _require(scope, Corpus, spec.corpus_id)
    _require(scope, Clustering, spec.previous_id)
    return jobs.submit(scope, Kind.CLUSTERING, spec)


def submit_schedule_set(scope: Scope, spec: ScheduleSetSpec) -> Job:
    _require(scope, Clustering, spec.clustering_id)
    _require(scope, Clustering, spec.also_fits_clustering_id)
    _require(scope, Profile, spec.profile_id)
    return jobs.submit(scope, Kind.SCHEDULE_SET, spec)


def delete(scope: Scope, model: type[Owned], identifier: str) -> Owned:
    row = scope.get(model, identifier)
    if model in _USERS:
        user_model, column = _USERS[model]
        if user := scope.db.scalar(scope.select(user_model, **{column: identifier}).limit(1)):
            raise ControlError(
                Code.IN_USE, f"The {model.noun} is in use by {user_model.noun} {user.id}."
            )
    scope.db.delete(row)
    chunks.remove(scope.db, identifier)
    return row


def _require(scope: Scope, model: type[Owned], identifier: str | None) -> None:
    if identifier is not None:
        scope.get(model, identifier)
