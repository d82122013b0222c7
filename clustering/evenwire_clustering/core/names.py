"""Canonical names and their hashes, as docs/reference/gpace.md defines them."""

import hashlib
import re
from collections.abc import Collection, Iterable
from unicodedata import normalize
from urllib.parse import quote, unquote, unquote_to_bytes

from evenwire_clustering.errors import quoted

HASH_BYTES = 12
INDEX_PAGES = ("index.html", "index.htm")
QUERY_KEY = re.compile(r"[A-Za-z0-9._~:\[\]-]+")

_SCHEME_AND_AUTHORITY = re.compile(r"^[A-Za-z][A-Za-z0-9+.-]*://[^/?#]*")
_REDUCIBLE = re.compile(r"/\.{0,2}/")
# A file may be called `what?.html`, so only these likelier forms are taken for a query or a
# fragment.
_QUERY = re.compile(r"(?:^|/|\.\w{1,8})\?.|\?[^?=]*=|\?[^?.]+$|\.html?#(?!bytes=).")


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


def canonical_target(target: str, query_keys: Collection[str] = ()) -> str:
    """Reduce a URL or a request target, as `gpace connect` does."""
    path, _, query = _SCHEME_AND_AUTHORITY.sub("", target).partition("#")[0].partition("?")
    name = canonical_name(unquote(path, errors="surrogateescape"))
    if not query_keys:
        return name
    kept = [(key, value) for key, value in query_pairs(query) if value and key in query_keys]
    kept.sort(key=lambda pair: pair[0])
    text = "&".join(f"{quote(key, ':')}={quote(value, ':')}" for key, value in kept)
    return f"{name}?{text}" if kept else name


def query_pairs(query: str) -> list[tuple[str, bytes]]:
    """Decode a query. Keys are read as Latin-1, so that they sort as their bytes do."""
    pairs = (each.replace("+", " ").partition("=") for each in query.split("&") if each)
    return [(_decoded(key).decode("latin-1"), _decoded(value)) for key, _, value in pairs]


def _decoded(text: str) -> bytes:
    return unquote_to_bytes(text.encode(errors="surrogateescape"))


def target_of(name: str, *, has_keys: bool = False) -> str:
    """Return a request target that reduces to a name. Only with query keys can it have a query."""
    path, mark, query = name.partition("?") if has_keys else (name, "", "")
    return (
        "/" + quote(canonical_name(path), "/!$&'()*+,:;=@", errors="surrogateescape") + mark + query
    )


def has_query(path: str) -> bool:
    """Tell whether a name looks like a URL with a query or a fragment."""
    return ("?" in path or "#" in path) and bool(_QUERY.search(path))


def check_not_url(path: str, root: str | None) -> None:
    """Raise `ValueError` for a name that no request would match. A leading `./` marks a file."""
    if root is None and "://" in path and (site := _SCHEME_AND_AUTHORITY.match(path)):
        raise ValueError(
            f"{quoted(path)} is a URL, not a path. Name the site with --root {site[0][:200]}"
        )
    if has_query(path) and not path.startswith("./"):
        raise ValueError(
            f"{quoted(path)} has a query or a fragment, and requests are matched without those. "
            "List the path once, at its largest size. If a file has this very name, put ./ "
            "before it."
        )


def spellings(canonical: str) -> list[str]:
    """Return a name, and then the others that a request for the same object may reduce to.

    A listing may keep a URL's escapes, and a link may use either Unicode form.
    """
    if canonical.isascii() and "%" not in canonical:
        return [canonical]
    found = [canonical, canonical_name(unquote(canonical, errors="surrogateescape"))]
    found += [normalize(form, each) for each in found for form in ("NFC", "NFD")]
    return list(dict.fromkeys(found))


def range_name(name: str, first: int, last: int) -> str:
    """Name a video segment that is a range of a file's bytes."""
    return f"{name}#bytes={first}-{last}"


def name_hash(canonical: str) -> bytes:
    """Hash a canonical name."""
    return hashlib.sha256(canonical.encode(errors="surrogateescape")).digest()[:HASH_BYTES]


def aliases(names: Iterable[str]) -> dict[str, int]:
    """Map the other names of objects to their positions among canonical `names`.

    Those are each folder that has an index page, and then other spellings. An object that has an
    alias's own name outranks it; the caller checks for that.
    """
    folders: dict[str, int] = {}
    respelled: dict[str, int] = {}
    for position, name in enumerate(names):
        for other in spellings(name)[1:]:
            respelled.setdefault(other, position)
        if not name.endswith(INDEX_PAGES):
            continue
        folder, _, page = name.rpartition("/")
        if page == "index.html" or (page == "index.htm" and folder not in folders):
            folders[folder] = position
    for folder, position in folders.items():
        for other in spellings(folder)[1:]:
            respelled.setdefault(other, position)
    return respelled | folders
