"""Asking for plans, comparisons, profiles and audits."""

from evenwire_control.analyses.specs import (
    AuditRecord,
    AuditSpec,
    AuditUpload,
    ComparisonSpec,
    PlanSpec,
    ProfileRecord,
    ProfileSpec,
    ProfileUpload,
)
from evenwire_control.content import crawls
from evenwire_control.content.content import require
from evenwire_control.content.models import Corpus, ScheduleSet
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.scope import Scope
from evenwire_control.jobs import jobs
from evenwire_control.jobs.jobs import Kind
from evenwire_control.jobs.models import Job
from evenwire_control.services.models import Service


def submit_plan(scope: Scope, spec: PlanSpec) -> Job:
    spec.objective = spec.objective or scope.get(Corpus, spec.corpus_id).default_objective
    return jobs.submit(scope, Kind.PLAN, spec)


def submit_comparison(scope: Scope, spec: ComparisonSpec) -> Job:
    spec.objective = spec.objective or scope.get(Corpus, spec.corpus_id).default_objective
    return jobs.submit(scope, Kind.COMPARISON, spec)


def submit_profile(scope: Scope, spec: ProfileSpec) -> Job:
    _, active = _crawl_target(scope, spec.crawl.service_id)
    return jobs.submit(scope, Kind.PROFILE, ProfileRecord(**dict(spec), schedule_set_id=active))


def submit_profile_upload(scope: Scope, spec: ProfileUpload) -> Job:
    require(scope, ScheduleSet, spec.schedule_set_id)
    return jobs.submit(scope, Kind.PROFILE, spec)


def submit_audit(scope: Scope, spec: AuditSpec) -> Job:
    service, active = _crawl_target(scope, spec.crawl.service_id)
    details = {**dict(spec), "schedule_set_id": active, "overrun": service.overrun}
    return jobs.submit(scope, Kind.AUDIT, AuditRecord.model_validate(details))


def submit_audit_upload(scope: Scope, spec: AuditUpload) -> Job:
    require(scope, ScheduleSet, spec.schedule_set_id)
    return jobs.submit(scope, Kind.AUDIT, spec)


def _crawl_target(scope: Scope, service_id: str) -> tuple[Service, str]:
    crawls.crawlable(scope, service_id)
    service = scope.get(Service, service_id)
    if service.schedule_set_id is None:
        raise ControlError(Code.CONFLICT, f"Give service {service.name} a schedule set first.")
    return service, service.schedule_set_id
