"""Tar and zip archives. They are measured from their headers, and only their text is read."""

import io
import posixpath
import stat
import tarfile
import tempfile
import zipfile
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import IO, NamedTuple, cast

from evenwire_clustering.core import limits
from evenwire_clustering.core.names import canonical_name
from evenwire_clustering.corpus.entry import Entry, Reading, sole_top_folder
from evenwire_clustering.corpus.readers.manifests import tree_entries
from evenwire_clustering.corpus.readers.tree import Tree, check_manifest_size, is_manifest
from evenwire_clustering.corpus.sites.answers import is_packable, media_type
from evenwire_clustering.errors import CorpusError, LimitError, quoted

_CHUNK = 1 << 20
_SPOOL_IN_MEMORY = 1 << 24
_MAX_LINK_HOPS = 8
_SPREADSHEET_MEMBERS = {"xl/workbook.xml", "META-INF/manifest.xml"}


class _File(NamedTuple):
    size: int
    offset: int | None
    """Where its content is in the spool, if that was kept."""


@dataclass
class _Members:
    reading: Reading
    files: dict[str, _File] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    packed_from_inside: bool = False
    manifest_bytes: int = 0

    @cached_property
    def spool(self) -> IO[bytes]:
        """A tar can be read only once, so the content that is needed later is copied here."""
        return self.reading.held.enter_context(tempfile.SpooledTemporaryFile(_SPOOL_IN_MEMORY))

    def add_file(self, path: str, size: int, open_file: Callable[[], IO[bytes] | None]) -> None:
        name = self._name(path)
        wanted = (
            self.reading.pages and is_packable(media_type(name)) and size <= limits.MAX_BODY_BYTES
        )
        if self.reading.manifests and is_manifest(name):
            check_manifest_size(name, size)
            self.manifest_bytes += size
            if self.manifest_bytes > limits.MAX_TOTAL_MANIFEST_BYTES:
                raise LimitError("The archive has over 512 MiB of manifests. Read its folder.")
            wanted = True
        self.files[name] = _File(size, self._keep(size, open_file) if wanted else None)

    def _keep(self, size: int, open_file: Callable[[], IO[bytes] | None]) -> int:
        offset = self.spool.tell()
        if offset + size > limits.MAX_SPOOLED_BYTES:
            raise LimitError("The archive has over 8 GiB of text. Read its folder.")
        self.spool.write(cast("IO[bytes]", open_file()).read(size).ljust(size))
        return offset

    def add_hard_link(self, path: str, target: str) -> None:
        self.links[self._name(path)] = canonical_name(target)

    def add_symlink(self, path: str, target: str) -> None:
        name = self._name(path)
        self.links[name] = posixpath.normpath(posixpath.join(posixpath.dirname(name), target))

    def _name(self, path: str) -> str:
        if ".." in path.split("/"):
            raise CorpusError(f"The archive's member {quoted(path)} points outside it.")
        if len(path) > limits.MAX_NAME_CHARACTERS:
            raise LimitError(f"The name {quoted(path)} has over 4,096 characters.")
        self.packed_from_inside |= path.startswith("./")
        return canonical_name(path)


class _Bounded:
    """An archive's bytes, guarded against headers that ask for too much.

    `tarfile` only seeks forwards, which on a pipe this does by reading.
    """

    def __init__(self, stream: IO[bytes], *, seeks: bool) -> None:
        self._stream = stream
        self._seeks = seeks
        self._position = stream.tell() if seeks else 0
        self.last_read = b""

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def read(self, size: int = -1) -> bytes:
        if size > limits.MAX_ARCHIVE_INDEX_BYTES:
            raise LimitError("The archive has a header or an index of over 256 MiB.")
        self.last_read = self._stream.read(size)
        self._position += len(self.last_read)
        return self.last_read

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if self._seeks:
            self._position = self._stream.seek(offset, whence)
            return self._position
        _check_streamed(offset)
        while self._position < offset and self.read(min(_CHUNK, offset - self._position)):
            pass
        return self._position


def read_tar(stream: IO[bytes], reading: Reading, *, seeks: bool) -> Iterator[Entry]:
    """Yield the files of a tar. If it `seeks`, their content is not even passed over."""
    members = _Members(reading)
    source = _Bounded(stream, seeks=seeks)
    with tarfile.TarFile(fileobj=cast("IO[bytes]", source), encoding="utf-8") as tar:
        for count, member in enumerate(tar, 1):
            _check_count(count)
            if member.size < 0:
                raise tarfile.ReadError("a member's size is negative")
            if member.isreg():
                members.add_file(member.name, member.size, partial(tar.extractfile, member))
            elif member.islnk():
                members.add_hard_link(member.name, member.linkname)
            elif member.issym():
                members.add_symlink(member.name, member.linkname)
    # `tarfile` takes a damaged or missing header for the end of the archive.
    if source.last_read != bytes(tarfile.BLOCKSIZE):
        raise tarfile.ReadError("it stops before its end mark")
    return _entries(members)


def read_zip(stream: IO[bytes], reading: Reading, *, seeks: bool) -> Iterator[Entry]:
    """Yield the files of a zip. Its index is at its end, so a pipe is first copied to disk."""
    if not seeks:
        with tempfile.TemporaryFile() as copy:
            while chunk := stream.read(_CHUNK):
                _check_streamed(copy.tell() + copy.write(chunk))
            return read_zip(copy, reading, seeks=True)
    members = _Members(reading)
    source = cast("IO[bytes]", _Bounded(stream, seeks=True))
    with zipfile.ZipFile(source, metadata_encoding="utf-8") as archive:
        _check_count(len(archive.infolist()))
        if _SPREADSHEET_MEMBERS.intersection(archive.namelist()):
            raise CorpusError("This is a spreadsheet's own format. Save the sheet as CSV.")
        for member in archive.infolist():
            _add_zip_member(members, archive, member)
    return _entries(members)


def _add_zip_member(members: _Members, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> None:
    path = member.filename.replace("\\", "/")
    if path.endswith("/") or path.startswith("__MACOSX/"):
        return
    if stat.S_ISLNK(member.external_attr >> 16):
        with archive.open(member) as link:
            members.add_symlink(path, link.read(limits.MAX_NAME_CHARACTERS).decode())
    else:
        members.add_file(path, member.file_size, partial(archive.open, member))


def _entries(members: _Members) -> Iterator[Entry]:
    everything = members.files | dict(_through_links(members))
    prefix = f"{_root(members, everything)}/".removeprefix("/")
    files = {n.removeprefix(prefix): file for n, file in everything.items() if n.startswith(prefix)}

    def read(name: str, offset: int, length: int) -> bytes:
        size, start = files[name]
        if start is None:
            raise CorpusError(
                f"it needs the content of {quoted(name)}, and an archive is never unpacked. "
                "Read the folder instead"
            )
        members.spool.seek(start + offset)
        return members.spool.read(max(0, min(length, size - offset)))

    sizes = {name: file.size for name, file in files.items()}
    return tree_entries(Tree(sizes, read, whole=False), members.reading)


def _root(members: _Members, files: dict[str, _File]) -> str:
    """An archive of one folder, as `tar cf site.tar site` makes, stands for that folder."""
    if members.reading.root is not None:
        return canonical_name(members.reading.root)
    top = None if members.packed_from_inside else sole_top_folder(files)
    if top:
        members.reading.notes.append(
            f"Names are relative to the archive's one folder, {quoted(top)}. "
            "If your URLs include it, pass --root ."
        )
    return top or ""


def _through_links(members: _Members) -> Iterator[tuple[str, _File]]:
    """Yield the files that links lead to, under the links' names."""
    names = sorted(members.files)
    count = len(names)
    for link, target in members.links.items():
        for _ in range(_MAX_LINK_HOPS):
            target = members.links.get(target, target)
        if target in members.files:
            yield link, members.files[target]
        elif not link.startswith(f"{target}/"):
            # "0" is the character after "/", so these are the names inside the folder.
            inside = names[bisect_left(names, f"{target}/") : bisect_left(names, f"{target}0")]
            count += len(inside)
            _check_count(count)
            yield from ((link + name.removeprefix(target), members.files[name]) for name in inside)


def _check_count(members: int) -> None:
    if members > limits.MAX_ARCHIVE_MEMBERS:
        raise LimitError(
            f"The archive has over {limits.MAX_ARCHIVE_MEMBERS:,} members. Give a listing instead."
        )


def _check_streamed(offset: int) -> None:
    if offset > limits.MAX_STREAMED_BYTES:
        raise LimitError(
            "A compressed or piped archive may hold up to 16 GiB. Give a listing instead."
        )
