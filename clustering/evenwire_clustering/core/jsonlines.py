"""JSON Lines, the form in which traces are uploaded."""

import json
from collections.abc import Callable, Iterator
from typing import IO, Any, TypeVar

import numpy as np

from evenwire_clustering.core.arrays import Integers
from evenwire_clustering.errors import LimitError, TraceError

MAX_LINE_BYTES = 1 << 26
MAX_FILE_BYTES = 1 << 30
MAX_LINES = 1_000_000

_Record = TypeVar("_Record")


def read_records(
    stream: IO[bytes], parse: Callable[[dict[str, Any]], _Record]
) -> Iterator[_Record]:
    """Yield what `parse` makes of each line's object."""
    total = 0
    for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES + 1), b""), 1):
        total += len(line)
        if len(line) > MAX_LINE_BYTES or total > MAX_FILE_BYTES or number > MAX_LINES:
            raise LimitError(
                f"Line {number}: traces may have 64 MiB a line, {MAX_LINES:,} lines and 1 GiB."
            )
        try:
            if text := line.decode("utf-8-sig").strip():
                yield parse(_object(text))
        except UnicodeDecodeError:
            raise TraceError(f"Line {number}: the text is not UTF-8.") from None
        except TraceError as error:
            raise TraceError(f"Line {number}: {error}") from None


def name_of(record: dict[str, Any]) -> str:
    name = record.get("name")
    if not isinstance(name, str):
        raise TraceError('"name" must be the name of an object, as text.')
    return name


def integer_pairs(rows: object, field: str, meaning: str) -> Integers:
    """Check that `rows` is a list of pairs of whole numbers, and not an empty one."""
    try:
        pairs = np.array(rows)
    except ValueError:
        pairs = np.empty(0)
    if pairs.dtype.kind != "i" or pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
        raise TraceError(f'"{field}" must list pairs of whole numbers: {meaning}.')
    return pairs.astype(np.int64)


def _object(text: str) -> dict[str, Any]:
    try:
        record = json.loads(text)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise TraceError("this is not one whole JSON object. Write one trace a line.")
    return record
