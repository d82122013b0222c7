"""The server's check of a schedule set, for every verb that puts one in force."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from evenwire import display
from evenwire.commands.session import Session
from evenwire.errors import MismatchError

Force = Annotated[
    bool,
    typer.Option("--force", help="Skip the check against the live site, as when replacing it."),
]


def check(session: Session, schedule_set_id: str, service_id: str) -> None:
    """Raise `MismatchError`, or say what the tenant should know."""
    job = session.client.schedule_sets.check(schedule_set_id, service_id)
    with suggesting_force():
        for note in session.finish(job, "Checking").notes:
            display.say(note)


@contextmanager
def suggesting_force() -> Iterator[None]:
    try:
        yield
    except MismatchError as error:
        raise MismatchError(f"{error} Nothing has changed. If you mean it, add --force.") from None
