"""Text, line by line and within limits."""

import io
from collections.abc import Iterator
from typing import IO

from evenwire_clustering.core import limits
from evenwire_clustering.errors import CorpusError, LimitError

_CHUNK = 1 << 16


def decode(stream: IO[bytes]) -> IO[str]:
    """Read bytes as UTF-8, with or without the mark that spreadsheets put first."""
    return io.TextIOWrapper(stream, "utf-8-sig", newline=None)


def split_lines(head: str, rest: IO[str]) -> Iterator[str]:
    """Yield lines without their ends. NULs end them, if `head` has more of those than newlines."""
    end = "\0" if head.count("\0") > head.count("\n") else "\n"
    count = characters = 0
    chunk, unfinished = head, ""
    while chunk:
        *lines, unfinished = (unfinished + chunk).split(end)
        characters += len(chunk)
        _check_limits([*lines, unfinished], count, characters)
        count += len(lines)
        yield from lines
        chunk = rest.read(_CHUNK)
    if unfinished:
        yield unfinished


def line_error(line: int, cause: str) -> CorpusError:
    return CorpusError(f"Line {line}: {cause}")


def _check_limits(lines: list[str], before: int, characters: int) -> None:
    longest = max(lines, key=len)
    if len(longest) > limits.MAX_LINE_CHARACTERS:
        raise LimitError(
            f"Line {before + lines.index(longest) + 1} has over {limits.MAX_LINE_CHARACTERS:,} "
            "characters. Check that this is a list of names and sizes."
        )
    if before > limits.MAX_LINES or characters > limits.MAX_TEXT_CHARACTERS:
        raise LimitError(f"The text is over {limits.MAX_LINES:,} lines or 4 GiB. Split it.")
