"""Guests' disks, on a small file system of their own, with a hypervisor that only keeps a list."""

import shutil
import subprocess

import pytest

from evenwire_host.control_link import facts
from evenwire_host.core.errors import GuestError, HostError
from evenwire_host.core.options import Options
from evenwire_host.guests.machines.driver import MachineDriver
from tests.guests.benches import Hypervisor, files, instance

MB = 1 << 20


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
        state=tmp_path, hypervisor=kind, vm_images=images, machine_dir=machine_dir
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


def test_a_copy_has_all_its_space_and_one_that_does_not_fit_leaves_nothing(options, machine_dir):
    driver = MachineDriver(Hypervisor(), options())
    for id_ in "ab":
        driver.start(instance(id_))
    before = files(machine_dir)
    with pytest.raises(GuestError, match="no room for the guest's 16 MB"):
        driver.start(instance("c"))
    assert files(machine_dir) == before

    (machine_dir / "other").write_bytes(b"o" * shutil.disk_usage(machine_dir).free)
    with (machine_dir / "evenwire-a/image/disk").open("r+b") as disk:
        assert disk.read() == b"fresh".ljust(15 * MB, b"\0")
        disk.seek(0)
        disk.write(b"w" * 15 * MB)
    with pytest.raises(GuestError, match="no room"):
        driver.start(instance("d", "diskless"))
    assert files(machine_dir) == [*before, "other"]


def test_a_sparse_copy_counts_at_its_full_size(options, machine_dir):
    (machine_dir / "evenwire-old/image").mkdir(parents=True)
    with (machine_dir / "evenwire-old/image/disk").open("wb") as disk:
        disk.truncate(30 * MB)
    with pytest.raises(GuestError, match="no room"):
        MachineDriver(Hypervisor(), options()).start(instance("a"))


def test_a_copy_that_fails_or_was_cut_short_leaves_nothing(options, machine_dir, tmp_path):
    (machine_dir / "evenwire-cut/partial").mkdir(parents=True)
    (machine_dir / "evenwire-cut/partial/disk").write_text("half")
    driver = MachineDriver(Hypervisor(), options())
    driver.survivors()
    (tmp_path / "with-disk/initrd").mkdir()
    with pytest.raises(HostError, match="dd failed"):
        driver.start(instance("a"))
    assert files(machine_dir) == []


@pytest.mark.parametrize("gone", ["evenwire-a", "evenwire-a/image/disk"])
@pytest.mark.parametrize("adopted", [False, True])
def test_a_guest_whose_disk_is_missing_is_not_started_blank(
    options, machine_dir, tmp_path, gone, adopted
):
    """As when the machine folder is not mounted yet. An earlier release kept no register."""
    MachineDriver(Hypervisor(), options()).start(instance("a"))
    if adopted:
        shutil.rmtree(tmp_path / "disks")
        MachineDriver(Hypervisor(), options()).survivors()
    (machine_dir / "evenwire-a/image/disk").write_text("written")
    (machine_dir / gone).rename(machine_dir / "aside")

    driver = MachineDriver(hypervisor := Hypervisor(), options())
    assert driver.survivors().keys() == {"a"}
    with pytest.raises(GuestError, match="disk is missing"):
        driver.start(instance("a"))
    assert not hypervisor.domains

    (machine_dir / "aside").rename(machine_dir / gone)
    driver.start(instance("a"))
    assert hypervisor.domains["evenwire-a"].disk.read_text() == "written"


def test_a_disk_that_only_the_control_plane_remembers_is_not_made_afresh(options, machine_dir):
    with pytest.raises(GuestError, match="disk is missing"):
        MachineDriver(Hypervisor(), options()).start(instance("a", has_disk=True))
    assert files(machine_dir) == []


def test_an_instance_that_was_removed_may_come_back_with_a_fresh_disk(options, machine_dir):
    driver = MachineDriver(hypervisor := Hypervisor(), options())
    driver.start(instance("a"))
    driver.remove("a")
    assert (driver.survivors(), files(machine_dir)) == ({}, [])
    driver.start(instance("a"))
    assert hypervisor.domains["evenwire-a"].disk.read_bytes()[:5] == b"fresh"


def test_an_image_that_has_lost_its_disk_is_not_copied(options, machine_dir, tmp_path):
    driver = MachineDriver(Hypervisor(), options())
    (tmp_path / "with-disk/disk").unlink()
    with pytest.raises(HostError, match="disk has gone"):
        driver.start(instance("a"))
    with pytest.raises(GuestError, match="no longer offers the image"):
        driver.start(instance("a", "withdrawn"))
    assert files(machine_dir) == []


def test_a_host_that_was_switched_to_emulation_starts_only_those_that_allow_it(options):
    MachineDriver(Hypervisor(), options("kvm")).start(instance("a", allow_emulation=False))
    driver = MachineDriver(hypervisor := Hypervisor(), options("qemu"))
    with pytest.raises(GuestError, match="software emulation"):
        driver.start(instance("a", allow_emulation=False))
    driver.start(instance("b", "diskless", allow_emulation=True))
    driver.start(instance("released", "diskless"))
    assert hypervisor.domains.keys() == {"evenwire-b", "evenwire-released"}
