"""What an API process does once, before it takes requests."""

import fcntl
import os
from functools import partial

from evenwire_control.access import audit_log, tokens
from evenwire_control.backups import backup
from evenwire_control.core import settings
from evenwire_control.core.config import Config
from evenwire_control.core.errors import SetupError
from evenwire_control.core.files import write_private
from evenwire_control.core.plane import ControlPlane
from evenwire_control.core.scope import Scope
from evenwire_control.fleet import streams
from evenwire_control.placement import repointing
from evenwire_control.store import bucket
from evenwire_control.worker import pool, upkeep


def start(plane: ControlPlane, *, first_operator: bool = True) -> None:
    embedded = plane.config.broker_url is None
    plane.make_state_folder()
    if embedded:
        _own_state_folder(plane.config)
    plane.prepare()
    backup.check_not_restored(plane)
    bucket.prepare(plane)
    if first_operator:
        _make_first_operator(plane)
    with plane.write() as scope:
        repointing.announce(scope)
    upkeep.repeat(plane, partial(_note_alive, plane))
    if embedded:
        pool.start_embedded(plane)


def mint_operator_token(scope: Scope) -> str:
    token, secret = tokens.mint(scope, tokens.Role.OPERATOR, name="made on the command line")
    audit_log.record(scope.db, audit_log.COMMAND_LINE, "create_token", token.id)
    return secret


def write_operator_token(scope: Scope, config: Config) -> None:
    """Make an operator token that goes to a private file, and nowhere else."""
    write_private(config.operator_token_file, f"{mint_operator_token(scope)}\n".encode())


def _note_alive(plane: ControlPlane) -> None:
    with plane.write() as scope:
        streams.note_process_alive(scope, plane.database.origin)


def _own_state_folder(config: Config) -> None:
    """Keep other servers out until this process ends: embedded, they would miss its changes."""
    descriptor = os.open(config.state, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise SetupError(
            f"An `evenwire serve` is using {config.state}. Stop it, or choose another --state."
        ) from None


def _make_first_operator(plane: ControlPlane) -> None:
    with plane.write() as scope:
        # Processes that start together queue for this lock, so only the first makes a token.
        settings.lock(scope.db, settings.Key.ENCRYPTION_KEY)
        if not tokens.has_operator(scope):
            write_operator_token(scope, plane.config)
