"""The instances of a published site, which the cloud itself creates and removes.

Callers that change them have locked the tenant and the service.
"""

from datetime import timedelta

from sqlalchemy import ColumnElement, func, select

from evenwire_control.core import clock
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.scope import Scope
from evenwire_control.fleet import generations
from evenwire_control.placement import fitness, instances, quotas
from evenwire_control.placement.models import IS_SITE, READINESS, Duty, Instance, Replica
from evenwire_control.placement.specs import SITE_IMAGE, SITE_MEMORY_MB, InstanceSpec
from evenwire_control.releases.models import Release
from evenwire_control.services.models import Service
from evenwire_control.tenants.models import Tenant

_SWEEPS_BEFORE_RETRY = 2


def release_of(scope: Scope, service: Service) -> Release | None:
    """Return the release in force, which only a published service has."""
    return _release_with(scope, service.schedule_set_id)


def check_publishable(scope: Scope, service: Service) -> None:
    for instance in generations.live_instances(scope, service.id):
        if not instance.is_site:
            raise ControlError(
                Code.IN_USE,
                f"Service {service.name} runs the image {instance.image}, as instance "
                f"{instance.id}. Delete that first, or publish to another service.",
            )


def check_switch(scope: Scope, service: Service, schedule_set_id: str | None) -> None:
    """Refuse a schedule set that the service's instances could not serve, before it is set."""
    release = _release_with(scope, schedule_set_id)
    running = generations.live_instances(scope, service.id)
    if release is None:
        if any(instance.is_site for instance in running):
            raise ControlError(
                Code.CONFLICT,
                f"Service {service.name} is published, so its schedules change only with its "
                "content. Publish again, or restore a release.",
            )
        return
    if release.service_id != service.id:
        raise ControlError(
            Code.CONFLICT,
            f"Schedule set {schedule_set_id} belongs to a release of another service.",
        )
    check_publishable(scope, service)
    more_mb = fitness.release_mb(scope, schedule_set_id)
    more_mb -= fitness.release_mb(scope, service.schedule_set_id)
    if running and more_mb > 0:
        tenant = scope.db.get_one(Tenant, service.tenant_id)
        quotas.check_more(scope, tenant, {"disk_mb": more_mb * len(running)})
        generations.lock_placement(scope)
        for replica in (each for instance in running for each in instance.held):
            fitness.check_room(scope, replica.host_id, fitness.Load(0, 0, 0, more_mb))


def ensure(scope: Scope, service: Service, count: int | None = None) -> None:
    """Run as many instances as are wanted and fit. The rollout says so if that is too few."""
    service.instances = count or service.instances
    running = generations.live_instances(scope, service.id)
    service.shortfall = None
    if len(running) > service.instances:
        _remove(scope, service, len(running) - service.instances)
    for placed in range(len(running), service.instances):
        try:
            _add(scope, service)
        except ControlError as refusal:
            service.shortfall = (
                f"The site runs {placed} of its {service.instances} instances, and gets the rest "
                f"when there is room. {refusal.detail}"
            )
            try_later(scope, service)
            return


def remove_all(scope: Scope, service: Service) -> None:
    """End a site's instances at once, those that are still parting too."""
    own = select(Instance).filter_by(service_id=service.id).where(IS_SITE)
    running = own.where(Instance.placed.any(Replica.duty != Duty.LEAVING))
    for instance in scope.db.scalars(running).all():
        generations.lock_placement(scope)
        instances.dissolve(scope, instance)


def try_later(scope: Scope, service: Service) -> None:
    pause = timedelta(seconds=_SWEEPS_BEFORE_RETRY * scope.config.sweep_s)
    service.place_after = clock.now() + pause


def is_short() -> ColumnElement[bool]:
    """Pick the published services that have fewer instances than they ask for."""
    live = select(func.count()).where(
        Instance.service_id == Service.id, Instance.deleted_at.is_(None)
    )
    published = Service.schedule_set_id.in_(select(Release.schedule_set_id))
    return published & (live.scalar_subquery() < Service.instances)


def _release_with(scope: Scope, schedule_set_id: str | None) -> Release | None:
    if schedule_set_id is None:
        return None
    return scope.db.scalar(select(Release).filter_by(schedule_set_id=schedule_set_id))


def _add(scope: Scope, service: Service) -> None:
    spec = InstanceSpec(service_id=service.id, image=SITE_IMAGE, memory_mb=SITE_MEMORY_MB)
    instances.admit(scope, scope.db.get_one(Tenant, service.tenant_id), service, spec, disk_mb=0)


def _remove(scope: Scope, service: Service, count: int) -> None:
    """Remove those that are least able to serve, and of those the newest."""
    generations.lock_placement(scope)
    worst = generations.serving(service.id).order_by(READINESS, Instance.id.desc()).limit(count)
    for replica in scope.db.scalars(worst).all():
        instances.dissolve(scope, replica.instance, gently=True)
