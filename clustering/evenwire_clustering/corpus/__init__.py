"""A corpus: the names and sizes of what a tenant serves."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np

from evenwire_clustering.core import limits
from evenwire_clustering.core.arrays import Floats, Integers, Names, exact_sum, name_array
from evenwire_clustering.core.names import aliases, canonical_name
from evenwire_clustering.core.progress import Progress, portion, silent
from evenwire_clustering.corpus.entry import Entry, Reading
from evenwire_clustering.corpus.readers.folder import read_folder
from evenwire_clustering.corpus.readers.manifests import tree_entries
from evenwire_clustering.corpus.readers.stream import read_stream
from evenwire_clustering.corpus.readers.tree import Tree
from evenwire_clustering.corpus.site import Site
from evenwire_clustering.corpus.site_builder import SiteBuilder
from evenwire_clustering.corpus.sites.files import FileSite
from evenwire_clustering.corpus.sites.memory import Memory
from evenwire_clustering.corpus.sites.scripts import Browse
from evenwire_clustering.corpus.sites.survey import Survey
from evenwire_clustering.corpus.titles import Title, TitleBuilder
from evenwire_clustering.errors import CorpusError, LimitError, quoted

_BATCH = 1 << 12
# The share of the progress that listing the objects takes. The rest is for reading pages.
_LISTED = 0.5


@dataclass(frozen=True, eq=False)
class Corpus:
    """Objects, in order of canonical name, so that every form of one tree gives one corpus.

    What `min_size` counts are its members: each title, and then each object that is in no title.
    """

    names: Names
    sizes: Integers
    weights: Floats | None = None
    titles: tuple[Title, ...] = ()
    notes: tuple[str, ...] = ()
    """What the user should know about how it was read."""
    site: Site | None = None

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def total_bytes(self) -> int:
        return exact_sum(self.sizes)

    def find(self, canonical: str) -> int | None:
        """Return the position of the object that a canonical name reaches, if any."""
        at = bisect_left(self.names, canonical, key=canonical_name)
        if at < len(self) and canonical_name(self.names[at]) == canonical:
            return at
        return self._aliases.get(canonical)

    @cached_property
    def _aliases(self) -> dict[str, int]:
        return aliases(map(canonical_name, self.names))

    @cached_property
    def documents(self) -> Integers:
        """The positions of the objects that are in no title."""
        loose = np.ones(len(self), np.bool)
        for title in self.titles:
            loose[title.objects] = False
        return np.flatnonzero(loose)

    def member_sums(self, values: Integers) -> Integers:
        """Add up a value of each object over each member."""
        if not self.titles:
            return values
        sums = [values[title.objects].sum() for title in self.titles]
        return np.concatenate([sums, values[self.documents]])

    @property
    def member_weights(self) -> Floats | None:
        """A title is as popular as its most popular object."""
        if self.weights is None or not self.titles:
            return self.weights
        peaks = [self.weights[title.objects].max() for title in self.titles]
        return np.concatenate([peaks, self.weights[self.documents]])


def read_corpus(
    path: Path | str,
    *,
    root: str | None = None,
    manifests: bool = True,
    pages: bool = True,
    origins: Collection[str] = (),
    browse: Browse | None = None,
    progress: Progress = silent,
) -> Corpus:
    """Read a folder, or a file in any form that docs/reference/clustering.md lists.

    With `pages`, HTML gives it a site. Absolute URLs with one of `origins` are the site's own, and
    `browse` finds what scripts load.
    """
    path, reading = Path(path), Reading(root, manifests, pages)
    try:
        with reading.held:
            if path.is_dir():
                entries = read_folder(path, reading)
            else:
                entries = _stream_entries(
                    reading.held.enter_context(path.open("rb")), reading, progress
                )
            return _finish(build_corpus(entries), reading, origins, browse, progress)
    except OSError as error:
        where = quoted(str(error.filename or path), limit=400)
        raise CorpusError(f"Cannot read {where}: {error.strerror or error}.") from error


def read_corpus_stream(
    stream: IO[bytes],
    *,
    root: str | None = None,
    manifests: bool = True,
    pages: bool = True,
    origins: Collection[str] = (),
    browse: Browse | None = None,
    progress: Progress = silent,
) -> Corpus:
    """Read an upload in one pass, and leave the stream open. It need not be seekable."""
    reading = Reading(root, manifests, pages)
    with reading.held:
        corpus = build_corpus(_stream_entries(stream, reading, progress))
        return _finish(corpus, reading, origins, browse, progress)


def read_tree(
    tree: Tree,
    memory: Memory | None = None,
    *,
    manifests: bool = True,
    origins: Collection[str] = (),
    browse: Browse | None = None,
    progress: Progress = silent,
) -> Corpus:
    """Read files that will be served under exactly their names, as a folder's would be read."""
    reading = Reading("", manifests, pages=True, memory=memory)
    return _finish(build_corpus(tree_entries(tree, reading)), reading, origins, browse, progress)


def build_corpus(entries: Iterable[Entry]) -> Corpus:
    """Collect entries, and refuse two that name one object."""
    names, sizes, weights = [], [], []
    titles = TitleBuilder()
    rows = enumerate(_within_limits(entries))
    while batch := list(islice(rows, _BATCH)):
        names.append(name_array([entry.name for _, entry in batch]))
        sizes.append(np.array([entry.size for _, entry in batch], np.int64))
        weights.append(np.array([entry.weight for _, entry in batch if entry.weight is not None]))
        for row, entry in batch:
            if entry.part:
                titles.add(row, entry.part)
    all_names, all_weights = np.concatenate(names), np.concatenate(weights)
    del names
    order = _name_order(all_names)
    if all_weights.size and not all_weights.any():
        raise CorpusError("Every weight is 0. Give some weight, or remove the column.")
    return Corpus(
        all_names[order],
        np.concatenate(sizes)[order],
        all_weights[order] if all_weights.size else None,
        titles.build(order),
    )


def site_corpus(builder: SiteBuilder) -> Corpus:
    """Make a corpus of the objects that a builder was given."""
    corpus = build_corpus(builder.entries())
    return replace(corpus, site=builder.build(corpus.names))


def canonical_names(names: Names) -> Names:
    """Reduce every name of a corpus."""
    batches = (names[start : start + _BATCH].tolist() for start in range(0, len(names), _BATCH))
    return np.concatenate([name_array(list(map(canonical_name, batch))) for batch in batches])


def _name_order(names: Names) -> Integers:
    keys = canonical_names(names)
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    for at in np.flatnonzero(keys[1:] == keys[:-1]):
        first, second = names[order[at]], names[order[at + 1]]
        if first == second:
            raise CorpusError(f"{quoted(first)} is listed twice. Remove one.")
        raise CorpusError(f"{quoted(first)} and {quoted(second)} name one object. Remove one.")
    return order


def _within_limits(entries: Iterable[Entry]) -> Iterator[Entry]:
    count = characters = 0
    for count, entry in enumerate(entries, 1):
        characters += len(entry.name)
        if count > limits.MAX_OBJECTS or characters > limits.MAX_TOTAL_NAME_CHARACTERS:
            raise LimitError(
                f"The corpus has over {limits.MAX_OBJECTS:,} objects or 2 GiB of names. Split it."
            )
        if entry.size > limits.MAX_OBJECT_BYTES:
            raise LimitError(f"{quoted(entry.name)} is over 16 TiB. Check its size.")
        if len(entry.name) > limits.MAX_NAME_CHARACTERS:
            raise LimitError(f"The name {quoted(entry.name)} has over 4,096 characters.")
        if not entry.name.isprintable():
            _check_characters(entry.name)
        yield entry
    if not count:
        raise CorpusError("The corpus has no objects.")


def _check_characters(name: str) -> None:
    if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in name):
        raise CorpusError(f"The name {quoted(name)} is not UTF-8 text. Rename the file.")
    if "\x1b[" in name:
        raise CorpusError(f"The name {quoted(name)} has a terminal's colour codes. Turn them off.")


def _stream_entries(stream: IO[bytes], reading: Reading, progress: Progress) -> Iterator[Entry]:
    entries = read_stream(stream, reading)
    return (
        _reporting(entries, stream, portion(progress, 0, _LISTED)) if stream.seekable() else entries
    )


def _reporting(entries: Iterator[Entry], stream: IO[bytes], progress: Progress) -> Iterator[Entry]:
    start = stream.tell()
    length = stream.seek(0, 2) - start
    stream.seek(start)
    while batch := list(islice(entries, _BATCH)):
        progress(min(1.0, (stream.tell() - start) / max(length, 1)))
        yield from batch


def _finish(
    corpus: Corpus,
    reading: Reading,
    origins: Collection[str],
    browse: Browse | None,
    progress: Progress,
) -> Corpus:
    """Add the site that was listed, or that the files' content shows."""
    if reading.site and reading.site.crawled and not reading.pages:
        raise CorpusError("A crawled site cannot be read as files alone. Leave out --no-pages.")
    if reading.pages and reading.site:
        corpus = replace(corpus, site=reading.site.build(corpus.names))
    elif reading.pages and reading.tree:
        played = {corpus.names[at] for title in corpus.titles for at in title.objects.tolist()}
        if (files := FileSite(reading.tree, played, reading.memory)).page_names:
            survey = files.survey(origins, browse, portion(progress, _LISTED, 1))
            corpus = _with_site(corpus, files, survey, reading)
    progress(1.0)
    return _with_notes(corpus, reading)


def _with_site(corpus: Corpus, files: FileSite, survey: Survey, reading: Reading) -> Corpus:
    builder = files.builder(survey, zip(corpus.names, corpus.sizes.tolist(), strict=True))
    if files.clean_names:
        entries = tree_entries(files.tree, Reading(manifests=reading.manifests))
        corpus = build_corpus(chain(entries, files.clean_entries()))
    reading.notes += survey.notes
    return replace(corpus, site=builder.build(corpus.names))


def _with_notes(corpus: Corpus, reading: Reading) -> Corpus:
    """Warn of what would send every request to the default schedule, or treat videos as pages."""
    names, notes = corpus.names, reading.notes
    top, slash, _ = canonical_name(names[0]).partition("/")
    shared = slash and canonical_name(names[-1]).startswith(f"{top}/")
    if shared and reading.root is None and not corpus.titles and not reading.site:
        notes.append(
            f"Every name starts with {quoted(top + slash)}. "
            "If your URLs do not, name the served folder with --root."
        )
    if (np.strings.find(names, "\\") >= 0).any():
        notes.append("Some names hold a backslash, which does not separate folders. Use /.")
    has_manifests = any(np.strings.endswith(names, end).any() for end in (".mpd", ".m3u8"))
    if has_manifests and reading.manifests and not corpus.titles:
        notes.append(
            "Manifests are listed but gave no titles, so segments count as documents and a "
            "video's run of clusters can name it. Run evenwire scan on the folder."
        )
    if reading.pages and not (reading.tree or corpus.site) and len(corpus.documents):
        notes.append(
            "A listing of names and sizes hides files and not pages: the files that a page loads "
            "can name it. To hide pages, give the site's folder or its URL."
        )
    if reading.pages and reading.tree and np.strings.endswith(names, ".php").any():
        notes.append("PHP files are not what their server sends. Give the running server's URL.")
    return replace(corpus, notes=tuple(notes))
