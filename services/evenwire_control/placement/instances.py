"""Instances: the guests that run services."""

from collections.abc import Collection

from sqlalchemy import Select, select
from sqlalchemy.orm import selectinload

from evenwire_control.core import clock
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.scope import Scope
from evenwire_control.defences import blur_budget, mitigation_domains, replica_sets
from evenwire_control.fleet import generations
from evenwire_control.fleet.models import Host
from evenwire_control.fleet.protocol import Power
from evenwire_control.images import disk_copies, images
from evenwire_control.placement import blueprints, choice, fitness, pairs, quotas, replicas
from evenwire_control.placement.models import GONE, Duty, Instance, Replica
from evenwire_control.placement.specs import SITE_IMAGE, InstanceSpec
from evenwire_control.releases.models import Release
from evenwire_control.services.models import Service
from evenwire_control.services.specs import MOST_INSTANCES
from evenwire_control.tenants.models import Tenant


def create(scope: Scope, spec: InstanceSpec, nova_hosts: Collection[str] | None = None) -> Instance:
    """Place an instance and start it. With `nova_hosts`, it is OpenStack that runs its guests."""
    tenant = scope.tenant(lock=True)
    service = scope.get(Service, spec.service_id, lock=True)
    _check_may_join(scope, service, spec)
    if spec.mitigation_domain:
        mitigation_domains.check_usable(scope, spec.mitigation_domain)
    brings_disk = nova_hosts is None and not (spec.mitigation_domain or spec.median_timing)
    disk_mb = images.disk_mb(scope, spec.image) if brings_disk else 0
    instance = admit(scope, tenant, service, spec, disk_mb=disk_mb, nova_hosts=nova_hosts)
    if instance.median_timing:
        replica_sets.create(scope, instance)
    if instance.time_blurring:
        blur_budget.admit(scope, instance)
    service.retime_soon()
    return instance


def admit(
    scope: Scope,
    tenant: Tenant,
    service: Service,
    spec: InstanceSpec,
    *,
    disk_mb: int | None,
    nova_hosts: Collection[str] | None = None,
) -> Instance:
    """Add an instance to a locked tenant and service. A refusal leaves nothing changed."""
    instance = Instance(
        id=clock.new_id("ins"),
        tenant_id=tenant.id,
        managed_by="evenwire" if nova_hosts is None else fitness.OPENSTACK,
        median_timing=bool(spec.median_timing),
        allow_emulation=spec.asks_for_emulation(),
        disk_mb=disk_mb,
        **spec.model_dump(exclude={"median_timing"}),
    )
    quotas.admit(scope, tenant, instance, fitness.load_of(scope, instance, service))
    generations.lock_placement(scope)
    place(scope, service, instance, nova_hosts)
    return instance


def place(
    scope: Scope, service: Service, instance: Instance, nova_hosts: Collection[str] | None = None
) -> None:
    """Find hosts for an instance that holds none, under the placement lock."""
    demand = fitness.Demand(instance, fitness.load_of(scope, instance, service), nova_hosts)
    chosen = enumerate(choice.place(scope, demand))
    first, *_ = [replicas.hold(scope, instance, number, host_id) for number, host_id in chosen]
    pairs.record(scope, scope.add(instance))
    replicas.assign(scope, first, Duty.SERVING)


def listed(scope: Scope, service_id: str | None, host_id: str | None = None) -> Select[Instance]:
    query = scope.select(Instance, service_id=service_id)
    if host_id is not None:
        query = query.where(Instance.id.in_(select(Replica.instance_id).filter_by(host_id=host_id)))
    placed = selectinload(Instance.placed).joinedload(Replica.host).joinedload(Host.process)
    return query.options(placed, selectinload(Instance.domain), selectinload(Instance.service))


def set_power(scope: Scope, instance_id: str, power: Power) -> Instance:
    instance = _lock_live(scope, instance_id)
    if instance.power != power:
        if power == "running":
            _boot(scope, instance)
        else:
            generations.tell_guests(scope, instance)
        instance.power = power
    return instance


def reboot(scope: Scope, instance_id: str) -> Instance:
    instance = _lock_live(scope, instance_id)
    if instance.power != "running":
        raise ControlError(Code.CONFLICT, f"Instance {instance_id} is stopped. Start it instead.")
    _boot(scope, instance)
    instance.reboots += 1
    return instance


def delete(scope: Scope, instance_id: str) -> Instance:
    instance = _lock_own(scope, instance_id)
    if instance.deleted_at is None:
        generations.lock_placement(scope)
        dissolve(scope, instance)
    return instance


def dissolve(scope: Scope, instance: Instance, *, gently: bool = False) -> None:
    """Give up every replica of a locked instance, under the placement lock.

    If it goes `gently`, its guest ends only once its readers have moved to another instance.
    """
    if len(instance.held) == instance.replicas:
        blueprints.give_back(scope, [replica.host_id for replica in instance.held])
    if serving := instance.on_duty(Duty.SERVING):
        replicas.point_name_at_others(scope, instance.service_id, serving.host_id)
        if gently:
            replicas.part(scope, serving)
    ended = GONE if gently else (Duty.LEAVING,)
    replicas.retire(scope, *[each for each in instance.placed if each.duty not in ended])
    disk_copies.end(scope, instance.id)
    instance.deleted_at, instance.replica_set = clock.now(), None
    if instance.time_blurring:
        scope.db.get_one(Service, instance.service_id).blur_unreviewed = True
    # An instance that waited for a host has no replica whose end would delete it.
    scope.db.flush()
    scope.db.expire(instance, ["placed"])
    if not instance.placed:
        scope.db.delete(instance)


def lock(scope: Scope, instance_id: str) -> Instance:
    """Lock the service, which guards its instances against everything but the hosts' status."""
    instance = scope.get(Instance, instance_id)
    scope.db.get(Service, instance.service_id, with_for_update={"key_share": True})
    scope.db.expire(instance)
    return scope.get(Instance, instance_id)


def stop_ungranted(scope: Scope) -> int:
    """Stop the guests whose grants a restore has revoked again, and return how many.

    They are not deleted, because a grant that the restore lost may have replaced the old one.
    """
    running = select(Instance.id).where(images.ungranted(), Instance.power == "running")
    found = scope.db.scalars(running.order_by(Instance.service_id)).all()
    every = [lock(scope, instance_id) for instance_id in found]
    if every:
        generations.lock_placement(scope)
    for instance in every:
        generations.tell_guests(scope, instance)
        instance.power = "stopped"
    return len(every)


def _check_may_join(scope: Scope, service: Service, spec: InstanceSpec) -> None:
    published = select(Release.id).where(Release.schedule_set_id == service.schedule_set_id)
    if spec.image == SITE_IMAGE or scope.exists(published):
        raise ControlError(
            Code.CONFLICT,
            f"A published service runs only the image {SITE_IMAGE}, whose instances the cloud "
            "creates. To have more or fewer, set the service's instances.",
        )
    others = generations.live_instances(scope, service.id)
    if any(other.managed_by == fitness.OPENSTACK for other in others):
        raise ControlError(Code.IN_USE, f"Service {service.name} already runs in OpenStack.")
    # Hosts report blurred time by service, so the shares of two instances could not be told apart.
    if spec.time_blurring and any(other.time_blurring for other in others):
        raise ControlError(
            Code.IN_USE,
            f"Service {service.name} already has an instance with time_blurring, and may have "
            "only one.",
        )
    if len(others) >= MOST_INSTANCES:
        raise ControlError(
            Code.IN_USE,
            f"Service {service.name} has {MOST_INSTANCES} instances, which is the most.",
        )


def _boot(scope: Scope, instance: Instance) -> None:
    if scope.exists(select(Instance.id).filter_by(id=instance.id).where(images.ungranted())):
        raise ControlError(
            Code.FORBIDDEN,
            f"The image {instance.image} is no longer granted to this tenant. Ask the operator.",
        )
    instance.service.retime_soon()
    if instance.median_timing:
        generations.lock_placement(scope)
        replica_sets.renew(scope, instance)
    else:
        generations.tell_guests(scope, instance)


def _lock_own(scope: Scope, instance_id: str) -> Instance:
    instance = lock(scope, instance_id)
    if instance.managed_by == fitness.OPENSTACK:
        raise ControlError(
            Code.CONFLICT, f"OpenStack runs instance {instance_id}. Change its servers there."
        )
    return instance


def _lock_live(scope: Scope, instance_id: str) -> Instance:
    instance = _lock_own(scope, instance_id)
    if instance.deleted_at is not None:
        raise ControlError(Code.CONFLICT, f"Instance {instance_id} is being deleted.")
    return instance
