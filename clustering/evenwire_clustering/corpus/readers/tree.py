"""Files whose content is at hand, so that manifests can say which of them are videos."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from urllib.parse import quote, urljoin, urlsplit

from evenwire_clustering.core import limits
from evenwire_clustering.core.names import canonical_target, range_name
from evenwire_clustering.corpus.entry import Track
from evenwire_clustering.errors import CorpusError, LimitError, quoted

LICENCES = "a player fetches a key or a licence that is not among the files, so it is not padded"

_REREADS = 16


@dataclass(frozen=True, slots=True)
class Piece:
    """A file, or a range of its bytes, as a player requests it."""

    name: str
    size: int
    file: str


@dataclass(frozen=True)
class Stream:
    """A rendition, as a manifest describes it."""

    track: Track
    segments: tuple[Piece, ...]
    durations_us: tuple[int, ...]
    step: int
    """How many renditions below its track's best it is."""


@dataclass(frozen=True)
class Manifest:
    streams: list[Stream]
    extras: list[Piece]
    """Whatever else a player fetches: playlists, init segments, indexes, keys and subtitles."""

    def add(self, track: Track, step: int, timed: Sequence[tuple[Piece, float]]) -> None:
        """Add a rendition, given each segment's seconds. Subtitles in one file are an extra."""
        pieces = tuple(piece for piece, _ in timed)
        if track == Track.TEXT and len(pieces) == 1:
            self.extras.extend(pieces)
        elif pieces:
            durations_us = tuple(_duration_us(seconds) for _, seconds in timed)
            self.streams.append(Stream(track, pieces, durations_us, step))


class Tree:
    """`read` returns a file's bytes, given its name, an offset and a length.

    Small manifests can refer to the same large ones many times over, so their work is metered.
    """

    def __init__(
        self, sizes: dict[str, int], read: Callable[[str, int, int], bytes], *, whole: bool = True
    ) -> None:
        self.sizes = sizes
        self.whole = whole
        """Whether every file can be read, and not only text."""
        self.read = read
        manifest_bytes = sum(size for name, size in sizes.items() if is_manifest(name))
        self._bytes_left = _REREADS * manifest_bytes + limits.MAX_MANIFEST_BYTES
        self._pieces_left = 2 * limits.MAX_OBJECTS
        self._notes: set[str] = set()

    def note(self, text: str) -> None:
        """Record something that a manifest makes a player do, and that no schedule can hide."""
        self._notes.add(text)

    def take_notes(self) -> list[str]:
        notes, self._notes = self._notes, set()
        return sorted(notes)

    def manifest_bytes(self, name: str) -> bytes:
        check_manifest_size(name, self.sizes[name])
        self._bytes_left -= self.sizes[name]
        if self._bytes_left < 0:
            raise LimitError(f"Manifests refer to playlists such as {quoted(name)} too many times.")
        return self.read(name, 0, self.sizes[name])

    def has(self, url: str) -> bool:
        return not _is_absolute(url) and canonical_target(url) in self.sizes

    def piece(self, url: str, span: tuple[int, int] | None = None) -> Piece:
        """Measure what a URL names, or the `span` from its first to its last byte."""
        self._pieces_left -= 1
        if self._pieces_left < 0:
            raise LimitError(f"Manifests list over {2 * limits.MAX_OBJECTS:,} segments.")
        if _is_absolute(url):
            raise CorpusError(
                f"it refers to the absolute URL {quoted(url)}, which a player would fetch outside "
                "the tunnel. Make its URLs and BaseURLs relative"
            )
        file = canonical_target(url)
        if file not in self.sizes:
            raise CorpusError(f"it refers to {quoted(file)}, which is not among the files")
        if span is None:
            return Piece(file, self.sizes[file], file)
        first, last = span
        if not 0 <= first <= last < self.sizes[file]:
            raise CorpusError(f"it refers to bytes {first}-{last}, outside {quoted(file)}")
        return Piece(range_name(file, first, last), last - first + 1, file)


def unread(feature: str, meaning: str) -> CorpusError:
    return CorpusError(f"it uses {feature} ({meaning}), which is not read. Package it without that")


def _is_absolute(url: str) -> bool:
    return any(urlsplit(url)[:2])


def is_manifest(name: str) -> bool:
    return name[-5:].lower().endswith((".mpd", ".m3u8"))


def check_manifest_size(name: str, size: int) -> None:
    if size > limits.MAX_MANIFEST_BYTES:
        raise LimitError(f"The manifest {quoted(name)} is over 16 MiB.")


def check_segment_count(count: int) -> None:
    if count > limits.MAX_SEGMENTS:
        raise CorpusError(f"a rendition has over {limits.MAX_SEGMENTS:,} segments")


def _duration_us(seconds: float) -> int:
    if not 0 <= seconds <= limits.MAX_SEGMENT_SECONDS:
        raise CorpusError(f"a segment lasts {seconds:g} s, outside 0 to 3,600")
    return max(1, round(seconds * 1e6))


def url_of(name: str, reference: str = "") -> str:
    """Return the URL of a file, or of a reference in it."""
    return urljoin("/" + quote(name), reference.strip())
