"""The search for a cheap clustering of videos: short anneals of many seeds, then long ones."""

import numpy as np

from evenwire_clustering.core.arrays import Floats, Indices
from evenwire_clustering.core.progress import Progress, portion, silent
from evenwire_clustering.search.annealer import Annealer
from evenwire_clustering.search.native import Matrix
from evenwire_clustering.videos.greedy import greedy_labels, greedy_work
from evenwire_clustering.videos.seeds import nearest, seed_labels, similar_together

# Effort is counted in work, not seconds, so that a seed gives one result on any machine.
_FULL_WORK = 11e9
_WORK_PER_PAIR = 3e5

# Each round keeps this many of the best, and spends this share of the work on them.
_ROUNDS = ((10, 0.3), (3, 0.3), (1, 0.4))


def default_work(titles: int) -> float:
    """Return the work for a library: less for a few titles, which soon converge."""
    return min(_WORK_PER_PAIR * titles**2, _FULL_WORK)


def search_labels(matrix: Matrix, work: float, seed: int, progress: Progress = silent) -> Indices:
    """Label each video. The result is never dearer than the best seed."""
    if matrix.min_size == 1:
        return np.arange(len(matrix), dtype=np.int32)
    if len(matrix) < 2 * matrix.min_size:
        return np.zeros(len(matrix), np.int32)
    order = similar_together(matrix)
    labels = np.empty(len(matrix), np.int32)
    labels[order] = _tournament(matrix.reordered(order), work, seed, progress)
    return labels


def _tournament(matrix: Matrix, work: float, seed: int, progress: Progress) -> Indices:
    annealer = Annealer(matrix, nearest(matrix, min(max(24, 2 * matrix.min_size), 512)), seed)
    seeds = seed_labels(matrix)
    if greedy_work(matrix) < work / 10:
        seeds.append(greedy_labels(matrix, by_segment=False))
    field = [annealer.price(labels) for labels in seeds]
    done = 0.0
    for kept, share in _ROUNDS:
        field = sorted(field, key=lambda candidate: candidate.cost)[:kept]
        cooling = _cooling(matrix.min_size) * annealer.mean_padding_cost(field[0])
        each = share / len(field)
        for at, candidate in enumerate(field):
            report = portion(progress, done, done + each)
            field[at] = annealer.improve(candidate, cooling, work * each, report)
            done += each
    return field[0].labels


def _cooling(min_size: int) -> Floats:
    """A raised ceiling costs every member, so larger clusters take more heat to melt."""
    return np.append(np.geomspace(0.2 * np.sqrt(min_size), 0.015, 23), 0)
