"""Each machine's own copy of its image, and the room that the copies take."""

import os
from collections.abc import Iterable
from pathlib import Path

PARTS = ("kernel", "initrd", "cmdline", "disk")

_MB = 1 << 20
_MOST_RESERVED = 2048 * _MB


def copy_mb(image: Path) -> int:
    """What a copy can come to take, once its guest has written every block of the disk."""
    return -(-sum(status.st_size for status in _statuses([image])) // _MB)


def capacity_mb(machine_dir: Path) -> int:
    """What the folder's file system can give to copies in all, those that exist included."""
    held = sum(map(_allocated, _statuses(machine_dir.glob("*/image"))))
    return max(0, _spare(machine_dir) + held) // _MB


def _spare(folder: Path) -> int:
    """Free bytes, less a twentieth of the file system (2 GiB at most) that the host keeps."""
    system = os.statvfs(folder)
    reserve = min(system.f_blocks * system.f_frsize // 20, _MOST_RESERVED)
    return system.f_bavail * system.f_frsize - reserve


def _statuses(images: Iterable[Path]) -> list[os.stat_result]:
    files = (image / part for image in images for part in PARTS)
    return [file.stat() for file in files if file.exists()]


def _allocated(status: os.stat_result) -> int:
    return min(status.st_size, status.st_blocks * 512)
