"""Confines the guests that libvirt runs under emulation, which is no security boundary.

libvirt gives each QEMU a user, a mount namespace and a seccomp filter. It has no way to give one a
network namespace, so a rule of nftables keeps those users off the host's network instead.
"""

import re
import secrets
import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from evenwire_host.core import storage
from evenwire_host.core.errors import HostError
from evenwire_host.core.options import Options
from evenwire_host.core.protocol import Instance
from evenwire_host.guests.machines.hypervisor import Domain
from evenwire_host.guests.machines.libvirt import Libvirt
from evenwire_host.guests.network.nftables import Contents, Table

# User IDs that neither systemd nor Debian gives out. Gated guests use the 2^22 just below.
USERS = range(0x7040_0000, 0x7140_0000)

_USER_FILE = "user.json"
_PROBE = "evenwire.probe"
_OFF_THE_NETWORK = Contents(
    {
        "output": [
            "type filter hook output priority filter; policy accept;",
            f"meta skuid {USERS[0]}-{USERS[-1]} drop",
        ]
    }
)


class Confinement:
    names = ()

    def __init__(self, libvirt: Libvirt, options: Options) -> None:
        self._libvirt = libvirt
        self._folder = options.machine_dir.absolute()
        self._lock = threading.Lock()
        self._table = Table("inet", "evenwire-emulators")
        try:
            self._probe(options.barred_cpus)
            self._table.load(_OFF_THE_NETWORK)
        except HostError as error:
            raise HostError(
                f"This host cannot confine emulated guests, so it offers none. {error}"
            ) from None

    def adopt(self, survivors: Mapping[str, Instance]) -> None:
        """A guest that runs as libvirt's own user gets its own at its next start."""

    def prepare(self, instance: Instance, domain: Domain) -> Domain:
        return replace(domain, user=self._user_of(domain.name))

    def enforce(self, instance: Instance, name: str) -> None:
        self._verify(name, self._user_of(name))

    def tend(self, instance: Instance) -> None:
        with self._lock:
            if self._table.changed():
                self._table.load(_OFF_THE_NETWORK)

    def release(self, instance_id: str) -> None:
        """An instance keeps its user for as long as it has files that the user may own."""

    def _user_of(self, name: str) -> int:
        record = self._folder / name / _USER_FILE
        with self._lock:
            if (user := storage.read_json(record)) is None:
                storage.write_json(record, user := self._unused_user())
        return int(user)

    def _unused_user(self) -> int:
        taken = set(map(storage.read_json, self._folder.glob(f"*/{_USER_FILE}")))
        while (user := secrets.choice(USERS)) in taken:
            pass
        return user

    def _probe(self, barred_cpus: tuple[int, ...]) -> None:
        """Start a machine that has nothing to boot, and look at its QEMU."""
        user = self._unused_user()
        self._libvirt.destroy(_PROBE)
        try:
            self._libvirt.create(Domain(_PROBE, 1, 16, barred_cpus=barred_cpus, user=user))
            self._verify(_PROBE, user)
        finally:
            self._libvirt.destroy(_PROBE)

    def _verify(self, name: str, user: int) -> None:
        status = Path(f"/proc/{self._libvirt.pid(name)}/status").read_text(errors="replace")
        if not re.search(rf"^Uid:(\t{user}){{4}}$", status, re.MULTILINE):
            raise HostError("libvirt gave QEMU no user of its own. Use qemu:///system, as root.")
        if not re.search(r"^Seccomp:\t2$", status, re.MULTILINE):
            raise HostError("QEMU has no seccomp filter. Unset seccomp_sandbox in qemu.conf.")
        if not self._libvirt.has_mount_namespace(name):
            raise HostError("QEMU has no mount namespace. Unset namespaces in qemu.conf.")
