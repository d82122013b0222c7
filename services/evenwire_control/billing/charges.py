"""Charges: quantities that are booked under the price list of their time, and their sums."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from sqlalchemy import func, select

from evenwire_control.billing import grouping, items, prices
from evenwire_control.billing.grouping import Key, UsageQuery
from evenwire_control.billing.items import ITEMS
from evenwire_control.billing.models import Charge, PriceList
from evenwire_control.core import clock
from evenwire_control.core.scope import Scope
from evenwire_control.fleet.protocol import UsageRecord

_LAST_MOMENT = clock.HOUR - timedelta(microseconds=1)


class Payer(NamedTuple):
    tenant_id: str
    service_id: str
    """Empty for the tenant's storage, which is no one service's."""


class Line(NamedTuple):
    """One item's quantity under one price list."""

    price_list: PriceList
    item: str
    quantity: int

    @property
    def price(self) -> str:
        return str(getattr(self.price_list, self.item))

    @property
    def cost(self) -> Decimal:
        return items.cost(self.quantity, self.price)


def book_counted(
    scope: Scope, tenant_id: str, record: UsageRecord, rise: Mapping[str, int], open_from: datetime
) -> None:
    """Charge for the rise of a host's counters. A past hour keeps the prices that it ended with."""
    quantities = {}
    for name, item in ITEMS.items():
        if item.counter and (more := rise[item.counter]):
            after = getattr(record.counters, item.counter)
            # Converting both totals keeps the roundings of many small rises from adding up.
            quantities[name] = items.counted(name, after) - items.counted(name, after - more)
    moment = min(clock.now(), record.hour + _LAST_MOMENT)
    if quantities and (price_list := prices.in_force(scope, moment)):
        owed = {Payer(tenant_id, record.service_id): quantities}
        book(scope, price_list, record.hour, open_from, owed, from_hosts=True)


def book(
    scope: Scope,
    price_list: PriceList,
    hour: datetime,
    open_from: datetime,
    owed: Mapping[Payer, Mapping[str, int]],
    *,
    from_hosts: bool = False,
) -> None:
    shared = grouping.booking(hour, open_from)
    shared |= {"price_list_id": price_list.id, "from_hosts": from_hosts, **dict.fromkeys(ITEMS, 0)}
    rows = [{**shared, **payer._asdict(), **quantities} for payer, quantities in owed.items()]
    insert, table = scope.db.insert(Charge), Charge.__table__
    added = {name: table.c[name] + insert.excluded[name] for name in ITEMS}
    if rows:
        upsert = insert.on_conflict_do_update(index_elements=[*table.primary_key], set_=added)
        scope.db.connection().execute(upsert, rows)


def page(scope: Scope, query: UsageQuery, after: Key | None, limit: int) -> dict[Key, list[Line]]:
    """Return the lines of each of a report's next rows that has any."""
    keys = grouping.keys(Charge, query)
    within = [*grouping.conditions(Charge, scope.tenant_id, query, after)]
    first = scope.db.execute(select(*keys).where(*within).distinct().order_by(*keys).limit(limit))
    found: dict[Key, list[Line]] = {Key(*key): [] for key in first}
    if not found:
        return found
    sums = (func.sum(Charge.__table__.c[name]) for name in ITEMS)
    order = (*keys, Charge.price_list_id)
    within.append(~grouping.beyond(Charge, query, [*found][-1]))
    statement = select(*order, *sums).where(*within).group_by(*order).order_by(*order)
    rows = scope.db.execute(statement).all()
    lists = {each.id: each for each in scope.db.scalars(select(PriceList))}
    for row in rows:
        list_id, *quantities = row[len(keys) :]
        found.setdefault(Key(*row[: len(keys)]), []).extend(_lines(lists[list_id], quantities))
    return found


def _lines(price_list: PriceList, quantities: Sequence[Any]) -> Iterator[Line]:
    for item, quantity in zip(ITEMS, quantities, strict=True):
        if quantity:
            yield Line(price_list, item, int(quantity))
