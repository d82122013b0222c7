"""A corpus and its assignments as CSV."""

import csv
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from evenwire_clustering.core.arrays import Indices
from evenwire_clustering.core.names import canonical_name
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.corpus.readers.lines import decode, line_error, split_lines
from evenwire_clustering.corpus.readers.numbers import parse_whole
from evenwire_clustering.corpus.readers.table import HEADER_LINES, find_header, table_rows
from evenwire_clustering.corpus.site_export import site_listing
from evenwire_clustering.corpus.spreadsheet import guard, unguard
from evenwire_clustering.errors import CorpusError, quoted

if TYPE_CHECKING:
    from _typeshed import SupportsWrite


def write_corpus(corpus: Corpus, file: "SupportsWrite[str]") -> None:
    """Write what reads back as the same corpus, and holds no content: a site listing, or a CSV."""
    if corpus.site:
        for line in site_listing(corpus, corpus.site):
            file.write(line)
        return
    columns = ["name", "size"] if corpus.weights is None else ["name", "size", "weight"]
    if corpus.titles:
        columns += ["title", "track", "segment", "duration"]
    if corpus.titles and not corpus.titles[0].listed:
        columns.append("rendition")
    writer = csv.DictWriter(file, columns, extrasaction="ignore")
    writer.writeheader()
    for at, place in _places(corpus):
        weight = None if corpus.weights is None else corpus.weights[at]
        own = {"name": guard(corpus.names[at]), "size": corpus.sizes[at], "weight": weight}
        writer.writerow({**own, **place})


def assigned_names(corpus: Corpus) -> Iterator[tuple[str, int]]:
    """Yield the names that the corpus was given, each with the position of an object it covers."""
    if corpus.titles and corpus.titles[0].listed:
        renditions = (each for title in corpus.titles for each in title.renditions)
        return ((each.name, int(each.segments[0])) for each in renditions)
    return ((name, at) for at, name in enumerate(corpus.names))


def write_assignments(corpus: Corpus, labels: Indices, file: IO[str]) -> None:
    """Write a CSV headed `name,cluster`."""
    writer = csv.writer(file)
    writer.writerow(["name", "cluster"])
    writer.writerows((guard(name), labels[at]) for name, at in assigned_names(corpus))


def read_assignments(path: Path, corpus: Corpus) -> Indices:
    """Read back the cluster of each object of `corpus`."""
    try:
        with path.open("rb") as file:
            clusters = _read_clusters(decode(file), len(corpus))
    except (OSError, UnicodeDecodeError, CorpusError) as error:
        raise CorpusError(f"Cannot use the assignments {quoted(str(path))}. {error}") from error
    labels = np.zeros(len(corpus), np.int32)
    for name, at in assigned_names(corpus):
        if canonical_name(name) not in clusters:
            raise CorpusError(f"The assignments lack {quoted(name)}. Are they of this corpus?")
        labels[at] = clusters[canonical_name(name)]
    for title in corpus.titles:
        labels[title.objects] = labels[title.renditions[0].segments[0]]
    return labels


def _places(corpus: Corpus) -> Iterator[tuple[int, Mapping[str, object]]]:
    for title in corpus.titles:
        yield from ((at, {"title": guard(title.name)}) for at in title.extras.tolist())
        for each in title.renditions:
            names = "name" if title.listed else "rendition"
            shared = {"title": guard(title.name), names: guard(each.name), "track": each.track}
            for index, at in enumerate(each.segments.tolist()):
                seconds = f"{each.durations_us[index] / 1e6:.6f}"
                yield at, {**shared, "segment": index, "duration": seconds}
    yield from ((int(at), {}) for at in corpus.documents)


def _read_clusters(text: IO[str], objects: int) -> dict[str, int]:
    lines = split_lines(text.read(1), text)
    first = list(islice(lines, HEADER_LINES))
    header = find_header(first, needed="cluster")
    if header is None:
        raise CorpusError("It is not headed name,cluster.")
    clusters: dict[str, int] = {}
    for line, row in table_rows(chain(first, lines), header):
        name = canonical_name(unguard(header.text(row, "name")))
        try:
            cluster = header.parse(row, "cluster", parse_whole)
        except ValueError as error:
            raise line_error(line, str(error)) from None
        if cluster >= objects or clusters.setdefault(name, cluster) != cluster:
            raise line_error(line, f"{quoted(name)} cannot be in cluster {cluster}.")
    return clusters
