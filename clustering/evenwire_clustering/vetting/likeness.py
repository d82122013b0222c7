"""Measures of how far a listing is from other names and sizes. Each looks at a sample."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from evenwire_clustering.core.names import canonical_name, spellings
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.corpus.site import Kind

_DEEPEST_PREFIX = 12
# Kilobytes are 1,024 times too small and sectors 512, less what rounding up to a block adds.
_UNIT_FACTOR = 100
_LARGER_THAN_A_BLOCK = 4096
_FEWEST = 3

Item = TypeVar("Item")


class Sized(NamedTuple):
    name: str
    listed: int
    actual: int


class Shift(NamedTuple):
    """Names that really start with `actual` start with `listed` in the listing."""

    listed: str
    actual: str


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """Pick evenly, the first and the last included."""
    places = np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)
    return [items[at] for at in places]


def sample(corpus: Corpus, count: int) -> dict[str, int]:
    """Pick objects from the smallest to the largest, and return their sizes by canonical name."""
    by_size = np.argsort(corpus.sizes, kind="stable")
    chosen = by_size[spread(range(len(corpus)), count)]
    return {canonical_name(corpus.names[at]): int(corpus.sizes[at]) for at in chosen}


def pages(corpus: Corpus, count: int) -> list[str]:
    found = np.strings.endswith(corpus.names, ".html") | np.strings.endswith(corpus.names, ".htm")
    if corpus.site:
        found = corpus.site.kinds == Kind.PAGE
    return [canonical_name(name) for name in spread(corpus.names[found].tolist(), count)]


def listed_size(corpus: Corpus, name: str) -> int | None:
    found = (at for at in map(corpus.find, spellings(name)) if at is not None)
    return next((int(corpus.sizes[at]) for at in found), None)


def prefixes(corpus: Corpus) -> list[str]:
    """Return each folder that holds every object, with its slash."""
    first, last = (canonical_name(corpus.names[at]) for at in (0, -1))
    return [folder for folder in _folders(first) if last.startswith(folder)]


def _folders(name: str) -> list[str]:
    return [name[: at + 1] for at, each in enumerate(name) if each == "/"][:_DEEPEST_PREFIX]


def find_shift(listing: Corpus, names: Sequence[str]) -> Shift | None:
    """Find other leading folders under which the listing has most of these names."""
    votes: Counter[Shift] = Counter()
    starts = ["", *prefixes(listing)]
    for name in names:
        votes.update(
            Shift(start, folder)
            for start in starts
            for folder in ("", *_folders(name))
            if listing.find(start + name.removeprefix(folder)) is not None
        )
    for shift, count in votes.most_common(1):
        if shift.listed != shift.actual and count >= _FEWEST and count * 2 >= len(names):
            return shift
    return None


def in_a_larger_unit(objects: Iterable[Sized]) -> Sized | None:
    """Return the largest object, if nearly all are listed at a tiny fraction of their sizes."""
    telling = [each for each in objects if each.actual > _LARGER_THAN_A_BLOCK]
    tiny = [each for each in telling if each.listed * _UNIT_FACTOR <= each.actual]
    if len(tiny) < _FEWEST or len(tiny) < 0.8 * len(telling):
        return None
    return max(tiny, key=lambda each: each.actual)
