"""Says when a disk that the agent writes to is full, and which."""

import os
from pathlib import Path

from evenwire_host.core import watchdog
from evenwire_host.core.faults import Faults
from evenwire_host.core.options import Options

# A file system refuses writes a few blocks before it counts none free.
_LEAST_BYTES = 64 << 10


def check(options: Options, faults: Faults) -> None:
    _check(
        faults,
        "State folder",
        options.state,
        "Shaping, revocations and usage reports go on from memory, and new schedules wait.",
    )
    if options.hypervisor:
        _check(
            faults,
            "Machine folder",
            options.machine_dir,
            "No new virtual machine can start, and one that writes to its disk is paused.",
        )


@watchdog.waiting(watchdog.DISK_S)
def _check(faults: Faults, subject: str, folder: Path, effect: str) -> None:
    try:
        room = os.statvfs(folder)
    except OSError as error:
        faults.note(subject, error)
        return
    # A file system with no fixed number of inodes counts 0 of them in all.
    if room.f_bavail * room.f_frsize < _LEAST_BYTES or (room.f_files and not room.f_favail):
        folder = folder.resolve()
        mount = next(each for each in (folder, *folder.parents) if each.is_mount())
        disk = f"The disk that is mounted at {mount}, and holds {folder}, is full."
        faults.note(subject, f"{disk} {effect} Free some space there.")
    else:
        faults.clear(subject)
