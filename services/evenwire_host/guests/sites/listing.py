"""What a release needs of its schedule database, whose layout docs/reference/hypace.md gives."""

import hashlib
import struct
from bisect import bisect_left
from pathlib import Path

from evenwire_host.guests.sites.manifest import ReleaseError

_HEADER = struct.Struct("<16x3I4x")
_SITE = struct.Struct("<16xI")
"""The concurrency, and the site's header, which ends with the number of recipes."""
_SCHEDULE_BYTES, _RUN_BYTES, _NAME_BYTES, _NUMBER_BYTES = 24, 16, 16, 4
_HASH_BYTES, _CHECKSUM_BYTES = 12, 32


def name_hash(name: str) -> bytes:
    return hashlib.sha256(name.encode()).digest()[:_HASH_BYTES]


class Listing:
    """Holds the canonical names that have a schedule of their own."""

    def __init__(self, database: Path) -> None:
        self._data = database.read_bytes()
        try:
            schedules, runs, self._count = _HEADER.unpack_from(self._data)
            self._names_at = _HEADER.size + schedules * _SCHEDULE_BYTES + runs * _RUN_BYTES
            site_at = self._names_at + self._count * _NAME_BYTES
            self.has_pages = site_at + _SITE.size + _CHECKSUM_BYTES <= len(self._data)
            recipe = self._site_recipe(site_at) if self.has_pages else ""
        except (struct.error, UnicodeDecodeError):
            raise ReleaseError("The host cannot read the release's schedule database.") from None
        lines = (line.partition(" ") for line in recipe.split("\n"))
        self.allowed_origins = [origin for word, _, origin in lines if word == "allow"]

    def __contains__(self, name: object) -> bool:
        wanted = name_hash(str(name))
        at = bisect_left(range(self._count), wanted, key=self._hash_at)
        return at < self._count and self._hash_at(at) == wanted

    def _hash_at(self, position: int) -> bytes:
        at = self._names_at + position * _NAME_BYTES
        return self._data[at : at + _HASH_BYTES]

    def _site_recipe(self, site_at: int) -> str:
        (recipes,) = _SITE.unpack_from(self._data, site_at)
        ends_at = site_at + _SITE.size + self._count * _NUMBER_BYTES
        start, end = struct.unpack_from("<2I", self._data, ends_at)
        texts_at = ends_at + (recipes + 2) * _NUMBER_BYTES
        return self._data[texts_at + start : texts_at + end].decode("ascii")
