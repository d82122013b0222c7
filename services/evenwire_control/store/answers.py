"""What the API says about uploaded files."""

from evenwire_control.core.fields import Open


class Blob(Open):
    sha256: str
    """The SHA-256 of its bytes, which names it."""
    size: int
    received: int
    """How many of its bytes are stored. An upload resumes from here."""
    complete: bool
    """All of it is stored, and has been checked against its hash."""


class MissingBlobs(Open):
    missing: list[str]
    """The hashes of the files that must still be uploaded."""


class BlobBatch(Open):
    files: int
    """How many files the batch held. All of them are now stored."""


class Storage(Open):
    files: int
    """How many distinct files are uploaded, wholly or in part."""
    file_bytes: int
    """What those files count against the quota."""
    other_bytes: int
    """What corpora, and all that is made from them, count against it."""
    quota_bytes: int
    """The quota `storage_mb`, in bytes."""
