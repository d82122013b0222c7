"""The verbs that run on a host."""

import sys

import typer

from evenwire_host.command import root
from evenwire_host.command.check import check
from evenwire_host.command.probe import probe
from evenwire_host.command.run import run


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Run the host agent, or grade this host.", no_args_is_help=True)
    for verb in (run, probe, check):
        group.command()(verb)
    app.add_typer(group, name="host")


def main() -> None:
    """The command as the Debian package has it: `evenwire host`, and nothing else."""
    app = root.new_app()
    register(app)
    root.invoke(app, sys.argv[1:])
