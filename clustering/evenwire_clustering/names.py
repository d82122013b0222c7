"""Canonical names and their hashes, as docs/reference/gpace.md defines them."""

import hashlib
import re
from collections.abc import Iterable
from urllib.parse import unquote

HASH_BYTES = 12
INDEX_PAGES = ("index.html", "index.htm")

_SCHEME_AND_AUTHORITY = re.compile(r"^[A-Za-z][A-Za-z0-9+.-]*://[^/?#]*")
_REDUCIBLE = re.compile(r"/\.{0,2}/")


def canonical_name(path: str) -> str:
    """Reduce a corpus name, which is a path and not a URL."""
    if not _REDUCIBLE.search(f"/{path}/"):
        return path
    parts: list[str] = []
    for part in path.split("/"):
        if part == "..":
            del parts[-1:]
        elif part not in ("", "."):
            parts.append(part)
    return "/".join(parts)


def canonical_target(target: str) -> str:
    """Reduce a URL or a request target, as `gpace connect` does."""
    path = _SCHEME_AND_AUTHORITY.sub("", target).partition("#")[0].partition("?")[0]
    return canonical_name(unquote(path, errors="surrogateescape"))


def range_name(name: str, first: int, last: int) -> str:
    """Name a video segment that is a range of a file's bytes."""
    return f"{name}#bytes={first}-{last}"


def name_hash(canonical: str) -> bytes:
    """Hash a canonical name."""
    return hashlib.sha256(canonical.encode(errors="surrogateescape")).digest()[:HASH_BYTES]


def directory_aliases(names: Iterable[str]) -> dict[str, int]:
    """Map each folder that has an index page to that page's position among canonical `names`.

    An object that has the folder's own name outranks the alias; the caller checks for that.
    """
    aliases: dict[str, int] = {}
    for position, name in enumerate(names):
        if not name.endswith(INDEX_PAGES):
            continue
        folder, _, page = name.rpartition("/")
        if page == "index.html" or (page == "index.htm" and folder not in aliases):
            aliases[folder] = position
    return aliases
