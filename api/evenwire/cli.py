"""The `evenwire` command."""

import os
import signal
import sys
from importlib import import_module

import typer

from evenwire.errors import EvenwireError
from evenwire_host.command import root

# Each module adds its verbs in `register`. A bare name is one in `evenwire.commands`. The quickest
# to load come first.
_MODULES = (
    "local",
    "place",
    "serve",
    "evenwire_host.command.verbs",
    "demo",
    "publish",
    "deploy",
    "deploys",
    "releases",
    "storage",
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


def build(verb: str | None = None) -> typer.Typer:
    """The command, with only the module that has `verb`, or with every module if none has it."""
    for module in _MODULES:
        app = _with_verbs_of(module)
        if verb in {"--version", *_verbs(app)}:
            return app
    return _with_verbs_of(*_MODULES)


def main(arguments: list[str] | None = None) -> None:
    """Run the command. An expected failure becomes one message and an exit code."""
    if os.getpid() == 1:
        # A container's first process is sent only the signals that it handles.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    words = sys.argv[1:] if arguments is None else arguments
    root.invoke(build(next(iter(words), None)), words, _expected_failures)


def _with_verbs_of(*modules: str) -> typer.Typer:
    app = root.new_app()
    for module in modules:
        import_module(module if "." in module else f"evenwire.commands.{module}").register(app)
    return app


def _verbs(app: typer.Typer) -> set[str]:
    commands = {c.name or getattr(c.callback, "__name__", "") for c in app.registered_commands}
    return commands | {group.name for group in app.registered_groups if isinstance(group.name, str)}


def _expected_failures() -> root.Failures:
    from evenwire_clustering.errors import ClusteringError

    return EvenwireError, ClusteringError
