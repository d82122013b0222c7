"""Verbs for images."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from evenwire import display
from evenwire.client.models import OwnImage
from evenwire.commands import uploading
from evenwire.commands.session import Session
from evenwire.commands.verbs import Group
from evenwire.errors import EvenwireError, UsageError

images = Group("images", "What instances run. With no verb, list those that you may run.")
register = images.register

Image = Annotated[str, typer.Argument(metavar="NAME", help="The name that hosts offer it under.")]
Public = Annotated[bool, typer.Option("--public", help="For every tenant, in place of --tenant.")]
Own = Annotated[str, typer.Argument(metavar="NAME", help="Its name or ID.")]
Format = Literal["qcow2", "raw"]

_OWN = "own/"
_FORMATS: dict[str, Format] = {".qcow2": "qcow2", ".raw": "raw"}


@images.default
def list_images(session: Session) -> None:
    session.show_all(session.client.images(), "name")


@images.verb()
def upload(
    session: Session,
    name: Annotated[str, typer.Argument(help="An instance then names it as own/NAME.")],
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A disk for a BIOS.")],
    format: Annotated[
        Format | None, typer.Option("--format", help="Needed unless FILE ends in .qcow2 or .raw.")
    ] = None,
    user_data: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A file for cloud-init.")
    ] = None,
    disk_mb: Annotated[
        int | None, typer.Option(min=1, help="Give each guest a larger disk than the image's.")
    ] = None,
) -> None:
    """Upload a virtual machine's image, which only you can run. Repeat it to resume."""
    if not (stated := format or _FORMATS.get(file.suffix)):
        raise UsageError(f"Say whether {file.name} is qcow2 or raw, with --format.")
    name, api = name.removeprefix(_OWN), session.client.own_images
    try:
        text = user_data.read_text("utf-8-sig") if user_data else ""
    except UnicodeDecodeError:
        raise UsageError(f"{user_data} is not UTF-8 text.") from None
    # Asking first refuses a bad or taken name before the upload, which can be long.
    if any(api.list(name=name)):
        raise EvenwireError(f"There is already an image {_OWN}{name}. Choose another name.")
    sha256 = uploading.upload_file(session, file).sha256
    session.show(api.create(name, sha256, stated, user_data=text, disk_mb=disk_mb))


@images.verb()
def own(
    session: Session, name: Annotated[str | None, typer.Option(help="Only this one.")] = None
) -> None:
    """List the images that you have uploaded."""
    session.show_all(session.client.own_images.list(name=name), "id image format size disk_mb")


@images.verb()
def show(session: Session, image: Own) -> None:
    """Show an image that you have uploaded."""
    session.show(_find(session, image))


@images.verb()
def delete(session: Session, image: Own) -> None:
    """Delete an image that you have uploaded, and that no instance runs."""
    image_id = _find(session, image).id
    session.client.own_images.delete(image_id)
    session.deleted(image_id)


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


def _find(session: Session, image: str) -> OwnImage:
    api, name = session.client.own_images, image.removeprefix(_OWN)
    found = list(api.list(name=name))
    if len(found) > 1:
        raise UsageError(f"Several tenants have an image {name}. Give --tenant, or its ID.")
    return found[0] if found else api.get(name)


def _check_holder(session: Session, public: bool) -> None:
    if public == (session.tenant_id is not None):
        raise UsageError("Give either --tenant (or EVENWIRE_TENANT) or --public.")
