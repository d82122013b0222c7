"""The choice of a shell, for the fewest expected bytes in a visit.

A visit fetches the shell once, and then one padded bundle for each page. Without padding, a
resource would belong in the shell if a visit loaded it more than once on average. Padding moves
that line, so the search prices each trial by clustering its bundles exactly.
"""

from dataclasses import dataclass

import numpy as np

from evenwire_clustering.core.arrays import Flags, Floats, Indices, Integers
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.corpus.site import Kind, Site
from evenwire_clustering.documents.update import update_documents
from evenwire_clustering.pages.bundles import (
    bundle_sizes,
    resource_sizes,
    site_of,
    view_shares,
    with_views,
)

VISIT_PAGES = 10

_SHARES_TRIED = 2.0 ** np.arange(3, -5, -1) / VISIT_PAGES
_PASSES = 3
# A trial takes time in proportion to the site, so a large site gets few. It needs few, because one
# resource hardly moves the ceilings of many clusters.
_OBJECTS_PRICED = 1_000_000
_FEWEST_TRIALS, _MOST_TRIALS = 16, 600


@dataclass(frozen=True)
class ShellLimit:
    packed_bytes: int
    recipe_bytes: int

    def holds(self, site: Site, resources: Integers) -> Flags:
        """Tell which of some resources fit, if they are taken in order."""
        packed = np.cumsum(site.resources.packed[resources])
        lines = np.strings.str_len(site.resources.targets[resources]) + len("shell \n")
        fits: Flags = (packed <= self.packed_bytes) & (np.cumsum(lines) <= self.recipe_bytes)
        return fits


SHELL_LIMIT = ShellLimit(8 << 20, 24 << 10)


def choose_shell(corpus: Corpus, min_size: int, staying: Indices) -> tuple[str, ...]:
    """Return the shell's targets. `staying` has the old cluster that each page must keep."""
    search = _Search(corpus, min_size, staying)
    popularity = search.popularity()
    candidates = search.candidates(popularity)
    starts = (candidates[popularity[candidates] >= share] for share in _SHARES_TRIED)
    shell = min(map(search.filled, [candidates[:0], *starts]), key=search.price)
    largest_first = candidates[np.argsort(-search.sizes[candidates], kind="stable")]
    shell = search.improved(shell, largest_first)
    return tuple(search.site.resources.targets[shell].tolist())


class _Search:
    """A shell is a flag for each resource."""

    def __init__(self, corpus: Corpus, min_size: int, staying: Indices) -> None:
        self.site = site = site_of(corpus)
        self.sizes = resource_sizes(site)
        self._pages = site.of_kind(Kind.PAGE)
        self._shares = view_shares(corpus, self._pages)
        self._min_size, self._staying = min_size, staying
        self._favicon = np.array([] if site.favicon is None else [site.favicon], np.int64)
        order = np.argsort(site.loads.values, kind="stable")
        self._users = site.loads.owners[order]
        self._starts = np.searchsorted(site.loads.values[order], np.arange(len(self.sizes) + 1))
        self._shell = np.zeros(len(self.sizes), np.bool)
        self._bundles = bundle_sizes(corpus, ())

    def popularity(self) -> Floats:
        """Return the share of page views whose ceiling each resource may raise."""
        loads, shares = self.site.loads, np.zeros(len(self.site.kinds))
        # A page that nobody reads still raises the ceiling of those beside it.
        shares[self._pages] = np.maximum(self._shares, 0.5 / len(self._pages))
        pairs = np.unique(self.site.page_of[loads.owners].astype(np.int64) << 32 | loads.values)
        sums = np.bincount(pairs & 0xFFFFFFFF, shares[pairs >> 32], len(self.sizes))
        return sums.astype(np.float64)

    def candidates(self, popularity: Floats) -> Integers:
        """List the resources that might pay for their place, the most popular first."""
        # A page's resource is paid for by its whole cluster, which has under twice min_size pages.
        useful = popularity * 2 * self._min_size * VISIT_PAGES > 1
        useful &= self.site.resources.shareable
        useful &= self.site.resources.packed <= SHELL_LIMIT.packed_bytes
        useful[self._favicon] = False
        found = np.flatnonzero(useful)
        return found[np.lexsort((self.sizes[found], -popularity[found]))]

    def filled(self, resources: Integers) -> Flags:
        """Make a shell of the favicon, and as many of `resources` as the limit allows."""
        wanted = np.concatenate([self._favicon, resources])
        shell = np.zeros(len(self.sizes), np.bool)
        shell[wanted[SHELL_LIMIT.holds(self.site, wanted)]] = True
        shell[self._favicon] = True
        return shell

    def improved(self, shell: Flags, candidates: Integers) -> Flags:
        """Move one resource at a time into or out of the shell, while that saves bytes."""
        trials = int(np.clip(_OBJECTS_PRICED // len(self._bundles), _FEWEST_TRIALS, _MOST_TRIALS))
        best, since_saving = self.price(shell), 0
        for resource in np.tile(candidates[:trials], _PASSES)[:trials].tolist():
            if since_saving == len(candidates):
                break
            since_saving += 1
            trial = shell.copy()
            trial[resource] ^= True
            allowed = SHELL_LIMIT.holds(self.site, np.flatnonzero(trial)).all()
            if allowed and (price := self.price(trial)) < best:
                shell, best, since_saving = trial, price, 0
        return shell

    def price(self, shell: Flags) -> float:
        """Return a visit's expected bytes. Only what differs from the last shell is recounted."""
        for resource in np.flatnonzero(shell != self._shell).tolist():
            users = self._users[self._starts[resource] : self._starts[resource + 1]]
            self._bundles[users] += self.sizes[resource] * (-1 if shell[resource] else 1)
        self._shell = shell
        sizes = with_views(self.site, self._bundles)[self._pages]
        labels = update_documents(sizes, self._shares, self._staying, self._min_size)
        ceilings = np.zeros(labels.max() + 1, np.int64)
        np.maximum.at(ceilings, labels, sizes)
        return float(self.sizes[shell].sum() + VISIT_PAGES * (self._shares @ ceilings[labels]))
