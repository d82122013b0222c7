"""How programs lay out a line of a listing. Each pattern accounts for every column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from evenwire_clustering.corpus.readers.numbers import UNIT
from evenwire_clustering.errors import CorpusError, quoted

REMEDY = "Use du -ablL DIR, or find -L DIR -type f -printf '%s\\t%P\\n'."
REMARK = re.compile(r"# |\$ |```")
UNLISTED_FOLDER = re.compile(r" +(PRE .*|(DIR +)?(gs|s3)://.*)/")

_SIZE = rf"(?P<size>\d+(?:[.,]\d+)?(?:{UNIT}|B| [KMGTP]iB(?= )| Bytes(?= ))?)"
_DATE = r"\d{4}[-/]\d\d[-/]\d\d"
_MINUTE = rf"{_DATE} \d\d:\d\d"
_MOMENT = rf"{_MINUTE}(?::\d\d(?:\.\d{{9}} [-+]\d{{4}})?)?"
_LS_MOMENT = r"[A-Z][a-z]{2} [ \d]\d (?:\d\d:\d\d| \d{4})"
_BUCKET = r"(?:gs|s3)://[^/]+/"


@dataclass(frozen=True)
class Layout:
    entry: re.Pattern[str]
    trim: re.Pattern[str]
    """The program's headings and totals."""
    marks_folders: bool = False
    """Whether a folder's name ends in a slash. Otherwise only its contents give it away."""


def _layout(entry: str, trim: str = "", *, marks_folders: bool = False) -> Layout:
    return Layout(re.compile(entry, re.DOTALL), re.compile(trim), marks_folders)


LONG = _layout(
    # `find -ls` and `ls -is` put the inode and the blocks first.
    r" *(?P<numbers>(?:\d+ +){0,2})(?P<mode>[-a-z][-rwxsStT]{9})[.+@]? +(?P<owner>(?:\S+ +){0,4}?)"
    rf"(?P<size>\d[\d.,]*(?:{UNIT}|B)?) (?:{_MOMENT}|{_LS_MOMENT}) (?P<name>.+)",
    r"total \S+",
)
"""`ls -l`, `find -ls`, `tar -tv` and `rsync --list-only`."""

ZIP = _layout(
    rf" *{_SIZE}  (?:{_DATE}|\d\d-\d\d-\d{{4}}) \d\d:\d\d   (?P<name>.+)",
    r"Archive:  .*|[- ]+| *\d+ {10,}\d+ files?",
    marks_folders=True,
)
"""`unzip -l`."""

_DATED = (
    LONG,
    # `s3cmd ls`
    _layout(rf"{_MINUTE} +{_SIZE} +{_BUCKET}(?P<name>.*)", marks_folders=True),
    # `aws s3 ls`
    _layout(
        rf"{_MINUTE}:\d\d +{_SIZE} (?P<name>.+)", r" *Total (Objects|Size): .*", marks_folders=True
    ),
    # `gsutil ls -l`. With -a or -e it adds columns after the name.
    _layout(
        rf" *{_SIZE} +{_DATE}T[\d:]{{8}}Z +{_BUCKET}(?!.*  (?:metageneration|etag)=)(?P<name>.*)",
        rf"TOTAL: \d+ objects, .*|{_BUCKET}.*:",
        marks_folders=True,
    ),
    # `rclone lsl`
    _layout(
        rf" *{_SIZE} {_MINUTE}:\d\d\.\d{{9}} (?![-+]\d{{4}}\s)(?P<name>.+)", marks_folders=True
    ),
    ZIP,
    # `du --time`
    _layout(rf"{_SIZE}\t(?:{_MOMENT}|{_DATE})\t(?P<name>.+)"),
)
PLAIN = (
    _layout(rf" *{_SIZE}(?P<gap>\t| +(?! ))(?P<name>.*)"),
    _layout(rf"(?P<name>.*)(?P<gap>[ \t]){_SIZE}\s*"),
    _layout(r"(?P<size>\d+)(?P<gap>,)(?P<name>[^,\"\t]*)"),
    _layout(r"(?P<name>[^,\"\t]*)(?P<gap>,)(?P<size>\d+)"),
)
"""A size and a name. Another column would pass for part of the name, so the reader checks those."""


def find_layout(first_lines: Sequence[str]) -> Layout | None:
    """Find the layout that the most lines fit."""
    lines = [line for line in first_lines if line.strip() and not REMARK.match(line)]

    def fits(layout: Layout) -> int:
        return sum(map(bool, map(layout.entry.fullmatch, lines)))

    dated = max(_DATED, key=fits)
    if fits(dated) or any(map(UNLISTED_FOLDER.fullmatch, lines)):
        return dated
    best, runner_up = sorted(PLAIN, key=fits, reverse=True)[:2]
    if fits(best) * 2 < len(lines) or not lines:
        return None
    if fits(best) == fits(runner_up):
        raise CorpusError(
            f"In lines such as {quoted(lines[0])}, either end could be the size. "
            "Make a CSV headed name,size."
        )
    return best
