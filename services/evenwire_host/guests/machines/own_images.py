"""Makes a guest's disk from an image that its tenant uploaded.

The file is kept only until the disk is whole, so a host holds no image that it has done with.
"""

import logging
from functools import partial
from pathlib import Path

from evenwire_host.core import blobs, storage
from evenwire_host.core.errors import GuestError, HostError
from evenwire_host.core.protocol import OwnImage
from evenwire_host.guests.machines import disks, formats, qemu_img, seeds
from evenwire_host.guests.machines.depot import Depot
from evenwire_host.guests.machines.formats import BadImageError

log = logging.getLogger(__name__)

_FILE = "upload"


def if_able(depot: Depot) -> "OwnImages | None":
    try:
        qemu_img.check_tools()
        seeds.check_tools()
    except HostError as error:
        log.warning("This host will not run tenants' own images. %s", error)
        return None
    return OwnImages(depot)


class OwnImages:
    def __init__(self, depot: Depot) -> None:
        self._depot = depot
        self._refusals: dict[str, str] = {}
        """By the image's ID. An image never changes, so a refused one is not fetched again."""

    def make_copy(self, image: OwnImage, copy: Path) -> None:
        image_id, file = storage.safe_name(image["id"]), copy.with_name(_FILE)
        if image_id not in self._refusals:
            try:
                self._make_copy(image, file, copy)
                return
            except BadImageError as refusal:
                self._refusals[image_id] = str(refusal)
            finally:
                file.unlink(missing_ok=True)
        raise GuestError(f"The host refuses the image. {self._refusals[image_id]}")

    def _make_copy(self, image: OwnImage, file: Path, copy: Path) -> None:
        if max(image["size"], image["disk_mb"] * formats.MB) > formats.MOST_DISK_MB * formats.MB:
            raise BadImageError(f"It is over the limit of {formats.MOST_DISK_MB:,} MB.")
        user_data = self._depot.user_data(image["id"])
        sizes = {"disk": image["disk_mb"] * formats.MB, "user-data": len(user_data)}
        with disks.making(copy, sizes, besides=image["size"]) as folder:
            (folder / "user-data").write_bytes(user_data)
            read = partial(self._depot.image, image["id"])
            blobs.fetch(file, image["sha256"], image["size"], read)
            with file.open("rb") as opened:
                if formats.disk_mb(opened, image["format"]) > image["disk_mb"]:
                    raise BadImageError(f"It holds more than its stated {image['disk_mb']:,} MB.")
            if image["format"] == "qcow2":
                qemu_img.expand(file, folder / "disk")
            else:
                disks.pour(file, folder / "disk")
            file.unlink()
