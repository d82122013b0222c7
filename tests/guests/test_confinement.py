"""What libvirt's emulated guests can reach, as the host's kernel tells it, and their full disks.

These drive the machine driver alone, with machines that need not boot an operating system.
"""

import json
import shlex
import sys

import pytest

from evenwire_host.guests.machines.confinement import USERS
from evenwire_host.guests.machines.hypervisor import FULL_DISK
from tests.guests.hosts import BRIDGE, BRIDGE_ADDRESS, SLOW_S, Sandbox
from tests.guests.machines import MACHINES
from tests.support.network import private_network
from tests.support.servers import wait_until

# A boot sector that writes itself to the disk's sector 128, and halts.
WRITER = bytes.fromhex(
    "31c0 8ed8 be107c"  # xor ax, ax; mov ds, ax; mov si, 0x7c10
    "b80043 cd13"  #      mov ax, 0x4300; int 0x13
    "f4 ebfd 00"  #    1: hlt; jmp 1
    "1000 0100 007c0000 8000000000000000"  # what to write, and where
).ljust(510, b"\0") + bytes.fromhex("55aa")

AGENT = """
import json
from pathlib import Path
from evenwire_host.chosen_drivers import drivers
from evenwire_host.core.options import Options

def instance(id_, **fields):
    return dict(id=id_, image="writer", cpus=1, memory_mb=16, **fields)

images = dict(writer=Path({image!r}))
chosen = dict(hypervisor="qemu", vm_images=images, guest_bridge={bridge!r})
driver = drivers(Options(state=Path("/run"), **chosen))[0]
found = driver.survivors()
print(json.dumps({expression}))
"""


class Host(Sandbox):
    def agent(self, expression):
        """The expression's value in a new agent, which has `driver` and what that `found`."""
        code = AGENT.format(image=str(self.images), bridge=BRIDGE, expression=expression)
        return json.loads(self.sh(f"{sys.executable} -c {shlex.quote(code)}"))

    def pid(self, id_):
        return self.sh(f"cat /run/libvirt/qemu/evenwire-{id_}.pid")

    def status(self, id_):
        lines = self.sh(f"cat /proc/{self.pid(id_)}/status").splitlines()
        return {name: rest.split() for name, _, rest in (line.partition(":") for line in lines)}

    def may(self, id_, script):
        """Whether a script succeeds with the user, the group and the mounts of the guest's QEMU."""
        user, group = (self.status(id_)[field][0] for field in ("Uid", "Gid"))
        enter = f"nsenter --mount --target {self.pid(id_)} --setuid {user} --setgid {group}"
        return self.sh(f"{enter} sh -c {shlex.quote(script)} >&2 && echo yes || true") == "yes"


@pytest.fixture
def host(tmp_path):
    for name in ("host", "image"):
        (tmp_path / name).mkdir()
    (tmp_path / "image/disk").write_bytes(WRITER.ljust(1 << 20, b"\0"))
    with private_network(BRIDGE, BRIDGE_ADDRESS), Host(tmp_path / "host", tmp_path / "image") as it:
        it.boot()
        yield it


def python(code):
    return f"/usr/bin/python3 -c {shlex.quote('import socket; ' + code)}"


def reaches(host, intruder, owner):
    name = f"evenwire-{owner}"
    monitor = host.sh(f"ls /var/lib/libvirt/qemu/domain-*-{name}/monitor.sock")
    attempts = {
        "ring": f": </dev/shm/{name}",
        "disk": f": <{MACHINES}/{name}/image/disk",
        "signal": f"kill -0 {host.pid(owner)}",
        "memory": f": </proc/{host.pid(owner)}/mem",
        "monitor": f"test -w {monitor}",
        "network": python("socket.socket(type=2).sendto(b'', ('127.0.0.1', 9))"),
    }
    return {what for what, script in attempts.items() if host.may(intruder, script)}


def start_as_released(host, id_, **fields):
    """With libvirt's one user, and with the port that libvirt names."""
    name, home = f"evenwire-{id_}", f"{MACHINES}/evenwire-{id_}"
    described = f"""<domain type='qemu'><name>{name}</name><memory unit='MiB'>16</memory>
        <os><type arch='x86_64' machine='pc'>hvm</type></os><devices>
        <shmem name='{name}'><model type='ivshmem-plain'/><size unit='M'>4</size></shmem>
        <disk type='file'><source file='{home}/image/disk'/><target dev='vda' bus='virtio'/></disk>
        <interface type='bridge'><source bridge='{BRIDGE}'/><model type='virtio'/>
        <rom enabled='no'/></interface></devices></domain>"""
    host.sh(f"""
        mkdir -p {home}/image; cp {host.images}/disk {home}/image; chmod 600 {home}/image/disk
        install -m 600 -o libvirt-qemu /dev/null /dev/shm/{name}
        echo {shlex.quote(described)} | virsh create /dev/stdin
        echo {shlex.quote(json.dumps({"id": id_, **fields}))} >{home}/started.json""")


def test_each_guest_has_its_own_user_and_mounts_and_reaches_no_other(host):
    host.agent("[driver.start(instance(id_)).running() for id_ in 'ab']")
    statuses = [host.status(id_) for id_ in "ab"]
    users = {int(user) for status in statuses for user in status["Uid"]}
    assert len(users) == 2
    assert all(user in USERS for user in users)
    assert [status["Seccomp"] for status in statuses] == [["2"], ["2"]]
    spaces = [f"/proc/{pid}/ns/mnt" for pid in (1, host.pid("a"), host.pid("b"))]
    assert len(set(host.sh(f"readlink {' '.join(spaces)}").split())) == 3
    assert reaches(host, "a", "b") == set()

    host.agent("[found['a'].stop(0), driver.start(instance('a')).running()]")
    assert host.status("a")["Uid"] == statuses[0]["Uid"]


def test_released_guests_are_adopted_and_filtered_and_confined_at_their_next_start(host):
    """They are also the control: until then, each can reach the other."""
    for id_ in "ab":
        start_as_released(host, id_, network=True)
    before = host.pid("a")
    assert host.agent("[found[id_].running() for id_ in 'ab']") == [True, True]
    assert host.pid("a") == before
    assert "chain from_vnet0" in host.sh("nft list table bridge evenwire")
    assert reaches(host, "a", "b") >= {"ring", "disk", "signal", "network"}

    host.agent("[found['a'].stop(0), driver.start(instance('a', network=True)).running()]")
    assert "vnet0" not in host.sh("nft list ruleset")
    assert host.sh("virsh domstate evenwire-a") == "running"
    assert reaches(host, "a", "b") == set()

    host.agent("[driver.remove(id_) for id_ in 'ab']")
    assert "chain to_ewg" not in host.sh("nft list ruleset")


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("namespaces = [ ]", "no mount namespace"), ("seccomp_sandbox = 0", "no seccomp filter")],
)
def test_a_host_that_cannot_confine_a_guest_offers_none(host, setting, cause):
    host.end(host.sh("cat /run/libvirtd.pid"), "TERM")
    host.sh(f"echo '{setting}' >>/etc/libvirt/qemu.conf; libvirtd --daemon")
    with pytest.raises(AssertionError, match=f"cannot confine emulated guests.*{cause}"):
        host.agent("0")
    assert host.domains() == {}


def test_a_guest_that_a_full_disk_has_paused_says_so_and_goes_on_once_there_is_room(host):
    """Only a sparse copy, as an earlier release made them, can run out of space."""
    disk = f"{MACHINES}/evenwire-a/image/disk"
    host.sh(f"""
        mkdir {MACHINES}; mount -t tmpfs -o size=32m machines {MACHINES}
        mkdir -p $(dirname {disk}); cp --sparse=always {host.images}/disk {disk}
        cat /dev/zero >{MACHINES}/other || truncate -s -8K {MACHINES}/other""")
    host.agent("driver.start(instance('a')).running()")
    wait_until(lambda: host.sh("virsh domstate evenwire-a") == "paused", "the pause", SLOW_S)
    tended = "found['a'].follow(instance('a')) or found['a'].paused()"
    assert host.agent(tended) == FULL_DISK

    host.sh(f"rm {MACHINES}/other")
    assert host.agent(tended) is None
    written = f"cmp -n 512 -i 0:65536 {disk} {disk} && echo yes || true"
    wait_until(lambda: host.sh(written) == "yes", "the write that waited")

    host.sh("virsh suspend evenwire-a")
    assert "operator has paused" in host.agent(tended)
