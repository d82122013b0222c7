"""Price lists. Each follows the one before, and none changes once it has applied."""

from datetime import datetime

from sqlalchemy import delete, select

from evenwire_control.billing.models import Charge, PriceList
from evenwire_control.billing.specs import PriceChange, Prices
from evenwire_control.core import clock, settings
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.scope import Scope

EVERY_LIST = select(PriceList)
"""Every tenant may see these."""


def in_force(scope: Scope, moment: datetime) -> PriceList | None:
    started = EVERY_LIST.where(PriceList.starts_at <= moment)
    return scope.db.scalar(started.order_by(PriceList.starts_at.desc()).limit(1))


def current(scope: Scope) -> PriceList:
    if found := in_force(scope, clock.now()):
        return found
    raise ControlError(
        Code.NOT_FOUND, "There are no prices. An operator sets them with `evenwire prices set`."
    )


def change(scope: Scope, wanted: PriceChange) -> PriceList:
    """Add a list. It replaces any that would have started at the same time or later."""
    # Everything that books a charge shares this lock, so none straddles the change.
    settings.lock(scope.db, settings.Key.CLOSED_BEFORE)
    now = clock.now()
    start = wanted.starts_at or now
    if start < now:
        raise ControlError(
            Code.INVALID,
            "starts_at has passed, and past usage keeps its prices. Leave it out to start now.",
        )
    scope.db.execute(delete(PriceList).where(PriceList.starts_at >= start))
    before = in_force(scope, start)
    prices = _merged(before, wanted)
    if before is not None:
        before.ends_at = start
        if before.currency != prices.currency and start != clock.month_of(start):
            _drop_unused_lists(scope, before.currency, start, now)
    times = {"starts_at": start, "metered_until": start}
    return scope.add(PriceList(id=clock.new_id("prc"), **times, **prices.model_dump()))


def _merged(before: PriceList | None, wanted: PriceChange) -> Prices:
    given = wanted.model_dump(exclude={"starts_at"}, exclude_none=True)
    if before is None:
        if "currency" not in given:
            raise ControlError(Code.INVALID, "The first price list needs a currency, such as EUR.")
        return Prices(**given)
    kept = Prices.model_fields if given.get("currency") in (None, before.currency) else ["issuer"]
    return Prices(**{name: getattr(before, name) for name in kept} | given)


def _drop_unused_lists(scope: Scope, currency: str, start: datetime, now: datetime) -> None:
    """A month has one currency, so within one it can change only before anything is charged."""
    if start > now or scope.exists(select(Charge)):
        raise ControlError(
            Code.CONFLICT,
            f"Usage is being charged in {currency}, and a month has one currency. Give the first "
            f"hour of a month as starts_at, such as {clock.month_after(now):%Y-%m-%dT%H:%MZ}.",
        )
    scope.db.flush()
    scope.db.execute(delete(PriceList))
