"""A release's list of files. A tenant chose the paths, so they are checked again here."""

import json
import re
import sys
from collections.abc import Iterable
from typing import NamedTuple

from evenwire_host.core import watchdog
from evenwire_host.core.errors import HostError

MOST_LINE_BYTES = 8192
_MOST_PATH_BYTES = 1024
_MOST_PART_BYTES = 255
_SHA256 = re.compile(r"[0-9a-f]{64}")
_FORBIDDEN = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


class ReleaseError(HostError):
    """A release cannot be served. Its tenant reads the message, so that names no host."""


class File(NamedTuple):
    path: str
    sha256: str
    size: int


def is_hash(text: object) -> bool:
    return isinstance(text, str) and bool(_SHA256.fullmatch(text))


def is_safe(path: str) -> bool:
    """Whether a path names a file inside the folder that it is joined to."""
    if _FORBIDDEN.search(path) or len(encoded := path.encode()) > _MOST_PATH_BYTES:
        return False
    parts = encoded.split(b"/")
    return all(part not in (b"", b".", b"..") and len(part) <= _MOST_PART_BYTES for part in parts)


def folders_of(paths: Iterable[str]) -> set[str]:
    folders: set[str] = set()
    for path in paths:
        folder = path
        while (folder := folder.rpartition("/")[0]) and folder not in folders:
            folders.add(folder)
    return folders


def read(lines: Iterable[bytes]) -> dict[str, File]:
    files: dict[str, File] = {}
    sizes: dict[str, int] = {}
    for number, line in enumerate(lines, 1):
        file = _file_of(line)
        if not file or file.path in files or sizes.setdefault(file.sha256, file.size) != file.size:
            raise ReleaseError(f"The host refuses line {number} of the release's manifest.")
        files[file.path] = file
        watchdog.progressed()
    if not files.keys().isdisjoint(folders_of(files)):
        raise ReleaseError("The release's manifest has a path that is both a file and a folder.")
    return files


def _file_of(line: bytes) -> File | None:
    try:
        fields = json.loads(line)
        path, sha256, size = fields["path"], fields["sha256"], fields["size"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    if isinstance(path, str) and is_safe(path) and is_hash(sha256) and type(size) is int:
        return File(path, sys.intern(sha256), size) if size >= 0 else None
    return None
