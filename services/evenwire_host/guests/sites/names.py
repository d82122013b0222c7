"""The names that a release answers to. docs/reference/gpace.md defines canonical names."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from unicodedata import normalize
from urllib.parse import quote, unquote

from evenwire_host.core import watchdog
from evenwire_host.guests.sites.manifest import File, folders_of, is_safe

INDEX_PAGES = ("index.html", "index.htm")
_SUFFIX = ".html"


@dataclass(frozen=True)
class Names:
    paths: dict[str, File]
    """Each file under its own path, and under the other spellings of that."""
    clean: dict[str, File]
    """Those of `paths` that also answer without their suffix."""

    def every(self) -> dict[str, File]:
        """Map each canonical name to the file that the server sends for it."""
        named = {path.removesuffix(_SUFFIX): file for path, file in self.clean.items()}
        for index in reversed(INDEX_PAGES):
            for path, file in self.paths.items():
                folder, _, last = path.rpartition("/")
                if last == index:
                    named[folder] = file
        return named | self.paths


def of(files: Mapping[str, File], listed: Container[str]) -> Names:
    """A page answers without its suffix only if the schedules list that name."""
    paths, folders = dict(files), folders_of(files)
    for file in files.values():
        for other in _spellings(file.path):
            above = folders_of([other])
            if other not in folders and paths.keys().isdisjoint({other, *above}):
                paths[other] = file
                folders |= above
    clean = {}
    for path, file in paths.items():
        if path.endswith(_SUFFIX) and path.removesuffix(_SUFFIX) in listed:
            clean[path] = file
        watchdog.progressed()
    return Names(paths, {path: file for path, file in clean.items() if _has_stem(path)})


def target_of(path: str) -> str:
    return "/" + quote(path, "/!$&'()*+,:;=@")


def _has_stem(path: str) -> bool:
    return path.rpartition("/")[2] != _SUFFIX


def _spellings(path: str) -> Iterator[str]:
    """A file's name may keep a URL's escapes, and a link may use either Unicode form."""
    if path.isascii() and "%" not in path:
        return
    found = [path, unquote(path, errors="surrogateescape")]
    found += [normalize(form, each) for each in found for form in ("NFC", "NFD")]
    yield from filter(is_safe, found[1:])
