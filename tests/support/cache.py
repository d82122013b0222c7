"""Folders that are slow to make, kept outside the checkout by `scripts/cached.sh`."""

import shlex
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
# Prints what a build takes from this machine: the interpreter, and the system's packages.
TOOLCHAIN = f"echo {shlex.quote(f'{sys.base_prefix} {sys.version}')}; dpkg-query --show"


def cached(link: Path, inputs: str, fill: str) -> Path:
    """Return the folder that `fill` makes as $OUT. Both shell commands run in the checkout."""
    subprocess.run([CHECKOUT / "scripts/cached.sh", link, inputs, fill], check=True, cwd=CHECKOUT)
    return link.resolve()
