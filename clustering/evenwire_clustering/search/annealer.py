"""Simulated annealing of a clustering, repeatable from a seed."""

import math
from dataclasses import dataclass

import numpy as np

from evenwire_clustering.core.arrays import Floats, Indices
from evenwire_clustering.core.progress import Progress
from evenwire_clustering.errors import ClusteringError
from evenwire_clustering.search import native
from evenwire_clustering.search.native import Matrix


@dataclass(frozen=True, eq=False)
class Candidate:
    labels: Indices
    cost: float


class Annealer:
    """Moves and swaps rows between clusters, mostly towards those of each row's `neighbours`."""

    def __init__(self, matrix: Matrix, neighbours: Indices, seed: int) -> None:
        if seed < 0:
            raise ClusteringError(f"The seed is {seed}, but must be 0 or more.")
        self._matrix = matrix
        self._neighbours = neighbours
        self._random = np.random.default_rng(seed)

    def price(self, labels: Indices) -> Candidate:
        return Candidate(labels, self._anneal(labels, temperature=0, work=0))

    def mean_padding_cost(self, candidate: Candidate) -> float:
        """Return a unit of temperature that suits any corpus and either objective."""
        unpadded = math.fsum(self._matrix.sizes.sum(axis=1) * self._matrix.prices)
        return (candidate.cost - unpadded) / len(self._matrix)

    def improve(
        self, best: Candidate, cooling: Floats, work: float, progress: Progress
    ) -> Candidate:
        """Take a candidate through falling temperatures, and return the cheapest on the way."""
        labels = best.labels.copy()
        for stage, temperature in enumerate(cooling, 1):
            cost = self._anneal(labels, temperature, work / len(cooling))
            if cost < best.cost:
                best = Candidate(labels.copy(), cost)
            progress(stage / len(cooling))
        return best

    def _anneal(self, labels: Indices, temperature: float, work: float) -> float:
        seed = int(self._random.integers(1 << 63))
        return native.anneal(self._matrix, labels, self._neighbours, temperature, int(work), seed)
