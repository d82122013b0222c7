"""Decides whether a tenant's file is a disk image of its stated format, and is safe to read.

The control plane makes this check at the upload, and the host makes it again before any other
program opens the file. So it imports nothing but the standard library.
"""

import os
import struct
from typing import IO, Literal, NamedTuple

Format = Literal["qcow2", "raw"]

MB = 1 << 20
MOST_DISK_MB = 65_536
"""The limit of a file, and of the disk that it holds."""

_SECTOR = 512
_BOOT_SIGNATURE = b"\x55\xaa"
_QCOW_MAGIC = b"QFI\xfb"
# Each row has a name, an offset and the bytes found there. A negative offset counts from the end.
_SIGNATURES = (
    ("qcow2", 0, _QCOW_MAGIC),
    ("QED", 0, b"QED\0"),
    ("VMDK", 0, b"KDMV"),
    ("VMDK", 0, b"COWD"),
    ("VMDK", 0, b"# Disk DescriptorFile"),
    ("VHDX", 0, b"vhdxfile"),
    ("VHD", 0, b"conectix"),
    ("VHD", -_SECTOR, b"conectix"),
    ("VDI", 64, b"\x7f\x10\xda\xbe"),
    ("DMG", -_SECTOR, b"koly"),
    ("LUKS", 0, b"LUKS\xba\xbe"),
    ("Parallels", 0, b"WithoutFreeSpace"),
    ("Parallels", 0, b"WithouFreSpacExt"),
    ("Bochs", 0, b"Bochs Virtual HD Image"),
    ("cloop", 0, b"#!/bin/sh\n#V2.0 Format"),
    ("gzip", 0, b"\x1f\x8b\x08"),
    ("xz", 0, b"\xfd7zXZ\0"),
    ("zstd", 0, b"\x28\xb5\x2f\xfd"),
    ("zip", 0, b"PK\3\4"),
    ("tar", 257, b"ustar"),
)

_HEADER = struct.Struct(">4sIQIIQIIQQIIQQ20xI")
_VERSION_2_BYTES, _VERSION_3_BYTES = 72, 104
_CLUSTER_BITS = range(9, 22)
_DIRTY, _CORRUPT, _EXTERNAL_DATA, _KNOWN_FEATURES = 1, 2, 4, 31
_EXTENSION = struct.Struct(">II")

_FLATTEN = "`qemu-img convert -O qcow2` makes a file that stands alone."
_HAS_BACKING = f"The image names a backing file. {_FLATTEN}"
_HAS_DATA_FILE = f"The image keeps its data in an external file. {_FLATTEN}"
_IS_ENCRYPTED = "The image is encrypted, and a host has no key for it. Upload it decrypted."
_IS_DAMAGED = "The qcow2 image is damaged or cut short. `qemu-img check` says more."
_REFUSED_EXTENSIONS = {
    0xE2792ACA: _HAS_BACKING,
    0x44415441: _HAS_DATA_FILE,
    0x0537BE77: _IS_ENCRYPTED,
}


class BadImageError(ValueError):
    """The message is fit for the image's tenant."""


class _Header(NamedTuple):
    magic: bytes
    version: int
    backing_offset: int
    backing_size: int
    cluster_bits: int
    disk_bytes: int
    encryption: int
    l1_entries: int
    l1_offset: int
    refcounts_offset: int
    refcounts_clusters: int
    snapshots: int
    snapshots_offset: int
    incompatible_features: int
    header_bytes: int


def disk_mb(file: IO[bytes], stated: Format) -> int:
    """Return the size of the disk that a seekable file holds, or raise BadImageError."""
    file_bytes = file.seek(0, os.SEEK_END)
    _check_size("file", file_bytes)
    size = _qcow2_bytes(file, file_bytes) if stated == "qcow2" else _raw_bytes(file, file_bytes)
    _check_size("disk", size)
    return -(-size // MB)


def _check_size(what: str, size: int) -> None:
    if size < _SECTOR:
        raise BadImageError(f"The image's {what} has {size} bytes, which is less than a sector.")
    if size > MOST_DISK_MB * MB:
        raise BadImageError(
            f"The image's {what} has {-(-size // MB):,} MB, over the limit of {MOST_DISK_MB:,}."
        )


def _raw_bytes(file: IO[bytes], file_bytes: int) -> int:
    first, last = _read(file, 0, _SECTOR), _read(file, file_bytes - _SECTOR, _SECTOR)
    for name, offset, signature in _SIGNATURES:
        if (last if offset < 0 else first).startswith(signature, offset):
            remedy = "State that format." if name == "qcow2" else "Unpack or convert it first."
            raise BadImageError(f"The image is said to be raw, but it is a {name} file. {remedy}")
    if not first.endswith(_BOOT_SIGNATURE):
        raise BadImageError("The raw image has no boot sector, so a BIOS cannot start it.")
    return file_bytes


def _qcow2_bytes(file: IO[bytes], file_bytes: int) -> int:
    header = _Header._make(_HEADER.unpack(_read(file, 0, _HEADER.size)))
    if header.magic != _QCOW_MAGIC or header.version not in (2, 3):
        raise BadImageError("The image is said to be qcow2, but it has no qcow2 header.")
    if header.version == 2:
        header = header._replace(incompatible_features=0, header_bytes=_VERSION_2_BYTES)
    _check_features(header)
    _check_layout(header, file_bytes)
    _check_extensions(_read(file, 0, 1 << header.cluster_bits), header.header_bytes)
    return header.disk_bytes


def _check_features(header: _Header) -> None:
    features = header.incompatible_features
    for present, cause in (
        (header.backing_offset or header.backing_size, _HAS_BACKING),
        (features & _EXTERNAL_DATA, _HAS_DATA_FILE),
        (header.encryption, _IS_ENCRYPTED),
        (features & _CORRUPT, _IS_DAMAGED),
        (features & _DIRTY, "The image was not closed cleanly. Run `qemu-img check -r all`."),
        (features & ~_KNOWN_FEATURES, f"The image needs an unknown feature of qcow2. {_FLATTEN}"),
    ):
        if present:
            raise BadImageError(cause)


def _check_layout(header: _Header, file_bytes: int) -> None:
    if header.cluster_bits not in _CLUSTER_BITS:
        raise BadImageError(_IS_DAMAGED)
    shortest = _VERSION_2_BYTES if header.version == 2 else _VERSION_3_BYTES
    if (
        not shortest <= header.header_bytes <= 1 << header.cluster_bits
        or header.l1_offset + 8 * header.l1_entries > file_bytes
        or header.refcounts_offset >= file_bytes
    ):
        raise BadImageError(_IS_DAMAGED)


def _check_extensions(cluster: bytes, at: int) -> None:
    while at + _EXTENSION.size <= len(cluster):
        kind, length = _EXTENSION.unpack_from(cluster, at)
        if kind == 0:
            return
        if kind in _REFUSED_EXTENSIONS:
            raise BadImageError(_REFUSED_EXTENSIONS[kind])
        at += _EXTENSION.size + -(-length // 8) * 8
    if at != len(cluster):
        raise BadImageError(_IS_DAMAGED)


def _read(file: IO[bytes], offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)
