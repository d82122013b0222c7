"""What a site gives for a request target, and what that weighs."""

import gzip
import hashlib
import mimetypes
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import brotli

from evenwire_clustering.core import limits
from evenwire_clustering.corpus.site_builder import Sizes
from evenwire_clustering.corpus.sites.css import Sheet, parse_sheet, words_of
from evenwire_clustering.corpus.sites.html import Outline, html_references

# The guest leaves out the body of a resource's 404. This is room for a server's plain 403 instead.
_ERROR_BYTES = 128
_HTML = ("text/html", "application/xhtml+xml")
_PACKABLE = re.compile(r"^text/|(script|json|xml|wasm|ttf|otf|sfnt|fontobject|icon|bmp)$")
_PLAYED = re.compile(r"^(audio|video)/|mpegurl$|dash\+xml$")
# Python's own table is the same on every machine, unlike the system's.
_TYPES = mimetypes.MimeTypes().types_map[True] | {
    ".eot": "application/vnd.ms-fontobject",
    ".m4s": "video/mp4",
    ".map": "application/json",
    ".md": "text/markdown",
    ".mpd": "application/dash+xml",
    ".otf": "font/otf",
    ".shtml": "text/html",
    ".ttf": "font/ttf",
    ".webp": "image/webp",
    ".xhtml": "application/xhtml+xml",
}


@dataclass(frozen=True)
class Answer:
    status: int
    media_type: str = ""
    size: int = 0
    read: Callable[[], bytes] = bytes
    """Returns the body. It is called only if that is needed, and within the limit for a body."""
    location: str = ""
    """Where a redirect leads."""
    private: bool = False
    """Whether its head says that it may differ between readers."""
    robots: str = ""
    """The field `X-Robots-Tag`."""

    @cached_property
    def body(self) -> bytes:
        return self.read() if self.size <= limits.MAX_BODY_BYTES else b""

    @property
    def ok(self) -> bool:
        return self.status == 200

    @property
    def is_html(self) -> bool:
        return self.media_type in _HTML and self.size <= limits.MAX_BODY_BYTES

    @property
    def is_sheet(self) -> bool:
        return self.ok and self.media_type == "text/css"

    @property
    def is_script(self) -> bool:
        return self.ok and self.media_type.endswith("script")

    @property
    def is_played(self) -> bool:
        """Sound and video are fetched as they play, and never in a bundle."""
        return bool(_PLAYED.search(self.media_type))

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(b"%d %d " % (self.status, self.size) + self.body).digest()

    def measure(self) -> Sizes:
        """Pack it as the guest does, and as a server with gzip would."""
        if not is_packable(self.media_type) or not self.body:
            return Sizes(self.size, self.size, self.size)
        packed = len(brotli.compress(self.body, quality=5, lgwin=22))
        gzipped = len(gzip.compress(self.body, 6))
        room = _ERROR_BYTES if self.status == 404 else self.size
        return Sizes(self.size, min(packed, self.size, room), min(gzipped, self.size))

    def outline(self, target: str) -> Outline:
        return html_references(self.body, target)

    def sheet(self) -> Sheet:
        return parse_sheet(self.body)

    def words(self) -> frozenset[str]:
        return frozenset(words_of(self.body.decode(errors="replace")))


Fetch: TypeAlias = Callable[[str], Answer]
"""Answers a GET for a target, without following redirects."""

MISSING = Answer(404, size=_ERROR_BYTES)


def media_type(name: str) -> str:
    return _TYPES.get(posixpath.splitext(name)[1].lower(), "application/octet-stream")


def is_packable(media_type: str) -> bool:
    return bool(_PACKABLE.search(media_type))
