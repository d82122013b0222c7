"""A container without an engine: this machine's programs, confined as a pod's spec says."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from alembic.script import ScriptDirectory

from tests.deploy.chart.helm import CHECKOUT
from tests.deploy.running import run
from tests.support.servers import PATIENCE_S, wait_until

_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives")
_SOURCES = ("api", "clustering", "services")


@dataclass(frozen=True)
class Image:
    programs: Path
    uid: int
    stop_signal: int = signal.SIGTERM
    folders: dict = field(default_factory=dict)
    """Where each is in the container, and where it is here."""


def evenwire_image(folder, *statements):
    """A copy of this checkout, with one more migration for each statement."""
    folders = {
        CHECKOUT / part: shutil.copytree(CHECKOUT / part, folder / part) for part in _SOURCES
    }
    migrations = folder / "services" / "evenwire_control" / "migrations"
    head = ScriptDirectory(str(migrations)).get_current_head()
    for statement in statements:
        (migrations / "versions" / f"{head}x.py").write_text(
            f"from alembic import op\nrevision, down_revision = '{head}x', '{head}'\n"
            f"def upgrade(): op.execute('{statement}')\n"
        )
        head += "x"
    python = {path: path for path in (sys.base_prefix, sys.prefix)}
    # The real image has the system's CAs, without which the S3 client does not start.
    authorities = {"/etc/ssl/certs": "/etc/ssl/certs"}
    return Image(Path(sys.executable).parent, 10001, folders=python | authorities | folders)


def server_images():
    postgresql = max(Path("/usr/lib/postgresql").glob("*/bin"))
    return {
        "postgres:15-bookworm": Image(postgresql, 999, signal.SIGINT),
        "redis:7.2-bookworm": Image(Path("/usr/bin"), 999),
    }


class Container:
    def __init__(self, image, identity, env, log):
        self.image, self.log = image, log
        self.env = {"PATH": f"{image.programs}:/usr/bin:/bin", "HOME": "/", **env}
        self._uid = identity["runAsUser"]
        self._confinement = [
            "setpriv",
            f"--reuid={self._uid}",
            f"--regid={identity['runAsGroup']}",
            f"--groups={identity['fsGroup']}",
            "--no-new-privs",
            "--bounding-set=-all",
            "--pdeathsig=KILL",
        ]

    def start(self, command, network, mounts):
        """`mounts` holds (source, target, read-only). All else is read-only, but for /dev/shm."""
        image = {path: path for path in _SYSTEM if Path(path).exists()} | self.image.folders
        for name, rest in {"passwd": f"{self.image.uid}::/:/bin/sh", "group": ""}.items():
            image[f"/etc/{name}"] = self.log.with_suffix(f".{name}")
            image[f"/etc/{name}"].write_text(f"service:x:{self.image.uid}:{rest}\n")
        mounts = [*mounts, *((source, target, True) for target, source in image.items())]
        layout = ["--dev", "/dev", "--perms", "1777", "--tmpfs", "/dev/shm", "--proc", "/proc"]
        for source, target, read_only in mounts:
            for parent in reversed(Path(target).parents[:-1]):
                layout += ["--dir", parent]
            layout += ["--ro-bind" if read_only else "--bind", source, target]
        told, telling = os.pipe()
        sandbox = ["bwrap", *layout, "--remount-ro", "/", "--chdir", "/", "--info-fd", str(telling)]
        sandbox += ["--unshare-pid", "--as-pid-1", "--unshare-ipc", "--die-with-parent"]
        with self.log.open("w") as log, os.fdopen(told) as info:
            self.process = subprocess.Popen(
                ["nsenter", f"--net={network}", *sandbox, *self._confinement, *command],
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[telling],
            )
            os.close(telling)
            self._pid = json.load(info)["child-pid"]
        wait_until(self._has_begun, "the container to be confined")

    def exec(self, *command, **options):
        enter = ["nsenter", f"--target={self._pid}", "--mount", "--net", "--pid", "--ipc"]
        options = {"env": self.env, "timeout": PATIENCE_S} | options
        return run(*enter, *self._confinement, *command, **options)

    def stop(self, grace_s):
        # Repeated, because a first process loses a signal that comes before it has a handler.
        for number in [self.image.stop_signal] * grace_s + [signal.SIGKILL]:
            if self.process.poll() is None:
                with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.kill(self._pid, number)
                    self.process.wait(1)
        self.process.wait()

    def _has_begun(self):
        try:
            return f"Uid:\t{self._uid}\t" in Path(f"/proc/{self._pid}/status").read_text()
        except OSError:
            return True
