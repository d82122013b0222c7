"""Opens a tenant's pages in a browser that has no network, no secret and no file of the server's.

The pages' scripts are hostile. So the browser, its driver and the parser of what they return all
run under bubblewrap, and see only programs, fonts and the site that is piped to them.
"""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO

from evenwire_clustering.corpus.sites.piped import browse_over
from evenwire_clustering.corpus.sites.scripts import Serve, Visit
from evenwire_control.core.config import Config

_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/opt/google", "/opt/microsoft")
_SETTINGS = ("/etc/alternatives", "/etc/chromium.d", "/etc/fonts", "/etc/ld.so.cache")
_FONT_CACHE = "/var/cache/fontconfig"
_PACKAGES = ("evenwire", "evenwire_clustering")
_PATH = "/usr/local/bin:/usr/bin:/bin"
_NOBODY = "65534"
_SCRATCH_BYTES = 1 << 29
_DATA_BYTES = 1 << 31
# A page gets a minute. The rest is for the browser to start.
_SECONDS_A_PAGE, _SECONDS_TO_START = 70, 60

log = logging.getLogger(__name__)


class NoSandboxError(Exception):
    """This machine has no browser, or cannot confine one."""


def browse(config: Config, urls: Sequence[str], serve: Serve) -> list[Visit]:
    seconds = _SECONDS_TO_START + _SECONDS_A_PAGE * len(urls)
    with started(config, ["-m", "evenwire.survey.confined"], seconds) as (incoming, outgoing):
        return browse_over(incoming, outgoing, urls, serve)


@contextmanager
def started(
    config: Config, arguments: Sequence[str], seconds: float
) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Run Python in the sandbox, and yield its output and its input once it has said `ready`."""
    words = [*_confinement(config), sys.executable, "-I", *arguments]
    with tempfile.TemporaryFile() as complaints:
        pipe = subprocess.PIPE
        # The sandbox can read the environment of its first process, which is bubblewrap.
        child = subprocess.Popen(
            words, stdin=pipe, stdout=pipe, stderr=complaints, env=_environment()
        )
        assert child.stdin
        assert child.stdout
        deadline = threading.Timer(seconds, child.kill)
        deadline.daemon = True
        deadline.start()
        try:
            if child.stdout.readline(16) != b"ready\n":
                complaints.seek(0)
                cause = complaints.read(2000).decode(errors="replace").strip() or "no Chromium"
                log.warning("No browser can be confined here: %s", cause)
                raise NoSandboxError
            yield child.stdout, child.stdin
        finally:
            deadline.cancel()
            child.kill()
            child.wait()
            child.stdout.close()
            with suppress(BrokenPipeError):
                child.stdin.close()


def _environment() -> dict[str, str]:
    return {
        "PATH": _PATH,
        "HOME": "/tmp",
        "OPENBLAS_NUM_THREADS": "1",
        "EVENWIRE_BROWSER": os.environ.get("EVENWIRE_BROWSER", ""),
    }


def _confinement(config: Config) -> list[str]:
    tools = [shutil.which(name, path=_PATH) for name in ("choom", "prlimit", "bwrap")]
    if not all(tools) or os.environ.get("EVENWIRE_BROWSER") == "none":
        raise NoSandboxError
    words = ["choom", "--adjust", "1000", "--"]
    words += ["prlimit", f"--data={_DATA_BYTES}", f"--fsize={_SCRATCH_BYTES}", "--core=0"]
    words += ["bwrap", "--unshare-all", "--unshare-user", "--die-with-parent", "--new-session"]
    words += ["--uid", _NOBODY, "--gid", _NOBODY, "--cap-drop", "ALL", "--hostname", "sandbox"]
    words += ["--proc", "/proc", "--dev", "/dev", "--size", str(_SCRATCH_BYTES), "--tmpfs", "/tmp"]
    shown = [Path(each) for each in (*_SYSTEM, *_SETTINGS, _FONT_CACHE, *_python_folders())]
    for path in shown:
        words += ["--ro-bind-try", str(path), str(path)]
    for secret in (config.vault_file.resolve(), config.state.resolve()):
        if secret.exists() and any(secret.is_relative_to(path) for path in shown):
            words += ["--tmpfs"] if secret.is_dir() else ["--ro-bind", os.devnull]
            words += [str(secret)]
    return [*words, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/tmp", "--"]


def _python_folders() -> Iterator[str]:
    """A checkout keeps the packages outside Python's own folders."""
    yield from {sys.prefix, sys.base_prefix}
    for spec in filter(None, map(find_spec, _PACKAGES)):
        yield str(Path(str(spec.origin)).parent)
