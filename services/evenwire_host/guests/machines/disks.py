"""Each machine's own copy of its image, and the room that the copies take.

A copy has all its space from the start, so no guest can fill the file system under another.
"""

import errno
import os
import shutil
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from evenwire_host.core import programs, storage
from evenwire_host.core.errors import GuestError
from evenwire_host.guests.machines.hypervisor import passable_folder

PARTS = ("kernel", "initrd", "cmdline", "disk", "user-data")
"""Hosts name a part to each other by its position here."""

_MB = 1 << 20
_MOST_RESERVED = 2048 * _MB
_ROOM_TO_RESUME = 16 * _MB
_COPY_S = 3600.0

_reserving = threading.Lock()


def copy_mb(image: Path) -> int:
    """What a copy can come to take, once its guest has written every block of the disk."""
    return -(-sum(status.st_size for status in _statuses([image])) // _MB)


def capacity_mb(machine_dir: Path) -> int:
    """What the folder's file system can give to copies in all, those that exist included."""
    held = sum(map(_allocated, _statuses(machine_dir.glob("*/image"))))
    return max(0, _spare(machine_dir) + held) // _MB


def has_room(folder: Path) -> bool:
    """Whether a guest that stopped for want of space could go on writing."""
    return shutil.disk_usage(folder).free >= _ROOM_TO_RESUME


def sizes_in(image: Path) -> dict[str, int]:
    return {part: (image / part).stat().st_size for part in PARTS if (image / part).exists()}


def copy_image(image: Path, copy: Path) -> None:
    """The copy is no overlay, so that the operator can replace an image that is in use."""
    sizes = sizes_in(image)
    with making(copy, sizes) as partial:
        for part in sizes:
            pour(image / part, partial / part)


def pour(source: Path, reserved: Path) -> None:
    # Unlike cp, dd keeps the blocks that the file was given.
    programs.run(["dd", f"if={source}", f"of={reserved}", "bs=1M", "conv=notrunc,sparse"], _COPY_S)


@contextmanager
def making(copy: Path, sizes: Mapping[str, int], besides: int = 0) -> Iterator[Path]:
    """Make `copy`, which is MACHINE_DIR/DOMAIN/image, whole or not at all.

    The block fills a folder whose parts have these sizes, and start as zeros. It may need `besides`
    more bytes while it does.
    """
    partial = copy.with_name("partial")
    try:
        discard_partial(copy.parent)
        _reserve(sizes, besides, passable_folder(partial))
        yield partial
        programs.run(["sync", "--", *partial.iterdir(), partial], _COPY_S)
        partial.rename(copy)
        # If a power cut undid the renaming, the next start would copy over what the guest wrote.
        programs.run(["sync", "--", copy.parent, copy.parent.parent])
    finally:
        discard_partial(copy.parent)


def discard_partial(home: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(home / "partial")


class Register:
    """The instances that have a disk on this host.

    It is kept in the state folder, so that it tells when a disk is missing from the machine folder.
    """

    def __init__(self, state: Path) -> None:
        self._folder = state / "disks"

    def instance_ids(self) -> set[str]:
        return {path.name for path in self._folder.glob("[!.]*")}

    def entry(self, instance_id: str) -> Path:
        return self._folder / instance_id

    def add(self, instance_id: str) -> None:
        if not self.entry(instance_id).exists():
            self._folder.mkdir(mode=0o700, exist_ok=True)
            with storage.replacing(self.entry(instance_id)):
                pass

    def remove(self, instance_id: str) -> None:
        self.entry(instance_id).unlink(missing_ok=True)


def _reserve(sizes: Mapping[str, int], besides: int, partial: Path) -> None:
    machine_dir = partial.parent.parent
    needed_mb = -(-(sum(sizes.values()) + besides) // _MB)
    no_room = GuestError(f"The host has no room for the guest's {needed_mb} MB of disk.")
    with _reserving:
        # A copy can lack blocks if an earlier release made it, or if its file system compresses.
        others = _statuses(machine_dir.glob("*/*/"))
        owed = sum(status.st_size - _allocated(status) for status in others)
        if "disk" in sizes and needed_mb * _MB + owed > _spare(machine_dir):
            raise no_room
        try:
            for part in sizes.keys() & PARTS:
                _allocate(partial / part, sizes[part])
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise no_room from None
            raise


def _allocate(path: Path, size: int) -> None:
    path.touch(0o600, exist_ok=False)
    with path.open("r+b") as file:
        if size:
            os.posix_fallocate(file.fileno(), 0, size)


def _spare(folder: Path) -> int:
    """Free bytes, less a twentieth of the file system (2 GiB at most) that the host keeps."""
    usage = shutil.disk_usage(folder)
    return usage.free - min(usage.total // 20, _MOST_RESERVED)


def _statuses(images: Iterable[Path]) -> list[os.stat_result]:
    found = []
    for file in (image / part for image in images for part in PARTS):
        with suppress(FileNotFoundError):
            found.append(file.stat())
    return found


def _allocated(status: os.stat_result) -> int:
    return min(status.st_size, status.st_blocks * 512)
