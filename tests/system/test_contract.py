"""`make lint` notices a model that has changed since its copies were generated."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
SETTINGS = "services/evenwire_control/services/specs.py"
COPIES_OF_A_SETTING = {
    "api/evenwire/client/models.py",
    "api/evenwire/fields.py",
    "api/openapi.json",
    "docs/reference/host-messages.md",
    "docs/reference/rest.md",
    "docs/reference/settings.md",
    "hypervisor-core/tunnel/settings.h",
    "services/evenwire_control/core/columns.py",
}


def test_a_new_setting_makes_exactly_its_copies_stale(tmp_path):
    for folder in ("api", "clustering", "contract", "docs", "hypervisor-core", "services"):
        shutil.copytree(CHECKOUT / folder, tmp_path / folder)
    shutil.copy(CHECKOUT / "pyproject.toml", tmp_path)
    last = "\n\nclass ServiceOptions("
    before, after = (tmp_path / SETTINGS).read_text().split(last)
    setting = "    trial_ms: int = Field(default=7, ge=1, le=99)\n"
    (tmp_path / SETTINGS).write_text(before + setting + last + after)
    header = (tmp_path / "hypervisor-core/tunnel/settings.h").read_text()

    # With -S, the editable install cannot lead imports back to the checkout.
    path = ":".join(["api", "clustering", "services", sysconfig.get_path("purelib")])
    command = [sys.executable, "-S", "-m", "contract", "--check"]
    check = subprocess.run(
        command, cwd=tmp_path, env={"PYTHONPATH": path}, capture_output=True, text=True
    )

    advice, *stale = check.stderr.splitlines()
    assert (check.returncode, advice) == (1, "These differ from the models. Run: make generate")
    assert {name.strip() for name in stale} == COPIES_OF_A_SETTING
    assert (tmp_path / "hypervisor-core/tunnel/settings.h").read_text() == header
