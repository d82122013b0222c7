"""How usage and charges are booked, chosen and grouped into the rows of a report."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, select, tuple_

from evenwire_control.billing.models import Charge, UsageEntry
from evenwire_control.core import clock
from evenwire_control.core.scope import Scope
from evenwire_control.services.models import Service
from evenwire_control.tenants.models import Tenant

Period = Literal["hour", "day", "month"]
Grouping = Literal["service", "tenant"]
Book = type[UsageEntry] | type[Charge]

_IDS_PER_QUERY = 10_000


class UsageQuery(NamedTuple):
    period: Period
    by: Grouping
    start: datetime | None = None
    end: datetime | None = None
    """The first hour that is left out."""
    service_id: str | None = None
    keystone_project_id: str | None = None


class Key(NamedTuple):
    """What names a row of a report, and orders the rows. An absent part is empty."""

    period_start: datetime
    tenant_id: str
    corrects: str
    service_id: str = ""


def month_name(moment: datetime) -> str:
    return f"{moment:%Y-%m}"


def booking(hour: datetime, open_from: datetime) -> dict[str, Any]:
    """Return the columns that date an hour's usage. That of a closed month is booked later."""
    booked = max(hour, open_from)
    return {
        "hour": hour,
        "booked_hour": booked,
        "booked_day": clock.day_of(booked),
        "booked_month": clock.month_of(booked),
        "corrects": "" if booked == hour else month_name(hour),
    }


def keys(book: Book, query: UsageQuery) -> list[Any]:
    period = getattr(book, f"booked_{query.period}")
    return [period, book.tenant_id, book.corrects, *[book.service_id] * (query.by == "service")]


def beyond(book: Book, query: UsageQuery, key: Key) -> ColumnElement[bool]:
    columns = keys(book, query)
    return tuple_(*columns) > tuple(key)[: len(columns)]


def conditions(
    book: Book, tenant_id: str | None, query: UsageQuery, after: Key | None
) -> Iterator[ColumnElement[bool]]:
    if after is not None:
        yield beyond(book, query, after)
    if tenant_id is not None:
        yield book.tenant_id == tenant_id
    if query.service_id is not None:
        yield book.service_id == query.service_id
    if query.keystone_project_id is not None:
        tenants = select(Tenant.id).filter_by(keystone_project_id=query.keystone_project_id)
        yield book.tenant_id.in_(tenants)
    if query.start is not None:
        yield book.booked_hour >= query.start
    if query.end is not None:
        yield book.booked_hour < query.end


def names(scope: Scope, rows: Iterable[Key]) -> dict[str, str]:
    """Return the name of each row's tenant and service by its ID, deleted or not."""
    ids = [*{each for key in rows for each in (key.tenant_id, key.service_id)}]
    return {
        identifier: name
        for model in (Tenant, Service)
        for at in range(0, len(ids), _IDS_PER_QUERY)
        for identifier, name in scope.db.execute(
            select(model.id, model.name).where(model.id.in_(ids[at : at + _IDS_PER_QUERY]))
        )
    }
