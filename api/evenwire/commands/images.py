"""Verbs for images."""

from typing import Annotated

import typer

from evenwire import display
from evenwire.commands.session import Session
from evenwire.commands.verbs import Group
from evenwire.errors import EvenwireError, UsageError

images = Group("images", "What instances run. With no verb, list those that you may run.")
register = images.register

Image = Annotated[str, typer.Argument(metavar="NAME", help="The name that hosts offer it under.")]
Public = Annotated[bool, typer.Option("--public", help="For every tenant, in place of --tenant.")]


@images.default
def list_images(session: Session) -> None:
    session.show_all(session.client.images(), "name")


@images.verb()
def grant(session: Session, image: Image, public: Public = False) -> None:
    """As an operator, let a tenant run an image, and so read all that it serves."""
    _check_holder(session, public)
    session.show(session.client.image_grants.create(image, public=public))
    if image not in (each.name for each in session.client.images()):
        display.say(f"No host offers {image} just now. The grant holds for any that does.")


@images.verb()
def revoke(session: Session, image: Image, public: Public = False) -> None:
    """As an operator, withdraw a grant that no instance relies on."""
    _check_holder(session, public)
    api = session.client.image_grants
    found = next((each for each in api.list(image=image) if each.public == public), None)
    if found is None:
        raise EvenwireError(f"{image} has no such grant. `evenwire images grants` lists them.")
    api.delete(found.id)
    session.deleted(found.id)


@images.verb()
def grants(
    session: Session, image: Annotated[str | None, typer.Option(help="Only this image's.")] = None
) -> None:
    """As an operator, list who may run each image."""
    session.show_all(session.client.image_grants.list(image=image), "id image tenant_id public")


@images.verb()
def show_grant(session: Session, grant_id: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """As an operator, show a grant."""
    session.show(session.client.image_grants.get(grant_id))


def _check_holder(session: Session, public: bool) -> None:
    if public == (session.tenant_id is not None):
        raise UsageError("Give either --tenant (or EVENWIRE_TENANT) or --public.")
