"""Folders that are slow to make, kept outside the checkout by `scripts/cached.sh`."""

import shlex
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


def cached(link: Path, inputs: str, fill: str) -> Path:
    """Return the folder that `fill` makes as $OUT. Both shell commands run in the checkout."""
    subprocess.run([CHECKOUT / "scripts/cached.sh", link, inputs, fill], check=True, cwd=CHECKOUT)
    return link.resolve()


def toolchain(*packages: str) -> str:
    """A command that prints the versions of Python, and of these Debian packages or of all."""
    python = shlex.quote(f"{sys.base_prefix} {sys.version}")
    return f"echo {python}; dpkg-query --show {shlex.join(packages)}"
