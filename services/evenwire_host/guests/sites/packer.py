"""Has `gpace pack` do a bundle's slow work ahead: parsing each page, and packing each body."""

import hashlib
import json
import subprocess
from collections.abc import Generator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import IO

from evenwire_host.core import programs, sandbox, watchdog
from evenwire_host.guests.sites import media, names
from evenwire_host.guests.sites.manifest import File, ReleaseError
from evenwire_host.shaping.hypace import memory_file

_MOST_BODY_BYTES = 32 << 20
_MOST_RESULT_BYTES = 8 * _MOST_BODY_BYTES
_SIZE_BYTES = 8
_CHECKSUM_BYTES = 32
# Packing yields to the sites that are being read.
_NICENESS = "5"


def is_packed(file: File) -> bool:
    return 0 < file.size <= _MOST_BODY_BYTES and media.is_packable(media.type_of(file.path))


def is_sound(path: Path) -> bool:
    """A packed file ends with the SHA-256 of the rest."""
    content = memoryview(path.read_bytes())
    return hashlib.sha256(content[:-_CHECKSUM_BYTES]).digest() == content[-_CHECKSUM_BYTES:]


class Packer:
    def __init__(self, origins: Sequence[str], allowed: Sequence[str]) -> None:
        self._options = ["--origins", ",".join(origins), "--allow", ",".join(allowed)]
        self._version = version("evenwire")

    def key(self, file: File) -> str:
        """Hash all that a file's packed form depends on, so that later releases can reuse it."""
        kind = media.type_of(file.path)
        causes = [self._version, kind, file.sha256]
        causes += self._options if kind in (*media.HTML, media.CSS) else []
        causes += [file.path] if kind in media.HTML else []
        return hashlib.sha256(json.dumps(causes).encode()).hexdigest()

    def pack(self, blobs: Path, files: Sequence[File]) -> Generator[bytes, None, None]:
        """Yield each file's packed form. The parser reads a tenant's HTML, so it is confined."""
        words = ["nice", "-n", _NICENESS, "/gpace", "pack", *self._options]
        lent = {"/gpace": Path(programs.find_program("gpace")), "/blobs": blobs}
        lines = "".join(
            f"{media.type_of(file.path)} {names.target_of(file.path)} /blobs/{file.sha256}\n"
            for file in files
        )
        with memory_file(lines.encode()) as given:
            command = sandbox.command(words, lent)
            process = programs.spawn(command, stdin=given, stdout=subprocess.PIPE, env={})
        try:
            assert process.stdout is not None
            for file in files:
                size = int.from_bytes(_read(process.stdout, _SIZE_BYTES, file), "little")
                result = _read(process.stdout, size, file)
                yield result + hashlib.sha256(result).digest()
        finally:
            programs.stop(process)


def _read(pipe: IO[bytes], size: int, file: File) -> bytes:
    result = bytearray()
    with watchdog.waiting(watchdog.DISK_S):
        while len(result) < size <= _MOST_RESULT_BYTES and (more := pipe.read(size - len(result))):
            result += more
    if len(result) < size:
        raise ReleaseError(f"The host could not pack {file.path!r}.")
    return bytes(result)
