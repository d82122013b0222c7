"""Verbs for what the OpenStack plugins do by themselves, to look at it or to put it right."""

from typing import Annotated, Unpack

import typer

from evenwire.commands.resources import Resources
from evenwire.commands.session import Session
from evenwire.fields import Reserve, SettleReservation

Server = Annotated[str, typer.Argument(metavar="SERVER", help="The Nova server's ID.")]
Project = Annotated[str, typer.Option(help="The Keystone project's ID.")]
Service = Annotated[str, typer.Option(help="The service's ID.")]

reservations = Resources(
    "reservations", "Hosts held for OpenStack's servers, for operators.", Server
)
reservations.add_list(
    "List each server's host.", "server_id service_id replica serves host moving_to"
)
reservations.add_show("Show a server's reservation.")
reservations.add_delete("Free a server's replica. With a service's last server, its instance goes.")

projects = Resources("projects", "Keystone projects, for operators.")
projects.add_list("List the projects that have, or had, a tenant.", "project_id tenant_id")


def register(app: typer.Typer) -> None:
    reservations.register(app)
    projects.register(app)


@reservations.verb()
def reserve(
    session: Session,
    server: Server,
    project: Project,
    service: Service,
    hosts: Annotated[list[str], typer.Option(help="A host that may be used. Repeatable.")],
    **fields: Unpack[Reserve],
) -> None:
    """Hold a host for a server."""
    session.show(session.client.reservations.reserve(server, project, service, hosts, **fields))


@reservations.verb()
def settle(
    session: Session,
    server: Server,
    host: Annotated[str, typer.Option(help="The host's name.")],
    **size: Unpack[SettleReservation],
) -> None:
    """Record where a server really is."""
    session.show(session.client.reservations.settle(server, host, **size))


@projects.verb()
def readiness(session: Session, project: Project, service: Service) -> None:
    """Show the hosts on which a port of a project's service may be bound."""
    session.show(session.client.projects.readiness(project, service))
