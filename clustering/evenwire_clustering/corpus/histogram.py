"""How a corpus's sizes and its clusters' ceilings are spread, in a few rows whatever its size."""

from typing import NamedTuple

import numpy as np

from evenwire_clustering.core.arrays import Integers

MOST_BINS = 64


class Bin(NamedTuple):
    from_bytes: int
    to_bytes: int
    """The first size that is left out."""
    objects: int
    clusters: int


def histogram(sizes: Integers, ceilings: Integers) -> list[Bin]:
    """Count sizes and ceilings in adjoining bins that are equally wide on a log scale."""
    smallest, end = int(sizes.min()), int(max(sizes.max(), ceilings.max())) + 1
    inner = np.geomspace(max(smallest, 1), end, MOST_BINS + 1)[1:-1].round().astype(np.int64)
    edges = np.unique([smallest, *inner.clip(smallest, end), end])
    objects, clusters = (np.histogram(values, edges)[0].tolist() for values in (sizes, ceilings))
    return [*map(Bin, edges[:-1].tolist(), edges[1:].tolist(), objects, clusters)]
