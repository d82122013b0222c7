"""Many files in one body: for each, a line with its hash and its size, and then its bytes."""

import hashlib
import re

from evenwire_control.core.errors import Code, ControlError
from evenwire_control.store.specs import BATCH_FILES

_HEADER = re.compile(rb"([0-9a-f]{64}) ([0-9]{1,13})\n")


def header(sha256: str, size: int) -> bytes:
    return f"{sha256} {size}\n".encode()


def parse(body: bytes) -> dict[str, bytes]:
    """Return the files by hash, each of them checked."""
    files: dict[str, bytes] = {}
    position = count = 0
    while position < len(body):
        if (count := count + 1) > BATCH_FILES:
            raise ControlError(Code.TOO_LARGE, f"A batch holds up to {BATCH_FILES:,} files.")
        line = _HEADER.match(body, position)
        if line is None:
            raise ControlError(
                Code.INVALID,
                f"File {count} of the batch does not start with a line of its SHA-256 and size.",
            )
        sha256, position = line[1].decode(), line.end() + int(line[2])
        if position > len(body):
            raise ControlError(Code.INVALID, f"The batch ends within the file {sha256}.")
        files[sha256] = body[line.end() : position]
        if hashlib.sha256(files[sha256]).hexdigest() != sha256:
            raise mismatch(sha256)
    return files


def mismatch(sha256: str) -> ControlError:
    return ControlError(
        Code.HASH_MISMATCH,
        f"The bytes that were sent as {sha256} have another hash, and are not kept. "
        "Check that the file did not change, and send it again.",
    )
