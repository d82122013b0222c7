"""Verbs for instances."""

from typing import Annotated, Unpack

import typer

from evenwire import display
from evenwire.client.models import Instance
from evenwire.commands.arguments import Id, ServiceRef
from evenwire.commands.resources import Resources
from evenwire.commands.session import Session
from evenwire.fields import CreateInstance

instances = Resources("instances", "Guests that run a service.")
instances.add_show("Show an instance.")
register = instances.register


@instances.verb(waits=True)
def create(
    session: Session,
    service: ServiceRef,
    image: Annotated[str, typer.Option(help="One of `evenwire images`.")],
    **fields: Unpack[CreateInstance],
) -> None:
    """Place a guest for a service on a host that has none of its others, and start it."""
    service_id = session.client.services.find(service).id
    _show_changed(session, session.client.instances.create(service_id, image, **fields))


@instances.verb("list")
def list_instances(
    session: Session,
    service: Annotated[str | None, typer.Option(help="Only this service's.")] = None,
) -> None:
    """List instances."""
    service_id = session.client.services.find(service).id if service else None
    found = session.client.instances.list(service_id=service_id)
    columns = "id service_id image replicas protection timing_defences state endpoint error"
    session.show_all(found, columns)


@instances.verb(waits=True)
def start(session: Session, instance_id: Id) -> None:
    """Start a stopped guest."""
    _show_changed(session, session.client.instances.set_power(instance_id, "running"))


@instances.verb(waits=True)
def stop(session: Session, instance_id: Id) -> None:
    """Stop a guest. Its schedules still run, and clients get a 502."""
    _show_changed(session, session.client.instances.set_power(instance_id, "stopped"))


@instances.verb(waits=True)
def reboot(session: Session, instance_id: Id) -> None:
    """Restart a guest."""
    _show_changed(session, session.client.instances.reboot(instance_id))


@instances.verb(waits=True)
def delete(session: Session, instance_id: Id) -> None:
    """Destroy a guest, and its disk."""
    session.client.instances.delete(instance_id)
    if session.wait:
        with display.progress("Deleting"):
            session.client.instances.wait_until_gone(instance_id, timeout=session.timeout)
    session.deleted(instance_id)


def _show_changed(session: Session, instance: Instance) -> None:
    if session.wait:
        with display.progress("Waiting for the host"):
            instance = session.client.instances.wait(instance, timeout=session.timeout)
    session.show(instance)
