"""Bindings to the C in `clustering/native`, whose headers give each function's contract."""

import ctypes
from ctypes import POINTER, c_bool, c_double, c_int32, c_int64, c_uint64, c_void_p
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.ctypeslib import ndpointer

from evenwire_clustering.core.arrays import Flags, Floats, Indices, Integers

ROW_BLOCK = 16

_INTEGERS = ndpointer(np.int64, flags="C")
_INDICES = ndpointer(np.int32, flags="C")
_FLAGS = ndpointer(np.bool, flags="C")
_FLOATS = ndpointer(np.float64, flags="C")


class _Library(ctypes.Structure):
    _fields_ = (
        ("sizes", c_void_p),
        ("lengths", c_void_p),
        ("prices", c_void_p),
        ("count", c_int32),
        ("width", c_int32),
        ("min_size", c_int32),
    )


class _Annealing(ctypes.Structure):
    _fields_ = (
        ("neighbours", c_void_p),
        ("neighbour_count", c_int32),
        ("temperature", c_double),
        ("work", c_int64),
        ("seed", c_uint64),
    )


class _Greedy(ctypes.Structure):
    _fields_ = (
        ("videos", c_void_p),
        ("peaks", c_void_p),
        ("count", c_int32),
        ("by_segment", c_bool),
    )


class _Dominated(ctypes.Structure):
    _fields_ = (("length", c_int32), ("end", c_int32), ("mean_cost", c_double))


@dataclass(frozen=True, eq=False)
class Matrix:
    """Videos as `struct library` describes them. Every array is contiguous."""

    sizes: Indices
    lengths: Indices
    prices: Floats
    min_size: int

    def __len__(self) -> int:
        return len(self.lengths)

    def reordered(self, order: Integers) -> "Matrix":
        return Matrix(self.sizes[order], self.lengths[order], self.prices[order], self.min_size)

    @property
    def _as_parameter_(self) -> "ctypes._Pointer[_Library]":
        addresses = (array.ctypes.data for array in (self.sizes, self.lengths, self.prices))
        return ctypes.pointer(_Library(*addresses, *self.sizes.shape, self.min_size))


def partition_sorted(sizes: Integers, tail: Floats, joined: Flags, min_size: int) -> Indices:
    """Return the ends of the cheapest runs of at least `min_size` rising sizes."""
    ends = np.empty(len(sizes) // min_size, np.int32)
    runs = _compiled().partition_sorted(sizes, tail, joined, len(sizes), min_size, ends)
    _check_memory(runs)
    return ends[:runs]


def cut(matrix: Matrix, order: Integers) -> Indices:
    """Label the videos by the cheapest runs of `order`."""
    labels = np.empty(len(matrix), np.int32)
    _check_memory(_compiled().videos_cut(matrix, order.astype(np.int32), labels))
    return labels


def best_dominated(
    matrix: Matrix, videos: Indices, peaks: Indices, *, by_segment: bool
) -> tuple[int, int]:
    """Return the length and the end, within `videos`, of the set that the greedy takes next."""
    greedy = _Greedy(videos.ctypes.data, peaks.ctypes.data, len(videos), by_segment)
    best = _Dominated()
    _check_memory(_compiled().videos_best_dominated(matrix, greedy, best))
    return best.length, best.end


def anneal(
    matrix: Matrix, labels: Indices, neighbours: Indices, temperature: float, work: int, seed: int
) -> float:
    """Anneal `labels` in place at one temperature, and return their cost."""
    annealing = _Annealing(neighbours.ctypes.data, neighbours.shape[1], temperature, work, seed)
    cost: float = _compiled().videos_anneal(matrix, annealing, int(labels.max()) + 1, labels)
    _check_memory(cost)
    return cost


@cache
def _compiled() -> ctypes.CDLL:
    compiled = ctypes.CDLL(str(files("evenwire_clustering") / "libevenwire_search.so"))
    library = POINTER(_Library)
    compiled.partition_sorted.argtypes = [_INTEGERS, _FLOATS, _FLAGS, c_int32, c_int32, _INDICES]
    compiled.videos_cut.argtypes = [library, _INDICES, _INDICES]
    compiled.videos_best_dominated.argtypes = [library, POINTER(_Greedy), POINTER(_Dominated)]
    compiled.videos_anneal.argtypes = [library, POINTER(_Annealing), c_int32, _INDICES]
    compiled.videos_anneal.restype = c_double
    return compiled


def _check_memory(result: float) -> None:
    if result < 0:
        raise MemoryError
