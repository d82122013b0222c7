"""Instances: the guests that run services."""

from sqlalchemy import Select
from sqlalchemy.orm import joinedload

from evenwire_control import clock, generations, placement
from evenwire_control.errors import Code, ControlError, not_found
from evenwire_control.models import Instance, MitigationDomain, Residence, Service
from evenwire_control.protocol import Power
from evenwire_control.scope import Scope, check_quota
from evenwire_control.specs import InstanceSpec


def create(scope: Scope, spec: InstanceSpec) -> Instance:
    tenant = scope.tenant(lock=True)
    service = scope.get(Service, spec.service_id, lock=True)
    if other := generations.live_instance(scope, service.id):
        raise ControlError(Code.IN_USE, f"Service {service.name} already has instance {other.id}.")
    live = scope.select(Instance).where(Instance.deleted_at.is_(None))
    check_quota(tenant, "instances", scope.count(live) + 1)
    domain = spec.mitigation_domain
    if domain and not scope.exists(scope.select(MitigationDomain, name=domain)):
        raise not_found(MitigationDomain.noun, domain)
    host_id = placement.place(scope, spec, service)
    scope.db.add_unless_present(Residence, host_id=host_id, service_id=service.id)
    scope.db.notify(generations.rollout_topic(service.id))
    return scope.add(
        Instance(
            id=clock.new_id("ins"),
            tenant_id=tenant.id,
            host_id=host_id,
            generation=generations.advance(scope, host_id),
            **spec.model_dump(),
        )
    )


def listed(scope: Scope, service_id: str | None) -> Select[Instance]:
    return scope.select(Instance, service_id=service_id).options(joinedload(Instance.host))


def set_power(scope: Scope, instance_id: str, power: Power) -> Instance:
    instance = _lock_live(scope, instance_id)
    if instance.power != power:
        generations.roll_out(scope, instance.service_id)
        instance.power = power
    return instance


def reboot(scope: Scope, instance_id: str) -> Instance:
    instance = _lock_live(scope, instance_id)
    if instance.power != "running":
        raise ControlError(Code.CONFLICT, f"Instance {instance_id} is stopped. Start it instead.")
    generations.roll_out(scope, instance.service_id)
    instance.reboots += 1
    return instance


def delete(scope: Scope, instance_id: str) -> Instance:
    instance = _lock(scope, instance_id)
    if instance.deleted_at is None:
        generations.roll_out(scope, instance.service_id)
        instance.deleted_at = clock.now()
    return instance


def _lock(scope: Scope, instance_id: str) -> Instance:
    """Lock the service, which guards its instance against everything but the host's status."""
    instance = scope.get(Instance, instance_id)
    scope.db.get(Service, instance.service_id, with_for_update={"key_share": True})
    scope.db.expire(instance)
    return scope.get(Instance, instance_id)


def _lock_live(scope: Scope, instance_id: str) -> Instance:
    instance = _lock(scope, instance_id)
    if instance.deleted_at is not None:
        raise ControlError(Code.CONFLICT, f"Instance {instance_id} is being deleted.")
    return instance
