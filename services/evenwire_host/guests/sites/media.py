"""Media types. A file that the schedules count as packed must be packed, so these agree with
`evenwire_clustering.corpus.sites.answers`, which the host's package does not hold."""

import mimetypes
import posixpath
import re

UNKNOWN = "application/octet-stream"
HTML = ("text/html", "application/xhtml+xml")
CSS = "text/css"

_PACKABLE = re.compile(r"^text/|(script|json|xml|wasm|ttf|otf|sfnt|fontobject|icon|bmp)$")
# Python's own table is the same on every machine, unlike the system's.
TYPES = mimetypes.MimeTypes().types_map[True] | {
    ".apng": "image/apng",
    ".atom": "application/atom+xml",
    ".avif": "image/avif",
    ".bz2": "application/x-bzip2",
    ".eot": "application/vnd.ms-fontobject",
    ".epub": "application/epub+zip",
    ".flac": "audio/flac",
    ".gz": "application/gzip",
    ".ics": "text/calendar",
    ".js": "text/javascript",
    ".jxl": "image/jxl",
    ".m4a": "audio/mp4",
    ".m4s": "video/mp4",
    ".m4v": "video/mp4",
    ".map": "application/json",
    ".md": "text/markdown",
    ".mjs": "text/javascript",
    ".mpd": "application/dash+xml",
    ".oga": "audio/ogg",
    ".ogg": "audio/ogg",
    ".ogv": "video/ogg",
    ".otf": "font/otf",
    ".rss": "application/rss+xml",
    ".rst": "text/x-rst",
    ".shtml": "text/html",
    ".ts": "video/mp2t",
    ".ttf": "font/ttf",
    ".webp": "image/webp",
    ".woff": "font/woff",
    ".woff2": "font/woff2",
    ".xhtml": "application/xhtml+xml",
    ".xz": "application/x-xz",
}


def type_of(path: str) -> str:
    return TYPES.get(posixpath.splitext(path)[1].lower(), UNKNOWN)


def is_packable(media_type: str) -> bool:
    return bool(_PACKABLE.search(media_type))
