"""From a tree's manifests to titles."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from xml.parsers.expat import ExpatError

from evenwire_clustering.corpus.entry import Entry, Part, Reading
from evenwire_clustering.corpus.readers.dash import read_dash
from evenwire_clustering.corpus.readers.hls import read_hls
from evenwire_clustering.corpus.readers.tree import Manifest, Piece, Stream, Tree, is_manifest
from evenwire_clustering.corpus.titles import name_at_step
from evenwire_clustering.errors import ClusteringError, CorpusError, LimitError, quoted

# Neither parser validates its input, so a malformed manifest can raise any of these.
_PARSER_FAILURES = (
    ArithmeticError,
    AttributeError,
    ExpatError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)


def tree_entries(tree: Tree, reading: Reading) -> Iterator[Entry]:
    """Yield the parts of each title, and every other file as a document.

    A file that is requested only by byte range is replaced by its ranges.
    """
    reading.tree = tree
    names = sorted(filter(is_manifest, tree.sizes)) if reading.manifests else []
    titles = _titles(tree, _read_all(tree, names, reading))
    segments = _segments(titles)
    owners = Counter(piece for manifest in titles.values() for piece in set(manifest.extras))
    extras = {
        # An extra that several titles share, such as a key, is a document.
        piece: Part(title) if owners[piece] == 1 else None
        for title, manifest in titles.items()
        for piece in manifest.extras
    }
    parts = extras | segments
    for piece, part in parts.items():
        yield Entry(piece.name, piece.size, part=part)
    used = {piece.file for piece in parts}
    yield from (Entry(name, size) for name, size in tree.sizes.items() if name not in used)


def _read_all(tree: Tree, names: list[str], reading: Reading) -> dict[str, Manifest]:
    manifests = {}
    noted = defaultdict(list)
    for name in names:
        manifests[name] = _read(tree, name)
        for note in tree.take_notes():
            noted[note].append(name)
    for note, (first, *others) in noted.items():
        more = f" and {len(others):,} more" if others else ""
        reading.notes.append(f"With the manifest {quoted(first)}{more}, {note}.")
    return manifests


def _read(tree: Tree, name: str) -> Manifest:
    try:
        return (read_dash if name.lower().endswith(".mpd") else read_hls)(tree, name)
    except LimitError:
        raise
    except _PARSER_FAILURES as error:
        known = isinstance(error, ClusteringError)
        cause = str(error) if known else f"it is malformed ({quoted(str(error))})"
        raise CorpusError(
            f"Cannot use the manifest {quoted(name)}: {cause}. "
            "To treat every file as a document, pass --no-manifests."
        ) from error


def _titles(tree: Tree, manifests: dict[str, Manifest]) -> dict[str, Manifest]:
    """Join the manifests of one title, so that it is never counted twice towards `min_size`."""
    children = {piece.name for manifest in manifests.values() for piece in manifest.extras}
    tops = {name: manifest for name, manifest in manifests.items() if name not in children}
    titles: dict[str, Manifest] = {}
    for name, first in _first_of_kin(tops).items():
        title = titles.setdefault(first, Manifest([], []))
        title.extras.extend([Piece(name, tree.sizes[name], name), *tops[name].extras])
        title.streams[:] = _once_each([*title.streams, *tops[name].streams])
    return {name: title for name, title in titles.items() if title.streams}


def _once_each(streams: list[Stream]) -> list[Stream]:
    """A rendition that two manifests offer takes its step from the one with more above it."""
    by_step = sorted(streams, key=lambda stream: stream.step)
    return list({stream.segments: stream for stream in by_step}.values())


def _first_of_kin(manifests: dict[str, Manifest]) -> dict[str, str]:
    """Map each manifest to the first that it shares a rendition, or all but its suffix, with."""
    parents = {name: name for name in manifests}

    def first(name: str) -> str:
        while parents[name] != name:
            name = parents[name]
        return name

    seen: dict[Hashable, str] = {}
    for name, manifest in manifests.items():
        for key in (name.rpartition(".")[0], *(stream.segments for stream in manifest.streams)):
            earlier, later = sorted((first(seen.setdefault(key, name)), first(name)))
            parents[later] = earlier
    return {name: first(name) for name in manifests}


def _segments(titles: dict[str, Manifest]) -> dict[Piece, Part]:
    parts: dict[Piece, Part] = {}
    for title, manifest in titles.items():
        for stream in manifest.streams:
            rendition = name_at_step(stream.step, stream.segments[0].name)
            for index, piece in enumerate(stream.segments):
                if piece in parts:
                    raise CorpusError(
                        f"The segment {quoted(piece.name)} has a place in {quoted(title)} and "
                        f"another in {quoted(parts[piece].title)}, but a name gets one schedule. "
                        "Give each place its own copy."
                    )
                duration_us = stream.durations_us[index]
                parts[piece] = Part(title, rendition, index, duration_us, stream.track)
    return parts
