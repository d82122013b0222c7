"""The array types that the package passes around."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[np.int64]
Indices: TypeAlias = NDArray[np.int32]
Floats: TypeAlias = NDArray[np.float64]
Names: TypeAlias = np.ndarray[Any, np.dtypes.StringDType]


def name_array(names: Sequence[str]) -> Names:
    """Pack names at 16 bytes each plus their text, a quarter of what a list of `str` takes."""
    return np.array(names, dtype=np.dtypes.StringDType())


def exact_sum(values: Integers) -> int:
    """Add up sizes whose total may not fit 64 bits."""
    return (int((values >> 24).sum()) << 24) + int((values & 0xFFFFFF).sum())
