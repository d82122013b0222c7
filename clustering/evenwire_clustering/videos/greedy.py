"""The Pacer paper's video clustering (section 5.3)."""

from dataclasses import replace

import numpy as np

from evenwire_clustering.core.arrays import Indices
from evenwire_clustering.core.progress import Progress, silent
from evenwire_clustering.search import native
from evenwire_clustering.search.native import Matrix


def greedy_labels(matrix: Matrix, *, by_segment: bool, progress: Progress = silent) -> Indices:
    """Take, round by round, the set with the least mean overhead that a length and a peak dominate.

    The paper's formula divides by zero past a shorter video's end. One reading, `by_segment`, puts
    one byte there. The other takes the overhead of each video's total bytes.
    """
    relative = replace(matrix, prices=1 / np.maximum(matrix.sizes.sum(axis=1), 1))
    peaks = matrix.sizes.max(axis=1)
    left = np.argsort(peaks, kind="stable").astype(np.int32)
    labels = np.empty(len(matrix), np.int32)
    label = 0
    while len(left) >= matrix.min_size:
        length, end = native.best_dominated(relative, left, peaks[left], by_segment=by_segment)
        taken = np.flatnonzero(matrix.lengths[left[:end]] <= length)
        labels[left[taken]] = label
        label += 1
        left = np.delete(left, taken)
        progress(1 - len(left) / len(matrix))
    labels[left] = label - 1
    return labels


def greedy_work(matrix: Matrix) -> float:
    """Estimate the greedy's time in the annealing's unit. It grows with the cube of the count."""
    rounds = len(matrix) / matrix.min_size
    blocks = matrix.lengths.mean() / native.ROW_BLOCK + 4
    return float(rounds * len(np.unique(matrix.lengths)) * len(matrix) * blocks / 4)
