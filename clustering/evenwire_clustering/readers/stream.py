"""A corpus in a stream of bytes."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterator
from typing import IO

from evenwire_clustering.errors import CorpusError, quoted
from evenwire_clustering.readers.entry import Entry


def read_stream(stream: IO[bytes]) -> Iterator[Entry]:
    """Yield the rows of a CSV, plain or gzipped."""
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    plain = gzip.open(buffered) if buffered.peek(2)[:2] == b"\x1f\x8b" else buffered
    rows = csv.reader(io.TextIOWrapper(plain, "utf-8-sig", newline=""))
    try:
        header = [cell.strip().lower() for cell in next(rows, [])]
        if header not in (["name", "size"], ["name", "size", "weight"]):
            raise CorpusError("Line 1: expected the header name,size or name,size,weight.")
        for row in filter(any, rows):
            yield _entry(row, len(header), rows.line_num)
    except (csv.Error, UnicodeDecodeError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise CorpusError(f"The corpus is not a UTF-8 CSV: {error}.") from error


def _entry(row: list[str], columns: int, line: int) -> Entry:
    try:
        if len(row) != columns or not row[0] or not row[1].strip().isdecimal():
            raise ValueError
        return Entry(row[0], int(row[1]), float(row[2]) if columns == 3 else None)
    except ValueError:
        raise CorpusError(f"Line {line}: {quoted(','.join(row))} is not a name and size.") from None
