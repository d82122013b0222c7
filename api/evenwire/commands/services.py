"""Verbs for services."""

from collections.abc import Sequence
from typing import Unpack

from evenwire import display
from evenwire.client.base import Model
from evenwire.client.models import Service
from evenwire.commands import deploys
from evenwire.commands.arguments import NewName, Ref
from evenwire.commands.checking import Force, check
from evenwire.commands.resources import Resources
from evenwire.commands.session import Session
from evenwire.fields import CreateService, GetLedger, RollBackService, UpdateService

_BUDGET_ADVICE = {
    "near_budget": "Most of today's budget is spent.",
    "budget_spent": "Today's budget is spent, so public readers are turned away.",
}

services = Resources("services", "Shaped endpoints.", Ref)
services.add_list("List services.", "id name mode readers schedule_set_id endpoint")
services.add_show("Show a service.")
services.add_delete("Delete a service that is published or has no instance. Its usage is kept.")
register = services.register


@services.verb()
def create(session: Session, name: NewName, **fields: Unpack[CreateService]) -> None:
    """Add a service. It serves once it is published, or has an instance."""
    session.show(session.client.services.create(name, **fields))


@services.verb(waits=True)
def update(
    session: Session, name: Ref, force: Force = False, **fields: Unpack[UpdateService]
) -> None:
    """Change a service's settings or schedule set."""
    api = session.client.services
    service, wanted = api.find(name), fields.get("schedule_set_id")
    if wanted and wanted != service.schedule_set_id and not force:
        check(session, wanted, service.id)
    _show_changed(session, api.update(service.id, **fields))


@services.verb(waits=True)
def rollback(
    session: Session, name: Ref, force: Force = False, **fields: Unpack[RollBackService]
) -> None:
    """Put the previous schedule set back in force. With --force, this needs no worker."""
    api = session.client.services
    service = api.find(name)
    version = fields.get("version", service.version)
    if force:
        api.rollback(service.id, version=version)
    else:
        deploys.run(session, service.id, rollback=True, version=version)
    _show_changed(session, api.get(service.id))


@services.verb(waits=True)
def rollout(session: Session, name: Ref) -> None:
    """Show whether the service's hosts have every change in force."""
    api = session.client.services
    service_id = api.find(name).id
    session.show(session.roll_out(service_id) if session.wait else api.rollout(service_id))


@services.verb()
def readers(session: Session, name: Ref) -> None:
    """Show the public address, what is spent of today's budget, and which domains are proved."""
    api = session.client.services
    found = api.readers(api.find(name).id)
    if session.as_json:
        session.show(found)
        return
    display.console().print(display.details(found.model_dump(exclude={"domains"})))
    if found.domains:
        session.show_all(found.domains, "name proof")
    for domain in found.domains:
        if domain.proof is None:
            record = f'{domain.txt_name}. TXT "{domain.txt_value}"'
            display.say(f"To prove {domain.name}, add the record {record}")
        if domain.error:
            display.say(domain.error)
    if advice := _BUDGET_ADVICE.get(found.state):
        display.say(f"{advice} To raise it, use `evenwire services update --daily-budget-mb`.")


@services.verb()
def ledger(session: Session, name: Ref, **hours: Unpack[GetLedger]) -> None:
    """Show, by the hour, every event that could have leaked."""
    api = session.client.services
    found = api.ledger(api.find(name).id, **hours)
    if session.as_json:
        session.show(found)
        return
    show_ledger_hours(session, found.hours)
    if found.days:
        session.show_all(found.days, "day grade")


def show_ledger_hours(session: Session, hours: Sequence[Model]) -> None:
    counted = {name: None for hour in hours for name, value in hour if value}
    session.show_all(hours, " ".join({"hour": None, "exchanges": None, **counted}))
    display.say("A counter that is not shown is 0 in every hour.")


def _show_changed(session: Session, service: Service) -> None:
    if session.wait:
        session.roll_out(service.id)
    session.show(service)
