"""Installed outside the checkout, from a wheel or from a git URL, the demo runs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]

pytestmark = pytest.mark.timeout(1200)


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def wheel(folder):
    """Build it from the source archive, as a release does, which shows that to be complete."""
    run(sys.executable, "-m", "build", "--outdir", folder / "dist", CHECKOUT)
    (built,) = (folder / "dist").glob("*.whl")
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
