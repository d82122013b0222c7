"""The verbs that run the control plane, or work on its database directly."""

import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenwire.errors import EvenwireError

if TYPE_CHECKING:
    from evenwire_control.plane import ControlPlane

_PANEL = "Control plane"
_DEFAULT_STATE = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state", "evenwire")


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"


State = Annotated[
    Path,
    typer.Option(envvar="EVENWIRE_STATE", help="The folder for secrets and the embedded database."),
]
Level = Annotated[LogLevel, typer.Option(envvar="EVENWIRE_LOG_LEVEL", help="The least to log.")]


def register(app: typer.Typer) -> None:
    for verb in (serve, worker, migrate, backup, restore, after_restore, operator_token):
        app.command(rich_help_panel=_PANEL)(verb)
    keys = typer.Typer(help="Rotate the key that encrypts secrets at rest.", no_args_is_help=True)
    for step in (add, rotate, prune):
        keys.command()(step)
    app.add_typer(keys, name="encryption-key", rich_help_panel=_PANEL)


def serve(
    listen: Annotated[str, typer.Option(help="HOST:PORT. Port 0 picks one.")] = "127.0.0.1:8470",
    state: State = _DEFAULT_STATE,
    tls_cert: Annotated[Path | None, typer.Option(help="Serve TLS with this PEM chain.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its key, if not in the same file.")] = None,
    private_ca: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Serve TLS as NAME, from a private CA. Repeatable."),
    ] = None,
    operator_token: Annotated[
        bool, typer.Option(help="Write an operator token to the state folder, if none exists.")
    ] = True,
    log_level: Level = LogLevel.INFO,
    as_json: Annotated[bool, typer.Option("--json", help="Print the ready line as JSON.")] = False,
) -> None:
    """Run the control plane: embedded, unless EVENWIRE_DATABASE_URL and _BROKER_URL are set."""
    from evenwire_api import server, tls
    from evenwire_control import logs, startup

    if (private_ca and tls_cert) or (tls_key and not tls_cert):
        raise typer.BadParameter("Give --tls-cert with its --tls-key, or else --private-ca.")
    logs.configure(log_level)
    with _plane(state) as plane:
        listener = server.bind(listen)
        startup.start(plane, first_operator=operator_token)
        secured = tls.Tls(tls_cert, tls_key) if tls_cert else None
        if private_ca:
            secured = tls.from_private_ca(plane.config.state, private_ca)
        files = {
            "operator_token_file": plane.config.operator_token_file,
            "ca_file": secured.ca if secured else None,
        }
        # Uvicorn raises its signal again once it has shut down, and that must be no error.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: os._exit(0))
        url = server.url_of(listener, secured)
        server.run(plane, listener, secured, lambda: _announce(url, files, as_json))


def worker(
    processes: Annotated[int, typer.Option(min=1, max=256, help="Jobs to run at once.")] = 2,
    ready_file: Annotated[
        Path | None, typer.Option(help="Make this file once the broker has answered.")
    ] = None,
    log_level: Level = LogLevel.INFO,
) -> None:
    """Run jobs for a control plane that uses PostgreSQL and Redis."""
    from evenwire_control import logs
    from evenwire_control import worker as workers
    from evenwire_control.migrations import migrate

    logs.configure(log_level)
    with _plane(Path(), check_connections=True) as plane:
        if plane.config.broker_url is None:
            raise EvenwireError(
                "Set EVENWIRE_DATABASE_URL and EVENWIRE_BROKER_URL. Without them, "
                "`evenwire serve` runs jobs itself."
            )
        migrate(plane.database, only_if_empty=True)
        workers.run(plane, processes, ready_file)


def migrate(
    state: State = _DEFAULT_STATE,
    check: Annotated[
        bool, typer.Option("--check", help="Change nothing, and fail unless it is up to date.")
    ] = False,
    wait: Annotated[
        int,
        typer.Option(
            min=0, metavar="SECONDS", help="Wait for the database, or with --check for its schema."
        ),
    ] = 0,
) -> None:
    """Bring the database's schema up to date."""
    from evenwire_control import migrations, readiness

    with (_existing_plane if check else _plane)(state) as plane:
        if not check:
            plane.make_state_folder()
        step = readiness.check_schema if check else migrations.migrate
        readiness.keep_trying(partial(step, plane.database), wait, _say)
    _say("The schema is up to date.")


def backup(file: Path, state: State = _DEFAULT_STATE) -> None:
    """Copy the database to FILE, while the control plane runs."""
    from evenwire_control.backup import back_up

    with _existing_plane(state) as plane:
        back_up(plane.database, file)
    _say(f"Wrote {file}. To restore it you also need {plane.config.keyring_file}.")


def restore(file: Path, state: State = _DEFAULT_STATE) -> None:
    """Fill an empty database from the backup in FILE."""
    from evenwire_control.backup import restore

    with _plane(state) as plane:
        restore(plane, file)
    _say(f"Restored {file}.")


def after_restore(state: State = _DEFAULT_STATE) -> None:
    """Skip the numbers that hosts may have seen. Run it after a restore by other means."""
    from evenwire_control.backup import renumber

    with _existing_plane(state) as plane, plane.database.write() as db:
        renumber(db)
    _say("No sid, generation or key revision will be used again.")


def operator_token(
    state: State = _DEFAULT_STATE,
    to_output: Annotated[
        bool, typer.Option("--print", help="Print it, and write no file.")
    ] = False,
) -> None:
    """Write a new operator token to the state folder: the first, or one for a lost one."""
    from evenwire_control.startup import mint_operator_token, write_operator_token

    if to_output:
        with _existing_plane(state) as plane, plane.write() as scope:
            secret = mint_operator_token(scope)
        print(secret)
        return
    with _existing_plane(state) as plane, plane.write() as scope:
        plane.make_state_folder()
        write_operator_token(scope, plane.config)
    _say(f"Wrote {plane.config.operator_token_file}.")


def add(state: State = _DEFAULT_STATE) -> None:
    """Step 1: append a new key to the key file. Then copy the file to every API machine."""
    with _existing_plane(state) as plane:
        plane.prepare()
        _say(f"Added key {plane.keyring.add()} to {plane.config.keyring_file}.")


def rotate(state: State = _DEFAULT_STATE) -> None:
    """Step 2: switch to the newest key, and encrypt every secret again."""
    with _existing_plane(state) as plane:
        _say(f"Encrypted {plane.keyring.rotate(plane.database):,} secrets with the newest key.")


def prune(state: State = _DEFAULT_STATE) -> None:
    """Step 3: remove older keys from the key file. Older backups still need them."""
    with _existing_plane(state) as plane, plane.database.write() as db:
        _say(f"Removed {plane.keyring.prune(db)} keys from {plane.config.keyring_file}.")


@contextmanager
def _plane(state: Path, *, check_connections: bool = False) -> Iterator["ControlPlane"]:
    from sqlalchemy.exc import DatabaseError

    from evenwire_control.config import Config
    from evenwire_control.errors import SetupError
    from evenwire_control.plane import ControlPlane

    try:
        config = Config.from_environment(state.expanduser())
        yield ControlPlane(config, check_connections=check_connections)
    except SetupError as error:
        raise EvenwireError(str(error)) from None
    except DatabaseError as error:
        cause = str(error.orig).partition("\n")[0]
        raise EvenwireError(f"Cannot use the database: {cause}") from None


@contextmanager
def _existing_plane(state: Path) -> Iterator["ControlPlane"]:
    with _plane(state) as plane:
        if not plane.database.is_postgresql and not plane.config.database_file.exists():
            raise EvenwireError(
                f"{plane.config.state} has no database. Give --state, or set EVENWIRE_DATABASE_URL."
            )
        yield plane


def _announce(url: str, files: dict[str, Path | None], as_json: bool) -> None:
    present = {name: str(path) for name, path in files.items() if path and path.exists()}
    if as_json:
        print(json.dumps({"url": url, **present}), flush=True)
        return
    lines = [f"{name.replace('_', ' ')}: {path}" for name, path in present.items()]
    print(f"Evenwire is listening on {url}", *lines, sep="\n", flush=True)


def _say(message: str) -> None:
    print(message, file=sys.stderr)
