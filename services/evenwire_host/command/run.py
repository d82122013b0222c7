"""The `host run` verb."""

import inspect
import json
import logging
from pathlib import Path
from typing import Annotated, Any

import typer

from evenwire_host.command import arguments
from evenwire_host.command.config import ConfigFile, Reading
from evenwire_host.core import systemd
from evenwire_host.core.protocol import Facts

log = logging.getLogger("evenwire_host")


def run(
    context: typer.Context,
    *,
    config: ConfigFile = None,
    join_token_file: Annotated[
        Path | None, typer.Option(help="Holds a join token. Or set EVENWIRE_JOIN_TOKEN.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print host_id, endpoint and grade once HyPace is up.")
    ] = False,
    **given: Any,
) -> None:
    """Enrol, then run HyPace and guests as the control plane directs, until SIGTERM."""
    from evenwire_host import agent

    options = arguments.options_from(given, join_token_file)
    if isinstance(context.obj, Reading):  # `host check` wants the options, and no agent.
        context.obj.options = options
        return
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    agent.run(options, _print_ready if as_json else _log_ready)


# Typer makes options from a signature, so `**given` is replaced there by the fields of `Options`.
_context, *_own, _ = inspect.signature(run).parameters.values()
vars(run)["__signature__"] = inspect.Signature([_context, *arguments.parameters(), *_own])


def _print_ready(host_id: str, facts: Facts) -> None:
    ready = {"host_id": host_id, "endpoint": facts["endpoint"], "grade": facts["probe"]["grade"]}
    print(json.dumps(ready), flush=True)
    systemd.notify_ready()


def _log_ready(host_id: str, facts: Facts) -> None:
    grade = "; ".join([facts["probe"]["grade"], *facts["probe"]["reasons"]])
    log.info("Shaping at %s as %s (%s)", facts["endpoint"], host_id, grade)
    systemd.notify_ready()
