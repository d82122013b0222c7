"""The files that an archive would publish. Nothing is written, and links become copies."""

import io
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO

from evenwire_clustering.core import publishable
from evenwire_clustering.core.names import canonical_name
from evenwire_clustering.core.progress import Progress
from evenwire_clustering.core.publishable import Reason, Selection
from evenwire_clustering.corpus.entry import sole_top_folder
from evenwire_clustering.corpus.readers.members import Kind, Member, list_members
from evenwire_clustering.corpus.readers.stream import DAMAGE
from evenwire_clustering.errors import ClusteringError, CorpusError, LimitError, quoted

MOST_BYTES = 16 << 30
MOST_RATIO = 100
ANY_RATIO_BYTES = 256 << 20
"""An archive may expand to this much, however small it is."""

_MOST_HOPS = 8
_DAMAGE = (*DAMAGE, IndexError)


def unpack(
    archive: IO[bytes], selection: Selection, root: str | None, progress: Progress
) -> Iterator[tuple[list[str], int, Iterator[bytes]]]:
    """Yield each file's paths, size and bytes. Every header is checked before the first file."""
    with _explained():
        tree = _Tree(archive, progress)
    paths = tree.select(selection, root)
    total, done, found = sum(tree.members[name].size + 1 for name in paths), 0, False
    for name in filter(paths.__contains__, tree.members):
        member = tree.members[name]
        pieces = _read(member)
        head = next(pieces, b"")
        if kept := [path for path in paths[name] if selection.admits_content(path, head)]:
            found = True
            yield kept, member.size, chain([head], pieces)
        done += member.size + 1
        progress(done / total)
    if not found:
        raise selection.nothing_left()


class _Tree:
    def __init__(self, archive: IO[bytes], progress: Progress) -> None:
        size = archive.seek(0, io.SEEK_END)
        self._most_bytes = min(MOST_BYTES, max(ANY_RATIO_BYTES, MOST_RATIO * size))
        self._from_inside = False
        self._visits = 0
        self.members: dict[str, Member] = {}
        """All but folders, in the archive's order. The last of one name wins."""
        total = 0
        for count, member in enumerate(list_members(archive, self._check_size), 1):
            publishable.check_count(count)
            self._check_size(total := total + member.size)
            self._add(member)
            progress(0.0)
        self._names = sorted(self.members)

    def select(self, selection: Selection, root: str | None) -> dict[str, list[str]]:
        """Map the names of files to the paths at which they are published."""
        targets = {name: self._resolve(name) for name in self._names}
        top = self._top(selection) if root is None else canonical_name(root)
        paths: dict[str, list[str]] = defaultdict(list)
        for path, name in self._walk(top, "", targets, ()):
            if not selection.admits(path):
                continue
            if name is None or self.members[name].kind is Kind.SPECIAL:
                selection.leave_out(path, Reason.SPECIAL if name else Reason.BROKEN)
            elif selection.admits_target(path, name.removeprefix(f"{top}/")):
                paths[name].append(path)
        self._check_size(sum(self.members[name].size * len(each) for name, each in paths.items()))
        order = publishable.Order()
        for path in sorted(chain.from_iterable(paths.values())):
            publishable.check_path(path)
            order.add(path)
        return paths

    def _add(self, member: Member) -> None:
        if max(len(member.path), len(member.target)) > publishable.MOST_PATH_BYTES:
            raise LimitError(
                f"The path or the target of {quoted(member.path)} has over "
                f"{publishable.MOST_PATH_BYTES:,} bytes."
            )
        hard_target = member.target if member.kind is Kind.HARD_LINK else ""
        if any(p.startswith("/") or ".." in p.split("/") for p in (member.path, hard_target)):
            raise _outside(member.path)
        self._from_inside |= member.path.startswith("./")
        if member.kind is not Kind.FOLDER:
            name = canonical_name(member.path)
            self.members.pop(name, None)
            self.members[name] = member

    def _top(self, selection: Selection) -> str:
        """An archive of one folder, as `tar cf site.tar site` makes, stands for that folder."""
        # macOS adds files of its own beside the folder.
        names = (name for name in self._names if not name.startswith(("__MACOSX/", "._")))
        top = None if self._from_inside else sole_top_folder(names)
        if top:
            selection.remarks.append(
                f"Paths are relative to the archive's one folder, {quoted(top)}. "
                "If your URLs include it, give `.` as the root."
            )
        return top or ""

    def _resolve(self, name: str) -> str | None:
        """Follow links as a file system would. Return None for a circle."""
        if self.members[name].kind in (Kind.FILE, Kind.SPECIAL):
            return name
        here, _, last = name.rpartition("/")
        pending, hops = [last], 0
        while pending:
            part = pending.pop()
            if part == "..":
                if not here:
                    raise _outside(name)
                here = here.rpartition("/")[0]
            elif part not in ("", "."):
                following = f"{here}/{part}" if here else part
                link = self.members.get(following)
                if link is None or link.kind in (Kind.FILE, Kind.SPECIAL):
                    here = following
                    continue
                if link.target.startswith("/"):
                    raise _outside(name)
                if (hops := hops + 1) > _MOST_HOPS:
                    return None
                here = "" if link.kind is Kind.HARD_LINK else here
                pending += reversed(link.target.split("/"))
        return here

    def _walk(
        self, folder: str, prefix: str, targets: dict[str, str | None], above: tuple[str, ...]
    ) -> Iterator[tuple[str, str | None]]:
        """Yield each path under a folder, with the member that it leads to, if any."""
        for name in self._inside(folder):
            self._visits += 1
            publishable.check_count(self._visits)
            path = prefix + (name.removeprefix(f"{folder}/") if folder else name)
            target = targets[name]
            if target is None or target in self.members:
                yield path, target
            elif (
                target in above
                or len(above) == _MOST_HOPS
                or f"/{name}".startswith(f"/{target}/".replace("//", "/"))
                or not any(self._inside(target))
            ):
                yield path, None
            else:
                yield from self._walk(target, f"{path}/", targets, (*above, folder))

    def _inside(self, folder: str) -> Iterator[str]:
        # "0" is the character after "/", so the names inside the folder lie between these two.
        first, end = (bisect_left(self._names, folder + mark) for mark in "/0")
        return (self._names[at] for at in range(first, end)) if folder else iter(self._names)

    def _check_size(self, expanded: int) -> None:
        if expanded > self._most_bytes:
            raise LimitError(
                f"The archive expands to over {self._most_bytes >> 20:,} MiB. The limit is "
                f"{MOST_RATIO} times its size, but at least {ANY_RATIO_BYTES >> 20} MiB and at "
                f"most {MOST_BYTES >> 30} GiB. Publish its folder instead."
            )


def _outside(name: str) -> CorpusError:
    return CorpusError(f"The archive's member {quoted(name)} points outside it.")


def _read(member: Member) -> Iterator[bytes]:
    with _explained():
        yield from member.read()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ClusteringError:
        raise
    except UnicodeDecodeError:
        raise CorpusError("A name in the archive is not UTF-8. Rename that file.") from None
    except _DAMAGE as error:
        raise CorpusError(f"The archive is damaged or cut short: {quoted(str(error))}.") from error
