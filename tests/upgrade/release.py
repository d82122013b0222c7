"""The last release, built from this repository's history with the libraries that it pinned."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cache import CHECKOUT, cached, toolchain

COMMIT = "e43eae26eba6e6752f9a7b08aa9a4c00624eb4b8"
BUILT_WITH = ("gcc", "cmake", "libc6-dev", "libssl-dev", "libhttp-parser-dev")
INSTALL = f"""
    {shlex.quote(sys.executable)} -m venv "$OUT"
    mkdir "$OUT/source"
    git archive {COMMIT} | tar -x -C "$OUT/source"
    cd "$OUT/source"
    export PIP_CONSTRAINT=requirements.lock PIP_BUILD_CONSTRAINT=requirements.lock
    "$OUT/bin/pip" install -q --disable-pip-version-check --no-compile .
"""


def build(link: Path) -> Path:
    """Return the folder of the release's programs."""
    if subprocess.run(["git", "-C", CHECKOUT, "cat-file", "-e", COMMIT]).returncode:
        pytest.fail(
            f"The upgrade test builds commit {COMMIT[:7]}, which this copy's history lacks. "
            "Use a full clone, or run `git fetch --unshallow`.",
            pytrace=False,
        )
    return cached(link, toolchain(*BUILT_WITH), INSTALL) / "bin"
