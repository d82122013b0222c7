"""Timing a deployed service again: once its guest runs, and then by the clock.

Readers' traffic and overruns never start this, because a change of timing shows on the wire.
"""

from contextlib import suppress
from datetime import timedelta

from sqlalchemy import select

from evenwire_control.content.models import ScheduleSet
from evenwire_control.content.specs import CrawlSpec
from evenwire_control.core import clock
from evenwire_control.core.errors import ControlError
from evenwire_control.core.fields import Id, Strict
from evenwire_control.core.plane import ControlPlane
from evenwire_control.core.scope import Scope
from evenwire_control.deploys import deploys
from evenwire_control.fleet import generations
from evenwire_control.jobs import jobs
from evenwire_control.jobs.jobs import Kind
from evenwire_control.placement.models import Duty, Instance, Replica
from evenwire_control.services.models import Service

_FIRST_RETRY = timedelta(seconds=15)


class TimingRecord(Strict):
    crawl: CrawlSpec
    schedule_set_id: Id


def catch_up(plane: ControlPlane, host_id: str | None = None) -> None:
    """Start a job for each service that is due and whose guest runs, on one host or on any."""
    due = (
        select(Service.tenant_id, Service.id)
        .join(Instance, Instance.service_id == Service.id)
        .join(Replica, Replica.instance_id == Instance.id)
        .where(Service.retime_at <= clock.now(), Instance.power == "running")
        .where(Replica.duty == Duty.SERVING, Replica.guest_state == "running")
    )
    if host_id:
        due = due.where(Replica.host_id == host_id)
    with plane.read() as scope:
        found = scope.db.execute(due.order_by(Service.retime_at).limit(100)).all()
    for tenant_id, service_id in dict.fromkeys(found):
        with suppress(ControlError), plane.write(tenant_id) as scope:
            _start(scope, service_id)


def _start(scope: Scope, service_id: str) -> None:
    scope.tenant(lock=True)
    service = scope.get(Service, service_id, lock=True)
    if service.retime_at is None or service.retime_at > clock.now():
        return
    if service.mode != "exchange" or service.schedule_set_id is None:
        service.retime_at = None
        return
    # This is when to try again if the job fails. Its success sets the usual time.
    service.retime_at = clock.now() + _pause(scope, service, service.schedule_set_id)
    if deploys.under_way(scope, service_id) or deploys.timing_under_way(scope, service_id):
        service.retime_at = clock.now() + _FIRST_RETRY
        return
    crawl = CrawlSpec(service_id=service_id)
    record = TimingRecord(crawl=crawl, schedule_set_id=service.schedule_set_id)
    with suppress(ControlError):
        job = jobs.submit(scope, Kind.TIMING, record, about=service_id, stores=False)
        service.timing_job_id = job.id


def _pause(scope: Scope, service: Service, set_id: str) -> timedelta:
    """A guest's server may still be starting, so try soon after a change, and then ever later."""
    changes = (scope.get(ScheduleSet, set_id), *generations.live_instances(scope, service.id))
    since = clock.now() - max(each.created_at for each in changes)
    return min(max(since, _FIRST_RETRY), timedelta(seconds=scope.config.retime_s))
