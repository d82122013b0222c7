"""Desired state out to hosts, and what they say is in force."""

from dataclasses import dataclass
from typing import Literal, cast

from sqlalchemy import ColumnElement, delete, select, update

from evenwire_control import clock, generations, hosts, replica_sets, replicas
from evenwire_control.errors import not_found
from evenwire_control.models import (
    RUNNING,
    WITH_GUEST,
    ApiProcess,
    Duty,
    Host,
    Instance,
    Job,
    MitigationDomain,
    Replica,
    ReplicaSet,
    ScheduleSet,
    Service,
)
from evenwire_control.models.fleet import PROCESS_SILENCE
from evenwire_control.models.placement import UNSCHEDULED
from evenwire_control.protocol import (
    GUEST_FAULTS,
    DesiredCrawl,
    DesiredDomain,
    DesiredInstance,
    DesiredReplicaSet,
    DesiredService,
    DesiredState,
    HostStatus,
    InstanceStatus,
    ReplicaSetStatus,
    ServiceStatus,
)
from evenwire_control.scope import Scope
from evenwire_control.specs import Cleansing, ServiceSettings


@dataclass(frozen=True, slots=True)
class Rollout:
    state: Literal["unplaced", "rolling", "unscheduled", "complete", "failed"]
    schedule_set_id: str | None
    error: str | None = None


def connect(scope: Scope, host_id: str, process_id: str, generation_seen: int) -> str:
    """Record a host's new stream, which replaces any other, and return the stream's ID."""
    scope.db.add_unless_present(ApiProcess, id=process_id, seen_at=clock.now())
    host = hosts.end_enrolment(scope, host_id)
    _catch_up(scope, host, generation_seen)
    if host.stream_id is not None:
        scope.db.notify(generations.host_topic(host_id))
    host.stream_id, host.process_id = clock.new_id("str"), process_id
    hosts.note_heard(host)
    return host.stream_id


def disconnect(scope: Scope, host_id: str, stream_id: str) -> None:
    stream = update(Host).filter_by(id=host_id, stream_id=stream_id)
    scope.db.execute(stream.values(stream_id=None, process_id=None, seen_at=clock.now()))


def note_process_alive(scope: Scope, process_id: str) -> None:
    now = clock.now()
    scope.db.execute(update(ApiProcess).filter_by(id=process_id).values(seen_at=now))
    scope.db.execute(delete(ApiProcess).where(ApiProcess.seen_at < now - 100 * PROCESS_SILENCE))


def desired_state(scope: Scope, host_id: str, stream_id: str) -> DesiredState | None:
    """Return what a host should run, or None if this stream is no longer the host's."""
    # The generation is read first. So the rest is at least that new, and if it is newer, another
    # push follows.
    host = scope.db.scalar(select(Host).filter_by(id=host_id, stream_id=stream_id))
    if host is None:
        return None
    state = DesiredState(
        generation=host.generation,
        services=[],
        instances=[],
        remove=host.strays_to_remove,
        crawls=_crawls(scope, host_id),
        usage_complete_before=host.usage_complete_before,
    )
    guests = (
        select(Replica, Instance, Service, ScheduleSet.checksum, MitigationDomain, ReplicaSet)
        .join(Replica.instance)
        .join(Service, Service.id == Instance.service_id)
        .outerjoin(ScheduleSet, ScheduleSet.id == Service.schedule_set_id)
        .outerjoin(MitigationDomain, MitigationDomain.name == Instance.mitigation_domain)
        .outerjoin(Instance.replica_set)
        .where(_told_to(host_id))
        .order_by(Instance.id)
    )
    for replica, instance, service, checksum, domain, newest in scope.db.execute(guests):
        if replica.duty in RUNNING:
            state.services.append(_desired_service(service, checksum))
        if replica.duty in WITH_GUEST:
            replica_set = replica_sets.desired(scope, newest, replica) if newest else None
            state.instances.append(_desired_instance(replica, domain, replica_set))
        else:
            state.remove.append(instance.id)
    return state


def schedule_set_on_host(scope: Scope, host_id: str, checksum: str) -> ScheduleSet:
    """Find a set that one of the host's services has active, or had until a moment ago."""
    used = ScheduleSet.id.in_([Service.schedule_set_id, Service.previous_schedule_set_id])
    query = (
        select(ScheduleSet)
        .join(Service, used)
        .join(Instance, Instance.service_id == Service.id)
        .join(Instance.placed)
        .where(ScheduleSet.checksum == checksum, _told_to(host_id))
        .where(~Instance.median_timing | Replica.duty.in_(RUNNING))
    )
    schedule_set = scope.db.scalar(query.limit(1))
    if schedule_set is None:
        raise not_found("schedule database", checksum)
    return schedule_set


def report_status(scope: Scope, host_id: str, status: HostStatus) -> None:
    host = scope.get(Host, host_id, lock=True)
    _catch_up(scope, host, status.generation)
    guests = {guest.id: guest for guest in status.instances}
    services = {service.id: service for service in status.services}
    here = select(Replica, Instance.service_id, Instance.replicas).join(Replica.instance)
    here = here.where(_told_to(host_id)).order_by(Instance.id)
    for replica, service_id, size in scope.db.execute(here).all():
        guest = guests.pop(replica.instance_id, None)
        gone = guest is None and status.generation >= replica.generation
        if gone and replica.duty == Duty.LEAVING:
            replicas.forget(scope, replica)
            continue
        _note(replica, guest, services.get(service_id))
        _note_set(replica, guest.replica_set if guest else None, size)
        if scope.db.is_modified(replica) or replica.generation > host.generation_in_force:
            scope.db.notify(generations.rollout_topic(service_id))
    host.generation_in_force, host.error = status.generation, status.error
    host.strays = sorted(guests)
    host.strays_to_remove = [stray for stray in host.strays_to_remove if stray in guests]


def of_service(scope: Scope, service_id: str) -> Rollout:
    service = scope.get(Service, service_id)
    active = service.schedule_set_id
    # One statement, so that the replica and its host are seen at one moment.
    serving = generations.running(service_id).where(Replica.duty == Duty.SERVING)
    found = scope.db.execute(serving.join(Replica.host).add_columns(Instance, Host)).first()
    if found is None:
        return Rollout("unplaced", active)
    replica, instance, host = found
    if host.unreachable:
        return Rollout("failed", active, instance.error)
    if host.generation_in_force < replica.generation:
        return Rollout("rolling", active)
    if replica.service_error or replica.guest_state in GUEST_FAULTS:
        return Rollout("failed", active, replica.service_error or replica.error)
    if not (replica.service_in_force and replica.guest_state == instance.power):
        return Rollout("rolling", active)
    if service.unscheduled:
        return Rollout("unscheduled", active, UNSCHEDULED)
    return Rollout("complete", active)


def _told_to(host_id: str) -> ColumnElement[bool]:
    """A host hears nothing of a replica that has only ever held room."""
    return (Replica.host_id == host_id) & (Replica.generation > 0)


def _catch_up(scope: Scope, host: Host, generation_seen: int) -> None:
    """A host is ahead only if the database has gone back in time. Numbers are not reused."""
    if generation_seen > host.generation:
        host.generation = generation_seen + 1
        own = update(Replica).where(_told_to(host.id))
        scope.db.execute(own.values(generation=host.generation))
        scope.db.notify(generations.host_topic(host.id))


def _note(replica: Replica, guest: InstanceStatus | None, service: ServiceStatus | None) -> None:
    replica.guest_state, replica.error = (guest.state, guest.error) if guest else ("pending", None)
    replica.service_error = service.error if service else None
    replica.service_in_force = service is not None and service.error is None


def _note_set(replica: Replica, status: ReplicaSetStatus | None, size: int) -> None:
    """Keep an ingress's word on its own row, which its host's lock guards. `repair` acts on it."""
    if status is None or replica.duty not in RUNNING:
        replica.serving_serial = replica.lost_members = None
        return
    lost: dict[str, str] = {
        str(each.member): each.cause for each in status.lost if each.member < size
    }
    replica.serving_serial, replica.lost_members = status.serial, lost or None


def _crawls(scope: Scope, host_id: str) -> list[DesiredCrawl]:
    waiting = select(Job.id, Job.spec).filter_by(crawl_host_id=host_id).order_by(Job.id)
    return [
        DesiredCrawl(id=job_id, service_id=spec["crawl"]["service_id"])
        for job_id, spec in scope.db.execute(waiting)
    ]


def _desired_service(service: Service, checksum: str | None) -> DesiredService:
    return DesiredService(
        id=service.id,
        name=service.name,
        origins=service.origins,
        settings=ServiceSettings.model_validate(service, from_attributes=True),
        schedules=checksum,
        keys_revision=service.keys_revision,
    )


def _desired_instance(
    replica: Replica, domain: MitigationDomain | None, replica_set: DesiredReplicaSet | None
) -> DesiredInstance:
    instance = replica.instance
    return DesiredInstance(
        id=instance.id,
        tenant_id=instance.tenant_id,
        service_id=instance.service_id,
        image=instance.image,
        cpus=replica.cpus,
        memory_mb=replica.memory_mb,
        power="running" if instance.power == "running" else "stopped",
        reboots=instance.reboots,
        network=instance.network,
        allow_emulation=instance.allow_emulation,
        server_id=replica.server_id,
        mitigation_domain=DesiredDomain.model_validate(domain) if domain else None,
        min_run_us=instance.min_run_us,
        cleansing=cast(Cleansing | None, instance.cleansing),
        blur_ms_per_day=instance.blur_ms_per_day,
        replica_set=replica_set,
    )
