"""Listings that give each file's type and mode: `ls -lR`, `find -ls`, `tar -tv` and rsync's."""

import codecs
import re
from collections.abc import Iterable, Iterator

from evenwire_clustering.core.names import canonical_name
from evenwire_clustering.corpus.readers.layouts import LONG, REMEDY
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
from evenwire_clustering.errors import CorpusError, quoted

_ESCAPE = re.compile(rb"\\(?:[0-3][0-7]{2}|[abfnrtv]|(.))", re.DOTALL)
_QUOTED = re.compile(r"(['\"]).*\1|.*\\.*", re.DOTALL)


def read_long(lines: Iterable[str]) -> tuple[Listed, str]:
    """Return the files, and the listed folder that holds them all, if there is one."""
    files, folders, headings = Listed(), Listed(), set[str]()
    folder_sizes = set()
    for number, heading, fields in _entries(lines, headings):
        kind, name = fields["mode"][0], _name(number, fields)
        if kind in "lh":
            raise line_error(number, f"{quoted(name)} is a link, of unknown size. {REMEDY}")
        if kind == "-":
            files.add(number, f"{heading}/{name}", parse_size(number, fields["size"], ","))
        elif kind == "d" and name != ".." and not (heading and name == "."):
            folders.add(number, f"{heading}/{name}", 0)
            folder_sizes.add(fields["size"])
    if folder_sizes == {str(BLOCK_KIB)}:
        raise CorpusError(f"The {NOT_BYTES}")
    _refuse_unopened(files, folders, headings)
    top = min([*headings, *folders], key=len, default="")
    return files, top if files.all_under(top) else ""


def _entries(lines: Iterable[str], headings: set[str]) -> Iterator[tuple[int, str, re.Match[str]]]:
    """Yield each entry with its line and the folder that `ls` heads it with."""
    heading, leading = "", True
    for number, line in enumerate(lines, 1):
        if fields := LONG.entry.fullmatch(line):
            leading = False
            yield number, heading, fields
        elif line.rstrip().endswith(":"):
            heading = _unquoted(number, line.rstrip()[:-1])
            headings.add(canonical_name(heading))
        elif not is_decoration(number, line, LONG, leading=leading):
            raise unlike_the_others(number, line)


def _name(number: int, fields: re.Match[str]) -> str:
    name = fields["name"].rstrip()
    from_find, from_tar = len(fields["numbers"].split()) == 2, "/" in fields["owner"]
    if from_find or from_tar:
        return _ESCAPE.sub(_unescaped, name.encode()).decode(errors="surrogateescape")
    return _unquoted(number, name, marked=name.endswith("*") and "x" in fields["mode"])


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return escape[1] or codecs.decode(escape[0], "unicode_escape").encode("latin-1")


def _unquoted(number: int, name: str, *, marked: bool = False) -> str:
    """Refuse a name that `ls` may have changed, as it does on a terminal or with -F."""
    check_unmasked(number, name)
    if marked or _QUOTED.fullmatch(name):
        raise line_error(number, f"the name {quoted(name)} may be quoted or marked. {REMEDY}")
    return name


def _refuse_unopened(files: Listed, folders: Listed, headings: set[str]) -> None:
    """`ls -R` heads every folder. Other programs print paths, and some folders may be empty."""
    inner = [name for name in folders if name]
    parents = {name.rpartition("/")[0] for name in (*files, *folders)}
    if headings or parents.isdisjoint(inner):
        for name in inner:
            if name not in headings:
                cause = f"the folder {quoted(name)} is named, but its files are not listed."
                raise line_error(folders[name].number, f"{cause} {REMEDY}")
