"""The verbs for uploaded files, and for the room that they take."""

from pathlib import Path

import typer

from evenwire.commands import uploading
from evenwire.commands.session import Session
from evenwire.commands.verbs import Group

storage = Group("storage", "Uploaded files, and the quota that they count against.")


def register(app: typer.Typer) -> None:
    storage.register(app)


@storage.verb()
def show(session: Session) -> None:
    """Show how much of the quota is used."""
    session.show(session.client.storage.get())


@storage.verb()
def prune(session: Session) -> None:
    """Erase every uploaded file that no release, image or job uses, however new it is."""
    session.show(session.client.storage.prune())


@storage.verb()
def upload(session: Session, file: Path) -> None:
    """Upload one file, or the rest of it. A release or an image can then name its hash."""
    session.show(session.client.blobs.get(uploading.upload_file(session, file).sha256))


@storage.verb()
def status(session: Session, sha256: str) -> None:
    """Show how much of a file has been uploaded."""
    session.show(session.client.blobs.get(sha256))
