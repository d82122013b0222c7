"""Virtual machines, on any hypervisor: their files, and their lives across restarts of the agent.

Each instance has a folder. `image/` is its own copy of the image, and lasts until it is deleted.
`started.json` is there while a domain that was created whole may be running.
"""

import hashlib
import shutil
import threading
import time
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from evenwire_host import programs, storage
from evenwire_host.drivers import Guest, Offer
from evenwire_host.errors import GuestError, HostError
from evenwire_host.options import Options
from evenwire_host.protocol import Instance
from evenwire_host.rings import Ring

_PARTS = ("kernel", "initrd", "cmdline", "disk")
_CENSUS_S = 2.0
_SHUTDOWN_S = 30.0
_COPY_S = 3600.0


@dataclass(frozen=True)
class Domain:
    """One boot of a machine. No field holds a tenant's text."""

    name: str
    cpus: int
    memory_mb: int
    kernel: Path | None
    initrd: Path | None
    cmdline: str
    disk: Path | None
    bridge: str | None
    barred_cpus: tuple[int, ...]
    """The cores of HyPace's release threads."""

    def cpu_list(self, every: str) -> str:
        """The cores that it may use, as both libvirt and xl spell them."""
        return ",".join([every, *(f"^{cpu}" for cpu in self.barred_cpus)])

    @property
    def mac(self) -> str:
        """Locally administered, and the same at each boot."""
        return (b"\x02" + hashlib.sha256(self.name.encode()).digest()[:5]).hex(":")


class Hypervisor(Protocol):
    @property
    def offer(self) -> Offer: ...

    @property
    def boots_disks(self) -> bool:
        """Whether it can start an image that has no `kernel`."""

    def living(self) -> Collection[str]:
        """The names of the domains that have not ended."""

    def create(self, domain: Domain) -> None: ...

    def ring(self, name: str) -> Ring | None:
        """The ring of a domain that `living` has named."""

    def shut_down(self, name: str) -> None:
        """Ask the guest, which is free to ignore it."""

    def destroy(self, name: str) -> None:
        """End the domain if there is one, and free its ring."""


class _Census:
    """One listing of the hypervisor's domains serves all the guests that ask at about one time."""

    def __init__(self, hypervisor: Hypervisor) -> None:
        self._hypervisor = hypervisor
        self._lock = threading.Lock()
        self._taken_at = float("-inf")
        self._names: Collection[str] = ()

    def since(self, moment: float) -> Collection[str]:
        with self._lock:
            if self._taken_at < moment:
                self._taken_at, self._names = time.monotonic(), self._hypervisor.living()
            return self._names


class Machine:
    def __init__(
        self, instance: Instance, record: Path, hypervisor: Hypervisor, census: _Census
    ) -> None:
        self.instance = instance
        self._name = _domain_name(instance["id"])
        self._record = record
        self._hypervisor = hypervisor
        self._census = census
        self._known_since = time.monotonic()

    def running(self) -> bool:
        recently = max(self._known_since, time.monotonic() - _CENSUS_S)
        return self._name in self._census.since(recently)

    def ring(self) -> Ring | None:
        return self._hypervisor.ring(self._name)

    def stop(self) -> None:
        deadline = time.monotonic() + _SHUTDOWN_S
        # Asked again and again, because a guest that is still booting does not hear it.
        while self.running() and time.monotonic() < deadline:
            self._hypervisor.shut_down(self._name)
            time.sleep(_CENSUS_S)
        self._hypervisor.destroy(self._name)
        self._record.unlink(missing_ok=True)

    def leave(self) -> None:
        """It keeps running."""


class MachineDriver:
    def __init__(self, hypervisor: Hypervisor, options: Options) -> None:
        images, bridge = options.vm_images, options.guest_bridge
        for image in images.values():
            _check_image(image, hypervisor)
        if bridge and not Path("/sys/class/net", bridge, "bridge").is_dir():
            raise HostError(f"This host has no bridge named {bridge}. Make it first.")
        capabilities = (*hypervisor.offer.capabilities, *(["network"] if bridge else []))
        self.offer = replace(hypervisor.offer, images=tuple(images), capabilities=capabilities)
        self._hypervisor = hypervisor
        self._images = images
        self._folder = _passable_folder(options.machine_dir.absolute())
        self._barred_cpus = options.release_cpus
        self._bridge = bridge
        self._census = _Census(hypervisor)

    def runs(self, instance: Instance) -> bool:
        return instance["image"] in self._images or self._copy(instance["id"]).is_dir()

    def survivors(self) -> dict[str, Guest | None]:
        found: dict[str, Guest | None] = {}
        for folder in self._folder.glob(_domain_name("*")):
            instance_id = folder.name.removeprefix(_domain_name(""))
            if instance := storage.read_json(self._record(instance_id)):
                found[instance_id] = self._machine(instance)
            else:
                self._hypervisor.destroy(folder.name)
                found[instance_id] = None
        return found

    def start(self, instance: Instance) -> Machine:
        if instance.get("network") and not self._bridge:
            raise GuestError("The host no longer offers a network.")
        if not self._copy(instance["id"]).is_dir():
            self._copy_image(instance)
        domain = self._domain(instance)
        self._hypervisor.destroy(domain.name)
        try:
            self._hypervisor.create(domain)
            storage.write_json(self._record(instance["id"]), instance)
        except (HostError, OSError):
            self._hypervisor.destroy(domain.name)
            raise
        return self._machine(instance)

    def remove(self, instance_id: str) -> None:
        self._hypervisor.destroy(_domain_name(instance_id))
        if self._home(instance_id).exists():
            shutil.rmtree(self._home(instance_id))

    def _home(self, instance_id: str) -> Path:
        return self._folder / _domain_name(instance_id)

    def _copy(self, instance_id: str) -> Path:
        return self._home(instance_id) / "image"

    def _record(self, instance_id: str) -> Path:
        return self._home(instance_id) / "started.json"

    def _machine(self, instance: Instance) -> Machine:
        return Machine(instance, self._record(instance["id"]), self._hypervisor, self._census)

    def _copy_image(self, instance: Instance) -> None:
        """A copy, not an overlay, so that the operator can replace an image that is in use."""
        partial = _passable_folder(_passable_folder(self._home(instance["id"])) / "partial")
        for part in _PARTS:
            source, copy = self._images[instance["image"]] / part, partial / part
            copy.unlink(missing_ok=True)
            if source.exists():
                copy.touch(0o600)
                programs.run(["cp", "--reflink=auto", "--", source, copy], _COPY_S)
                programs.run(["sync", "--", copy], _COPY_S)
        partial.rename(self._copy(instance["id"]))

    def _domain(self, instance: Instance) -> Domain:
        parts = {path.name: path for path in self._copy(instance["id"]).iterdir()}
        cmdline = parts["cmdline"].read_text(errors="replace") if "cmdline" in parts else ""
        return Domain(
            name=_domain_name(instance["id"]),
            cpus=instance["cpus"],
            memory_mb=instance["memory_mb"],
            kernel=parts.get("kernel"),
            initrd=parts.get("initrd"),
            cmdline=" ".join(cmdline.split()),
            disk=parts.get("disk"),
            bridge=self._bridge if instance.get("network") else None,
            barred_cpus=self._barred_cpus,
        )


def _domain_name(instance_id: str) -> str:
    return f"evenwire-{instance_id}"


def _check_image(image: Path, hypervisor: Hypervisor) -> None:
    bootable = ["kernel", "disk"] if hypervisor.boots_disks else ["kernel"]
    if not any((image / part).is_file() for part in bootable):
        raise HostError(f"{image} is not an image: it has no file named {' or '.join(bootable)}.")


def _passable_folder(folder: Path) -> Path:
    """QEMU's user must pass through it to the files that libvirt lends it, whatever the umask."""
    if not folder.is_dir():
        folder.mkdir(parents=True)
        folder.chmod(0o711)
    return folder
