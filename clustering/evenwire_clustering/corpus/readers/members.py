"""The members of a zip or a tar, with their content, for an archive that may be hostile."""

import bz2
import gzip
import io
import lzma
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import partial
from typing import IO, Any, NamedTuple, cast

from evenwire_clustering.core import limits, publishable
from evenwire_clustering.errors import CorpusError, LimitError, quoted

_PIECE_BYTES = 1 << 20
# `tarfile` can take quadratic time over one extended header, and copies global ones to each member.
_LONGEST_TAR_HEADER = 1 << 15
_MOST_GLOBAL_HEADERS = 64
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")


class Kind(Enum):
    FILE = auto()
    FOLDER = auto()
    SYMLINK = auto()
    HARD_LINK = auto()
    SPECIAL = auto()


class Member(NamedTuple):
    path: str
    kind: Kind
    size: int = 0
    target: str = ""
    read: Callable[[], Iterator[bytes]] = lambda: iter(())
    """Yields a file's bytes. Files are best read in order, and only after the last is listed."""


def list_members(archive: IO[bytes], on_position: Callable[[int], None]) -> Iterator[Member]:
    """Yield members from their headers. `on_position` learns how far a tar is being expanded."""
    archive.seek(0)
    head = archive.read(tarfile.BLOCKSIZE)
    archive.seek(0)
    if head.startswith(_ZIP_MAGIC):
        return _zip_members(archive)
    # A plain tar starts with a member's name, which may look like a compressor's mark.
    if head[257:262] != b"ustar":
        for magic, decompress in _DECOMPRESSORS.items():
            if head.startswith(magic):
                return _tar_members(decompress(archive), on_position)
    return _tar_members(archive, on_position)


class _Guarded:
    """An archive's bytes, guarded against headers that ask for too much."""

    def __init__(
        self, stream: IO[bytes], longest_read: int, on_position: Callable[[int], None] | None = None
    ) -> None:
        self._stream, self._longest_read, self._on_position = stream, longest_read, on_position
        self.tell, self.seekable = stream.tell, stream.seekable
        self.last_read = b""

    def read(self, size: int | None = None) -> bytes:
        if size is not None and not 0 <= size <= self._longest_read:
            raise LimitError(
                f"The archive has a header or an index of over {self._longest_read:,} bytes."
            )
        self.last_read = self._stream.read(self._longest_read if size is None else size)
        if self._on_position:
            self._on_position(self.tell())
        return self.last_read

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if self._on_position:
            self._on_position(offset)
        return self._stream.seek(offset, whence)


def _tar_members(stream: IO[bytes], on_position: Callable[[int], None]) -> Iterator[Member]:
    source = _Guarded(stream, _LONGEST_TAR_HEADER, on_position)
    try:
        tar = tarfile.TarFile(fileobj=cast("IO[bytes]", source), encoding="utf-8")
    except tarfile.ReadError:
        raise CorpusError(
            "This is neither a zip nor a tar that is plain or compressed by gzip, bzip2 or xz."
        ) from None
    while info := tar.next():
        # `tarfile` would keep every header.
        vars(tar)["members"].clear()
        if info.size < 0 or len(tar.pax_headers) > _MOST_GLOBAL_HEADERS:
            raise tarfile.ReadError("a header is malformed")
        yield _tar_member(stream, info)
    # `tarfile` takes a damaged or missing header for the end of the archive.
    if source.last_read != bytes(tarfile.BLOCKSIZE):
        raise tarfile.ReadError("it stops before its end mark")
    # A compressor's checksum is checked only at the end of its stream.
    while source.read():
        pass


def _tar_member(stream: IO[bytes], info: tarfile.TarInfo) -> Member:
    if info.issparse():
        raise CorpusError(f"{quoted(info.name)} is a sparse file. Make the tar without --sparse.")
    if info.isreg():
        read = partial(_read_tar_file, stream, info.offset_data, info.size)
        return Member(info.name, Kind.FILE, info.size, read=read)
    if info.issym() or info.islnk():
        kind = Kind.SYMLINK if info.issym() else Kind.HARD_LINK
        return Member(info.name, kind, target=info.linkname)
    return Member(info.name, Kind.FOLDER if info.isdir() else Kind.SPECIAL)


def _read_tar_file(stream: IO[bytes], offset: int, size: int) -> Iterator[bytes]:
    stream.seek(offset)
    return _exactly(stream, size)


def _zip_members(stream: IO[bytes]) -> Iterator[Member]:
    room = stream.seek(0, io.SEEK_END)
    source = cast("IO[bytes]", _Guarded(stream, limits.MAX_ARCHIVE_INDEX_BYTES))
    archive = zipfile.ZipFile(source, metadata_encoding="utf-8")
    if sum(info.compress_size for info in archive.infolist()) > room:
        raise zipfile.BadZipFile("its members overlap")
    for info in sorted(archive.infolist(), key=lambda info: info.header_offset):
        path = info.filename.replace("\\", "/")
        # `zipfile` would expand a block of bzip2 or LZMA with no bound on its memory.
        is_plain = info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if info.flag_bits & 1 or not is_plain:
            raise CorpusError(
                f"{quoted(path)} is encrypted, or not compressed by deflate. Make a plain zip."
            )
        read = partial(_read_zip_file, archive, info)
        if path.endswith("/"):
            yield Member(path, Kind.FOLDER)
        elif not stat.S_ISLNK(info.external_attr >> 16):
            yield Member(path, Kind.FILE, info.file_size, read=read)
        elif info.file_size > publishable.MOST_PATH_BYTES:
            raise LimitError(f"The link {quoted(path)} has too long a target.")
        else:
            yield Member(path, Kind.SYMLINK, target=b"".join(read()).decode())


def _read_zip_file(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Iterator[bytes]:
    with archive.open(info) as file:
        yield from _exactly(file, info.file_size)


def _exactly(stream: IO[bytes], size: int) -> Iterator[bytes]:
    while size:
        piece = stream.read(min(size, _PIECE_BYTES))
        if not piece:
            raise EOFError("a file is shorter than its header says")
        size -= len(piece)
        yield piece
