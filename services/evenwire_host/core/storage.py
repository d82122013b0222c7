"""The state folder. A file there is whole or absent, whatever happens while it is written."""

import fcntl
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from evenwire_host.core import watchdog
from evenwire_host.core.errors import HostError

_PARTIAL = ".partial"
_SAFE_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class DamagedFileError(HostError):
    """A file in the state folder is not as the agent wrote it."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged. Restore it or remove it, then start the agent.")


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Make `folder` this agent's alone, and clear away what a crash left half written."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / "lock").open("ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise HostError(f"Another agent uses {folder}. Stop it, or change --state.") from None
        # Deeper folders hold tenants' files, which may have any name.
        for partial in [*folder.glob(f".*{_PARTIAL}"), *folder.glob(f"*/.*{_PARTIAL}")]:
            partial.unlink()
        yield


def subfolder(state: Path, name: str) -> Path:
    (state / name).mkdir(mode=0o700, exist_ok=True)
    return state / name


def safe_name(name: str) -> str:
    """`name`, once it is known to be fit for a file name and for a word of a HyPace command."""
    if not _SAFE_NAME.fullmatch(name):
        raise HostError(f"The control plane sent {name!r}, which is not an ID.")
    return name


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A private file that takes the place of `path`, durably, if the block ends without error."""
    partial = path.with_name(f".{path.name}{_PARTIAL}")
    with watchdog.waiting(watchdog.DISK_S):
        try:
            descriptor = os.open(partial, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o600)
            with os.fdopen(descriptor, "w+b") as file:
                yield file
                file.flush()
                os.fsync(file)
            partial.replace(path)
        except OSError as error:
            # A failed write names no file, and so would not say which disk is full.
            error.filename = error.filename or str(path)
            raise
        finally:
            partial.unlink(missing_ok=True)
        sync(path.parent)


def write_json(path: Path, value: object) -> None:
    with replacing(path) as file:
        file.write(json.dumps(value).encode())


def read_json(path: Path) -> Any:
    """The file's value, or None if there is no such file."""
    try:
        with watchdog.waiting(watchdog.DISK_S):
            return json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        raise DamagedFileError(path) from None


def remove(path: Path) -> None:
    with watchdog.waiting(watchdog.DISK_S):
        path.unlink(missing_ok=True)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
