"""The `check-store` verb, and what a backup or a restore says about tenants' files."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from evenwire.commands.plane import DEFAULT_STATE, State, open_existing_plane
from evenwire.errors import EvenwireError

if TYPE_CHECKING:
    from evenwire_control.backups.content import Copied
    from evenwire_control.core.plane import ControlPlane


def check_store(
    state: State = DEFAULT_STATE,
    repair: Annotated[
        bool,
        typer.Option("--repair", help="Forget damaged files, and erase packs that nothing lists."),
    ] = False,
) -> None:
    """Read every uploaded file from the store, and check it against its hash."""
    from evenwire import display
    from evenwire_control.core.errors import ControlError
    from evenwire_control.store import checking

    with open_existing_plane(state) as plane, display.progress("Checking") as advance:
        try:
            found = checking.check(plane, advance)
            if repair:
                checking.repair(plane, found)
        except ControlError as error:
            raise EvenwireError("Cannot use the store. Check EVENWIRE_STORE_URL.") from error
    _say(f"Checked {found.files:,} files.")
    if found.strays:
        fate = "They are now erased." if repair else "--repair erases them."
        _say(f"The database does not list {len(found.strays):,} of the store's packs. {fate}")
    for tenant_id, hashes in found.damaged.items():
        _say(f"Tenant {tenant_id} has {len(hashes):,} files that are absent or damaged.")
    if found.damaged and repair:
        _say("They are forgotten. Those tenants must publish, or upload their images, again.")
    elif found.damaged:
        raise EvenwireError(
            "Copy the missing packs back. Failing that, use --repair, so that tenants can upload "
            "those files again."
        )


def report_backup(plane: "ControlPlane", copied: "Copied", with_content: bool) -> None:
    from evenwire_control.store import bucket

    size = f"{copied.stored_bytes / 1e6:,.1f} MB"
    if copied.lost_packs:
        raise EvenwireError(
            f"The backup lacks {copied.lost_packs:,} packs of tenants' files, because "
            f"{bucket.address(plane)} does not have them. Run `evenwire check-store`."
        )
    if copied.stored_bytes and with_content:
        _say(f"It includes tenants' files, which take {size}.")
    elif copied.stored_bytes:
        _say(f"It leaves out tenants' files ({size}). Now copy all of {bucket.address(plane)}.")


def report_restore(plane: "ControlPlane") -> None:
    from evenwire_control.core.errors import ControlError
    from evenwire_control.store import bucket, checking

    try:
        if absent := checking.count_absent(plane):
            _say(
                f"{bucket.address(plane)} lacks {absent:,} packs of tenants' files. Copy them "
                "there before you start the API, and then run `evenwire check-store`."
            )
    except ControlError:
        _say(
            "The store of tenants' files is not there, or cannot be read. Put it in place before "
            "you start the API, and then run `evenwire check-store`."
        )


def _say(message: str) -> None:
    print(message, file=sys.stderr)
