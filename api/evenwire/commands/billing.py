"""Verbs for usage reports and closed months."""

from collections.abc import Iterable
from functools import partial
from typing import Annotated, Unpack

import typer

from evenwire import display
from evenwire.client.models import Month, UsageRow
from evenwire.commands.arguments import CsvFile
from evenwire.commands.session import Session
from evenwire.commands.verbs import Group, command
from evenwire.errors import ApiError, EvenwireError
from evenwire.fields import UsageFields

months = Group("months", "Billing months, in UTC.")

MonthName = Annotated[str, typer.Argument(metavar="YYYY-MM", help="The month.")]

_COLUMNS = (
    "period_start service_name exchanges wire_bytes_out wire_bytes_in payload_bytes_out "
    "payload_held_back overhead_ratio predicted_overhead"
)


def register(app: typer.Typer) -> None:
    app.command("usage", rich_help_panel="The API")(command(usage))
    months.register(app)


def usage(session: Session, csv: CsvFile = None, **fields: Unpack[UsageFields]) -> None:
    """Report wire bytes, payload and overhead. --json and --csv have every column."""
    if "service_id" in fields:
        fields["service_id"] = _service_id(session, fields["service_id"])
    if csv:
        session.save(csv, partial(session.client.usage.download, **fields))
    else:
        _show_rows(session, session.client.usage.list(**fields))


@months.verb()
def show(session: Session, month: MonthName) -> None:
    """Show whether a month is closed, and which hosts' hours are missing."""
    _show_month(session, session.client.months.get(month))


@months.verb()
def close(
    session: Session,
    month: MonthName,
    allow_missing: Annotated[
        bool, typer.Option("--allow-missing", help="Close it though some hosts have not reported.")
    ] = False,
) -> None:
    """Close a month for good. Usage that arrives later is a correction in the next."""
    _show_month(session, session.client.months.close(month, allow_missing=allow_missing))


@months.verb("usage")
def month_usage(session: Session, month: MonthName, csv: CsvFile = None) -> None:
    """Export a closed month, which never changes."""
    if csv:
        session.save(csv, partial(session.client.months.download, month))
    else:
        _show_rows(session, session.client.months.usage(month))


def _service_id(session: Session, name_or_id: str) -> str:
    """A deleted service still has usage, and a billing token may not read services."""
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
