"""Where each machine's files come from: its image at the first start, or another host in a drain.

A disk that has gone is never replaced unasked, and one that has left for another host stays still.
"""

import logging
import shutil
from collections.abc import Mapping
from pathlib import Path

from evenwire_host.core import storage
from evenwire_host.core.errors import GuestError, HostError
from evenwire_host.core.protocol import Instance
from evenwire_host.guests.machines import disks, own_images, transfer
from evenwire_host.guests.machines.depot import Depot
from evenwire_host.guests.machines.hypervisor import Hypervisor, passable_folder
from evenwire_host.guests.machines.machine import domain_name

log = logging.getLogger(__name__)

OWN_IMAGES, DISK_COPIES = "own-images", "disk-copies"


class Copies:
    def __init__(
        self,
        folder: Path,
        state: Path,
        images: Mapping[str, Path],
        hypervisor: Hypervisor,
        depot: Depot | None,
    ) -> None:
        self.register = disks.Register(state)
        self._folder, self._images, self._depot = folder, images, depot
        self._boots_disks = hypervisor.boots_disks
        for image in images.values():
            self._check_image(image)
        self.image_disk_mb = {
            name: disks.copy_mb(image)
            for name, image in images.items()
            if (image / "disk").exists()
        }
        self._own = own_images.if_able(depot) if depot and self._boots_disks else None

    @property
    def capabilities(self) -> list[str]:
        able = {OWN_IMAGES: self._own, DISK_COPIES: self._depot}
        return [name for name, means in able.items() if means]

    def home(self, instance_id: str) -> Path:
        return self._folder / domain_name(instance_id)

    def of(self, instance_id: str) -> Path:
        return self.home(instance_id) / "image"

    def can_provide(self, instance: Instance) -> bool:
        if self.of(instance["id"]).is_dir():
            return True
        if instance.get("receive_disk"):
            return self._depot is not None
        if instance.get("own_image"):
            return self._own is not None
        return instance["image"] in self._images

    def provide(self, instance: Instance) -> None:
        """Have the instance's files here, fit to be started."""
        fence = self._fence(instance["id"])
        if (sent_at := storage.read_json(fence)) is not None:
            if instance["reboots"] <= sent_at:
                raise GuestError(
                    "The guest's disk was sent to another host, where it may be running. If it is "
                    "not, reboot the instance."
                )
            storage.remove(fence)
        self._make_once(instance)

    def send(self, instance: Instance, copy_id: str) -> None:
        self._make_once(instance)
        storage.write_json(self._fence(instance["id"]), instance["reboots"])
        transfer.send(self._connected(), storage.safe_name(copy_id), self.of(instance["id"]))

    def has_received(self, instance_id: str, copy_id: str) -> bool:
        return transfer.has_arrived(storage.safe_name(copy_id), self.of(instance_id))

    def receive(self, instance_id: str, copy_id: str) -> None:
        """What the instance left here in an earlier stay is older than the disk that arrives."""
        self.remove(instance_id)
        passable_folder(self.home(instance_id))
        transfer.receive(self._connected(), copy_id, self.of(instance_id))

    def note_disk(self, instance_id: str) -> None:
        if (self.of(instance_id) / "disk").exists():
            self.register.add(instance_id)

    def remove(self, instance_id: str) -> None:
        self.register.remove(instance_id)
        if self.home(instance_id).exists():
            shutil.rmtree(self.home(instance_id))

    def _make_once(self, instance: Instance) -> None:
        copy = self.of(instance["id"])
        registered = self.register.entry(instance["id"]).exists()
        forgotten = instance.get("has_disk") and not copy.is_dir()
        if forgotten or (registered and not (copy / "disk").exists()):
            log.error("%s/disk is missing. Put it back, or have the instance deleted", copy)
            raise GuestError(
                "The guest's disk is missing, and the host will not start it blank. To start "
                "afresh, delete the instance and create another."
            )
        if (copy_id := instance.get("receive_disk")) and not transfer.has_arrived(copy_id, copy):
            raise GuestError("The guest's disk has not arrived from its old host.")
        if not copy.is_dir():
            self._make(instance, copy)
        self.note_disk(instance["id"])

    def _make(self, instance: Instance, copy: Path) -> None:
        if uploaded := instance.get("own_image"):
            if not self._own:
                raise GuestError("The host no longer runs tenants' own images.")
            passable_folder(copy.parent)
            self._own.make_copy(uploaded, copy)
        else:
            image = self._whole_image(instance["image"])
            passable_folder(copy.parent)
            disks.copy_image(image, copy)

    def _whole_image(self, name: str) -> Path:
        """Check the image before copying it, because a copy that lacks a part is never redone."""
        if not (image := self._images.get(name)):
            raise GuestError(f"The host no longer offers the image {name}.")
        self._check_image(image)
        if name in self.image_disk_mb and not (image / "disk").exists():
            raise HostError(f"{image}/disk has gone. Put it back, or restart the agent.")
        return image

    def _check_image(self, image: Path) -> None:
        bootable = ["kernel", "disk"] if self._boots_disks else ["kernel"]
        if not any((image / part).is_file() for part in bootable):
            names = " or ".join(bootable)
            raise HostError(f"{image} is not an image: it has no file named {names}.")
        if not self._boots_disks and (image / "user-data").exists():
            raise HostError(f"{image} has user-data, which this hypervisor cannot pass on.")

    def _fence(self, instance_id: str) -> Path:
        """It holds the count of reboots at which the disk was sent away."""
        return self.home(instance_id) / "sent.json"

    def _connected(self) -> Depot:
        if self._depot is None:
            raise GuestError("The host cannot move disks.")
        return self._depot
