"""Asking for corpora and what is made from them, and deleting them. `work` does the making."""

from typing import IO

from evenwire_control import chunks, crawls, jobs
from evenwire_control.errors import Code, ControlError
from evenwire_control.fields import Id, Strict
from evenwire_control.jobs import Kind
from evenwire_control.models import Clustering, Corpus, Job, Owned, Profile, ScheduleSet, Service
from evenwire_control.scope import Scope
from evenwire_control.specs import (
    AuditRecord,
    AuditSpec,
    AuditUpload,
    CheckSpec,
    ClusteringSpec,
    ComparisonSpec,
    CorpusSpec,
    CrawlSpec,
    PlanSpec,
    ProfileRecord,
    ProfileSpec,
    ProfileUpload,
    ScheduleSetSpec,
)

_USERS: dict[type[Owned], list[tuple[type[Owned], str]]] = {
    Corpus: [(Clustering, "corpus_id")],
    Clustering: [(ScheduleSet, "clustering_id"), (ScheduleSet, "also_fits_clustering_id")],
    Profile: [(ScheduleSet, "profile_id")],
    ScheduleSet: [(Service, "schedule_set_id")],
}


class CheckRecord(Strict):
    crawl: CrawlSpec
    schedule_set_id: Id
    in_force_id: Id | None
    """The service's set when the check was asked for."""
    going_back: bool
    """Whether the checked set is the service's previous one."""


def submit_corpus(scope: Scope, spec: CorpusSpec) -> Job:
    return jobs.submit(scope, Kind.CORPUS, spec)


def attach_upload(scope: Scope, job: Job, upload: IO[bytes], size: int) -> Job:
    chunks.check_storage(scope, scope.tenant(), size)
    chunks.write(scope.db, job.tenant_id, job.id, chunks.Part.UPLOAD, chunks.split(upload))
    return job


def submit_clustering(scope: Scope, spec: ClusteringSpec) -> Job:
    _require(scope, Corpus, spec.corpus_id)
    _require(scope, Clustering, spec.previous_id)
    return jobs.submit(scope, Kind.CLUSTERING, spec)


def submit_schedule_set(scope: Scope, spec: ScheduleSetSpec) -> Job:
    _require(scope, Clustering, spec.clustering_id)
    _require(scope, Clustering, spec.also_fits_clustering_id)
    _require(scope, ScheduleSet, spec.also_fits_schedule_set_id)
    _require(scope, Profile, spec.profile_id)
    return jobs.submit(scope, Kind.SCHEDULE_SET, spec)


def submit_check(scope: Scope, schedule_set_id: str, spec: CheckSpec) -> Job:
    _require(scope, ScheduleSet, schedule_set_id)
    service = scope.get(Service, spec.service_id)
    record = CheckRecord(
        crawl=CrawlSpec(service_id=service.id),
        schedule_set_id=schedule_set_id,
        in_force_id=service.schedule_set_id,
        going_back=schedule_set_id == service.previous_schedule_set_id,
    )
    return jobs.submit(scope, Kind.CHECK, record, about=schedule_set_id)


def submit_plan(scope: Scope, spec: PlanSpec) -> Job:
    _require(scope, Corpus, spec.corpus_id)
    return jobs.submit(scope, Kind.PLAN, spec)


def submit_comparison(scope: Scope, spec: ComparisonSpec) -> Job:
    _require(scope, Corpus, spec.corpus_id)
    return jobs.submit(scope, Kind.COMPARISON, spec)


def submit_profile(scope: Scope, spec: ProfileSpec) -> Job:
    _, active = _crawl_target(scope, spec.crawl.service_id)
    return jobs.submit(scope, Kind.PROFILE, ProfileRecord(**dict(spec), schedule_set_id=active))


def submit_profile_upload(scope: Scope, spec: ProfileUpload) -> Job:
    _require(scope, ScheduleSet, spec.schedule_set_id)
    return jobs.submit(scope, Kind.PROFILE, spec)


def submit_audit(scope: Scope, spec: AuditSpec) -> Job:
    service, active = _crawl_target(scope, spec.crawl.service_id)
    details = {**dict(spec), "schedule_set_id": active, "overrun": service.overrun}
    return jobs.submit(scope, Kind.AUDIT, AuditRecord.model_validate(details))


def submit_audit_upload(scope: Scope, spec: AuditUpload) -> Job:
    _require(scope, ScheduleSet, spec.schedule_set_id)
    return jobs.submit(scope, Kind.AUDIT, spec)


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


def _crawl_target(scope: Scope, service_id: str) -> tuple[Service, str]:
    crawls.crawlable(scope, service_id)
    service = scope.get(Service, service_id)
    if service.schedule_set_id is None:
        raise ControlError(Code.CONFLICT, f"Give service {service.name} a schedule set first.")
    return service, service.schedule_set_id


def _require(scope: Scope, model: type[Owned], identifier: str | None) -> None:
    if identifier is not None:
        scope.get(model, identifier)
