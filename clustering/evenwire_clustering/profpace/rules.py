"""The two ways to turn one schedule's traces into runs."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from evenwire_clustering.core.arrays import Integers
from evenwire_clustering.profpace.traces import Trace
from evenwire_clustering.schedules.model import MAX_U32, Run

_BLOCKS = 32


def paper_runs(
    traces: Sequence[Trace], ceiling: int, payload: int, min_spacing_ns: int
) -> tuple[Run, ...]:
    """Take the 99th-percentile first delay, the 90th-percentile spacing, and the most cells + 10%.

    The `ceiling` stands in for the cluster's largest object, which the traces may have missed.
    """
    first_us = np.quantile([trace.times_us[0] for trace in traces], 0.99, method="inverted_cdf")
    cells = [max(1, math.ceil(trace.size / payload)) for trace in traces]
    pauses_us = np.sort(np.concatenate([_pauses_us(trace, payload) for trace in traces]))
    # Cells of one write have no gap between them, so only the top gaps can be pauses.
    gaps = sum(cells) - len(cells)
    from_top = gaps - math.ceil(gaps * 9 / 10) + 1
    spacing_ns = int(pauses_us[-from_top]) * 1000 if from_top <= len(pauses_us) else 0
    count = math.ceil(max(*cells, math.ceil(ceiling / payload)) * 11 / 10)
    return (Run(int(first_us), count, min(max(spacing_ns, min_spacing_ns), MAX_U32)),)


def envelope_runs(
    traces: Sequence[Trace], cells: int, payload: int, spacing_ns: int
) -> tuple[Run, ...]:
    """Send each block of cells as early as the slowest object, on a typical fetch, allows.

    Every object counts, so that one which is always slow is not written off as a rare overrun.
    """
    ends = np.unique(np.ceil(np.linspace(0, cells, _BLOCKS + 1)[1:]).astype(np.int64))
    by_object = defaultdict(list)
    for trace in traces:
        by_object[trace.name].append(_earliest_us(trace, cells - ends + 1, payload))
    typical = [np.sort(own, axis=0)[(len(own) - 1) // 2] for own in by_object.values()]
    runs: list[Run] = []
    for count, earliest_us in zip(
        np.diff(ends, prepend=0).tolist(), np.max(typical, axis=0).tolist(), strict=True
    ):
        if runs and earliest_us * 1000 <= runs[-1].last_cell_ns + spacing_ns:
            runs[-1] = Run(runs[-1].offset_us, runs[-1].count + count, spacing_ns)
        else:
            runs.append(Run(earliest_us, count, spacing_ns))
    return tuple(runs)


def _earliest_us(trace: Trace, from_end: Integers, payload: int) -> Integers:
    """Return when the cells that are `from_end` (1 is the last) may leave.

    None leaves before the first write, since that would spend the room to grow on dummies.
    """
    writes = np.searchsorted(-trace.cells_needed(payload), -from_end, side="right")
    return np.take(trace.times_us, np.maximum(writes, 1) - 1)


def _pauses_us(trace: Trace, payload: int) -> Integers:
    """Return the gaps between the writes that complete a cell."""
    whole = np.where(trace.totals == trace.size, -(-trace.size // payload), trace.totals // payload)
    return np.diff(trace.times_us[np.diff(whole, prepend=0) > 0])
