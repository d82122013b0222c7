"""What the control plane's verbs share: its state folder, and a way to open it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenwire.errors import EvenwireError

if TYPE_CHECKING:
    from evenwire_control.core.plane import ControlPlane

DEFAULT_STATE = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state", "evenwire")

State = Annotated[
    Path,
    typer.Option(envvar="EVENWIRE_STATE", help="The folder for secrets and the embedded database."),
]


@contextmanager
def open_plane(state: Path, *, for_jobs: bool = False) -> Iterator["ControlPlane"]:
    from sqlalchemy.exc import DatabaseError

    from evenwire_control.core.config import Config
    from evenwire_control.core.errors import SetupError
    from evenwire_control.core.plane import ControlPlane

    try:
        config = Config.from_environment(state.expanduser())
        yield ControlPlane(config, for_jobs=for_jobs)
    except SetupError as error:
        raise EvenwireError(str(error)) from None
    except DatabaseError as error:
        cause = str(error.orig).partition("\n")[0]
        raise EvenwireError(f"Cannot use the database: {cause}") from None


@contextmanager
def open_existing_plane(state: Path) -> Iterator["ControlPlane"]:
    with open_plane(state) as plane:
        if not plane.database.is_postgresql and not plane.config.database_file.exists():
            raise EvenwireError(
                f"{plane.config.state} has no database. Give --state, or set EVENWIRE_DATABASE_URL."
            )
        yield plane
