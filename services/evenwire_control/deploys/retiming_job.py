"""The job that times a deployed service again, and puts a re-timed copy of its set in force."""

from contextlib import suppress
from functools import partial

from evenwire_control.content import content
from evenwire_control.content.models import ScheduleSet
from evenwire_control.core import clock
from evenwire_control.core.errors import ControlError
from evenwire_control.core.scope import Scope
from evenwire_control.deploys import timing
from evenwire_control.deploys.retiming import TimingRecord
from evenwire_control.jobs.attempt import Attempt, Passed, Round
from evenwire_control.services import services
from evenwire_control.services.models import Service


def run(attempt: Attempt) -> Passed | Round:
    spec = TimingRecord.model_validate(attempt.job.spec)
    row = attempt.get(ScheduleSet, spec.schedule_set_id)
    timer = timing.Timer(attempt, spec.crawl.service_id, row, row.tuning)
    memo = timing.recall(attempt)
    timed = timer.resume(memo) if memo else timer.start([])
    if isinstance(timed, Round):
        return timed
    return Passed(timed.notes, effect=partial(_apply, spec.crawl.service_id, row, timed))


def _apply(service_id: str, old: ScheduleSet, timed: timing.Timed, scope: Scope) -> None:
    service = scope.get(Service, service_id, lock=True)
    if service.schedule_set_id != old.id or service.retime_at is None or not timed.measured:
        return
    services.time_again(scope, service, soon=False)
    if timed.product is None:
        return
    copy = timed.product.resource
    assert isinstance(copy, ScheduleSet)
    copy.id, copy.retimed_from_id = clock.new_id("set"), old.retimed_from_id or old.id
    copy.deployed = True
    timed.product.store(scope, service.tenant_id)
    services.exchange_set(scope, service, copy.id)
    if old.retimed_from_id and not scope.exists(
        scope.select(Service, previous_schedule_set_id=old.id)
    ):
        with suppress(ControlError):
            content.delete(scope, ScheduleSet, old.id)
