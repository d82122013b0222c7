"""Verbs for usage reports and closed months."""

from collections.abc import Iterable
from functools import partial
from typing import Annotated, Unpack

import typer

from evenwire import display
from evenwire.client.models import Month, UsageRow
from evenwire.commands.arguments import CsvFile
from evenwire.commands.session import Session
from evenwire.commands.verbs import Group, add_verb
from evenwire.errors import ApiError, EvenwireError
from evenwire.fields import CloseMonth, ListUsage

months = Group("months", "Billing months, in UTC.")

MonthName = Annotated[str, typer.Argument(metavar="YYYY-MM", help="The month.")]

_COLUMNS = (
    "period_start service_name exchanges wire_bytes_out wire_bytes_in payload_bytes_out "
    "payload_held_back overhead_ratio predicted_overhead"
)


def register(app: typer.Typer) -> None:
    add_verb(app, "usage", usage)
    months.register(app)


def usage(session: Session, csv: CsvFile = None, **fields: Unpack[ListUsage]) -> None:
    """Report wire bytes, payload and overhead. --json and --csv have every column."""
    if (service := fields.get("service_id")) is not None:
        fields["service_id"] = _service_id(session, service)
    if csv:
        session.save(csv, partial(session.client.usage.download, **fields))
    else:
        _show_rows(session, session.client.usage.list(**fields))


@months.verb()
def show(session: Session, month: MonthName) -> None:
    """Show whether a month is closed, and which hosts' hours are missing."""
    _show_month(session, session.client.months.get(month))


@months.verb()
def close(session: Session, month: MonthName, **fields: Unpack[CloseMonth]) -> None:
    """Close a month for good. Usage that arrives later is a correction in the next."""
    _show_month(session, session.client.months.close(month, **fields))


@months.verb("usage")
def month_usage(session: Session, month: MonthName, csv: CsvFile = None) -> None:
    """Export a closed month, which never changes."""
    if csv:
        session.save(csv, partial(session.client.months.download, month))
    else:
        _show_rows(session, session.client.months.usage(month))


def _service_id(session: Session, name_or_id: str) -> str:
    """Fall back on the usage report, which has deleted services, and suits a billing token."""
    try:
        return session.client.services.find(name_or_id).id
    except ApiError as error:
        if error.status not in (403, 404):
            raise
    return name_or_id if name_or_id.startswith("svc_") else _billed_as(session, name_or_id)


def _billed_as(session: Session, name: str) -> str:
    rows = session.client.usage.list(period="month")
    found = sorted({row.service_id for row in rows if row.service_id and row.service_name == name})
    if not found:
        raise ApiError(404, "not_found", f"No usage is booked to a service named {name!r}.")
    if len(found) > 1:
        raise EvenwireError(f"Several services are named {name}. Give one of {', '.join(found)}.")
    return found[0]


def _show_rows(session: Session, rows: Iterable[UsageRow]) -> None:
    of_one_tenant = session.tenant_id or session.client.identity().tenant_id
    session.show_all(rows, _COLUMNS if of_one_tenant else f"tenant_id {_COLUMNS}")


def _show_month(session: Session, month: Month) -> None:
    if session.as_json:
        session.show(month)
        return
    display.console().print(display.details(month.model_dump(exclude={"missing"})))
    if month.missing:
        display.say("These hosts have not reported all of its hours:")
        session.show_all(month.missing, "host_name start end hours")
