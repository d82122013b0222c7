"""What `find -printf`, `du -ab` and `aws s3 ls --recursive` print: a size and a name a line."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from evenwire_clustering import limits
from evenwire_clustering.errors import CorpusError, LimitError, quoted
from evenwire_clustering.names import canonical_name
from evenwire_clustering.readers.entry import Entry, Reading, under_root
from evenwire_clustering.readers.lines import line_error
from evenwire_clustering.readers.numbers import UNIT, parse_whole

_SIZE = rf"(?P<size>\d+(?:[.,]\d+)?(?:{UNIT}|B| [KMGTP]iB(?= )| Bytes(?= ))?)"
_S3 = re.compile(rf"\d{{4}}-\d\d-\d\d \d\d:\d\d:\d\d +{_SIZE} (?P<name>.+)", re.DOTALL)
_SIZE_FIRST = re.compile(rf" *{_SIZE}[ \t](?P<name>.*)", re.DOTALL)
_SIZE_LAST = re.compile(rf"(?P<name>.*)[ \t]{_SIZE}\s*", re.DOTALL)
_LAYOUTS = (
    _S3,
    _SIZE_FIRST,
    _SIZE_LAST,
    re.compile(r"(?P<size>\d+),(?P<name>[^,\"\t]*)"),
    re.compile(r"(?P<name>[^,\"\t]*),(?P<size>\d+)"),
)
_S3_SUMMARY = re.compile(r" *Total (Objects|Size): ")
_REMARK = re.compile(r"# |\$ |```")
_TITLE = re.compile(r"[^\d./]+")
_S3_FOLDER = re.compile(r" +PRE .*/")
# What an empty folder measures, in `du` and `find`, on the usual file systems.
_EMPTY_FOLDER_SIZES = {0, 4096}


class _Line(NamedTuple):
    number: int
    size: int


def find_layout(first_lines: Sequence[str]) -> re.Pattern[str] | None:
    """Find the layout that the most lines fit."""
    lines = [line for line in first_lines if line.strip() and not _REMARK.match(line)]
    fits = {layout: sum(map(bool, map(layout.fullmatch, lines))) for layout in _LAYOUTS}
    if fits[_S3] or any(map(_S3_FOLDER.fullmatch, lines)):
        return _S3
    best, runner_up = sorted(fits, key=fits.__getitem__, reverse=True)[:2]
    if fits[best] * 2 < len(lines) or not lines:
        return None
    if fits[best] == fits[runner_up]:
        raise CorpusError(
            f"In lines such as {quoted(lines[0])}, either end could be the size. "
            "Make a CSV headed name,size."
        )
    return best


def read_listing(
    lines: Iterable[str], layout: re.Pattern[str], reading: Reading
) -> Iterator[Entry]:
    """Yield the files of a listing. If it lists its own top folder, names are relative to that."""
    listed = _parse(lines, layout)
    _drop_grand_total(listed)
    root = ""
    if layout is not _S3:
        root = _drop_folders(listed)
    entries = (Entry(name, line.size) for name, line in listed.items())
    return under_root(entries, root if reading.root is None else reading.root)


def _parse(lines: Iterable[str], layout: re.Pattern[str]) -> dict[str, _Line]:
    listed: dict[str, _Line] = {}
    for number, line in enumerate(lines, 1):
        if _is_no_entry(line, layout, leading=not listed):
            continue
        try:
            path, size = _parse_line(line, layout)
        except ValueError as error:
            raise line_error(number, str(error)) from None
        name = canonical_name(path)
        if layout is _S3 and path.endswith("/"):
            continue
        if name in listed:
            raise line_error(number, f"{quoted(name)} is also on line {listed[name].number}.")
        listed[name] = _Line(number, size)
        if len(listed) > limits.MAX_OBJECTS:
            raise LimitError(f"The listing has over {limits.MAX_OBJECTS:,} names. Split it.")
    return listed


def _is_no_entry(line: str, layout: re.Pattern[str], *, leading: bool) -> bool:
    if not line.strip() or (layout is _S3 and _S3_SUMMARY.match(line)):
        return True
    decoration = _REMARK.match(line) or (leading and _TITLE.fullmatch(line))
    return bool(decoration) and not (layout.fullmatch(line) or _S3_FOLDER.fullmatch(line))


def _parse_line(line: str, layout: re.Pattern[str]) -> tuple[str, int]:
    if _S3_FOLDER.fullmatch(line):
        raise ValueError("this is a folder whose files are not listed. Add --recursive.")
    fields = layout.fullmatch(line)
    if not fields:
        raise ValueError(f"{quoted(line)} is not a name and a size, laid out like the other lines.")
    try:
        return fields["name"].rstrip(), parse_whole(fields["size"], separator="\t")
    except ValueError as error:
        raise ValueError(f"the size {error}") from None


def _drop_grand_total(listed: dict[str, _Line]) -> None:
    """`wc -c` and `du -c` end with a line that is no file."""
    if len(listed) > 2 and next(reversed(listed)) == "total":
        *others, total = (line.size for line in listed.values())
        if total in (sum(others), others[-1]):
            del listed["total"]


def _drop_folders(listed: dict[str, _Line]) -> str:
    """Remove the lines that are folders, and return the one that holds all others, if any."""
    inside: Counter[str] = Counter()
    for name, line in listed.items():
        if name:
            inside[name.rpartition("/")[0]] += line.size
    folders = {name: listed.pop(name).size for name in inside if name in listed}
    if not folders:
        return ""
    # `du` counts a folder's contents in its size, and `find` does not.
    summed = all(size >= inside[name] for name, size in folders.items())
    own_sizes = {size - summed * inside[name] for name, size in folders.items()}
    _refuse_unclear(listed, own_sizes)
    top = min(folders, key=len)
    return top if all(name.startswith(f"{top}/") for name in listed) else ""


def _refuse_unclear(files: dict[str, _Line], folder_sizes: set[int]) -> None:
    remedy = "Use du -ab, or find DIR -type f -printf '%s %P\\n'."
    if folder_sizes == {4} and all(line.size % 4 == 0 for line in files.values()):
        raise CorpusError(f"The sizes are disk blocks, not bytes. {remedy}")
    bare = {name: line for name, line in files.items() if not PurePosixPath(name).suffix}
    if len(bare) == len(files) and any(size > 4096 and size % 4096 for size in folder_sizes):
        raise CorpusError(f"The listing has folders, but not their files. {remedy}")
    for name, line in bare.items():
        if line.size in folder_sizes & _EMPTY_FOLDER_SIZES:
            raise line_error(
                line.number,
                f"{quoted(name)} could be a file or an empty folder. "
                "List only files: find DIR -type f -printf '%s %P\\n'.",
            )
