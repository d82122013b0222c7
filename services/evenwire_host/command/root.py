"""`evenwire` without its verbs. A host's command and the wheel's full one both start from it."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Annotated

import typer

from evenwire_host.core.errors import HostError

Failures = tuple[type[Exception], ...]


def new_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_root)
    return app


def invoke(app: typer.Typer, arguments: list[str], others: Callable[[], Failures] = tuple) -> None:
    """An expected failure becomes one message and an exit code.

    `others` names more such failures. It is called only after one, since they may be slow to load.
    """
    try:
        app(arguments, prog_name="evenwire")
    except _expected(others) as error:
        print(f"evenwire: {printable(_message(error))}", file=sys.stderr)
        sys.exit(getattr(error, "exit_code", 1))


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a name cannot drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _expected(others: Callable[[], Failures]) -> Failures:
    return HostError, OSError, *others()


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


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)
