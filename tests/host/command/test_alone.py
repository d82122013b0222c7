"""The host's command as its Debian package has it, with no other library to import."""

import json
import subprocess
import sys
from functools import cache
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[3]


def with_needs(names):
    """These distributions, and all that they need here."""
    found = set(map(canonicalize_name, names))
    for name in names:
        needs = map(Requirement, metadata.requires(name) or ())
        found |= with_needs([n.name for n in needs if not n.marker or n.marker.evaluate()])
    return found


@cache
def packaged_modules():
    lines = (ROOT / "packaging/requirements.txt").read_text().splitlines()
    held = with_needs([Requirement(line).name for line in lines if not line.startswith("#")])
    owners = metadata.packages_distributions().items()
    return {module for module, names in owners if canonicalize_name(names[0]) in held}


ALONE = """
import runpy, sys

class OnlyThePackage:
    def find_spec(name, path=None, target=None):
        top = name.partition(".")[0]
        allowed = {{*sys.stdlib_module_names, "evenwire_host", *{modules}}}
        if top not in allowed and not top.startswith("_sysconfigdata"):
            raise ModuleNotFoundError(f"No module named {{name!r}}", name=name)

sys.meta_path.insert(0, OnlyThePackage)
"""


def alone(code, *words):
    command = [
        sys.executable,
        "-c",
        ALONE.format(modules=packaged_modules()) + code,
        *map(str, words),
    ]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def packaged(*words):
    return alone(f"runpy.run_path({str(ROOT / 'packaging/evenwire')!r})", *words)


def test_the_rest_of_the_wheel_is_out_of_reach():
    assert "No module named 'evenwire'" in alone("import evenwire.cli").stderr
    assert packaged_modules().isdisjoint({"celery", "fastapi", "numpy", "sqlalchemy"})


def test_the_check_reads_the_packaged_config_and_probes_the_host(tmp_path):
    config = (ROOT / "packaging/host.toml").read_text().replace("/var/lib", str(tmp_path))
    config = config.replace("hypace-user", "#") + 'listen = "127.0.0.1:0"\nprobe-seconds = 0.1\n'
    (tmp_path / "host.toml").write_text(config)
    result = packaged("host", "check", "--json", "--config", tmp_path / "host.toml")
    checks = json.loads(result.stdout)["checks"]
    assert [each["name"] for each in checks if each["status"] == "failed"] == ["control-plane"]
    assert any("cells a second" in each["detail"] for each in checks)
    assert result.returncode == 1


def test_the_agent_loads_and_its_refusals_are_one_message_and_an_exit_code(tmp_path):
    result = packaged("host", "run", "--state", tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert result.stderr.startswith("evenwire: This host has not enrolled.")
    result = packaged("host", "run", "--state", tmp_path, "--replica-listen", "127.0.0.1:1")
    assert (result.returncode, result.stderr) == (2, "evenwire: --replica-listen needs --gate.\n")


def test_the_probe_prints_a_field_to_a_line():
    lines = packaged("host", "probe", "--seconds", 0.1).stdout.splitlines()
    fields = {line[:21].strip(): line[22:] for line in lines}
    assert fields["grade"] in ("masked", "best-effort")
    assert fields["gso"] in ("yes", "no")
    assert fields["release error ns p99"].replace(",", "").isdigit()
