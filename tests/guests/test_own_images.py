"""How a host makes a disk of a tenant's image, with the real qemu-img, bubblewrap and xorriso."""

import json
import random
import shutil
import subprocess

import pytest

from evenwire_host.core.errors import GuestError, HostError
from evenwire_host.guests.machines import formats, qemu_img, seeds
from tests.guests.benches import Depot, bench, files, instance
from tests.support.disk_images import MB, raw

CONTENT = raw(b"boots") + bytes(MB - 1024) + random.Random(0).randbytes(MB)
SECRET = ["--object", "secret,id=key,data=word"]


@pytest.fixture
def depot():
    return Depot()


@pytest.fixture
def host(depot):
    with bench(depot) as host:
        yield host


@pytest.fixture
def made(tmp_path):
    """Have qemu-img write CONTENT, or an empty disk, in some format."""
    (tmp_path / "content").write_bytes(CONTENT)

    def made(*options, verb="convert"):
        operands = ["-f", "raw", "content", "image"] if verb == "convert" else ["image", "2M"]
        subprocess.run(["qemu-img", verb, "-q", *options, *operands], cwd=tmp_path, check=True)
        return (tmp_path / "image").read_bytes()

    return made


def own(image, **fields):
    return instance("a", "own/wiki", own_image=image, **fields)


@pytest.mark.parametrize(
    "options",
    [
        "-O raw",
        "-O qcow2",
        "-O qcow2 -c",
        "-O qcow2 -c -o compression_type=zstd",
        "-O qcow2 -o compat=0.10,cluster_size=512",
        "-O qcow2 -o extended_l2=on,cluster_size=2M",
    ],
)
def test_a_disk_has_the_contents_and_all_its_space_and_the_file_is_gone(host, depot, made, options):
    assert "own-images" in host.driver.offer.capabilities
    host.driver.start(own(depot.offer(made(*options.split()), options.split()[1], 5)))
    status = host.disk().stat()
    assert host.disk().read_bytes() == CONTENT.ljust(5 * MB, b"\0")
    assert (status.st_blocks * 512 >= 5 * MB, status.st_uid, status.st_mode & 0o77) == (True, 0, 0)
    assert not any("upload" in name for name in files(host.machines))


@pytest.mark.parametrize(
    ("verb", "options", "stated", "cause"),
    [
        ("create", ["-f", "qcow2", "-b", "content", "-F", "raw"], "qcow2", "backing file"),
        ("create", ["-f", "qcow2", "-o", "data_file=data"], "qcow2", "external file"),
        (
            "create",
            [*SECRET, "-f", "qcow2", "-o", "encrypt.format=aes,encrypt.key-secret=key"],
            "qcow2",
            "encrypted",
        ),
        ("convert", ["-O", "qcow"], "qcow2", "no qcow2 header"),
        ("convert", ["-O", "qcow2"], "raw", "is a qcow2 file"),
        ("convert", ["-O", "qed"], "raw", "is a QED file"),
        ("convert", ["-O", "vmdk"], "raw", "is a VMDK file"),
        ("convert", ["-O", "vdi"], "raw", "is a VDI file"),
        ("convert", ["-O", "vhdx"], "raw", "is a VHDX file"),
        ("convert", ["-O", "vpc", "-o", "subformat=fixed"], "raw", "is a VHD file"),
        ("convert", ["-O", "parallels"], "raw", "is a Parallels file"),
    ],
)
def test_the_host_refuses_what_the_control_plane_should_have(
    host, depot, made, verb, options, stated, cause
):
    wanted = own(depot.offer(made(*options, verb=verb), stated, 64))
    for _ in range(2):
        with pytest.raises(GuestError, match=cause):
            host.driver.start(wanted)
    assert (files(host.machines), depot.starts, host.hypervisor.domains) == ([], [0], {})


def test_sizes_past_the_stated_one_or_the_limit_are_refused(host, depot, made):
    with pytest.raises(GuestError, match="more than its stated 1 MB"):
        host.driver.start(own(depot.offer(made("-O", "qcow2"), "qcow2", 1)))
    with pytest.raises(GuestError, match="over the limit"):
        host.driver.start(own(depot.offer(CONTENT, "raw", formats.MOST_DISK_MB + 1)))
    assert (files(host.machines), depot.starts) == ([], [0])


def test_an_image_that_lacks_its_end_is_not_filled_with_zeros(host, depot, made):
    with pytest.raises(GuestError, match="damaged"):
        host.driver.start(own(depot.offer(made("-O", "qcow2")[: -MB // 2], "qcow2", 2)))


def test_a_download_resumes_after_a_restart_and_a_changed_one_is_not_used(host, depot):
    image, depot.cut_after = depot.offer(CONTENT, "raw", 2), 100
    with pytest.raises(HostError, match="connection broke"):
        host.driver.start(own(image))
    host.restart()
    depot.files[image["id"]] = CONTENT[:-1] + b"!"
    with pytest.raises(HostError, match="does not match its hash"):
        host.driver.start(own(image))
    assert files(host.machines) == []
    depot.files[image["id"]] = CONTENT
    host.driver.start(own(image))
    assert (depot.starts, host.disk().read_bytes() == CONTENT) == ([0, 100 * 1024, 0], True)
    host.driver.remove("a")
    assert files(host.machines) == []


def test_qemu_img_sees_only_its_files_and_has_no_network(host):
    image, disk, other = (host.machines / name for name in ("image", "disk", "other"))
    for file in (image, disk, other):
        file.write_text("content")
    script = f"""
        cat /image; echo; printf written 1<>/disk
        for path in {other} /etc/passwd /proc/1 /sys; do [ -e $path ] && echo sees $path; done
        (printf x 1<>/image) 2>/dev/null && echo writes the image
        (printf more >>/disk) 2>/dev/null && echo grows the disk
        /usr/bin/python3 -c 'import socket; print(socket.if_nameindex())'
    """
    said = qemu_img.confined(["sh", "-c", script], image, disk).decode().splitlines()
    assert (said, disk.read_text()) == (["content", "[(1, 'lo')]"], "written")


def test_qemu_img_runs_as_a_user_of_its_own(host):
    disk = host.machines / "disk"
    disk.write_text("content")
    owners = qemu_img.confined(["stat", "-c", "%u", "/disk"], disk=disk)
    assert (owners, disk.stat().st_uid) == (b"65534\n", 0)
    (host.machines / "private").mkdir(0o700)
    disk = disk.rename(host.machines / "private/disk")
    with pytest.raises(HostError, match="Permission denied"):
        qemu_img.confined(["true"], disk=disk)


@pytest.mark.parametrize("network", [False, True])
def test_the_seed_has_the_user_data_and_a_gpace_that_needs_no_library(tmp_path, network):
    (user_data := tmp_path / "user-data").write_text("#cloud-config\n")
    seeds.write(tmp_path / "seed", instance("ins_1", network=network), user_data)
    volume = tmp_path / "root/opt/evenwire"
    volume.parent.mkdir(parents=True)
    extract = ["xorriso", "-osirrox", "on", "-indev", tmp_path / "seed", "-extract", "/", volume]
    subprocess.run(extract, check=True, capture_output=True)
    assert json.loads((volume / "meta-data").read_text()) == {"instance-id": "ins_1"}
    assert (volume / "user-data").read_text() == "#cloud-config\n"
    assert (volume / "network-config").exists() != network
    (tmp_path / "root/bin").mkdir()
    shutil.copy(shutil.which("busybox"), tmp_path / "root/bin/sh")
    alone = ["chroot", tmp_path / "root", "/opt/evenwire/gpace", "--version"]
    assert subprocess.check_output(alone).startswith(b"gpace")
