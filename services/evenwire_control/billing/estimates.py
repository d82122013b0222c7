"""The one rule that predicts a bill. It measures and prices with the code that books charges."""

from collections import Counter

from evenwire_control.billing import holdings, items, prices
from evenwire_control.billing.answers import Estimate, EstimateLine
from evenwire_control.billing.items import BILLION, HOURS_IN_MONTH, ITEMS, MS_IN_HOUR
from evenwire_control.billing.models import PriceList
from evenwire_control.billing.specs import EstimateSpec
from evenwire_control.content.models import ScheduleSet
from evenwire_control.core import clock
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.scope import Scope
from evenwire_control.placement.models import Instance
from evenwire_control.placement.specs import SITE_MEMORY_MB, SITE_MILLICPUS
from evenwire_control.releases.models import Release
from evenwire_control.services.models import Service
from evenwire_control.services.specs import USUAL_INSTANCES


def estimate(scope: Scope, spec: EstimateSpec) -> Estimate:
    price_list = prices.in_force(scope, clock.now())
    notes = [] if price_list else ["The operator has set no prices."]
    service = scope.get(Service, spec.service_id) if spec.service_id else None
    if service:
        spec = _completed(scope, spec, service)
    if spec.instances or service is None:
        count = spec.instances or USUAL_INSTANCES
        amounts = holdings.of_guests(count, SITE_MILLICPUS, SITE_MEMORY_MB)
    else:
        amounts = holdings.of_service(scope, service.id) + _defences(scope, service)
        if not amounts["instance_hour"]:
            notes.append("The service runs no instance now, so none is counted.")
    amounts["storage_gb_month"] = spec.stored_bytes or 0
    month = {name: HOURS_IN_MONTH * items.held(name, amounts[name], MS_IN_HOUR) for name in ITEMS}
    wire_bytes = None
    if spec.visit_bytes is None:
        notes.append("Only a site with pages has visits, so no traffic is counted.")
    else:
        wire_bytes = spec.visits * spec.visit_bytes
        month["wire_gb_in"] = spec.visits * _inward(spec, spec.visit_bytes, price_list)
        month["wire_gb_out"] = wire_bytes - month["wire_gb_in"]
    lines = [_line(name, quantity, price_list) for name, quantity in month.items() if quantity]
    found = Estimate(visits=spec.visits, wire_bytes=wire_bytes, lines=lines, notes=notes)
    if price_list is not None:
        costs = (items.cost(month[name], getattr(price_list, name)) for name in ITEMS)
        found.currency, found.cost = price_list.currency, items.written(items.total(costs))
    return found


def _completed(scope: Scope, spec: EstimateSpec, service: Service) -> EstimateSpec:
    """Fill in what the caller left to the service."""
    known: dict[str, int | None] = {}
    if service.schedule_set_id is not None:
        active = scope.get(ScheduleSet, service.schedule_set_id)
        if spec.visit_bytes is None:
            known |= {"visit_bytes": active.visit_bytes, "visit_bytes_in": active.visit_bytes_in}
        if release := scope.db.scalar(scope.select(Release, schedule_set_id=active.id)):
            known["stored_bytes"] = release.total_bytes
    return spec.model_copy(update=known | spec.model_dump(exclude_none=True))


def _defences(scope: Scope, service: Service) -> Counter[str]:
    """Blurring is left out, because it lasts only while the guest asks for it."""
    amounts: Counter[str] = Counter()
    running = scope.select(Instance, service_id=service.id, power="running")
    for instance in scope.db.scalars(running.filter_by(deleted_at=None)):
        amounts["gated_hour"] += BILLION * (instance.mitigation_domain is not None)
        amounts["replica_hour"] += BILLION * instance.replicas * instance.median_timing
        amounts["min_run_hour"] += BILLION * (instance.min_run_us is not None)
    return amounts


def _inward(spec: EstimateSpec, visit_bytes: int, price_list: PriceList | None) -> int:
    if spec.visit_bytes_in is None:
        if price_list is None:
            return 0
        dearer = items.cost(1, price_list.wire_gb_in) > items.cost(1, price_list.wire_gb_out)
        return visit_bytes * dearer
    if spec.visit_bytes_in > visit_bytes:
        raise ControlError(Code.INVALID, "visit_bytes_in is a part of visit_bytes, so lower it.")
    return spec.visit_bytes_in


def _line(name: str, quantity: int, price_list: PriceList | None) -> EstimateLine:
    price = None if price_list is None else getattr(price_list, name)
    return EstimateLine(
        item=name,
        description=ITEMS[name].description,
        quantity=items.written(items.in_units(quantity)),
        unit=ITEMS[name].unit,
        price=price,
        cost=None if price is None else items.written(items.cost(quantity, price)),
    )
