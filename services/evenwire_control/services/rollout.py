"""Whether a service's host has its latest change in force."""

from evenwire_control.content.models import ScheduleSet
from evenwire_control.core.errors import Code
from evenwire_control.core.scope import Scope
from evenwire_control.fleet import generations
from evenwire_control.fleet.models import Host
from evenwire_control.fleet.protocol import (
    GUEST_FAULTS,
    PUBLIC_READERS,
)
from evenwire_control.jobs.models import Job
from evenwire_control.placement.models import (
    UNSCHEDULED,
    Duty,
    Instance,
    Replica,
)
from evenwire_control.services.answers import Rollout, RolloutState
from evenwire_control.services.models import Service

_NO_PUBLIC_READERS = (
    "The host is too old to admit public readers, so only readers with keys are served. "
    "The operator must upgrade Evenwire on the host."
)


def of_service(scope: Scope, service_id: str) -> Rollout:
    service = scope.get(Service, service_id)
    state, error = _progress(scope, service)
    return Rollout(state=state, schedule_set_id=service.schedule_set_id, error=error)


def _progress(scope: Scope, service: Service) -> tuple[RolloutState, str | None]:
    # One statement, so that the replica and its host are seen at one moment.
    serving = generations.running(service.id).where(Replica.duty == Duty.SERVING)
    found = scope.db.execute(serving.join(Replica.host).add_columns(Instance, Host)).first()
    if found is None:
        return "unplaced", None
    replica, instance, host = found
    if host.unreachable:
        return "failed", instance.error
    if service.public and PUBLIC_READERS not in host.facts.get("capabilities", []):
        return "failed", _NO_PUBLIC_READERS
    if host.generation_in_force < replica.generation:
        return "rolling", None
    if replica.service_error or replica.guest_state in GUEST_FAULTS:
        return "failed", replica.service_error or replica.error
    if not (replica.service_in_force and replica.guest_state == instance.power):
        return "rolling", None
    if service.unscheduled:
        return "unscheduled", UNSCHEDULED
    if service.retime_at is not None and instance.power == "running":
        return _timing(scope, service)
    return "complete", None


def _timing(scope: Scope, service: Service) -> tuple[RolloutState, str | None]:
    """Until a guest is first timed, a slow server's answers are 502s."""
    job = scope.get(Job, service.timing_job_id) if service.timing_job_id else None
    if job and job.error and job.error["code"] == Code.OUTDATED:
        return "failed", job.error["detail"]
    if service.mode != "exchange" or service.schedule_set_id is None or (job and job.finished_at):
        return "complete", None
    return "complete" if scope.get(ScheduleSet, service.schedule_set_id).timed else "rolling", None
