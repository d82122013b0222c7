"""A month's cost, as `estimate`, `plan` and `publish` show it. The server works it out."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any, Unpack

import typer

from evenwire import display
from evenwire.client.models import Estimate
from evenwire.commands.session import Session
from evenwire.errors import EvenwireError
from evenwire.fields import GetEstimate

if TYPE_CHECKING:
    from evenwire_clustering.plan import PlanRow

USUAL_VISITS = 10_000
_VISITS = typer.Option(
    min=0, max=10**12, help="Estimate a month's cost for this many visits of ten pages."
)
Visits = Annotated[int, _VISITS]
OptionalVisits = Annotated[int | None, _VISITS]

_SIGNIFICANT_DIGITS = 2


def estimate(session: Session, **fields: Unpack[GetEstimate]) -> None:
    """Predict a month's bill for a service."""
    if (service := fields.get("service_id")) is not None:
        fields["service_id"] = session.client.services.find(service).id
    found = session.client.estimate(**fields)
    if session.as_json:
        session.show(found)
        return
    rows = [
        line.model_dump() | {"quantity": rounded(line.quantity), "cost": rounded(line.cost)}
        for line in found.lines
    ]
    display.print_fitted(["description", "quantity", "unit", "price", "cost"], rows)
    display.say(describe(found))


def of_plan(
    connect: Callable[[], Session],
    visits: int,
    stored_bytes: int,
    rows: Sequence["PlanRow"],
    *,
    exact: bool,
) -> list[dict[str, object]]:
    """Return further columns for each row of a local plan, with money if a server gives prices."""
    months: list[dict[str, object]] = [
        {"month_wire_bytes": row.visit and visits * row.visit.wire_bytes} for row in rows
    ]
    try:
        with connect().client as client:
            found = [
                client.estimate(visits=visits, stored_bytes=stored_bytes, **_visit_of(row))
                for row in rows
            ]
    except EvenwireError as error:
        display.say(f"The plan has no money, because the prices are the server's. {error}")
        return months
    for note in found[0].notes:
        display.say(note)
    for month, each in zip(months, found, strict=True):
        month.update(month_cost=each.cost if exact else rounded(each.cost), currency=each.currency)
    return months


def _visit_of(row: "PlanRow") -> dict[str, Any]:
    if row.visit is None:
        return {}
    return {"visit_bytes": row.visit.wire_bytes, "visit_bytes_in": row.visit.wire_bytes_in}


def describe(found: Estimate) -> str:
    facts = []
    if found.cost is not None:
        facts.append(f"costs about {rounded(found.cost)} {found.currency}")
    if found.wire_bytes is not None:
        facts.append(f"puts {rounded(f'{found.wire_bytes}e-9')} GB on the wire")
    summary = [f"A month of {found.visits:,} visits {', and '.join(facts)}."] if facts else []
    return " ".join([*summary, *found.notes])


def rounded(exact: str | None) -> str | None:
    """Round to two decimals, or to more if a small amount would otherwise look like nothing."""
    if exact is None:
        return None
    number = Decimal(exact)
    places = max(2, _SIGNIFICANT_DIGITS - 1 - number.adjusted()) if number else 2
    return f"{number:,.{places}f}"
