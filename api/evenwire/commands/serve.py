"""The verbs that run the control plane."""

import gc
import json
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from evenwire.commands import held
from evenwire.commands.maintenance import (
    add,
    after_restore,
    backup,
    migrate,
    operator_token,
    prune,
    restore,
    rotate,
)
from evenwire.commands.plane import DEFAULT_STATE, State, open_plane
from evenwire.commands.store_check import check_store
from evenwire.errors import EvenwireError

_PANEL = "Control plane"


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"


Level = Annotated[LogLevel, typer.Option(envvar="EVENWIRE_LOG_LEVEL", help="The least to log.")]


def register(app: typer.Typer) -> None:
    for verb in (
        serve,
        worker,
        migrate,
        backup,
        restore,
        after_restore,
        check_store,
        operator_token,
    ):
        app.command(rich_help_panel=_PANEL)(verb)
    keys = typer.Typer(help="Rotate the key that encrypts secrets at rest.", no_args_is_help=True)
    for step in (add, rotate, prune):
        keys.command()(step)
    app.add_typer(held.verbs(), name="held", rich_help_panel=_PANEL)
    app.add_typer(keys, name="encryption-key", rich_help_panel=_PANEL)


def serve(
    listen: Annotated[str, typer.Option(help="HOST:PORT. Port 0 picks one.")] = "127.0.0.1:8470",
    state: State = DEFAULT_STATE,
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
    with _loading():
        from evenwire_api import server, tls
        from evenwire_control import startup
        from evenwire_control.core import logs

    if (private_ca and tls_cert) or (tls_key and not tls_cert):
        raise typer.BadParameter("Give --tls-cert with its --tls-key, or else --private-ca.")
    logs.configure(log_level)
    with open_plane(state) as plane:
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
    """Run jobs, sweeps and the repoint hook for a control plane on PostgreSQL and Redis."""
    with _loading():
        from evenwire_control.core import logs
        from evenwire_control.migrations import migrate
        from evenwire_control.worker import pool as workers

    logs.configure(log_level)
    with open_plane(Path(), for_jobs=True) as plane:
        if plane.config.broker_url is None:
            raise EvenwireError(
                "Set EVENWIRE_DATABASE_URL and EVENWIRE_BROKER_URL. Without them, "
                "`evenwire serve` runs jobs itself."
            )
        migrate(plane.database, only_if_empty=True)
        workers.run(plane, processes, ready_file)


@contextmanager
def _loading() -> Iterator[None]:
    """Imports leave little garbage, and looking for it would add a third to their time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _announce(url: str, files: dict[str, Path | None], as_json: bool) -> None:
    present = {name: str(path) for name, path in files.items() if path and path.exists()}
    if as_json:
        print(json.dumps({"url": url, **present}), flush=True)
        return
    lines = [f"{name.replace('_', ' ')}: {path}" for name, path in present.items()]
    print(f"Evenwire is listening on {url}", *lines, sep="\n", flush=True)
