"""CSV and TSV with a header, as programs and spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from evenwire_clustering.core import limits
from evenwire_clustering.core.names import check_not_url
from evenwire_clustering.corpus.entry import Entry, Part, Reading, Track
from evenwire_clustering.corpus.readers.lines import line_error
from evenwire_clustering.corpus.readers.numbers import UNIT, parse_real, parse_whole
from evenwire_clustering.corpus.spreadsheet import unguard
from evenwire_clustering.errors import CorpusError, quoted

HEADER_LINES = 50
"""How far down a header may be."""

_MAX_COLUMNS = 1000
_SEPARATORS = ",;\t|"
_HEADINGS = {
    "name": "name|path|key|file|object|video|(file|object|video) ?(name|path)",
    "size": "bytes|(file ?|segment ?)?size( ?(in )?(b|bytes?))?",
    "weight": "weights?|popularity",
    "segment": "segment( ?(index|number))?",
    "duration": "duration( ?(in )?(s|seconds))?",
    "title": "title",
    "rendition": "rendition",
    "track": "track",
    "cluster": "cluster",
    "unit": "(size ?)?units?",
}
_ROUNDED_HEADING = re.compile(rf"(file ?)?size ?(in )?{UNIT}")
# If a table has one of these columns, its `name` column may hold only the last part of a path.
_PLACE_HEADING = re.compile(r"(file ?|full ?)?path|full ?name|folder|dir|directory( ?name)?|parent")
_BYTES = ("b", "byte", "bytes")
_TOTALS = ("total", "totals", "total:", "grand total", "sum")
# The Pacer paper's segments, for a table that gives no durations.
_USUAL_DURATION_US = 5_000_000

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    cells: list[str]
    columns: dict[str, int]
    """The position of each heading that is known."""

    def parse(self, row: list[str], column: str, parser: Callable[[str, str], _Value]) -> _Value:
        text = self.text(row, column)
        if not text:
            raise ValueError(f"the {column} is missing.")
        try:
            return parser(text, self.separator)
        except ValueError as error:
            raise ValueError(f"the {column} {error}") from None

    def text(self, row: list[str], column: str) -> str:
        return row[self.columns[column]].strip() if column in self.columns else ""


def find_header(first_lines: Sequence[str], needed: str = "size") -> Header | None:
    """Find the first line that heads a name column and a `needed` one, whatever is above it."""
    for number, line in enumerate(first_lines, 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line.replace("\n", " ")], delimiter=separator), [])
            if not 1 < len(cells) <= _MAX_COLUMNS:
                continue
            words = [" ".join(re.findall(r"[^\W_]+", cell.lower())) for cell in cells]
            columns = {column: _positions(words, column) for column in _HEADINGS}
            if columns["name"] and columns[needed]:
                return Header(number, separator, cells, _one_each(columns, cells, number))
            if columns["name"] and any(map(_ROUNDED_HEADING.fullmatch, words)):
                raise line_error(number, "the sizes are in a rounded unit. Give exact bytes.")
    return None


def table_rows(lines: Iterable[str], header: Header) -> Iterator[tuple[int, list[str]]]:
    """Yield each row under the header, at the header's width, with the line on which it starts."""
    body = (line + "\n" for line in islice(lines, header.line, None))
    rows = csv.reader(body, delimiter=header.separator, skipinitialspace=True, strict=True)
    width = len(header.cells)
    line = header.line + 1
    try:
        for row in rows:
            if len(row) > width and "".join(row[width:]).strip():
                raise line_error(
                    line,
                    f"there are {len(row)} cells under {width} headings. "
                    f"Put quotes around a value that holds {header.separator!r}.",
                )
            comment = len(row) == 1 and row[0].startswith(("#", "```"))
            if "".join(row).strip() and row != header.cells and not comment:
                yield line, row + [""] * (width - len(row))
            line = header.line + rows.line_num + 1
    except csv.Error as error:
        raise line_error(line, f"the quotes do not pair up ({error}).") from None


def read_table(lines: Iterable[str], header: Header, reading: Reading) -> Iterator[Entry]:
    """Yield an entry for each row."""
    _note_unknown_columns(header, reading)
    total = count = 0
    for line, row in table_rows(lines, header):
        if not count and header.text(row, "size").lower().strip("()[]") in _BYTES:
            continue
        try:
            size = _size(row, header)
            if size == total and count > 1 and header.text(row, "name").lower() in _TOTALS:
                reading.notes.append(f"Line {line} is the sum of the rows above, and is left out.")
                continue
            check_not_url(header.text(row, "name"), reading.root)
            entry = _entry(row, header, size)
        except ValueError as error:
            raise line_error(line, str(error)) from None
        total += size
        count += 1
        yield entry


def _size(row: list[str], header: Header) -> int:
    unit = header.text(row, "unit")
    if unit and unit.lower() not in _BYTES:
        raise ValueError(f"the unit {quoted(unit)} is not bytes. Give exact bytes.")
    return header.parse(row, "size", parse_whole)


def _entry(row: list[str], header: Header, size: int) -> Entry:
    name = unguard(header.text(row, "name"))
    if not name:
        raise ValueError("the name is missing.")
    weight = header.parse(row, "weight", _parse_weight) if "weight" in header.columns else None
    if "segment" not in header.columns:
        return Entry(name, size, weight)
    title = unguard(header.text(row, "title"))
    rendition = unguard(header.text(row, "rendition"))
    if "rendition" not in header.columns:
        part = _segment(row, header, title or name, name)
        return Entry(f"{name}/{part.segment}", size, weight, part._replace(listed=True))
    if not rendition and not header.text(row, "segment"):
        return Entry(name, size, weight, Part(title) if title else None)
    if not title or not rendition:
        raise ValueError("a segment needs both a title and a rendition.")
    return Entry(name, size, weight, _segment(row, header, title, rendition))


def _segment(row: list[str], header: Header, title: str, rendition: str) -> Part:
    track = header.text(row, "track").lower() or Track.VIDEO
    if track not in list(Track):
        raise ValueError(f"the track {quoted(track)} is not video, audio or text.")
    timed = "duration" in header.columns
    duration_us = header.parse(row, "duration", _parse_duration) if timed else _USUAL_DURATION_US
    segment = header.parse(row, "segment", parse_whole)
    if segment >= 1 << 62:
        raise ValueError(f"the segment {segment} is out of range.")
    return Part(title, rendition, segment, duration_us, Track(track))


def _parse_weight(text: str, separator: str) -> float:
    weight = parse_real(text, separator)
    if weight > limits.MAX_WEIGHT:
        raise ValueError(f"{quoted(text)} is over {limits.MAX_WEIGHT:g}.")
    return weight


def _parse_duration(text: str, separator: str) -> int:
    seconds = parse_real(text, separator)
    if not 1e-6 <= seconds <= limits.MAX_SEGMENT_SECONDS:
        raise ValueError(f"{quoted(text)} is not over 0 and up to 3,600 seconds.")
    return round(seconds * 1e6)


def _positions(words: list[str], column: str) -> list[int]:
    """Find every column that could be the one meant."""
    found = [at for at, word in enumerate(words) if re.fullmatch(_HEADINGS[column], word)]
    if column != "size":
        found = [at for at in found if words[at] == column] or found
    if column == "name" and found:
        places = [at for at, word in enumerate(words) if _PLACE_HEADING.fullmatch(word)]
        found = sorted({*found, *places})
    return found


def _one_each(columns: dict[str, list[int]], cells: list[str], line: int) -> dict[str, int]:
    for column, positions in columns.items():
        if len(positions) > 1:
            first, second = (quoted(cells[at]) for at in positions[:2])
            raise line_error(line, f"{first} and {second} could each be the {column}. Remove one.")
    return {column: positions[0] for column, positions in columns.items() if positions}


def _note_unknown_columns(header: Header, reading: Reading) -> None:
    if "rendition" in header.columns and "segment" not in header.columns:
        raise CorpusError("The table has a rendition column, so it needs a segment column too.")
    used = set(header.columns) - {"cluster"}
    if "segment" not in used:
        used &= {"name", "size", "weight", "unit"}
    positions = {header.columns[column] for column in used}
    unused = [c for at, c in enumerate(header.cells) if at not in positions and c.strip()]
    if unused:
        reading.notes.append(f"These columns are not used: {quoted(', '.join(unused))}.")
