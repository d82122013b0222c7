"""Bindings to the C in `clustering/native`, whose headers give each function's contract."""

import ctypes
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.ctypeslib import ndpointer

from evenwire_clustering.arrays import Floats, Indices, Integers

_INTEGERS = ndpointer(np.int64, flags="C")
_INDICES = ndpointer(np.int32, flags="C")
_FLOATS = ndpointer(np.float64, flags="C")


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(files("evenwire_clustering") / "libevenwire_search.so"))
    count = ctypes.c_int32
    library.partition_sorted.argtypes = [_INTEGERS, _FLOATS, count, count, _INDICES]
    return library


def partition_sorted(sizes: Integers, tail: Floats, min_size: int) -> Indices:
    """Return the ends of the cheapest runs of at least `min_size` rising sizes."""
    ends = np.empty(len(sizes) // min_size, np.int32)
    runs = _library().partition_sorted(sizes, tail, len(sizes), min_size, ends)
    if runs < 0:
        raise MemoryError
    return ends[:runs]
