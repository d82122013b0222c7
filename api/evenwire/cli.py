"""The `evenwire` command."""

import os
import signal
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Annotated

import typer

from evenwire.errors import EvenwireError, ExitCode
from evenwire.terminal import printable

# Each module of `evenwire.commands` adds its verbs in `register`. The quickest to load come first.
_MODULES = (
    "local",
    "place",
    "serve",
    "host",
    "demo",
    "deploy",
    "audit",
    "corpora",
    "analyses",
    "jobs",
    "services",
    "keys",
    "instances",
    "images",
    "billing",
    "access",
    "fleet",
    "openstack",
)

Failures = tuple[type[Exception], ...]


def build(verb: str | None = None, modules: Sequence[str] = _MODULES) -> typer.Typer:
    """The command, with all of its verbs, or only as many as it takes to find `verb`."""
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_root)
    for module in modules:
        import_module(f"evenwire.commands.{module}").register(app)
        if verb in {"--version", *_verbs(app)}:
            break
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run the command. An expected failure becomes one message and an exit code."""
    if os.getpid() == 1:
        # A container's first process is sent only the signals that it handles.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    _run(sys.argv[1:] if arguments is None else arguments, _MODULES, _expected_failures)


def host_main() -> None:
    """The command as the Debian package has it: `evenwire host`, and nothing else."""
    _run(sys.argv[1:], ["host"], _host_failures)


def _run(arguments: list[str], modules: Sequence[str], expected: Callable[[], Failures]) -> None:
    try:
        build(next(iter(arguments), None), modules)(arguments, prog_name="evenwire")
    except expected() as error:
        print(f"evenwire: {printable(_message(error))}", file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, EvenwireError) else ExitCode.FAILED)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"evenwire {import_module('importlib.metadata').version('evenwire')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Traffic shaping that hides which page or video a cloud tenant served."""


def _verbs(app: typer.Typer) -> set[str]:
    commands = {c.name or getattr(c.callback, "__name__", "") for c in app.registered_commands}
    return commands | {group.name for group in app.registered_groups if isinstance(group.name, str)}


def _host_failures() -> Failures:
    from evenwire_host.core.errors import HostError

    return EvenwireError, HostError, OSError


def _expected_failures() -> Failures:
    from evenwire_clustering.errors import ClusteringError

    return *_host_failures(), ClusteringError


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)
