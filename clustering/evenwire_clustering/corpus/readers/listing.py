"""What programs such as `find`, `du` and `aws s3 ls` print: a file a line."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from statistics import median

from evenwire_clustering.core.names import check_not_url
from evenwire_clustering.corpus.entry import Entry, Reading, under_root
from evenwire_clustering.corpus.readers.layouts import LONG, PLAIN, REMEDY, ZIP, Layout
from evenwire_clustering.corpus.readers.lines import line_error
from evenwire_clustering.corpus.readers.listed import (
    BLOCK_KIB,
    NOT_BYTES,
    Listed,
    check_unmasked,
    is_decoration,
    parse_size,
    unlike_the_others,
)
from evenwire_clustering.corpus.readers.long_listing import read_long
from evenwire_clustering.errors import CorpusError, quoted

# What an empty folder measures, in `du` and `find`, on the usual file systems.
_EMPTY_FOLDER_SIZES = {0, 4096}
_BLOCK_BYTES = 4096
_FEW_BYTES = 100
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+Z?)?")
# Text that starts like a path and ends in a suffix is taken as one name, with no other column.
_WHOLE_PATH = re.compile(r"\.{0,2}/.*\.[a-zA-Z]\w{0,7}", re.DOTALL)
_CLOSING_MARKS = tuple("'\"\u2019\u201d:=)]>")
_HEAD_IT = "make a CSV headed name,size"


def read_listing(lines: Iterable[str], layout: Layout, reading: Reading) -> Iterator[Entry]:
    """Yield the files of a listing. If it lists its own top folder, names are relative to that."""
    if layout is LONG:
        listed, root = read_long(lines)
    else:
        listed, root = _parse(lines, layout, reading), ""
        if not layout.marks_folders:
            _drop_grand_total(listed)
            root = _drop_folders(listed)
    entries = (Entry(name, line.size) for name, line in listed.items())
    return under_root(entries, root if reading.root is None else reading.root)


def _parse(lines: Iterable[str], layout: Layout, reading: Reading) -> Listed:
    listed, plain = Listed(), layout in PLAIN
    # A separator that every name holds suggests that the listing has another column.
    in_every_name, example = set(" ,;|") if plain else set(), ""
    all_marked = plain
    for number, line in enumerate(lines, 1):
        fields = layout.entry.fullmatch(line)
        if not fields:
            if is_decoration(number, line, layout, leading=not listed):
                continue
            raise unlike_the_others(number, line)
        path, size = fields["name"].rstrip(), parse_size(number, fields["size"])
        if plain:
            _check_path(number, path, reading)
            in_every_name = {each for each in in_every_name if _may_part(each, path, reading)}
            all_marked = all_marked and path.endswith(_CLOSING_MARKS)
            example = example or line
        elif layout is ZIP:
            check_unmasked(number, path)
        if not (layout.marks_folders and path[-1:] in ("/", "")):
            listed.add(number, path, size)
    if all_marked and listed:
        raise CorpusError(
            f"Lines such as {quoted(example)} have quotes or punctuation around every name. "
            f"{REMEDY} If the files really have such names, {_HEAD_IT}."
        )
    if in_every_name and listed and not _has_own_top(listed):
        raise CorpusError(
            f"Every name holds {min(in_every_name)!r}, so lines such as {quoted(example)} may "
            f"have another column. If the names are right, put ./ before each, or {_HEAD_IT}. "
            "Otherwise use du -ablL DIR."
        )
    if plain and listed and all(map(_DATE.fullmatch, listed)):
        raise CorpusError(f"Lines such as {quoted(example)} have a date, but no name. {REMEDY}")
    return listed


def _check_path(number: int, path: str, reading: Reading) -> None:
    if "\t" in path:
        raise line_error(number, f"{quoted(path)} holds another column besides the name. {REMEDY}")
    try:
        check_not_url(path, reading.root)
    except ValueError as error:
        raise line_error(number, str(error)) from None


def _may_part(separator: str, path: str, reading: Reading) -> bool:
    """Tell whether a separator could be parting a name from another column."""
    return separator in path.removeprefix(reading.root or "") and not _WHOLE_PATH.fullmatch(path)


def _has_own_top(listed: Listed) -> bool:
    """Tell whether one line is the folder of all others, whose name they only repeat."""
    top = min(listed, key=len)
    return len(listed) > 1 and all(name == top or name.startswith(f"{top}/") for name in listed)


def _drop_grand_total(listed: Listed) -> None:
    """`wc -c` and `du -c` end with a line that is no file."""
    if len(listed) > 2 and next(reversed(listed)) == "total":
        *others, total = (line.size for line in listed.values())
        if total in (sum(others), others[-1]):
            del listed["total"]


def _drop_folders(listed: Listed) -> str:
    """Remove the lines that are folders, and return the one that holds all others, if any."""
    inside: Counter[str] = Counter()
    children: Counter[str] = Counter()
    for name, line in listed.items():
        if name:
            parent = name.rpartition("/")[0]
            inside[parent] += line.size
            children[parent] += 1
    folders = {name: listed.pop(name).size for name in inside if name in listed}
    excess = {name: size - inside[name] for name, size in folders.items()}
    # Each child is rounded up by itself, so in a larger unit the sums are a little off.
    rounded = all(-children[name] < more <= BLOCK_KIB for name, more in excess.items())
    sizes = [line.size for line in listed.values()]
    if (rounded and any(excess.values())) or _are_blocks(sizes, excess.values()):
        raise CorpusError(f"The {NOT_BYTES}")
    if not folders:
        return ""
    # `du` counts a folder's contents in its size, and `find` does not.
    summed = min(excess.values()) >= 0
    _refuse_unclear(listed, set((excess if summed else folders).values()))
    top = min(folders, key=len)
    return top if listed.all_under(top) else ""


def _are_blocks(sizes: list[int], folder_sizes: Iterable[int]) -> bool:
    """Tell whether files' sizes are whole disk blocks, counted in kilobytes, sectors or bytes."""
    used = [size for size in sizes if size]
    if not used or any(size % BLOCK_KIB for size in used):
        return False
    in_bytes = min(used) == _BLOCK_BYTES and not any(size % _BLOCK_BYTES for size in used)
    too_small = min(used) <= 2 * BLOCK_KIB or median(used) < _FEW_BYTES
    return BLOCK_KIB in folder_sizes or (len(used) >= 3 and (in_bytes or too_small))


def _refuse_unclear(files: Listed, folder_sizes: set[int]) -> None:
    bare = {name: line for name, line in files.items() if not PurePosixPath(name).suffix}
    in_blocks = not any(line.size % BLOCK_KIB for line in files.values())
    hide_files = any(
        size % _BLOCK_BYTES and (size > _BLOCK_BYTES or in_blocks) for size in folder_sizes
    )
    if len(bare) == len(files) and hide_files:
        raise CorpusError(f"The listing has folders, but not their files. {REMEDY}")
    for name, line in bare.items():
        if line.size in folder_sizes & _EMPTY_FOLDER_SIZES:
            raise line_error(
                line.number,
                f"{quoted(name)} could be a file or an empty folder. "
                "List only files: find DIR -type f -printf '%s %P\\n'.",
            )
