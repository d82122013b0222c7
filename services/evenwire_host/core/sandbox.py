"""Confines a program that reads what a tenant wrote, with bubblewrap."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from evenwire_host.core.errors import HostError

SCRATCH = "/run"
"""A folder that a confined program can write to. It is small, and in memory."""

_SCRATCH_BYTES = 1 << 20
_NOBODY = "65534"
_PATH = "/usr/bin:/usr/sbin:/usr/local/bin:/usr/local/sbin"
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/ld.so.cache")
_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts"),
    *("--unshare-cgroup-try", "--disable-userns", "--cap-drop", "ALL"),
    *("--uid", _NOBODY, "--gid", _NOBODY),
    # The program is the first in its namespace, so whatever it started ends with it.
    *("--as-pid-1", "--die-with-parent"),
    *("--clearenv", "--setenv", "PATH", _PATH, "--chdir", "/"),
)


def system_program(name: str, package: str) -> str:
    """The path of one of the system's programs, which is the same inside a sandbox."""
    if path := shutil.which(name, path=_PATH):
        return path
    raise HostError(f"{name} is not installed. Install {package}.")


def command(
    words: Sequence[str],
    read_only: Mapping[str, Path | str],
    writable: Mapping[str, Path] | None = None,
) -> list[str]:
    """Wrap a command so that it has no network, no privilege and no sight of other processes.

    It can read the system's programs, and what the two maps lend it, under their keys.
    """
    # bubblewrap refuses to run with the capability that the agent's unit has for a low port.
    line = [system_program("setpriv", "util-linux"), "--ambient-caps=-all", "--inh-caps=-all"]
    line += [system_program("bwrap", "bubblewrap"), *_ISOLATION]
    for path in map(Path, _SYSTEM):
        if path.is_symlink():
            line += ["--symlink", str(path.readlink()), str(path)]
        elif path.exists():
            line += ["--ro-bind", str(path), str(path)]
    for option, lent in (("--ro-bind", read_only), ("--bind", writable or {})):
        for inside, outside in lent.items():
            line += [option, str(Path(outside).absolute()), inside]
    line += ["--dev-bind", "/dev/null", "/dev/null"]
    line += ["--size", str(_SCRATCH_BYTES), "--tmpfs", SCRATCH, "--remount-ro", "/"]
    return [*line, "--", *words]
