"""What the benchmarks of blurring and of the minimum run time share: a probe, and some work.

The probe fills some of the cache, sleeps briefly, and times reading it again. Its neighbour, on
the same core, is idle, or writes to 8 MiB with pauses of a millisecond.
"""

import os
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import groupby
from pathlib import Path

import numpy as np

from bench.isolation_gate import accuracy
from tests.isolation.neighbours import LAST_CPU, Neighbour, Neighbourhood, confine

BLOCKS = (False, True, True, False) * 4  # Whether the neighbour is busy
SIZES_KIB = (16, 512)
SLEEP_US = 200
AVERAGED = 10


@contextmanager
def neighbourhood(*agent_options: object) -> Iterator[Neighbourhood]:
    with tempfile.TemporaryDirectory() as folder, Neighbourhood(Path(folder)) as hood:
        yield hood.open(*agent_options)


def share_a_core(guests: list[Neighbour]) -> list[Neighbour]:
    for guest in guests:
        confine(guest.pid(), LAST_CPU)
    return guests


def probe(watcher: Neighbour, victim: Neighbour) -> dict[str, float]:
    """How often the watcher tells busy from idle: by one reading, and by the mean of several."""
    script = "; ".join(f"neighbour reload {kib} {SLEEP_US}" for kib in SIZES_KIB)
    printed = []
    for busy, blocks in groupby(BLOCKS):
        with victim.loaded(kib=8192, pause_us=1000) if busy else nullcontext():
            printed += [watcher.sh(script).split() for _ in blocks]
    table = np.array(printed, dtype=int).reshape(len(BLOCKS), len(SIZES_KIB), -1)
    truth, right = np.repeat(BLOCKS, table.shape[2]).tolist(), {}
    for column, kib in enumerate(SIZES_KIB):
        readings = table[:, column].ravel()
        means = readings.reshape(-1, AVERAGED).mean(axis=1)
        right[f"{kib} KiB"] = accuracy(readings.tolist(), truth)
        right[f"{kib} KiB, averaged"] = accuracy(means.tolist(), truth[::AVERAGED])
    return right


def describe(right: dict[str, float]) -> str:
    return "; ".join(f"{name} {share:.0%}" for name, share in right.items())


def work_ms(guest: Neighbour, rounds: int = 2000, clock_readings: int = 0) -> float:
    """The median of three, by the guest's clock, which is off by at most a millisecond."""
    script = f"for _ in 1 2 3; do neighbour work {rounds} {clock_readings}; done"
    return statistics.median(map(int, guest.sh(script).split())) / 1e6


def show_load() -> float:
    load = os.getloadavg()[0]
    print(f"The load average is {load:.1f}, of which the benchmark makes up to 2.", flush=True)
    return load
