"""What callers can ask of the store, and its limits."""

from pydantic import Field

from evenwire_control.core.fields import Checksum, Strict

PACK_BYTES = 8 << 20
"""The most in one object of the store, and so in one batch of files."""
BATCH_FILES = 10_000
LARGEST_FILE = 1 << 40


class BlobQuery(Strict):
    sha256: list[Checksum] = Field(max_length=BATCH_FILES)
    """The SHA-256 of each file."""


class BlobPart(Strict):
    size: int | None = Field(default=None, ge=0, le=LARGEST_FILE)
    """The size of the whole file. Without it, the body must reach to the file's end."""
    offset: int = Field(default=0, ge=0, le=LARGEST_FILE)
    """Where in the file the body starts. It may be at most what has been `received`."""
