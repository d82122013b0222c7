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
    DesiredRelease,
    DesiredReplicaSet,
    DesiredService,
    DesiredState,
)
from evenwire_control.gateways import names
from evenwire_control.images import disk_copies, own
from evenwire_control.jobs.models import Job, crawl_id
from evenwire_control.placement.models import (
    RUNNING,
    WITH_GUEST,
    Duty,
    Instance,
    Replica,
    ReplicaSet,
)
from evenwire_control.releases.models import Release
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
        .add_columns(Release)
        .outerjoin(Release, Release.schedule_set_id == Service.schedule_set_id)
        .where(generations.told_to(host_id))
        .order_by(Instance.id)
    )
    for row in scope.db.execute(guests).all():
        replica, instance, service, key, schedule_set, domain, newest, release = row
        if replica.duty in RUNNING:
            told = _desired_service(scope, service, key, schedule_set)
            told.leaving = replica.duty == Duty.PARTING
            told.release = release and DesiredRelease.model_validate(release, from_attributes=True)
            state.services.append(told)
        if replica.duty in WITH_GUEST:
            replica_set = replica_sets.desired(scope, newest, replica) if newest else None
            state.instances.append(_desired_instance(scope, replica, domain, replica_set))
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
    return DesiredService(
        id=service.id,
        name=service.name,
        origins=_origins(scope, service, schedule_set.own_origins if schedule_set else []),
        settings=ServiceSettings.model_validate(service, from_attributes=True),
        schedules=schedule_set.checksum if schedule_set else None,
        keys_revision=service.keys_revision,
        service_key=key.public if key else None,
    )


def _origins(scope: Scope, service: Service, found: list[str]) -> list[str]:
    """The server prefers the first origin, so the gateways' come after the site's own first.

    If there are too many, the gateways' are kept, or public readers' links would leave the tunnel.
    """
    gateways = names.origins_of(scope.config, service)
    every = [*dict.fromkeys([*service.origins, *found[:1], *gateways, *found[1:]])]
    kept = [*dict.fromkeys([*every[:1], *gateways, *every])][:MOST_ORIGINS]
    return [origin for origin in every if origin in kept]


def _desired_instance(
    scope: Scope,
    replica: Replica,
    domain: MitigationDomain | None,
    replica_set: DesiredReplicaSet | None,
) -> DesiredInstance:
    instance = replica.instance
    told = {name: getattr(instance, name, None) for name in DesiredInstance.model_fields}
    # A replica has a size of its own, because OpenStack resizes servers one at a time.
    size = {"cpus": replica.cpus, "memory_mb": replica.memory_mb, "server_id": replica.server_id}
    defences = {"mitigation_domain": domain, "replica_set": replica_set}
    if instance.disk_mb:
        told |= {"own_image": own.desired(scope, instance), "has_disk": replica.has_run}
        told |= disk_copies.orders(scope, instance, replica.host_id)
    given = {name: value for name, value in told.items() if value is not None}
    return DesiredInstance.model_validate(given | size | defences)
