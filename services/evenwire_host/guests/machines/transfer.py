"""Carries a guest's files from one host to another, as pieces that the control plane keeps.

A piece is compressed, and holds a file's number, an offset, and up to 8 MiB of that file. Stretches
of zeros are left out. The summary's hash covers the files' sizes and every piece, in order.
"""

import hashlib
import json
import os
import struct
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from evenwire_host.core import watchdog
from evenwire_host.core.errors import GuestError
from evenwire_host.core.protocol import DiskSummary
from evenwire_host.guests.machines import disks
from evenwire_host.guests.machines.depot import Depot

PIECE_BYTES = 8 << 20

_PLACE = struct.Struct(">BQ")
_FASTEST = 1
_DAMAGED = "The guest's disk arrived damaged, so the host will not start it."


def send(depot: Depot, copy_id: str, copy: Path) -> None:
    """Upload what the control plane lacks. The files must not have changed since the first try."""
    progress = depot.progress(copy_id)
    if progress["summary"]:
        return
    sizes = disks.sizes_in(copy)
    digest, count = hashlib.sha256(_spelled(sizes)), 0
    for piece in _pieces(copy, sizes):
        digest.update(hashlib.sha256(piece).digest())
        if count >= progress["pieces"]:
            depot.put_piece(copy_id, count, zlib.compress(piece, _FASTEST))
        count += 1
    depot.put_summary(copy_id, DiskSummary(sizes=sizes, pieces=count, sha256=digest.hexdigest()))


def receive(depot: Depot, copy_id: str, copy: Path) -> None:
    """Make `copy` from the pieces, whole and verified or not at all."""
    summary = depot.progress(copy_id)["summary"]
    if summary is None:
        raise GuestError("The guest's disk has not left its old host yet.")
    sizes = summary["sizes"]
    digest = hashlib.sha256(_spelled(sizes))
    with disks.making(copy, sizes) as partial:
        for number in range(summary["pieces"]):
            piece = _expanded(depot.piece(copy_id, number))
            digest.update(hashlib.sha256(piece).digest())
            _write(partial, sizes, piece)
        if digest.hexdigest() != summary["sha256"] or "disk" not in sizes:
            raise GuestError(_DAMAGED)
        (partial / _receipt(copy_id)).touch()


def has_arrived(copy_id: str, copy: Path) -> bool:
    return (copy / _receipt(copy_id)).exists()


def _receipt(copy_id: str) -> str:
    return f"from-{copy_id}"


def _spelled(sizes: Mapping[str, int]) -> bytes:
    return json.dumps(sizes, sort_keys=True).encode()


def _pieces(copy: Path, sizes: Mapping[str, int]) -> Iterator[bytes]:
    zeros = bytes(PIECE_BYTES)
    for part, size in sizes.items():
        with (copy / part).open("rb") as file:
            for offset in range(0, size, PIECE_BYTES):
                content = file.read(PIECE_BYTES)
                watchdog.progressed()
                if not zeros.startswith(content):
                    yield _PLACE.pack(disks.PARTS.index(part), offset) + content


def _expanded(packed: bytes) -> bytes:
    expander = zlib.decompressobj()
    try:
        piece = expander.decompress(packed, _PLACE.size + PIECE_BYTES + 1)
    except zlib.error:
        raise GuestError(_DAMAGED) from None
    if not expander.eof or len(piece) <= _PLACE.size:
        raise GuestError(_DAMAGED)
    return piece


def _write(partial: Path, sizes: Mapping[str, int], piece: bytes) -> None:
    number, offset = _PLACE.unpack_from(piece)
    content = memoryview(piece)[_PLACE.size :]
    if number >= len(disks.PARTS) or offset + len(content) > sizes.get(disks.PARTS[number], 0):
        raise GuestError(_DAMAGED)
    with (partial / disks.PARTS[number]).open("r+b") as file:
        file.seek(offset)
        file.write(content)
        file.flush()
        # Writing back as it goes spares the host one long stall at the end.
        os.fdatasync(file)
