"""One site's part of the state folder. A release there is whole and synced, or absent.

blobs/SHA256     each file's content, and each manifest
packed/KEY       what `gpace pack` made of a file
releases/TAG/    hard links to those: `manifest`, `files/PATH`, `clean/PATH` and `packed/NAME_HASH`

So a blob that has a second link belongs to a release. Any other may be left from a crash.
"""

import ctypes
import errno
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from evenwire_host.core import storage, watchdog

SITES = "sites"
_NEW, _OLD = ".new", ".old"
# To sync more than this many files one by one takes longer than to sync their file system.
_MOST_SYNCED_SINGLY = 500
_MOST_KEPT_FREE = 2 << 30


def spare_bytes(folder: Path) -> int:
    """Free bytes, less a twentieth of the file system (2 GiB at most) that the host keeps."""
    usage = shutil.disk_usage(folder)
    return usage.free - min(usage.total // 20, _MOST_KEPT_FREE)


def within(folder: Path, path: str) -> Path:
    """A release's paths are UTF-8 on disk, whatever the agent's locale."""
    return folder / os.fsdecode(path.encode())


def sites_in(state: Path) -> list["SiteFolder"]:
    return [SiteFolder(state, each.name) for each in (state / SITES).glob("*")]


class SiteFolder:
    def __init__(self, state: Path, service_id: str) -> None:
        self.service_id = service_id
        self.path = state / SITES / storage.safe_name(service_id)
        self.blobs = self.path / "blobs"
        self.packed = self.path / "packed"
        self.releases = self.path / "releases"
        self.draft = self.releases / _NEW
        """Where a release is put together."""

    def make(self) -> None:
        for folder in (self.path.parent, self.path, self.blobs, self.packed, self.releases):
            folder.mkdir(mode=0o700, exist_ok=True)

    def tags(self) -> set[str]:
        return {each.name for each in self.releases.glob("*")} - {_NEW, _OLD}

    def stored_bytes(self) -> int:
        return sum(each.stat().st_size for each in self.blobs.glob("*"))

    def check_room(self, needed: int) -> None:
        if needed and needed > spare_bytes(self.path):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self.path))

    def sweep(self, store: Path, wanted: Collection[str] = ()) -> tuple[set[str], set[str]]:
        """Remove from `blobs` or `packed` what is in no release, unless it is wanted.

        Return the wanted names that are in a release, and those that are there but in none.
        """
        for leftover in (_NEW, _OLD):
            _remove_tree(self.releases / leftover)
        linked: set[str] = set()
        loose: set[str] = set()
        with os.scandir(store) as entries:
            for entry in entries:
                in_release = entry.stat().st_nlink > 1
                if entry.name in wanted:
                    (linked if in_release else loose).add(entry.name)
                elif not in_release and entry.name.removesuffix(".part") not in wanted:
                    Path(entry).unlink()
                watchdog.progressed()
        return linked, loose

    def link(self, links: Iterable[tuple[Path, str]]) -> Iterator[None]:
        """Give each stored file a path in the draft, and yield after each."""
        made: set[Path] = set()
        copies: dict[Path, Path] = {}
        for source, path in links:
            place = within(self.draft, path)
            if place.parent not in made:
                place.parent.mkdir(parents=True, exist_ok=True)
                made.add(place.parent)
            try:
                place.hardlink_to(copies.get(source, source))
            except OSError as error:
                # A file system limits a file's links, and a site can hold more copies than that.
                if error.errno != errno.EMLINK:
                    raise
                copies[source] = Path(shutil.copy2(source, place))
            yield

    def finish(self, tag: str, fresh: Collection[Path]) -> None:
        """Sync the draft and the `fresh` files that it links to, and make it the release `tag`."""
        folders = [Path(folder) for folder, _, _ in os.walk(self.draft)]
        paths = [*fresh, *folders, self.blobs, self.packed, self.path, self.path.parent]
        if len(paths) > _MOST_SYNCED_SINGLY:
            _sync_file_system(self.path)
        else:
            for path in paths:
                storage.sync(path)
        if (self.releases / tag).exists():
            (self.releases / tag).rename(self.releases / _OLD)
        self.draft.rename(self.releases / tag)
        storage.sync(self.releases)

    def discard(self, tag: str) -> None:
        _remove_tree(self.releases / _OLD)
        (self.releases / tag).rename(self.releases / _OLD)
        storage.sync(self.releases)
        _remove_tree(self.releases / _OLD)

    def destroy(self) -> None:
        for tag in self.tags():
            self.discard(tag)
        _remove_tree(self.path)


def _remove_tree(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)


def _sync_file_system(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(folder))
    finally:
        os.close(descriptor)
