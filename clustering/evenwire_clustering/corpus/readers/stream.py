"""A corpus in a stream of bytes. Its content says what form it has, never its file's name."""

import bz2
import gzip
import io
import lzma
import re
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import IO, Any

from evenwire_clustering.corpus.entry import Entry, Reading, under_root
from evenwire_clustering.corpus.readers.archive import read_tar, read_zip
from evenwire_clustering.corpus.readers.layouts import REMEDY, find_layout
from evenwire_clustering.corpus.readers.lines import decode, split_lines
from evenwire_clustering.corpus.readers.listing import read_listing
from evenwire_clustering.corpus.readers.rclone import read_rclone
from evenwire_clustering.corpus.readers.site_listing import read_site_listing
from evenwire_clustering.corpus.readers.table import HEADER_LINES, find_header, read_table
from evenwire_clustering.errors import ClusteringError, CorpusError, quoted

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_TAR_MAGIC = re.compile(rb".{257}ustar(\x0000|  \0)", re.DOTALL)
_JSON_START = re.compile(r"\s*\[\s*[{\]]")
_SITE_START = re.compile(r'\s*\{.*"evenwire_site"')
_HEAD_CHARACTERS = 1 << 16
_LAYOUT_LINES = 1000

# What the standard library raises for a damaged, encrypted or unsupported archive.
DAMAGE = (
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
    lzma.LZMAError,
    struct.error,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


class _Replay(io.RawIOBase):
    """A stream that gives back the bytes already taken from it, and leaves it open."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head = io.BytesIO(head)
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def read_stream(stream: IO[bytes], reading: Reading) -> Iterator[Entry]:
    """Yield the entries of an archive, a table or any listing, plain or compressed."""
    try:
        yield from _read_bytes(stream, reading)
    except ClusteringError:
        raise
    except UnicodeDecodeError as error:
        raise CorpusError(
            f"The corpus is not UTF-8 (it has the byte 0x{error.object[error.start]:02x}). "
            "Save it as CSV UTF-8, or give a tar or a zip."
        ) from None
    except DAMAGE as error:
        raise CorpusError(f"The corpus is damaged or cut short: {quoted(str(error))}.") from error


def _read_bytes(original: IO[bytes], reading: Reading) -> Iterator[Entry]:
    seeks = original.seekable()
    start = original.tell() if seeks else 0
    head, stream = _peek(original)
    for magic, decompress in _DECOMPRESSORS.items():
        if head.startswith(magic):
            head, stream = _peek(decompress(stream))
            seeks = False
            break
    if not (head.startswith(_ZIP_MAGIC) or _TAR_MAGIC.match(head)):
        return _read_text(decode(stream), reading)
    if seeks:
        original.seek(start)
    read_archive = read_zip if head.startswith(_ZIP_MAGIC) else read_tar
    return read_archive(original if seeks else stream, reading, seeks=seeks)


def _peek(stream: IO[bytes]) -> tuple[bytes, IO[bytes]]:
    head = b""
    while len(head) < tarfile.BLOCKSIZE and (more := stream.read(tarfile.BLOCKSIZE - len(head))):
        head += more
    return head, io.BufferedReader(_Replay(head, stream), 1 << 16)


def _read_text(text: IO[str], reading: Reading) -> Iterator[Entry]:
    head = text.read(_HEAD_CHARACTERS)
    if _SITE_START.match(head):
        return read_site_listing(head, text, reading)
    if _JSON_START.match(head):
        return under_root(read_rclone(head, text), reading.root or "")
    lines = split_lines(head, text)
    first = list(islice(lines, _LAYOUT_LINES))
    if header := find_header(first[:HEADER_LINES]):
        entries = read_table(chain(first, lines), header, reading)
        return entries if reading.root is None else under_root(entries, reading.root)
    if layout := find_layout(first):
        return read_listing(chain(first, lines), layout, reading)
    for number, line in enumerate(first, 1):
        if line.strip():
            raise CorpusError(
                f"Line {number}: {quoted(line)} is not a header such as name,size or "
                f"name,segment,size, nor a line whose every column is known. {REMEDY}"
            )
    return iter(())
