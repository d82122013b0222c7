"""What is shipped for guests: the image builder, the unit and the user data."""

import shutil
import subprocess

import pytest

from evenwire_host.core.programs import find_program
from tests.guests.hosts import KERNEL, ROOT, TOOLS

SHIPPED = ROOT / "guest-agent/image"
GPACE = ROOT / "build/static/bin/gpace"


def complaint(*command, **options):
    """What a program says if it fails or warns."""
    result = subprocess.run(command, capture_output=True, text=True, **options)
    return result.stdout + result.stderr if result.returncode else result.stderr


@pytest.mark.parametrize(("typo", "cause"), [("", None), ("Restrat=always", "Restrat")])
def test_systemd_accepts_the_unit(tmp_path, typo, cause):
    units = tmp_path / "usr/lib/systemd/system"
    shutil.copytree("/usr/lib/systemd/system", units, symlinks=True)
    (units / "gpace-serve.service").write_text((SHIPPED / "gpace-serve.service").read_text() + typo)
    for program in ("usr/local/bin/gpace", "sbin/modprobe"):
        (tmp_path / program).parent.mkdir(parents=True)
        shutil.copy(GPACE, tmp_path / program)
    verify = ["systemd-analyze", "verify", "--man=no", "--recursive-errors=no", "--root", tmp_path]
    said = complaint(*verify, "gpace-serve.service")
    assert cause in said if cause else said == ""


@pytest.mark.parametrize(("typo", "cause"), [("", None), ("bootcmd: 3", "bootcmd")])
def test_cloud_init_accepts_the_user_data(tmp_path, typo, cause):
    (tmp_path / "user-data").write_text((SHIPPED / "cloud-init.yaml").read_text() + typo)
    command = ["/usr/bin/python3", TOOLS / "usr/bin/cloud-init", "schema", "--config-file"]
    library = {"PYTHONPATH": str(TOOLS / "usr/lib/python3/dist-packages")}
    said = complaint(*command, tmp_path / "user-data", env=library)
    assert cause in said if cause else said == ""


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--gpace", find_program("gpace")], "is not linked statically"),
        (["--module", "absent"], "has no module absent"),
        (["--modules", KERNEL], "has no modules.dep"),
        (["--kernal", "vmlinux"], "usage:"),
    ],
)
def test_the_builder_names_what_is_wrong_and_writes_nothing(tmp_path, options, cause):
    (modules,) = (KERNEL / "lib/modules").iterdir()
    usual = ["--gpace", GPACE, "--kernel", KERNEL / "vmlinux", "--modules", modules]
    assert cause in complaint(SHIPPED / "build.sh", *usual, *options, tmp_path / "image")
    assert not (tmp_path / "image").exists()
