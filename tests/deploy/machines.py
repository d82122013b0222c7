"""Clean Debian roots and virtual machines, on a network that leads nowhere else."""

import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from evenwire_host.core import programs
from tests.deploy.running import run
from tests.support.cache import cached

REPOSITORY = Path(__file__).parents[2]
RELEASE = "bookworm"
BRIDGE, TEST_ADDRESS = "lan", "192.0.2.1"
BOOT_S = 900

_INITRAMFS = "AUTO_MODULES=no MICROCODE=no INCLUDE_MODULES=virtio_pci,virtio_blk,crc32c,ext4"
_BOOTABLE = """
    systemd-sysv udev dbus tiny-initramfs grub2-common grub-pc-bin openssh-server sudo cloud-init
    nginx-light bubblewrap
""".split()  # noqa: SIM905

_FILES = {
    "etc/fstab": "/dev/vda / ext4 defaults 0 0\n",
    "etc/hostname": "debian\n",
    "etc/hosts": "127.0.0.1 localhost debian\n",
    "etc/resolv.conf": "",
    "etc/apt/sources.list": "",
    "etc/sudoers.d/admin": "admin ALL=(ALL) NOPASSWD: ALL\n",
    "etc/default/grub": (
        'GRUB_TIMEOUT=0\nGRUB_TERMINAL=console\nGRUB_DISTRIBUTOR="Debian"\n'
        "GRUB_DISABLE_RECOVERY=true\nGRUB_DISABLE_LINUX_UUID=true\n"
        'GRUB_CMDLINE_LINUX="console=ttyS0 console=hvc0 quiet mitigations=off"\n'
        'GRUB_CMDLINE_XEN="console=com1 xpti=false spec-ctrl=no pv-l1tf=false"\n'
    ),
    # The seed on the disk is the only datasource. The rest would look for a package mirror, or
    # spend minutes of emulation on keys and locales.
    "etc/cloud/cloud.cfg.d/99-test.cfg": (
        "datasource_list: [NoCloud]\nnetwork: {config: disabled}\nusers: []\n"
        "preserve_hostname: true\nssh_deletekeys: false\nssh_genkeytypes: []\n"
        "growpart: {mode: 'off'}\nresize_rootfs: false\ncloud_config_modules: []\n"
    ),
}


def package(part: str = "host") -> Path:
    (built,) = (REPOSITORY / "build/deb").glob(f"evenwire-{part}_*.deb")
    return built


def bootstrap(root: Path, release: str, packages: Sequence[str], *hooks: str) -> Path:
    """A minimal Debian root, made in namespaces of its own, in which no daemon is started."""
    how = ("Acquire::http", "Acquire::Check-Date", "Acquire::Check-Valid-Until")
    fetching = run("apt-config", "dump", "--no-empty", *how)
    command = [
        *("mmdebstrap", "--mode=unshare", "--variant=apt", f"--include={','.join(packages)}"),
        "--dpkgopt=force-unsafe-io",
        "--dpkgopt=path-exclude=/usr/share/locale/*",
        *(f"--aptopt={line}" for line in fetching.splitlines()),
        '--customize-hook=rm -f "$1/etc/apt/apt.conf.d/99mmdebstrap"',
        *(*hooks, release),
    ]
    mmdebstrap = shlex.join(command)
    versions = f"{mmdebstrap} --dry-run --verbose /dev/null 2>&1 | grep '^Inst ' | sort"
    original = cached(root.with_name(f"debian-{release}"), versions, f'{mmdebstrap} "$OUT"')
    run("cp", "--archive", original, root)
    return root


class Root:
    """A Debian root with no init, in which scripts run as root."""

    def __init__(self, path):
        self.path = path
        # Without systemd running, the package's scripts leave the kernel's settings alone.
        self.enter = ["unshare", "--mount", "--pid", "--kill-child=TERM", f"--root={path}"]
        self.enter += ["--mount-proc", "env", "-i", "PATH=/usr/sbin:/usr/bin"]

    def run(self, script):
        return run(*self.enter, "sh", "-ec", script)

    def install(self, file):
        shutil.copy(file, self.path / "tmp/package.deb")
        self.run("dpkg --force-confold --install /tmp/package.deb")

    def traces(self):
        return self.run("find / -xdev -name '*evenwire*' -prune -print").split()


class Image:
    """A disk that boots through GRUB into systemd, with sshd, cloud-init and nginx."""

    def __init__(
        self,
        folder: Path,
        kernel: str,
        packages: Sequence[str],
        folders: Mapping[str, Path],
        masked: Sequence[str] = (),
    ) -> None:
        self.disk, self.loader, self.key = folder / "disk", folder / "grub", folder / "key"
        root = bootstrap(
            folder / "root",
            RELEASE,
            [*_BOOTABLE, kernel, *packages],
            '--essential-hook=mkdir "$1/etc/tiny-initramfs"; '
            f"echo '{_INITRAMFS}' >\"$1/etc/tiny-initramfs/tiny-initramfs.conf\"",
            '--customize-hook=chroot "$1" useradd --create-home --password "*" admin',
            '--customize-hook=chroot "$1" systemctl enable systemd-networkd',
            '--customize-hook=chroot "$1" systemctl mask apt-daily.timer apt-daily-upgrade.timer',
            '--customize-hook=chroot "$1" grub-mkimage -O i386-pc -p "(hd0)/boot/grub" '
            "-o /boot/core.img biosdisk ext2",
        )
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.key)
        (linux,) = (root / "boot").glob("vmlinuz-*")
        files = _FILES | {
            "home/admin/.ssh/authorized_keys": self.key.with_suffix(".pub").read_text(),
            "boot/grub/grub.cfg": (
                f"linux /boot/{linux.name} root=/dev/vda console=ttyS0 quiet mitigations=off\n"
                f"initrd /boot/{linux.name.replace('vmlinuz', 'initrd.img')}\nboot\n"
            ),
        }
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(content)
        for unit in masked:
            (root / "etc/systemd/system" / unit).symlink_to("/dev/null")
        run("cp", "-r", root / "usr/lib/grub/i386-pc", root / "boot/grub")
        for name, source in folders.items():
            shutil.copytree(source, root / name, dirs_exist_ok=True)
        (root / "boot/core.img").rename(self.loader)
        self.host_key = (root / "etc/ssh/ssh_host_ecdsa_key.pub").read_text().strip()
        run("mke2fs", "-q", "-t", "ext4", "-d", root, self.disk, "4G")
        self.root = root


class Machine:
    """An emulated machine with two CPUs. Its disk is the image's, with `files` added."""

    def __init__(self, image: Image, folder: Path, number: int, cpu: str = "max") -> None:
        self.image, self.folder, self._cpu = image, folder, cpu
        self.address, self._number = f"192.0.2.{number}", number
        self._known_hosts = folder / "known_hosts"
        self._known_hosts.write_text(f"{self.address} {image.host_key}\n")
        self.process: programs.Process | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.process:
            programs.stop(self.process)
        (self.folder / "disk").unlink(missing_ok=True)

    def start(self, user_data: str | None = None) -> None:
        network = f"[Match]\nType=ether\nDriver=virtio_net\n[Network]\nAddress={self.address}/24\n"
        files = {"/etc/systemd/network/lan.network": network + "LinkLocalAddressing=no\n"}
        if user_data is None:
            files["/etc/cloud/cloud-init.disabled"] = ""
        else:
            files["/var/lib/cloud/seed/nocloud/meta-data"] = "instance-id: test\n"
            files["/var/lib/cloud/seed/nocloud/user-data"] = user_data
        disk, tap = self._disk_with(files), f"tap{self._number}"
        run("ip", "tuntap", "add", tap, "mode", "tap")
        run("ip", "link", "set", tap, "up", "master", BRIDGE)
        command = f"""
            qemu-system-x86_64 -M q35 -accel tcg,thread=multi -cpu {self._cpu} -smp 2 -m 2048
            -nodefaults -display none -serial file:console.log -device virtio-rng-pci
            -drive file={disk.name},format=raw,if=virtio,cache=unsafe
            -netdev tap,id=lan,ifname={tap},script=no,downscript=no
            -device virtio-net-pci,netdev=lan,romfile=,mac=52:54:00:00:00:{self._number:02x}
        """.split()
        self.process = programs.spawn(
            [*command, "-kernel", str(self.image.loader)], cwd=self.folder
        )

    def attempt(self, script: str) -> subprocess.CompletedProcess[str]:
        """Run a script as root."""
        options = ["BatchMode=yes", "ConnectTimeout=60", f"UserKnownHostsFile={self._known_hosts}"]
        options += ["KexAlgorithms=curve25519-sha256", "IdentitiesOnly=yes", "IdentityAgent=none"]
        command = ["ssh", "-F", "none", "-i", str(self.image.key), *(f"-o{o}" for o in options)]
        command += [f"admin@{self.address}", "sudo", "sh", "-e"]
        return subprocess.run(
            command, input=script, capture_output=True, errors="replace", timeout=BOOT_S
        )

    def run(self, script: str) -> str:
        result = self.attempt(script)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def _disk_with(self, files: Mapping[str, str]) -> Path:
        disk = self.folder / "disk"
        run("cp", "--sparse=always", self.image.disk, disk)
        commands = []
        for number, (name, content) in enumerate(files.items()):
            (self.folder / f"file-{number}").write_text(content)
            missing = [p for p in Path(name).parents if not Path(f"{self.image.root}{p}").exists()]
            commands += [f"mkdir {p}" for p in reversed(missing) if f"mkdir {p}" not in commands]
            commands.append(f"write file-{number} {name}")
        run("debugfs", "-w", "-f", "-", disk, input="\n".join(commands), cwd=self.folder)
        return disk
