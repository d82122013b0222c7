"""What the readers of listings share: the names so far, and the lines that are no entries."""

import re
from typing import NamedTuple

from evenwire_clustering.core import limits
from evenwire_clustering.core.names import canonical_name
from evenwire_clustering.corpus.readers.layouts import REMARK, REMEDY, UNLISTED_FOLDER, Layout
from evenwire_clustering.corpus.readers.lines import line_error
from evenwire_clustering.corpus.readers.numbers import parse_whole
from evenwire_clustering.errors import CorpusError, LimitError, quoted

BLOCK_KIB = 4
NOT_BYTES = f"sizes look like disk blocks or kilobytes, not bytes. {REMEDY}"

_TITLE = re.compile(r"[^\d./]+")
_ROUNDED_TITLE = re.compile(r"\b([kmg]i?b|(kilo|mega)bytes|blocks)\b", re.IGNORECASE)


class Line(NamedTuple):
    number: int
    size: int


class Listed(dict[str, Line]):
    """The line of each canonical name."""

    def add(self, number: int, path: str, size: int) -> None:
        name = canonical_name(path)
        if name in self:
            raise line_error(number, f"{quoted(name)} is also on line {self[name].number}.")
        self[name] = Line(number, size)
        if len(self) > limits.MAX_OBJECTS:
            raise LimitError(f"The listing has over {limits.MAX_OBJECTS:,} names. Split it.")

    def all_under(self, folder: str) -> bool:
        return all(name.startswith(f"{folder}/") for name in self)


def parse_size(number: int, text: str, separator: str = "\t") -> int:
    try:
        return parse_whole(text, separator)
    except ValueError as error:
        raise line_error(number, f"the size {error}") from None


def check_unmasked(number: int, name: str) -> None:
    """`ls` and `unzip` may print a question mark for each byte that is not ASCII."""
    if "??" in name:
        raise line_error(
            number, f"{quoted(name)} may have lost letters to question marks. {REMEDY}"
        )


def is_decoration(number: int, line: str, layout: Layout, *, leading: bool) -> bool:
    """Tell whether a line that is no entry can be skipped without losing anything."""
    if UNLISTED_FOLDER.fullmatch(line):
        raise line_error(number, "this is a folder whose files are not listed. Add --recursive.")
    if layout.trim.fullmatch(line.rstrip()) or REMARK.match(line):
        return True
    title = leading and _TITLE.fullmatch(line)
    # `ls -s` opens with its total of blocks.
    if (title and _ROUNDED_TITLE.search(line)) or (leading and re.fullmatch(r"total \d+", line)):
        raise line_error(number, f"the {NOT_BYTES}")
    return bool(title) or not line.strip()


def unlike_the_others(number: int, line: str) -> CorpusError:
    cause = f"{quoted(line)} is not a name and a size, laid out like the other lines."
    return line_error(number, cause)
