"""The array types that the package passes around."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[np.int64]
Indices: TypeAlias = NDArray[np.int32]
Flags: TypeAlias = NDArray[np.bool]
Floats: TypeAlias = NDArray[np.float64]
Names: TypeAlias = NDArray[Any]
"""An array of `StringDType`, which NumPy's own annotations lose track of."""


def name_array(names: Sequence[str]) -> Names:
    """Pack names at 16 bytes each plus their text, a quarter of what a list of `str` takes."""
    return np.array(names, dtype=np.dtypes.StringDType())


def exact_sum(values: Integers) -> int:
    """Add up sizes whose total may not fit 64 bits."""
    return (int((values >> 24).sum()) << 24) + int((values & 0xFFFFFF).sum())


def positions_by_label(labels: Indices) -> list[Integers]:
    """List the positions that have label 0, then those that have label 1, and so on."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
