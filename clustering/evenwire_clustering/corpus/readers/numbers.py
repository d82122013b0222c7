"""Numbers as spreadsheets write them. Each function raises `ValueError` with the cause."""

import re
from decimal import Decimal

from evenwire_clustering.errors import quoted

UNIT = r"(?i:[kmgtp](?:i?b)?)"

_MAX_CHARACTERS = 30
_WITH_UNIT = re.compile(rf"[\d.,]+\s*{UNIT}")
_BYTES_SUFFIX = re.compile(r"\s*(?:b|bytes?)$", re.IGNORECASE)
_SPACED_GROUPS = re.compile(r"(?<=\d)[ '\u2019\u00a0\u202f](?=\d{3}(?!\d))")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?P<mark>[.,])(?:\d{2,3}(?P=mark))*\d{3}(?!\d)")
_DECIMAL = re.compile(r"\+?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?", re.ASCII)


def parse_whole(text: str, separator: str) -> int:
    """Read an exact whole number, such as a size in bytes."""
    if text.isascii() and text.isdigit() and len(text) <= _MAX_CHARACTERS:
        return int(text)
    if len(text) > _MAX_CHARACTERS:
        raise ValueError(f"{quoted(text)} is not a number.")
    if _WITH_UNIT.fullmatch(text):
        raise ValueError(f"{quoted(text)} is rounded. Give exact bytes.")
    bare = _BYTES_SUFFIX.sub("", text)
    number = _parse_decimal(bare, separator)
    if "e" in bare.lower():
        raise ValueError(f"{quoted(text)} may be rounded. Format the column to show every digit.")
    if _GROUPED.fullmatch(bare) and number < 1000:
        raise _ambiguous(text)
    if number != number.to_integral_value():
        raise ValueError(f"{quoted(text)} is not a whole number.")
    return int(number)


def parse_real(text: str, separator: str) -> float:
    """Read a number that is not negative, or a percentage."""
    if text.endswith("%"):
        return float(_parse_decimal(text[:-1].rstrip(), separator) / 100)
    return float(_parse_decimal(text, separator))


def _parse_decimal(text: str, separator: str) -> Decimal:
    plain = _without_groups(_SPACED_GROUPS.sub("", text), separator).replace(",", ".")
    if len(plain) > _MAX_CHARACTERS or not _DECIMAL.fullmatch(plain):
        raise ValueError(f"{quoted(text)} is not a number of 0 or more.")
    return Decimal(plain)


def _without_groups(text: str, separator: str) -> str:
    """Drop the marks between thousands.

    A lone mark before three digits could be either kind. In a comma-separated file the decimal
    mark is a point, and elsewhere only a point is taken as one without question.
    """
    grouped = _GROUPED.match(text)
    if not grouped:
        return text
    mark = grouped["mark"]
    if grouped[0].count(mark) == 1 and text[grouped.end() :][:1] not in (".", ","):
        if mark == "." and separator != ";":
            return text
        if separator != ",":
            raise _ambiguous(text)
    return grouped[0].replace(mark, "") + text[grouped.end() :]


def _ambiguous(text: str) -> ValueError:
    return ValueError(
        f"{quoted(text)} could be thousands or a fraction. "
        "Save the file with commas between columns and no marks between thousands."
    )
