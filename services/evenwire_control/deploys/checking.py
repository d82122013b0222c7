"""Asking for the check of a schedule set against a service."""

from evenwire_control.content.content import require
from evenwire_control.content.models import ScheduleSet
from evenwire_control.content.specs import CrawlSpec
from evenwire_control.core.fields import Id, Strict
from evenwire_control.core.scope import Scope
from evenwire_control.deploys.specs import CheckSpec
from evenwire_control.jobs import jobs
from evenwire_control.jobs.jobs import Kind
from evenwire_control.jobs.models import Job
from evenwire_control.services.models import Service


class CheckRecord(Strict):
    crawl: CrawlSpec
    schedule_set_id: Id
    in_force_id: Id | None
    """The service's set when the check was asked for."""
    going_back: bool
    """Whether the checked set is the service's previous one."""


def submit_check(scope: Scope, schedule_set_id: str, spec: CheckSpec) -> Job:
    require(scope, ScheduleSet, schedule_set_id)
    record = record_for(scope.get(Service, spec.service_id), schedule_set_id)
    return jobs.submit(scope, Kind.CHECK, record, about=schedule_set_id, stores=False)


def record_for(service: Service, schedule_set_id: str) -> CheckRecord:
    return CheckRecord(
        crawl=CrawlSpec(service_id=service.id),
        schedule_set_id=schedule_set_id,
        in_force_id=service.schedule_set_id,
        going_back=schedule_set_id == service.previous_schedule_set_id,
    )
