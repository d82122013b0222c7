"""Verbs for what the OpenStack plugins do by themselves, to look at it or to put it right."""

from typing import Annotated, Unpack

import typer

from evenwire.commands.session import Session
from evenwire.commands.verbs import Group
from evenwire.fields import ReservationFields, SizeFields

reservations = Group("reservations", "Hosts held for OpenStack's servers, for operators.")
projects = Group("projects", "Keystone projects, for operators.")

Server = Annotated[str, typer.Argument(help="The Nova server's ID.")]
Project = Annotated[str, typer.Option(help="The Keystone project's ID.")]
Service = Annotated[str, typer.Option(help="The service's ID.")]


def register(app: typer.Typer) -> None:
    reservations.register(app)
    projects.register(app)


@reservations.verb("list")
def list_reservations(session: Session) -> None:
    """List each server's host."""
    found = session.client.reservations.list()
    session.show_all(found, "server_id service_id replica serves host moving_to")


@reservations.verb()
def show(session: Session, server: Server) -> None:
    """Show a server's reservation."""
    session.show(session.client.reservations.get(server))


@reservations.verb()
def reserve(
    session: Session,
    server: Server,
    project: Project,
    service: Service,
    hosts: Annotated[list[str], typer.Option(help="A host that may be used. Repeatable.")],
    **fields: Unpack[ReservationFields],
) -> None:
    """Hold a host for a server."""
    session.show(session.client.reservations.reserve(server, project, service, hosts, **fields))


@reservations.verb()
def settle(
    session: Session,
    server: Server,
    host: Annotated[str, typer.Option(help="The host's name.")],
    **size: Unpack[SizeFields],
) -> None:
    """Record where a server really is."""
    session.show(session.client.reservations.settle(server, host, **size))


@reservations.verb()
def delete(session: Session, server: Server) -> None:
    """Free a server's replica. With a service's last server, its instance goes."""
    session.client.reservations.delete(server)
    session.deleted(server)


@projects.verb("list")
def list_projects(session: Session) -> None:
    """List the projects that have, or had, a tenant."""
    session.show_all(session.client.projects.list(), "project_id tenant_id")


@projects.verb()
def readiness(session: Session, project: Project, service: Service) -> None:
    """Show the hosts on which a port of a project's service may be bound."""
    session.show(session.client.projects.readiness(project, service))
