"""Verbs for services."""

from collections.abc import Sequence
from typing import Annotated, Unpack

import typer

from evenwire import display
from evenwire.client.models import LedgerHour, Service
from evenwire.commands.arguments import NewName, Ref
from evenwire.commands.checking import Force, check
from evenwire.commands.session import Session
from evenwire.commands.verbs import Group
from evenwire.fields import ServiceFields, TimeRange

services = Group("services", "Shaped endpoints.")
register = services.register


@services.verb()
def create(session: Session, name: NewName, **fields: Unpack[ServiceFields]) -> None:
    """Add a service. It needs an instance before it can serve."""
    session.show(session.client.services.create(name, **fields))


@services.verb("list")
def list_services(session: Session) -> None:
    """List services."""
    session.show_all(session.client.services.list(), "id name mode schedule_set_id endpoint")


@services.verb()
def show(session: Session, name: Ref) -> None:
    """Show a service."""
    session.show(session.client.services.find(name))


@services.verb(waits=True)
def update(
    session: Session,
    name: Ref,
    version: Annotated[
        int | None, typer.Option(help="Refuse if the service has changed since this version.")
    ] = None,
    force: Force = False,
    **fields: Unpack[ServiceFields],
) -> None:
    """Change a service's settings or schedule set."""
    api = session.client.services
    service, wanted = api.find(name), fields.get("schedule_set_id")
    if wanted and wanted != service.schedule_set_id and not force:
        check(session, wanted, service.id)
    _show_changed(session, api.update(service.id, version=version, **fields))


@services.verb(waits=True)
def rollback(session: Session, name: Ref, force: Force = False) -> None:
    """Put the previous schedule set back in force."""
    api = session.client.services
    service = api.find(name)
    if service.previous_schedule_set_id and not force:
        check(session, service.previous_schedule_set_id, service.id)
    _show_changed(session, api.rollback(service.id))


@services.verb(waits=True)
def rollout(session: Session, name: Ref) -> None:
    """Show whether the service's host has every change in force."""
    api = session.client.services
    service_id = api.find(name).id
    session.show(session.roll_out(service_id) if session.wait else api.rollout(service_id))


@services.verb()
def ledger(session: Session, name: Ref, **hours: Unpack[TimeRange]) -> None:
    """Show, by the hour, every event that could have leaked."""
    api = session.client.services
    found = api.ledger(api.find(name).id, **hours)
    if session.as_json:
        session.show(found)
        return
    show_ledger_hours(session, found.hours)
    if found.days:
        session.show_all(found.days, "day grade")


@services.verb()
def delete(session: Session, name: Ref) -> None:
    """Delete a service that has no instance. Its usage is kept."""
    service = session.client.services.find(name)
    session.client.services.delete(service.id)
    session.deleted(service.id)


def show_ledger_hours(session: Session, hours: Sequence[LedgerHour]) -> None:
    counted = {name: None for hour in hours for name, value in hour if value}
    session.show_all(hours, " ".join({"hour": None, "exchanges": None, **counted}))
    display.say("A counter that is not shown is 0 in every hour.")


def _show_changed(session: Session, service: Service) -> None:
    if session.wait:
        session.roll_out(service.id)
    session.show(service)
