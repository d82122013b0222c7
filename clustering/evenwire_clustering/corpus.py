"""A corpus: the names and sizes of what a tenant serves."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np

from evenwire_clustering import limits
from evenwire_clustering.arrays import Floats, Integers, Names, exact_sum, name_array
from evenwire_clustering.errors import CorpusError, LimitError, quoted
from evenwire_clustering.names import canonical_name
from evenwire_clustering.readers.entry import Entry
from evenwire_clustering.readers.folder import read_folder
from evenwire_clustering.readers.stream import read_stream

_BATCH = 1 << 16


@dataclass(frozen=True, eq=False)
class Corpus:
    """Objects, in order of canonical name, so that every form of one tree gives one corpus."""

    names: Names
    sizes: Integers
    weights: Floats | None = None

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def total_bytes(self) -> int:
        return exact_sum(self.sizes)


@dataclass(frozen=True)
class CorpusSummary:
    """What `check_corpus_stream` counted."""

    objects: int
    total_bytes: int


def read_corpus(path: Path | str) -> Corpus:
    """Read a folder, or a file in any form that docs/clustering.md lists."""
    path = Path(path)
    try:
        if path.is_dir():
            return build_corpus(read_folder(path))
        with path.open("rb") as stream:
            return read_corpus_stream(stream)
    except OSError as error:
        where = quoted(str(error.filename or path), limit=400)
        raise CorpusError(f"Cannot read {where}: {error.strerror or error}.") from error


def read_corpus_stream(stream: IO[bytes]) -> Corpus:
    """Read an upload in one pass. It takes about 100 bytes of memory an object, plus names."""
    return build_corpus(read_stream(stream))


def check_corpus_stream(stream: IO[bytes]) -> CorpusSummary:
    """Validate each row of an upload without keeping it. Only reading finds repeated names."""
    objects = total_bytes = 0
    for entry in _within_limits(read_stream(stream)):
        objects += 1
        total_bytes += entry.size
    return CorpusSummary(objects, total_bytes)


def build_corpus(entries: Iterable[Entry]) -> Corpus:
    """Collect entries, and refuse two that name one object."""
    names, keys, sizes, weights = [], [], [], []
    checked = _within_limits(entries)
    while batch := list(islice(checked, _BATCH)):
        names.append(name_array([entry.name for entry in batch]))
        keys.append(name_array([canonical_name(entry.name) for entry in batch]))
        sizes.append(np.array([entry.size for entry in batch], np.int64))
        weights.append(np.array([entry.weight for entry in batch if entry.weight is not None]))
    all_keys = np.concatenate(keys)
    order = np.argsort(all_keys, kind="stable")
    all_keys, all_names = all_keys[order], np.concatenate(names)[order]
    for at in np.flatnonzero(all_keys[1:] == all_keys[:-1]):
        first, second = quoted(all_names[at]), quoted(all_names[at + 1])
        raise CorpusError(f"{first} and {second} name one object. Remove one.")
    all_weights = np.concatenate(weights)
    return Corpus(
        all_names, np.concatenate(sizes)[order], all_weights[order] if all_weights.size else None
    )


def _within_limits(entries: Iterable[Entry]) -> Iterator[Entry]:
    count = 0
    for count, entry in enumerate(entries, 1):
        if count > limits.MAX_OBJECTS:
            raise LimitError(f"The corpus has over {limits.MAX_OBJECTS:,} objects. Split it.")
        if entry.size > limits.MAX_OBJECT_BYTES:
            raise LimitError(f"{quoted(entry.name)} is over 16 TiB. Check its size.")
        yield entry
    if not count:
        raise CorpusError("The corpus has no objects.")
