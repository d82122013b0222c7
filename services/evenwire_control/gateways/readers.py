"""Whether a service admits public readers just now, and which of its names are served."""

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import func, select

from evenwire_control.core import clock
from evenwire_control.core.scope import Scope
from evenwire_control.fleet.census import Count
from evenwire_control.gateways import dns_proofs, names
from evenwire_control.gateways.answers import DomainStatus, Readers, ReadersState
from evenwire_control.gateways.models import DomainClaim, Spending
from evenwire_control.gateways.spending import MEGABYTE
from evenwire_control.services.models import ClientKey, Service

_NEAR = 0.8


class Standing(NamedTuple):
    state: ReadersState
    url: str | None
    spent_bytes: int


def of_service(scope: Scope, service_id: str) -> Readers:
    service = scope.get(Service, service_id)
    standing = standings(scope, [service.id])[service.id]
    claims = select(DomainClaim).filter_by(service_id=service.id).order_by(DomainClaim.name)
    return Readers(
        **standing._asdict(),
        budget_bytes=service.daily_budget_mb * MEGABYTE,
        resets_at=clock.day_of(clock.now()) + timedelta(days=1),
        domains=[_status(claim) for claim in scope.db.scalars(claims)],
    )


def standings(scope: Scope, service_ids: Collection[str] | None = None) -> dict[str, Standing]:
    """Return today's standing of these services, or else of every public one."""
    today = (
        select(func.coalesce(func.sum(Spending.wire_bytes), 0))
        .where(Spending.service_id == Service.id, Spending.day == clock.today())
        .scalar_subquery()
    )
    query = (
        select(Service.id, Service.name, Service.daily_budget_mb, ClientKey.held, today)
        .outerjoin(ClientKey, ClientKey.id == Service.public_key_id)
        .where(ClientKey.public if service_ids is None else Service.id.in_(service_ids))
    )
    return {
        service_id: Standing(
            state=_state(held, int(spent) / (budget_mb * MEGABYTE)),
            url=names.url_of(scope.config, service_id, name),
            spent_bytes=int(spent),
        )
        for service_id, name, budget_mb, held, spent in scope.db.execute(query)
    }


def census(scope: Scope) -> Iterator[Count]:
    states = Counter(standing.state for standing in standings(scope).values())
    yield Count("services_public", "Services that anyone may read.", states.total())
    yield Count("services_near_budget", "Those near the day's budget.", states["near_budget"])
    yield Count("services_budget_spent", "Those that have spent it.", states["budget_spent"])


def _state(held: bool | None, share_spent: float) -> ReadersState:
    """`held` is that of the service's public key, and None if it has none."""
    if held is None:
        return "closed"
    if held:
        return "held"
    if share_spent >= 1:
        return "budget_spent"
    return "near_budget" if share_spent >= _NEAR else "open"


def _status(claim: DomainClaim) -> DomainStatus:
    known = {"name": claim.name, "proof": claim.proof, "error": claim.error}
    record = {
        "txt_name": dns_proofs.txt_name(claim.name),
        "txt_value": dns_proofs.txt_value(claim.service_id),
    }
    return DomainStatus.model_validate(known | record)
