"""The format of a manifest: a line of JSON for each file, in order of path."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO, NamedTuple

from evenwire_clustering.core import publishable
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.store.specs import LARGEST_FILE

# This leaves room for a path whose every byte is written as an escape.
_LONGEST_LINE = 8192
_SHA256 = re.compile(r"[0-9a-f]{64}")


class File(NamedTuple):
    path: str
    sha256: str
    size: int


def dump(files: Iterable[File]) -> Iterator[bytes]:
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
    return (f"{encode(file._asdict())}\n".encode() for file in sorted(files))


def parse(manifest: IO[bytes]) -> Iterator[File]:
    order, number = publishable.Order(), 0
    for number, line in enumerate(iter(partial(manifest.readline, _LONGEST_LINE), b""), 1):
        if number > publishable.MOST_FILES:
            raise ControlError(
                Code.TOO_LARGE, f"A manifest lists up to {publishable.MOST_FILES:,} files."
            )
        try:
            file = _parse_line(line)
            order.add(file.path)
        except ValueError as error:
            raise ControlError(Code.INVALID, f"Line {number} of the manifest: {error}") from None
        yield file
    if number == 0:
        raise ControlError(Code.INVALID, "The manifest is empty. It must list at least one file.")


def _parse_line(line: bytes) -> File:
    if not line.strip():
        raise ValueError("It is blank. Remove it.")
    try:
        fields = json.loads(line.decode("utf-8-sig")) if len(line) < _LONGEST_LINE else {}
    except UnicodeDecodeError:
        raise ValueError("It is not UTF-8. Save the manifest in that encoding.") from None
    except (ValueError, RecursionError):
        fields = {}
    match fields:
        case {"path": str(path), "sha256": str(sha256), "size": int(size)} if len(fields) == 3:
            if not _SHA256.fullmatch(sha256):
                raise ValueError("Its sha256 must be 64 hex digits in lower case.")
            if isinstance(size, bool) or not 0 <= size <= LARGEST_FILE:
                raise ValueError("Its size must be a number of bytes, up to 1 TiB.")
            publishable.check_path(path)
            return File(path, sha256, size)
    raise ValueError(
        "It must be one JSON object with a path, a sha256 and a size in whole bytes, and nothing "
        "else. Lines end in LF or CRLF."
    )
