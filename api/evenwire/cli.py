"""The `evenwire` command. Each verb imports what it needs when it runs, so start-up is quick."""

import sys
from typing import Annotated

import typer

from evenwire.commands import local, serve
from evenwire.errors import EvenwireError, ExitCode
from evenwire.terminal import printable
from evenwire_host.errors import HostError

app = typer.Typer(
    help="Traffic shaping that hides which page or video a cloud tenant served.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"evenwire {version('evenwire')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


for group in (local, serve):
    group.register(app)


def main() -> None:
    """Run the command. An expected failure becomes one message and an exit code."""
    try:
        app(prog_name="evenwire")
    except _expected_failures() as error:
        print(f"evenwire: {printable(str(error))}", file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, EvenwireError) else ExitCode.FAILED)


def _expected_failures() -> tuple[type[Exception], ...]:
    from evenwire_clustering.errors import ClusteringError

    return EvenwireError, HostError, ClusteringError, OSError
