"""Fetches one release's files from the control plane."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from evenwire_host.control_link.uplink import Uplink
from evenwire_host.core import storage
from evenwire_host.core.blobs import CorruptBlobError

_FRAME_HEAD = re.compile(rb"([0-9a-f]{64}) ([0-9]{1,19})\n")
_MOST_HEAD_BYTES = 85


class UnwantedError(Exception):
    """Another release has taken the place of the one that was being fetched."""


class ReleaseFiles:
    def __init__(self, uplink: Uplink, release_id: str, is_wanted: Callable[[], bool]) -> None:
        self._uplink = uplink
        self._path = f"releases/{storage.safe_name(release_id)}"
        self._is_wanted = is_wanted

    def manifest(self) -> Iterator[bytes]:
        return self._stream("GET", "manifest")

    def blob(self, sha256: str, start: int) -> Iterator[bytes]:
        return self._stream("GET", f"blobs/{sha256}", params={"start": start})

    def blobs(self, hashes: Sequence[str]) -> Iterator[tuple[str, Iterator[bytes]]]:
        return frames(self._stream("POST", "blobs", json={"sha256": hashes}))

    def _stream(self, method: str, path: str, **arguments: Any) -> Iterator[bytes]:
        for chunk in self._uplink.stream(method, f"{self._path}/{path}", **arguments):
            if not self._is_wanted():
                raise UnwantedError
            yield chunk


def frames(chunks: Iterable[bytes]) -> Iterator[tuple[str, Iterator[bytes]]]:
    """Split a body in which each file follows the line `SHA256 SIZE`.

    The caller must use up one file's pieces before it takes the next.
    """
    source, pending = filter(None, chunks), bytearray()

    def pieces(size: int) -> Iterator[bytes]:
        while size:
            if not pending:
                pending.extend(next(source, b""))
            if not (piece := bytes(pending[:size])):
                raise CorruptBlobError("A download ends in the middle of a file.")
            del pending[: len(piece)]
            size -= len(piece)
            yield piece

    while True:
        while len(pending) < _MOST_HEAD_BYTES and (chunk := next(source, b"")):
            pending.extend(chunk)
        if not pending:
            return
        if not (head := _FRAME_HEAD.match(bytes(pending[:_MOST_HEAD_BYTES]))):
            raise CorruptBlobError("A download is not a series of files.")
        del pending[: head.end()]
        yield head[1].decode(), pieces(int(head[2]))
