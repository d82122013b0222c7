"""Small disk images, sound and unsound, written byte by byte."""

import struct

MB = 1 << 20
CLUSTER = 1 << 16

_FIELDS = {
    "version": (4, ">I"),
    "backing_offset": (8, ">Q"),
    "backing_size": (16, ">I"),
    "cluster_bits": (20, ">I"),
    "size": (24, ">Q"),
    "encryption": (32, ">I"),
    "l1_entries": (36, ">I"),
    "l1_offset": (40, ">Q"),
    "refcounts_offset": (48, ">Q"),
    "features": (72, ">Q"),
    "header_bytes": (100, ">I"),
}
_SOUND = {"version": 3, "cluster_bits": 16, "size": 3 * MB, "header_bytes": 104}
_SOUND |= {"l1_entries": 1, "l1_offset": 3 * CLUSTER, "refcounts_offset": CLUSTER}


def raw(start: bytes = b"", size: int = 1024, end: bytes = b"") -> bytes:
    """A disk with a boot signature. `end` starts its last sector."""
    first = start.ljust(510, b"\0") + b"\x55\xaa"
    return first.ljust(size - 512, b"\0") + end.ljust(512, b"\0")


def qcow2(extensions: bytes = b"", **changes: int) -> bytes:
    """A header that describes an empty disk of 3 MB. Its tables are blank."""
    file = bytearray(b"QFI\xfb".ljust(4 * CLUSTER, b"\0"))
    for name, value in (_SOUND | changes).items():
        offset, layout = _FIELDS[name]
        struct.pack_into(layout, file, offset, value)
    start = 72 if changes.get("version") == 2 else 104
    file[start : start + len(extensions)] = extensions
    return bytes(file)


def extension(kind: int, content: bytes) -> bytes:
    return struct.pack(">II", kind, len(content)) + content + bytes(-len(content) % 8)
