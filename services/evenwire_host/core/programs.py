"""Finding, starting and stopping the programs that run beside the agent."""

import ctypes
import os
import select
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from evenwire_host.core import watchdog
from evenwire_host.core.errors import HostError

Process = subprocess.Popen[bytes]

_STOP_GRACE_S = 10.0
_sharing_group = False


class ProgramFailedError(HostError):
    """A program ran, and said no."""


def find_program(name: str) -> str:
    """The path of `name`, preferring the copy that was installed with this package."""
    beside = [sysconfig.get_path("scripts")]
    if Path(sys.argv[0]).name == "evenwire":
        beside.insert(0, str(Path(sys.argv[0]).resolve().parent))
    path = shutil.which(name, path=os.pathsep.join([*beside, *os.get_exec_path()]))
    if path is None:
        raise HostError(f"{name} is neither beside evenwire nor on PATH. Reinstall evenwire.")
    return str(Path(path).absolute())


def run(command: Sequence[str | Path], timeout: float = 120.0, given: bytes = b"") -> bytes:
    """Run one of the system's programs to its end, and return what it printed."""
    try:
        with watchdog.waiting(timeout):
            result = subprocess.run(
                command,
                input=given,
                capture_output=True,
                timeout=timeout,
                env=os.environ | {"LC_ALL": "C"},
                check=False,
            )
    except FileNotFoundError:
        raise HostError(f"{command[0]} is not on PATH. Install it.") from None
    except subprocess.TimeoutExpired:
        raise HostError(f"{command[0]} did not end within {timeout:g} seconds.") from None
    if result.returncode != 0:
        cause = " ".join(result.stderr.decode(errors="replace").split())
        raise ProgramFailedError(f"{command[0]} failed: {cause or f'status {result.returncode}'}")
    return result.stdout


def share_process_group() -> None:
    """Keep children in this process's group, if it leads a session that no Ctrl-C can reach.

    One signal to that group then stops or kills a whole host.
    """
    global _sharing_group
    with suppress(OSError), Path("/dev/tty").open("rb"):
        return
    _sharing_group = os.getsid(0) == os.getpid()


def spawn(
    command: Sequence[str],
    *,
    stdin: int = subprocess.DEVNULL,
    stdout: int | IO[bytes] | None = subprocess.DEVNULL,
    stderr: int | IO[bytes] | None = None,
    pass_fds: Sequence[int] = (),
    env: dict[str, str] | None = None,
    cwd: Path | None = None,
    own_group: bool = False,
) -> Process:
    """Start a child that gets SIGTERM if the calling *thread* ends, even by `kill -9`.

    Unless the group is shared, it has a session of its own. So Ctrl-C reaches only its parent,
    which stops things in order.
    """
    prctl = ctypes.CDLL(None).prctl
    pr_set_pdeathsig = 1
    return subprocess.Popen(
        command,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        pass_fds=pass_fds,
        env=env,
        cwd=cwd,
        bufsize=0,
        start_new_session=own_group or not _sharing_group,
        preexec_fn=lambda: prctl(pr_set_pdeathsig, int(signal.SIGTERM)),
    )


def first_line(process: Process, timeout: float) -> str:
    """The line by which a program says that it is ready; empty if it ends or stays silent."""
    assert process.stdout is not None
    deadline = time.monotonic() + timeout
    poller = select.poll()
    poller.register(process.stdout, select.POLLIN)
    line = b""
    while not line.endswith(b"\n"):
        if not poller.poll(max(0.0, deadline - time.monotonic()) * 1000):
            return ""
        if not (byte := process.stdout.read(1)):
            return ""
        line += byte
    return line.decode(errors="replace").strip()


def stop(process: Process) -> None:
    """End a child, by force if it ignores SIGTERM, and wait until it has gone."""
    # SIGCONT lets a stopped process act on SIGTERM. It goes first, because one that arrives during
    # the exit can hang a sanitizer.
    process.send_signal(signal.SIGCONT)
    process.terminate()
    try:
        with watchdog.waiting(_STOP_GRACE_S):
            process.wait(_STOP_GRACE_S)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    for pipe in (process.stdout, process.stderr):
        if pipe is not None:
            pipe.close()
