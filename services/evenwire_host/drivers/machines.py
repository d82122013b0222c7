"""Virtual machines, on any hypervisor: their files, and their lives across restarts of the agent.

Each instance has a folder. `image/` is its own copy of the image, and lasts until it is deleted.
`started.json` is there while a domain that was created whole may be running.
"""

import hashlib
import shutil
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from evenwire_host import defences, programs, storage
from evenwire_host.drivers import Guest, Offer, disks
from evenwire_host.errors import GuestError, HostError
from evenwire_host.options import Options
from evenwire_host.protocol import Instance
from evenwire_host.rings import Ring

_CENSUS_S = 2.0
_SHUTDOWN_S = 30.0
_LAST_SHUTDOWN_S = 8.0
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
    """The cores of HyPace's release threads, and those on which guests take turns."""
    held_on_cpu: int | None = None
    """The one core of a guest that takes turns. It is created paused."""
    plugin: str | None = None
    """The value of QEMU's -plugin."""

    def cpu_list(self, every: str) -> str:
        """The cores that it may use, as both libvirt and xl spell them."""
        return ",".join([every, *(f"^{cpu}" for cpu in self.barred_cpus)])

    @property
    def mac(self) -> str:
        return mac_of(self.name)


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


class Defence(Protocol):
    """A timing defence. It is told of every machine, since it may bear on those that did not ask.

    Calls about different instances come from different threads.
    """

    @property
    def names(self) -> tuple[str, ...]:
        """What it has probed, and can enforce."""

    def adopt(self, survivors: Mapping[str, Instance]) -> None:
        """Called first, with the living domains by name. Raises if one would undo the defence."""

    def prepare(self, instance: Instance, domain: Domain) -> Domain: ...

    def enforce(self, instance: Instance, name: str) -> None:
        """The domain has just been created."""

    def tend(self, instance: Instance) -> None:
        """Take up the instance's settings as they are now, and meter it."""

    def release(self, instance_id: str) -> None:
        """Its domain has ended, or the agent is about to."""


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
        self,
        instance: Instance,
        record: Path,
        hypervisor: Hypervisor,
        census: _Census,
        defended_by: Sequence[Defence] = (),
        outlives_agent: bool = True,
    ) -> None:
        self.instance = instance
        self._name = _domain_name(instance["id"])
        self._record = record
        self._hypervisor = hypervisor
        self._census = census
        self._defences = defended_by
        self._outlives_agent = outlives_agent
        self._known_since = time.monotonic()

    def running(self) -> bool:
        recently = max(self._known_since, time.monotonic() - _CENSUS_S)
        return self._name in self._census.since(recently)

    def ring(self) -> Ring | None:
        return self._hypervisor.ring(self._name)

    def follow(self, instance: Instance) -> None:
        for defence in self._defences:
            defence.tend(instance)

    def stop(self, patience_s: float = _SHUTDOWN_S) -> None:
        deadline = time.monotonic() + patience_s
        # Asked again and again, because a guest that is still booting does not hear it.
        while self.running() and time.monotonic() < deadline:
            self._hypervisor.shut_down(self._name)
            time.sleep(_CENSUS_S)
        self._hypervisor.destroy(self._name)
        self._record.unlink(missing_ok=True)
        _release(self._defences, self.instance["id"])

    def leave(self) -> None:
        """It keeps running, unless it takes turns: then it would be killed in a moment."""
        with suppress(HostError, OSError):
            if self._outlives_agent:
                _release(self._defences, self.instance["id"])
            else:
                self.stop(_LAST_SHUTDOWN_S)


class MachineDriver:
    def __init__(
        self, hypervisor: Hypervisor, options: Options, defended_by: Sequence[Defence] = ()
    ) -> None:
        images, bridge = options.vm_images, options.guest_bridge
        for image in images.values():
            _check_image(image, hypervisor)
        check_bridge(bridge)
        capabilities = (*hypervisor.offer.capabilities, *(["network"] if bridge else []))
        self._folder = passable_folder(options.machine_dir.absolute())
        self.offer = replace(
            hypervisor.offer,
            images=tuple(images),
            capabilities=capabilities,
            defences={name: tuple(images) for each in defended_by for name in each.names},
            emulated_images=tuple(images) if options.hypervisor == "qemu" else (),
            image_disk_mb={
                name: disks.copy_mb(image)
                for name, image in images.items()
                if (image / "disk").exists()
            },
            disk_mb=disks.capacity_mb(self._folder),
        )
        self._hypervisor = hypervisor
        self._defences = defended_by
        self._floor_us = options.min_run_us or 0
        self._images = images
        self._barred_cpus = options.barred_cpus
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
        self._adopt([guest.instance for guest in found.values() if guest])
        return found

    def start(self, instance: Instance) -> Machine:
        if instance.get("network") and not self._bridge:
            raise GuestError("The host no longer offers a network.")
        if lacking := self._lacking(instance):
            raise GuestError(f"The host no longer offers {lacking}.")
        if not self._copy(instance["id"]).is_dir():
            self._copy_image(instance)
        domain = self._domain(instance)
        self._hypervisor.destroy(domain.name)
        try:
            for defence in self._defences:
                domain = defence.prepare(instance, domain)
            self._hypervisor.create(domain)
            for defence in self._defences:
                defence.enforce(instance, domain.name)
            storage.write_json(self._record(instance["id"]), instance)
        except (HostError, OSError):
            self._hypervisor.destroy(domain.name)
            _release(self._defences, instance["id"])
            raise
        return self._machine(instance, outlives_agent=domain.held_on_cpu is None)

    def remove(self, instance_id: str) -> None:
        self._hypervisor.destroy(_domain_name(instance_id))
        _release(self._defences, instance_id)
        if self._home(instance_id).exists():
            shutil.rmtree(self._home(instance_id))

    def _lacking(self, instance: Instance) -> str:
        """What the instance wants that this host does not enforce; empty if it has all."""
        if (floor_us := instance.get("min_run_us") or 0) > self._floor_us:
            return f"a minimum run time of {floor_us} µs"
        return " or ".join(sorted(defences.wanted(instance) - self.offer.defences.keys()))

    def _adopt(self, instances: Sequence[Instance]) -> None:
        living = self._census.since(time.monotonic()) if instances else ()
        named = {_domain_name(instance["id"]): instance for instance in instances}
        survivors = {name: instance for name, instance in named.items() if name in living}
        for name, instance in survivors.items():
            if lacking := self._lacking(instance):
                raise HostError(
                    f"{name} relies on {lacking}, which these options do not give. Restore them, "
                    "or stop it."
                )
        for defence in self._defences:
            defence.adopt(survivors)

    def _home(self, instance_id: str) -> Path:
        return self._folder / _domain_name(instance_id)

    def _copy(self, instance_id: str) -> Path:
        return self._home(instance_id) / "image"

    def _record(self, instance_id: str) -> Path:
        return self._home(instance_id) / "started.json"

    def _machine(self, instance: Instance, outlives_agent: bool = True) -> Machine:
        record = self._record(instance["id"])
        return Machine(
            instance, record, self._hypervisor, self._census, self._defences, outlives_agent
        )

    def _copy_image(self, instance: Instance) -> None:
        """A copy, not an overlay, so that the operator can replace an image that is in use."""
        partial = passable_folder(passable_folder(self._home(instance["id"])) / "partial")
        for part in disks.PARTS:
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


def mac_of(name: str) -> str:
    """Locally administered, and the same at each boot."""
    return (b"\x02" + hashlib.sha256(name.encode()).digest()[:5]).hex(":")


def check_bridge(bridge: str | None) -> None:
    if bridge and not Path("/sys/class/net", bridge, "bridge").is_dir():
        raise HostError(f"This host has no bridge named {bridge}. Make it first.")


def _domain_name(instance_id: str) -> str:
    return f"evenwire-{instance_id}"


def _release(defended_by: Sequence[Defence], instance_id: str) -> None:
    for defence in defended_by:
        defence.release(instance_id)


def _check_image(image: Path, hypervisor: Hypervisor) -> None:
    bootable = ["kernel", "disk"] if hypervisor.boots_disks else ["kernel"]
    if not any((image / part).is_file() for part in bootable):
        raise HostError(f"{image} is not an image: it has no file named {' or '.join(bootable)}.")


def passable_folder(folder: Path) -> Path:
    """QEMU's user must pass through it to the files that libvirt lends it, whatever the umask."""
    if not folder.is_dir():
        folder.mkdir(parents=True)
        folder.chmod(0o711)
    return folder
