"""Uploads with a progress bar."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.filesize import decimal

from evenwire import display
from evenwire.client.uploads import LocalFile, OnProgress, Sent, hash_file
from evenwire.commands.session import Session
from evenwire.errors import ApiError, UsageError

_LOG_EVERY_S = 10


def upload_file(session: Session, path: Path) -> LocalFile:
    file = read_file(path)
    upload_files(session, [file])
    return file


def read_file(path: Path) -> LocalFile:
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not a regular file. Save it as one first.")
    with progress(f"Reading {path.name}") as advance:
        return hash_file(path, advance)


def upload_files(session: Session, files: Iterable[LocalFile]) -> Sent:
    try:
        with progress("Uploading") as advance:
            return session.client.blobs.upload_files(files, advance)
    except ApiError as error:
        if error.code == "quota_exceeded":
            display.say("`evenwire storage prune` frees the uploads that nothing uses.")
        raise


@contextmanager
def progress(label: str) -> Iterator[OnProgress]:
    """A bar that counts bytes. A log, which can show no bar, gets a line now and then."""
    is_log = not display.console(stderr=True).is_terminal
    log_at = time.monotonic() + _LOG_EVERY_S
    with display.progress(label) as bar:

        def advance(done: int, total: int) -> None:
            nonlocal log_at
            if not is_log:
                bar(done / max(total, done, 1), f"{decimal(done)} of {decimal(total)}")
            elif time.monotonic() > log_at:
                log_at = time.monotonic() + _LOG_EVERY_S
                display.say(f"{label}: {decimal(done)} of {decimal(total)}.")

        yield advance
