"""The verbs that work on the control plane's database and key file directly."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from evenwire.commands import held, store_check
from evenwire.commands.held import Replaces
from evenwire.commands.plane import DEFAULT_STATE, State, open_existing_plane, open_plane


def migrate(
    state: State = DEFAULT_STATE,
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
    from evenwire_control import migrations
    from evenwire_control.core import readiness

    with (open_existing_plane if check else open_plane)(state) as plane:
        if not check:
            plane.make_state_folder()
        step = readiness.check_schema if check else migrations.migrate
        readiness.keep_trying(partial(step, plane.database), wait, _say)
    _say("The schema is up to date.")


def backup(
    file: Path,
    state: State = DEFAULT_STATE,
    content: Annotated[bool, typer.Option(help="Include the files that tenants uploaded.")] = True,
) -> None:
    """Copy the database and tenants' files to FILE, while the control plane runs."""
    from evenwire_control.backups.backup import back_up

    with open_existing_plane(state) as plane:
        copied = back_up(plane, file, with_content=content)
        _say(f"Wrote {file}. To restore it you also need {plane.config.vault_file}.")
        store_check.report_backup(plane, copied, content)


def restore(file: Path, state: State = DEFAULT_STATE, replaces: Replaces = None) -> None:
    """Fill an empty database from the backup in FILE."""
    from evenwire_control.backups.backup import restore

    with open_plane(state) as plane:
        outcome = restore(plane, file, held.replaced(replaces))
        _say(f"Restored {file}.")
        _say(held.describe(outcome))
        store_check.report_restore(plane)


def after_restore(state: State = DEFAULT_STATE, replaces: Replaces = None) -> None:
    """Run this after a restore by other means, so that no revoked key or used number comes back."""
    from evenwire_control.backups.backup import after_restore

    with open_existing_plane(state) as plane:
        outcome = after_restore(plane, held.replaced(replaces))
        _say("No sid, generation or key revision will be used again.")
        _say(held.describe(outcome))
        store_check.report_restore(plane)


def operator_token(
    state: State = DEFAULT_STATE,
    to_output: Annotated[
        bool, typer.Option("--print", help="Print it, and write no file.")
    ] = False,
) -> None:
    """Write a new operator token to the state folder: the first, or one for a lost one."""
    from evenwire_control.startup import mint_operator_token, write_operator_token

    if to_output:
        with open_existing_plane(state) as plane, plane.write() as scope:
            secret = mint_operator_token(scope)
        print(secret)
        return
    with open_existing_plane(state) as plane, plane.write() as scope:
        plane.make_state_folder()
        write_operator_token(scope, plane.config)
    _say(f"Wrote {plane.config.operator_token_file}.")


def add(state: State = DEFAULT_STATE) -> None:
    """Step 1: append a new key to the key file. Then copy the file to every API machine."""
    with open_existing_plane(state) as plane:
        plane.prepare()
        _say(f"Added key {plane.vault.add()} to {plane.config.vault_file}.")


def rotate(state: State = DEFAULT_STATE) -> None:
    """Step 2: switch to the newest key, and encrypt every secret again."""
    with open_existing_plane(state) as plane:
        _say(f"Encrypted {plane.vault.rotate(plane.database):,} secrets with the newest key.")


def prune(state: State = DEFAULT_STATE) -> None:
    """Step 3: remove older keys from the key file. Older backups still need them."""
    with open_existing_plane(state) as plane, plane.database.write() as db:
        _say(f"Removed {plane.vault.prune(db)} keys from {plane.config.vault_file}.")


def _say(message: str) -> None:
    print(message, file=sys.stderr)
