"""Guests' disks, on a small file system of their own, with a hypervisor that only keeps a list."""

import subprocess

import pytest

from evenwire_host import facts
from evenwire_host.drivers import Offer
from evenwire_host.drivers.machines import MachineDriver
from evenwire_host.options import Options

MB = 1 << 20


class Hypervisor:
    offer = Offer()
    boots_disks = True


@pytest.fixture
def machine_dir(tmp_path):
    """It holds 40 MB, of which the host keeps 2."""
    folder = tmp_path / "machines"
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "machines", folder], check=True)
    yield folder
    subprocess.run(["umount", folder], check=True)


@pytest.fixture
def options(tmp_path, machine_dir):
    for name in ("with-disk", "diskless"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "kernel").write_bytes(b"k" * MB)
    with (tmp_path / "with-disk/disk").open("wb") as disk:
        disk.write(b"fresh")
        disk.truncate(15 * MB)
    images = {name: tmp_path / name for name in ("with-disk", "diskless")}
    return lambda kind="kvm": Options(
        "", tmp_path, "host", hypervisor=kind, vm_images=images, machine_dir=machine_dir
    )


def reported(options, *drivers):
    found = facts.gather(options, {"cells_per_second": 1}, "", [each.offer for each in drivers])
    return found["emulated_images"], found["image_disk_mb"], found["disk_mb"]


def test_the_facts_name_emulated_images_and_the_room_for_disks(options):
    assert reported(options(None)) == ([], {}, 0)
    for kind, emulated in {"kvm": [], "xen": [], "qemu": ["diskless", "with-disk"]}.items():
        driver = MachineDriver(Hypervisor(), options(kind))
        assert reported(options(kind), driver) == (emulated, {"with-disk": 16}, 38)


def test_copies_count_as_room_for_disks_and_other_files_do_not(options, machine_dir):
    (machine_dir / "evenwire-a/image").mkdir(parents=True)
    (machine_dir / "evenwire-a/image/disk").write_bytes(b"d" * 10 * MB)
    (machine_dir / "other").write_bytes(b"o" * 5 * MB)
    assert MachineDriver(Hypervisor(), options()).offer.disk_mb == 33
