"""How far a few clicks along a site's links narrow a reader down.

A cluster hides one page view. But the next page is usually one that the last page links to, so only
some paths through the site fit a run of observed classes (Jain, Reed and Reiter, USENIX Security
2024). SciPy loads slowly, so it is loaded on use.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from evenwire_clustering.core.arrays import Flags, Integers
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.corpus.site import Kind, Site
from evenwire_clustering.pages.bundles import view_shares

if TYPE_CHECKING:
    from scipy.sparse import csr_array

CLICKS = 3

# Following one walk takes a few passes over the links, so a large site gets fewer walks.
_LINKS_FOLLOWED = 100_000_000
_FEWEST_WALKS, _MOST_WALKS = 100, 1000


@dataclass(frozen=True)
class Narrowing:
    """What an observer who knows the links learns from random walks of three clicks."""

    walks: int
    median_pages: int
    """The pages that the last one could be, in the median walk."""
    alone: float
    """The share of walks whose last page is named exactly."""
    under_min_size: float
    """The share whose last page hides among fewer than `min_size`."""
    any_alone: float
    """The share in which at least one page is named exactly."""


def three_clicks(
    corpus: Corpus, classes: ArrayLike, min_size: int, *, seed: int = 0
) -> Narrowing | None:
    """Walk the site at random. Objects with equal `classes` look alike to the observer.

    The result is None if no walk gets as far as three clicks.
    """
    if corpus.site is None or not len(pages := corpus.site.of_kind(Kind.PAGE)):
        return None
    links, seen = _page_links(corpus.site, pages), np.asarray(classes)[pages]
    count = int(np.clip(_LINKS_FOLLOWED // (links.nnz + len(pages)), _FEWEST_WALKS, _MOST_WALKS))
    random = np.random.default_rng(seed)
    walks = _walks(links, random.choice(len(pages), count, p=view_shares(corpus, pages)), random)
    if not len(walks):
        return None
    left = np.array([_possible(links, [seen == seen[at] for at in walk]) for walk in walks])
    return Narrowing(
        walks=len(walks),
        median_pages=int(np.median(left[:, -1])),
        alone=float((left[:, -1] == 1).mean()),
        under_min_size=float((left[:, -1] < min_size).mean()),
        any_alone=float((left == 1).any(axis=1).mean()),
    )


def _page_links(site: Site, pages: Integers) -> "csr_array[np.bool]":
    """Link pages by their ranks in `pages`. A link from or to a view counts as its page's."""
    from scipy.sparse import csr_array

    sources, targets = site.page_of[site.links.owners], site.page_of[site.links.values]
    kept = (targets >= 0) & (sources != targets)
    ranks = np.searchsorted(pages, sources[kept]), np.searchsorted(pages, targets[kept])
    return csr_array((np.ones(kept.sum(), np.bool), ranks), shape=(len(pages), len(pages)))


def _walks(links: "csr_array[np.bool]", starts: Integers, random: np.random.Generator) -> Integers:
    """Follow a random link three times from each start, and drop the walks that find none."""
    walks, degrees = starts[:, None], np.diff(links.indptr)
    for _ in range(CLICKS):
        walks = walks[degrees[walks[:, -1]] > 0]
        chosen = links.indptr[walks[:, -1]] + random.integers(degrees[walks[:, -1]])
        walks = np.column_stack([walks, links.indices[chosen]])
    return walks


def _possible(links: "csr_array[np.bool]", fitting: list[Flags]) -> list[int]:
    """Count, at each step, the pages that lie on some whole path whose pages all fit."""
    backward = links.T
    for step in range(CLICKS):
        fitting[step + 1] &= backward @ fitting[step]
    for step in reversed(range(CLICKS)):
        fitting[step] &= links @ fitting[step + 1]
    return [int(each.sum()) for each in fitting]
