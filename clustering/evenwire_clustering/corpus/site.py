"""A corpus's site: which objects are pages, what each loads, and what that weighs when packed."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from evenwire_clustering.core.arrays import Flags, Indices, Integers, Names


class Kind(IntEnum):
    """What an object is to a reader."""

    PAGE = 0
    VIEW = 1
    """An alias, a redirect, a copy or another view of a page. It never counts as a page."""
    DOWNLOAD = 2
    """Not a page, and pages link to it."""
    FILE = 3


@dataclass(frozen=True, eq=False)
class Rows:
    """A rising list of positions for each object, all in one array."""

    offsets: Integers
    """Where each object's list starts in `values`, and then where the last one ends."""
    values: Indices

    @classmethod
    def of_pairs(cls, pairs: Integers, count: int) -> "Rows":
        """Lay out `count` lists from sorted pairs, each `object << 32 | value`."""
        offsets = np.searchsorted(pairs, np.arange(count + 1, dtype=np.int64) << 32)
        return cls(offsets.astype(np.int64), (pairs & 0xFFFFFFFF).astype(np.int32))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, at: int) -> Indices:
        return self.values[self.span(at)]

    def span(self, at: int) -> slice:
        return slice(self.offsets[at], self.offsets[at + 1])

    @cached_property
    def owners(self) -> Indices:
        """The object that each of `values` belongs to."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.offsets))


@dataclass(frozen=True, eq=False)
class Resources:
    """What pages load, in order of target. A broken reference has the size of a 404."""

    targets: Names
    """Request targets, as a browser sends them. Two may reach one file, by different queries."""
    packed: Integers
    gzipped: Integers
    shareable: Flags
    """Whether it may go in the shell: it is the same for every reader, and needs no cookie."""

    def __len__(self) -> int:
        return len(self.packed)


@dataclass(frozen=True, eq=False)
class Site:
    """The arrays from `kinds` to `links` have an item for each object of the corpus."""

    kinds: NDArray[np.int8]
    page_of: Indices
    """A page's own position, a view's page's, and -1 for the rest."""
    targets: Names
    """A request target that reaches the object."""
    packed: Integers
    """The body's bytes in a bundle. What is neither a page nor a view has its plain size."""
    gzipped: Integers
    """The body's bytes from a server that compresses text with gzip."""
    loads: Rows
    """Positions in `resources`: all that a page or a view loads, at any depth."""
    links: Rows
    """The objects that a page or a view links to."""
    named: Flags
    """For each of `loads.values`, whether the page's own HTML names it."""
    resources: Resources
    favicon: int | None = None
    """The position in `resources` of the icon that browsers ask for unbidden."""
    query_keys: tuple[str, ...] = ()
    crawled: bool = False
    origins: tuple[str, ...] = ()
    """The origins that absolute URLs were taken to mean this site by, the usual one first."""
    foreign: tuple[tuple[str, int], ...] = ()
    """Each other origin that pages load from, with how many pages do."""

    def of_kind(self, kind: Kind) -> Integers:
        """Return the positions of the objects of one kind."""
        return np.flatnonzero(self.kinds == kind)
