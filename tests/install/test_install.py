"""Installed outside the checkout, from a wheel or from a git URL, the demo runs."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from tests.support.cache import CHECKOUT, cached, toolchain

# The source archive holds each file that git does not ignore.
SOURCES = (
    "git ls-files -zco --exclude-standard | tar -c --null -T - --ignore-failed-read --mtime=@0"
)

pytestmark = pytest.mark.timeout(1200)


@pytest.fixture(autouse=True)
def pinned(monkeypatch):
    """The package still has to ask for each library. The lock file only chooses the version."""
    for variable in ("PIP_CONSTRAINT", "PIP_BUILD_CONSTRAINT"):
        monkeypatch.setenv(variable, (CHECKOUT / "requirements.lock").as_uri())


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def wheel(folder):
    """Build it from the source archive, as a release does, which shows that to be complete."""
    build = f'{shlex.quote(sys.executable)} -m build --outdir "$OUT"'
    (built,) = cached(folder / "wheel", f"{SOURCES}; {toolchain()}", build).glob("*.whl")
    return built


def git_url(folder):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_demo_runs(source, tmp_path):
    programs = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", programs.parent)
    run(programs / "pip", "install", "--no-compile", source(tmp_path))
    bare = {"PATH": os.defpath, "HOME": str(tmp_path)}
    result = json.loads(run(programs / "evenwire", "demo", "--json", cwd=tmp_path, env=bare))
    assert {"hypace", "gpace"} <= {path.name for path in programs.iterdir()}
    assert len(result["fetches"]) > 1
    assert sum(row["exchanges"] for row in result["usage"]) > len(result["fetches"])
