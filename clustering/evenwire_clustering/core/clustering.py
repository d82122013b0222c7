"""A clustering, and what its padding costs."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike

from evenwire_clustering.core.arrays import Floats, Indices, Integers, exact_sum
from evenwire_clustering.core.limits import MAX_WEIGHT
from evenwire_clustering.errors import ClusteringError, TooFewObjectsError


class Objective(StrEnum):
    """What a clustering minimises: the mean overhead, or the padding bytes."""

    RELATIVE = "relative"
    BYTES = "bytes"


@dataclass(frozen=True, eq=False)
class Shapes:
    """The sets of objects that share a schedule.

    A cluster of documents is one shape. A cluster of videos has one for each segment index of each
    track, and one for its manifests and init segments.
    """

    of_object: Indices
    ceilings: Integers
    clusters: Indices
    following: Indices
    """The shape of the next video segment, or -1."""
    durations_us: Integers
    """The segment duration, or 0 for anything but a video segment."""
    shell: tuple[str, ...] = ()
    """The targets of a site's shell, which the ceilings of its pages leave out."""


@dataclass(frozen=True, eq=False)
class Clustering:
    """A partition of a corpus. Clusters are numbered from 0."""

    labels: Indices
    """The cluster of each object, in the corpus's order."""
    ceilings: Integers
    """The bytes that each cluster's members are padded to. A page's are those of its bundle."""
    counts: Integers
    """The documents, pages or titles in each cluster."""
    mean_overhead: float
    """A fraction, weighted if there are weights."""
    max_overhead: float
    padding_bytes: int
    """The padding sent if every object is fetched once."""
    exact: bool = False
    """Whether this is known to be the optimum."""
    video_shapes: Shapes | None = None
    shell: tuple[str, ...] = ()
    """The targets of a site's shell."""
    notes: tuple[str, ...] = ()
    """Where it falls short of `min_size`."""
    changing: bool = False
    """Whether it spans old and new content, so that a page may load what the corpus lacks."""

    @property
    def shapes(self) -> Shapes:
        """What each schedule must cover."""
        if self.video_shapes is not None:
            return replace(self.video_shapes, shell=self.shell)
        count = len(self.ceilings)
        return Shapes(
            of_object=self.labels,
            ceilings=self.ceilings,
            clusters=np.arange(count, dtype=np.int32),
            following=np.full(count, -1, np.int32),
            durations_us=np.zeros(count, np.int64),
            shell=self.shell,
        )


def overheads(sizes: Integers, padded: Integers) -> Floats:
    """Return each object's overhead, counting an empty one as one byte."""
    ratios: Floats = np.maximum(padded, 1) / np.maximum(sizes, 1)
    ratios -= 1
    return ratios


def byte_prices(sizes: Integers, objective: Objective, weights: Floats | None) -> Floats:
    """Return what one byte of ceiling adds to the objective, for each document or title."""
    prices = np.ones(len(sizes)) if weights is None else weights / weights.max(initial=1e-300)
    if objective is Objective.RELATIVE:
        prices /= np.maximum(sizes, 1)
    return prices


def measure(
    sizes: Integers, labels: Indices, weights: Floats | None = None, *, exact: bool = False
) -> Clustering:
    """Work out what it costs to pad each document to the largest of its cluster."""
    ceilings = np.zeros(labels.max() + 1, np.int64)
    np.maximum.at(ceilings, labels, sizes)
    cost = padding_cost(sizes, ceilings[labels], weights)
    return Clustering(labels, ceilings, np.bincount(labels), *cost, exact=exact)


def padding_cost(
    sizes: Integers, padded: Integers, weights: Floats | None
) -> tuple[float, float, int]:
    """Return the mean overhead, the largest, and the padding bytes."""
    each = overheads(sizes, padded)
    mean = float(np.average(each, weights=weights))
    return mean, float(each.max()), exact_sum(padded) - exact_sum(sizes)


def check_weights(values: ArrayLike, count: int) -> Floats:
    """Refuse weights that give no mean."""
    weights = np.asarray(values, np.float64)
    if weights.shape != (count,) or not ((weights >= 0) & (weights <= MAX_WEIGHT)).all():
        raise ClusteringError(f"Each object needs one weight, from 0 to {MAX_WEIGHT:g}.")
    if not weights.any():
        raise ClusteringError("Every weight is 0. Give some weight, or leave weights out.")
    return weights


def check_min_size(min_size: int, count: int, noun: str = "objects") -> None:
    """Refuse a `min_size` that `count` objects or titles cannot meet."""
    if min_size < 1:
        raise ClusteringError(f"min_size is {min_size}, but must be at least 1.")
    if count < min_size:
        raise TooFewObjectsError(
            f"The corpus has fewer {noun} ({count:,}) than min_size ({min_size:,}). "
            f"Lower min_size, or add {noun}."
        )
