"""Videos and documents as the rows of numbers that the compiled search works on.

Sizes are scaled to 32 bits. That only guides the search: ceilings and overheads always come from
the true sizes.
"""

import math
from collections.abc import Sequence

import numpy as np

from evenwire_clustering.core.arrays import Floats, Integers
from evenwire_clustering.search.native import ROW_BLOCK, Matrix

_MAX_COLUMNS = 16_384
_MAX_CELLS = 1 << 26
_MAX_ROW_SUM = 1 << 30


def video_matrix(videos: Sequence[Integers], prices: Floats, min_size: int) -> Matrix:
    """Lay out videos, each an array of sizes by segment and track, one to a row.

    Where the rows would be too many or too long, neighbouring segments are added together.
    """
    columns = min(_MAX_COLUMNS, _MAX_CELLS // len(videos))
    pool = math.ceil(max(video.size for video in videos) / columns)
    rows = [np.add.reduceat(video, np.arange(0, len(video), pool)).ravel() for video in videos]
    lengths = np.array([len(row) for row in rows], np.int32)
    ceiling = np.zeros(math.ceil(lengths.max() / ROW_BLOCK) * ROW_BLOCK)
    for row in rows:
        np.maximum(ceiling[: len(row)], row, out=ceiling[: len(row)])
    unit = max(1.0, ceiling.sum() / _MAX_ROW_SUM)
    sizes = np.zeros((len(rows), len(ceiling)), np.int32)
    for scaled, row in zip(sizes, rows, strict=True):
        scaled[: len(row)] = np.ceil(row / unit)
    return Matrix(sizes, lengths, prices * unit, min_size)


def document_matrix(documents: Integers, prices: Floats, min_size: int) -> Matrix:
    """Lay out documents as videos of one segment."""
    unit = max(1.0, documents.max() / _MAX_ROW_SUM)
    sizes = np.zeros((len(documents), ROW_BLOCK), np.int32)
    sizes[:, 0] = np.ceil(documents / unit)
    return Matrix(sizes, np.ones(len(documents), np.int32), prices * unit, min_size)
