"""Services: shaped endpoints, and which schedule set each has active."""

from datetime import timedelta
from typing import Any

from sqlalchemy import delete as delete_rows
from sqlalchemy import select

from evenwire_control.content.models import ScheduleSet
from evenwire_control.core import clock
from evenwire_control.core.errors import Code, ControlError, not_found
from evenwire_control.core.scope import Scope, check_quota
from evenwire_control.fleet import generations
from evenwire_control.gateways import domains, public_keys
from evenwire_control.placement import fitness, quotas, sites
from evenwire_control.services import client_keys, service_keys
from evenwire_control.services.models import ClientKey, Service, ServiceKey
from evenwire_control.services.specs import MOST_ORIGINS, ServiceSpec, ServiceUpdate
from evenwire_control.tenants.models import Tenant

_MAY_BE_NULL = ("schedule_set_id", "endpoint")
_FOR_GATEWAYS = {"cell_size", "public", "daily_budget_mb"}


def create(scope: Scope, spec: ServiceSpec) -> Service:
    tenant = scope.tenant(lock=True)
    if scope.exists(scope.select(Service, name=spec.name)):
        raise ControlError(Code.NAME_TAKEN, f"There is already a service named {spec.name}.")
    check_quota(tenant, "services", scope.count(scope.select(Service)) + 1)
    fields = spec.model_dump(exclude={"public"})
    service = Service(id=clock.new_id("svc"), tenant_id=tenant.id, **fields)
    _check_readers(scope, service, spec.model_dump())
    _check_schedule_set(scope, service)
    sites.check_switch(scope, service, service.schedule_set_id)
    _check_reserved_cells(scope, tenant, spec.share)
    _set_public(scope, scope.add(service), spec.public)
    if service.domains:
        domains.follow_service(scope, service)
    return service


def update(scope: Scope, service_id: str, change: ServiceUpdate) -> Service:
    tenant = scope.get(Tenant, scope.get(Service, service_id).tenant_id, lock=True)
    service = scope.get(Service, service_id, lock=True)
    check_version(service, change.version)
    changed = {
        field: value
        for field, value in change.model_dump(exclude_unset=True, exclude={"version"}).items()
        if value != getattr(service, field) and (value is not None or field in _MAY_BE_NULL)
    }
    if not changed:
        return service
    if "cell_size" in changed:
        _check_no_configs(scope, service)
    _check_readers(scope, service, changed)
    _check_growth(scope, tenant, service, changed)
    if "schedule_set_id" in changed:
        sites.check_switch(scope, service, changed["schedule_set_id"])
        service.previous_schedule_set_id = service.schedule_set_id
        service.retime_at = service.timing_job_id = None
    return _apply(scope, service, changed)


def activate(scope: Scope, service_id: str, schedule_set_id: str, version: int) -> Service:
    service = scope.get(Service, service_id, lock=True)
    check_version(service, version)
    sites.check_switch(scope, service, schedule_set_id)
    service.previous_schedule_set_id = service.schedule_set_id
    service.schedule_set_id = schedule_set_id
    return _publish(scope, service)


def exchange_set(scope: Scope, service: Service, schedule_set_id: str) -> None:
    """Put a re-timed copy in force. A rollback, or a change of this version, still works."""
    service.schedule_set_id = schedule_set_id
    generations.roll_out(scope, service.id)


def time_again(scope: Scope, service: Service, *, soon: bool) -> None:
    pause = timedelta(seconds=0 if soon else scope.config.retime_s)
    service.retime_at, service.timing_job_id = clock.now() + pause, None


def roll_back(scope: Scope, service_id: str, version: int) -> Service:
    service = scope.get(Service, service_id, lock=True)
    back = scope.get(ScheduleSet, previous_set_id(service))
    left = scope.get(ScheduleSet, service.schedule_set_id) if service.schedule_set_id else back
    activate(scope, service_id, back.id, version)
    if back.deployed:
        outdated = left.wait_us is not None and left.tuning != back.tuning
        time_again(scope, service, soon=outdated or not back.timed)
    else:
        service.retime_at = service.timing_job_id = None
    return service


def previous_set_id(service: Service) -> str:
    if service.previous_schedule_set_id is None:
        raise ControlError(Code.CONFLICT, f"Service {service.name} has no previous schedule set.")
    return service.previous_schedule_set_id


def check_version(service: Service, version: int | None) -> None:
    if version not in (None, service.version):
        raise ControlError(
            Code.STALE_VERSION,
            f"Service {service.name} is at version {service.version}, not {version}. "
            "Read it again.",
        )


def delete(scope: Scope, service_id: str) -> Service:
    """Delete a service, its keys and a published site's instances. Its row stays, for its usage."""
    service = scope.get(Service, service_id, lock=True)
    for instance in generations.live_instances(scope, service_id):
        if not instance.is_site:
            raise ControlError(
                Code.IN_USE,
                f"Service {service.name} runs as instance {instance.id}. Delete that first.",
            )
    sites.remove_all(scope, service)
    service.deleted_at = clock.now()
    service.schedule_set_id = service.previous_schedule_set_id = service.retime_at = None
    scope.db.execute(delete_rows(ClientKey).filter_by(service_id=service_id))
    scope.db.execute(delete_rows(ServiceKey).filter_by(id=service_id))
    service.public_key_id = None
    if service.domains:
        service.domains = []
        domains.follow_service(scope, service)
    generations.tell_gateways(scope)
    return service


def _apply(scope: Scope, service: Service, changed: dict[str, Any]) -> Service:
    if "public" in changed:
        _set_public(scope, service, changed["public"])
    for field in changed.keys() - {"public"}:
        setattr(service, field, changed[field])
    _publish(scope, service, renamed="endpoint" in changed)
    if "instances" in changed and sites.release_of(scope, service):
        sites.ensure(scope, service)
    if "domains" in changed:
        domains.follow_service(scope, service)
    if _FOR_GATEWAYS & changed.keys():
        generations.tell_gateways(scope)
    return service


def _set_public(scope: Scope, service: Service, public: bool) -> None:
    if public:
        service_keys.ensure(scope, service)
        public_keys.create(scope, service)
    elif service.public_key_id:
        client_keys.revoke_all(scope, service, [service.public_key_id])


def _check_readers(scope: Scope, service: Service, changed: dict[str, Any]) -> None:
    if changed.get("public", service.public) and changed.get("mode", service.mode) != "exchange":
        raise ControlError(
            Code.INVALID,
            f"Service {service.name} cannot be both public and in constant mode, because browsers "
            "can make only exchanges. Use the mode exchange, or give readers keys.",
        )
    if changed.get("mode", "exchange") != "exchange" and sites.release_of(scope, service):
        raise ControlError(
            Code.INVALID, f"Service {service.name} is published, so it needs the mode exchange."
        )
    if {"public", "origins", "domains"} & changed.keys() and changed.get("public", service.public):
        own = len(changed.get("origins", service.origins)) or 1
        if own + 1 + len(changed.get("domains", service.domains)) > MOST_ORIGINS:
            raise ControlError(
                Code.INVALID,
                f"A public service can have {MOST_ORIGINS - 1} origins and domains in all, of "
                "which the site's first origin is always one. Remove some.",
            )
    if (changed.get("public") or changed.get("domains")) and scope.config.gateway_url is None:
        raise ControlError(
            Code.CONFLICT,
            f"Service {service.name} cannot be public or have domains, because this cloud has no "
            "gateway. The operator must run one, and set EVENWIRE_GATEWAY_URL.",
        )


def _publish(scope: Scope, service: Service, *, renamed: bool = False) -> Service:
    with scope.db.no_autoflush:
        _check_schedule_set(scope, service)
    service.version += 1
    generations.roll_out(scope, service.id, renamed=renamed)
    return service


def _check_schedule_set(scope: Scope, service: Service) -> None:
    if service.schedule_set_id is None:
        return
    schedule_set = scope.get(ScheduleSet, service.schedule_set_id)
    # An operator sees every tenant's sets, and must still not mix them.
    if schedule_set.tenant_id != service.tenant_id:
        raise not_found(ScheduleSet.noun, schedule_set.id)
    if schedule_set.cell_size != service.cell_size:
        raise ControlError(
            Code.INVALID,
            f"Schedule set {schedule_set.id} has cells of {schedule_set.cell_size} bytes, but the "
            f"service has {service.cell_size}. Make them equal.",
        )


def _check_no_configs(scope: Scope, service: Service) -> None:
    """A client config states the cell size, and a client with another size gets only silence."""
    live = select(ClientKey.id).where(ClientKey.in_configs_of(service.id))
    if count := scope.count(live):
        raise ControlError(
            Code.IN_USE,
            f"The configs of service {service.name}'s client keys ({count:,}) state a cell_size of "
            f"{service.cell_size}, and would stop working. Revoke the keys first, or move the "
            "clients to a new service.",
        )


def _check_growth(scope: Scope, tenant: Tenant, service: Service, changed: dict[str, Any]) -> None:
    more = fitness.Load(
        millicpus=0,
        memory_mb=changed.get("memory_mb", service.memory_mb) - service.memory_mb,
        cells_per_second=changed.get("share", service.share) - service.share,
    )
    if more.cells_per_second > 0:
        _check_reserved_cells(scope, tenant, more.cells_per_second)
    if max(more) > 0 and (running := generations.live_instances(scope, service.id)):
        count = sum(instance.replicas for instance in running)
        quotas.check_more(scope, tenant, {"memory_mb": more.memory_mb * count})
        generations.lock_placement(scope)
        for replica in (each for instance in running for each in instance.held):
            fitness.check_room(scope, replica.host_id, more)


def _check_reserved_cells(scope: Scope, tenant: Tenant, more: int) -> None:
    reserved = scope.total(
        Service.share, Service.tenant_id == tenant.id, Service.deleted_at.is_(None)
    )
    check_quota(tenant, "reserved_cells_per_second", reserved + more)
