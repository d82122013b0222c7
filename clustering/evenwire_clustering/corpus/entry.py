"""What every reader is given, and what it yields."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from evenwire_clustering.core.names import canonical_name

if TYPE_CHECKING:
    from evenwire_clustering.corpus.readers.tree import Tree
    from evenwire_clustering.corpus.site_builder import SiteBuilder
    from evenwire_clustering.corpus.sites.memory import Memory


class Track(StrEnum):
    """What a rendition carries. Video with sound in the same segments is `VIDEO`."""

    VIDEO = "video"
    AUDIO = "audio"
    TEXT = "text"


class Part(NamedTuple):
    """An object's place in a title: a segment of a rendition, or else an extra."""

    title: str
    rendition: str | None = None
    segment: int = 0
    duration_us: int = 0
    track: Track = Track.VIDEO
    listed: bool = False
    """Whether the corpus named only the rendition, so that the segment's name was made up."""


class Entry(NamedTuple):
    """One object."""

    name: str
    size: int
    weight: float | None = None
    part: Part | None = None


@dataclass
class Reading:
    """The choices for one reading of a corpus, and what its reader wants the user to know."""

    root: str | None = None
    """The folder that names are relative to. Objects outside it are left out."""
    manifests: bool = True
    """Whether to read DASH and HLS manifests, where their content is at hand."""
    pages: bool = False
    """Whether to read pages and what they load, where their content is at hand."""
    notes: list[str] = field(default_factory=list)
    tree: "Tree | None" = None
    """The files' content, if the reader had it."""
    site: "SiteBuilder | None" = None
    """The site, if the reader found it described."""
    memory: "Memory | None" = None
    """What earlier readings learnt of the files in `tree`."""
    held: ExitStack = field(default_factory=ExitStack)
    """What must stay open for as long as `tree` is read."""


def under_root(entries: Iterable[Entry], root: str) -> Iterator[Entry]:
    """Keep the entries inside `root`, under canonical names relative to it."""
    prefix = f"{canonical_name(root)}/".removeprefix("/")
    for entry in entries:
        name = canonical_name(entry.name)
        if name.startswith(prefix):
            yield entry._replace(name=name.removeprefix(prefix))


def sole_top_folder(names: Iterable[str]) -> str | None:
    """Return the first folder of every name, if they all share one."""
    tops = {name.partition("/")[:2] for name in names}
    if len(tops) != 1:
        return None
    top, slash = tops.pop()
    return top if slash else None
