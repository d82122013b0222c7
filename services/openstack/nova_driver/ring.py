"""The file behind a server's ring. It belongs to QEMU's user, so both steps need privsep."""

import os
import pwd
import tempfile
from pathlib import Path
from uuid import UUID

from nova.privsep import sys_admin_pctxt

FOLDER = Path("/dev/shm")
SIZE_MB = 4


def path(server_id: str) -> Path:
    return FOLDER / f"evenwire-{UUID(server_id)}"


@sys_admin_pctxt.entrypoint  # type: ignore[untyped-decorator]
def make(server_id: str, user: str) -> None:
    """Replace whatever has the ring's name. QEMU would make a file that anyone can read.

    Anyone can write to the folder, so nothing that is already there is opened. The rename also
    keeps the host agent from seeing a ring that is half made.
    """
    owner = pwd.getpwnam(user)
    with tempfile.TemporaryDirectory(prefix=".evenwire-", dir=FOLDER) as private:
        draft = Path(private, "ring")
        draft.touch(mode=0o600)
        with draft.open("r+b") as file:
            os.posix_fallocate(file.fileno(), 0, SIZE_MB << 20)
        os.chown(draft, owner.pw_uid, owner.pw_gid)
        draft.replace(path(server_id))


@sys_admin_pctxt.entrypoint  # type: ignore[untyped-decorator]
def remove(server_id: str) -> None:
    path(server_id).unlink(missing_ok=True)
