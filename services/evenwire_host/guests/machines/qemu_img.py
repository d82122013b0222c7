"""Runs qemu-img on a tenant's qcow2 file, on the assumption that the file can take it over.

It has a user of its own, no network, bounded memory, and no file but /usr and those that it needs.
"""

import logging
import os
import secrets
from collections.abc import Sequence
from pathlib import Path

from evenwire_host.core import programs, sandbox
from evenwire_host.core.errors import HostError
from evenwire_host.core.programs import ProgramFailedError
from evenwire_host.guests.machines.confinement import USERS
from evenwire_host.guests.machines.formats import BadImageError

log = logging.getLogger(__name__)

_MEMORY_BYTES = 2 << 30
_LONGEST_S = 3600.0
# These state the format and rule out a backing file, whatever the header says.
_SOURCE = "driver=qcow2,backing=,file.driver=file,file.filename=/image"
# Leaked clusters, which this status reports, waste space and harm nothing.
_CHECK = 'qemu-img check -q --image-opts "$0" 2>/dev/null || [ $? = 3 ]'


def check_tools() -> None:
    confined(["qemu-img", "--version"])


def expand(image: Path, disk: Path) -> None:
    """Write the image's contents into `disk`, which is all zeros and keeps its size and blocks."""
    size = disk.stat().st_size
    convert = ["qemu-img", "convert", "-n", "--target-is-zero", "--image-opts", _SOURCE]
    try:
        # A conversion alone would read the missing end of a short file as zeros.
        confined(["sh", "-c", _CHECK, _SOURCE], image)
        confined([*convert, "-O", "raw", "/disk"], image, disk)
    except ProgramFailedError as error:
        # A fault of the host's own must not be taken for one of the image.
        check_tools()
        if "No space left" in str(error):
            raise
        log.warning("qemu-img refuses %s: %.500r", image, str(error))
        raise BadImageError("qemu-img finds it damaged. `qemu-img check` says more.") from None
    if disk.stat().st_size != size:
        raise HostError(f"qemu-img changed the size of {disk}.")


def confined(words: Sequence[str], image: Path | None = None, disk: Path | None = None) -> bytes:
    """Run a program that can read /image and write /disk."""
    lent = [file for file in (image, disk) if file]
    limits = [f"--as={_MEMORY_BYTES}", f"--fsize={disk.stat().st_size if disk else 0}", "--core=0"]
    command = sandbox.command(
        ["prlimit", *limits, *words],
        read_only={"/image": image} if image else {},
        writable={"/disk": disk} if disk else {},
    )
    if os.geteuid() != 0:
        return programs.run(command, _LONGEST_S)
    user = secrets.choice(USERS)
    become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
    try:
        for file in lent:
            os.chown(file, user, -1)
        return programs.run([*become, *command], _LONGEST_S)
    finally:
        for file in lent:
            os.chown(file, 0, -1)
            file.chmod(0o600)
