"""What `publish` takes from a folder or an archive, and each file's hash."""

import hashlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from evenwire import display
from evenwire.client.uploads import LocalFile, hash_file
from evenwire.commands import uploading
from evenwire.errors import UsageError
from evenwire_clustering.core import publishable
from evenwire_clustering.core.publishable import Reason, Selection
from evenwire_clustering.errors import quoted

# Packaged manuals link to the scripts and fonts that they share here, and none of it is private.
# It may be anywhere in a path, because packages are also unpacked outside the system's root.
_PACKAGED = "/usr/share/"
# Below this size, handing a file to a thread costs more than hashing it.
_THREADED_BYTES = 1 << 20


class _Found(NamedTuple):
    name: str
    path: str
    size: int


def from_folder(root: Path, selection: Selection, follow_links: bool) -> dict[str, LocalFile]:
    found: list[_Found] = []
    for file in _Walk(root.resolve(), selection, follow_links).files():
        publishable.check_path(file.name)
        found.append(file)
        publishable.check_count(len(found))
    files: dict[str, LocalFile] = {}
    done, total = 0, sum(file.size for file in found)
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        with uploading.progress("Reading") as advance:
            large = {f.name: pool.submit(_read_large, f) for f in found if f.size > _THREADED_BYTES}
            for file in found:
                head, local = large.pop(file.name).result() if file.name in large else _read(file)
                if selection.admits_content(file.name, head):
                    files[file.name] = local
                advance(done := done + file.size, total)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    if not files:
        raise selection.nothing_left()
    return files


def from_archive(
    path: Path, root: str | None, selection: Selection, scratch: Path
) -> dict[str, LocalFile]:
    """Unpack here, so that only what changed is uploaded. Files are named by number."""
    from evenwire_clustering.corpus.readers.unpacking import unpack

    files: dict[str, LocalFile] = {}
    with path.open("rb") as archive, display.progress("Unpacking") as advance:
        for number, (names, size, pieces) in enumerate(unpack(archive, selection, root, advance)):
            copy, digest = scratch / str(number), hashlib.sha256()
            with copy.open("wb") as file:
                for piece in pieces:
                    digest.update(piece)
                    file.write(piece)
            files |= dict.fromkeys(names, LocalFile(copy, digest.hexdigest(), size))
    return files


def _read(file: _Found) -> tuple[bytes, LocalFile]:
    path = Path(file.path)
    with path.open("rb", buffering=0) as source:
        data = source.read()
    return data, LocalFile(path, hashlib.sha256(data).hexdigest(), len(data))


def _read_large(file: _Found) -> tuple[bytes, LocalFile]:
    path = Path(file.path)
    with path.open("rb") as source:
        return source.read(publishable.HEAD_BYTES), hash_file(path)


class _Walk:
    def __init__(self, root: Path, selection: Selection, follow_links: bool) -> None:
        self._root, self._selection, self._follow_links = root, selection, follow_links
        self._folders = 0

    def files(self) -> Iterator[_Found]:
        pending: list[tuple[Path, str, tuple[Path, ...]]] = [(self._root, "", ())]
        while pending:
            folder, prefix, above = pending.pop()
            # Links between folders can multiply them without there being a single file.
            self._folders += 1
            publishable.check_count(self._folders)
            with os.scandir(folder) as entries:
                children = sorted(entries, key=lambda entry: entry.name)
            for child in children:
                name, path = prefix + child.name, child.path
                if not self._selection.admits_last(name):
                    continue
                if child.is_symlink():
                    if (target := self._follow(name, Path(path), (*above, folder))) is None:
                        continue
                    path = str(target)
                if child.is_dir():
                    pending.append((Path(path), f"{name}/", (*above, folder)))
                elif child.is_file():
                    yield _Found(name, path, child.stat().st_size)
                else:
                    self._selection.leave_out(name, Reason.SPECIAL)

    def _follow(self, name: str, link: Path, above: tuple[Path, ...]) -> Path | None:
        try:
            target = link.resolve(strict=True)
        except (OSError, RuntimeError):
            target = None
        if target is None or target in above:
            self._selection.leave_out(name, Reason.BROKEN)
            return None
        if target.is_relative_to(self._root):
            inside = target.relative_to(self._root).as_posix()
            return target if self._selection.admits_target(name, inside) else None
        if self._follow_links or _PACKAGED in str(target):
            self._selection.followed.add(name)
            return target
        raise UsageError(
            f"{quoted(name)} is a link to {quoted(str(target))}, outside the folder. Leave it out "
            "with --exclude, or publish what such links lead to with --follow-links."
        )
