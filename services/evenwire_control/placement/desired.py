"""A host's desired state: the services, guests and crawls that it should run."""

from sqlalchemy import select

from evenwire_control.content.models import ScheduleSet
from evenwire_control.core.errors import not_found
from evenwire_control.core.scope import Scope
from evenwire_control.defences import replica_sets
from evenwire_control.defences.models import MitigationDomain
from evenwire_control.fleet import generations
from evenwire_control.fleet.models import Host
from evenwire_control.fleet.protocol import (
    DesiredCrawl,
    DesiredInstance,
    DesiredReplicaSet,
    DesiredService,
    DesiredState,
)
from evenwire_control.gateways import names
from evenwire_control.jobs.models import Job, crawl_id
from evenwire_control.placement.models import (
    RUNNING,
    WITH_GUEST,
    Instance,
    Replica,
    ReplicaSet,
)
from evenwire_control.services.models import Service, ServiceKey
from evenwire_control.services.specs import MOST_ORIGINS, ServiceSettings


def desired_state(scope: Scope, host_id: str, stream_id: str) -> DesiredState | None:
    """Return what a host should run, or None if this stream is no longer the host's."""
    # Reading the generation first means that the state is never older than its number. A change
    # that commits during these reads raises the generation, and so is pushed again.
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
        select(Replica, Instance, Service, ServiceKey, ScheduleSet, MitigationDomain, ReplicaSet)
        .join(Replica.instance)
        .join(Service, Service.id == Instance.service_id)
        .outerjoin(ServiceKey, ServiceKey.id == Service.id)
        .outerjoin(ScheduleSet, ScheduleSet.id == Service.schedule_set_id)
        .outerjoin(MitigationDomain, MitigationDomain.name == Instance.mitigation_domain)
        .outerjoin(Instance.replica_set)
        .where(generations.told_to(host_id))
        .order_by(Instance.id)
    )
    for replica, instance, service, key, schedule_set, domain, newest in scope.db.execute(guests):
        if replica.duty in RUNNING:
            state.services.append(_desired_service(scope, service, key, schedule_set))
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
        .where(ScheduleSet.checksum == checksum, generations.told_to(host_id))
        .where(~Instance.median_timing | Replica.duty.in_(RUNNING))
    )
    schedule_set = scope.db.scalar(query.limit(1))
    if schedule_set is None:
        raise not_found("schedule database", checksum)
    return schedule_set


def _crawls(scope: Scope, host_id: str) -> list[DesiredCrawl]:
    waiting = select(Job.id, Job.attempts, Job.spec).filter_by(crawl_host_id=host_id)
    return [
        DesiredCrawl(id=crawl_id(job_id, attempts), service_id=spec["crawl"]["service_id"])
        for job_id, attempts, spec in scope.db.execute(waiting.order_by(Job.id))
    ]


def _desired_service(
    scope: Scope, service: Service, key: ServiceKey | None, schedule_set: ScheduleSet | None
) -> DesiredService:
    found = schedule_set.own_origins if schedule_set else []
    # The server prefers the first origin, so the gateways' come after the site's own first.
    origins = [*service.origins, *found[:1], *names.origins_of(scope.config, service), *found[1:]]
    return DesiredService(
        id=service.id,
        name=service.name,
        origins=[*dict.fromkeys(origins)][:MOST_ORIGINS],
        settings=ServiceSettings.model_validate(service, from_attributes=True),
        schedules=schedule_set.checksum if schedule_set else None,
        keys_revision=service.keys_revision,
        service_key=key.public if key else None,
    )


def _desired_instance(
    replica: Replica, domain: MitigationDomain | None, replica_set: DesiredReplicaSet | None
) -> DesiredInstance:
    told = {name: getattr(replica.instance, name, None) for name in DesiredInstance.model_fields}
    # A replica has a size of its own, because OpenStack resizes servers one at a time.
    own = {"cpus": replica.cpus, "memory_mb": replica.memory_mb, "server_id": replica.server_id}
    defences = {"mitigation_domain": domain, "replica_set": replica_set}
    return DesiredInstance.model_validate(told | own | defences)
