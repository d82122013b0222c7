"""Traces of a synthetic crawl, and whether each would have fitted a schedule."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from evenwire_clustering.core.arrays import Integers
from evenwire_clustering.core.jsonlines import integer_pairs, name_of, read_records
from evenwire_clustering.core.limits import MAX_OBJECT_BYTES
from evenwire_clustering.errors import TraceError
from evenwire_clustering.schedules.model import MAX_LAST_CELL_NS, Schedule

_READY = "[µs since the request, bytes so far]"


@dataclass(frozen=True, eq=False)
class Trace:
    """By `times_us[i]` after the request, the guest had written `totals[i]` bytes of response."""

    name: str
    times_us: Integers
    totals: Integers

    @classmethod
    def from_ready(cls, name: str, ready: object) -> "Trace":
        """Make a trace from the `ready` list of HyPace's `crawl`."""
        pairs = integer_pairs(ready, "ready", _READY)
        if pairs.min() < 0 or (np.diff(pairs, axis=0) < 0).any():
            raise TraceError(f'"ready" must never fall, nor be negative: it lists {_READY}.')
        if pairs[-1, 0] > MAX_LAST_CELL_NS // 1000 or pairs[-1, 1] > MAX_OBJECT_BYTES:
            raise TraceError(f'"ready" goes past an hour or 16 TiB: it lists {_READY}.')
        return cls(name, pairs[:, 0], pairs[:, 1])

    @property
    def size(self) -> int:
        return int(self.totals[-1])

    def cells_needed(self, payload: int) -> Integers:
        """Return, for each write, the cells that must still be to come when it is made.

        They carry that write and all after it. Even a write of nothing needs one, to mark the end.
        """
        unwritten = self.size - np.concatenate([[0], self.totals[:-1]])
        needed: Integers = np.maximum(1, -(-unwritten // payload))
        return needed


def read_traces(stream: IO[bytes]) -> list[Trace]:
    """Read JSON Lines of `name` and `ready`. A line whose `outcome` is not `ok` is left out."""
    return [trace for trace in read_records(stream, _parse) if trace]


def write_traces(traces: Iterable[Trace], stream: IO[bytes]) -> None:
    for trace in traces:
        ready = np.column_stack([trace.times_us, trace.totals]).tolist()
        stream.write(json.dumps({"name": trace.name, "ready": ready}).encode() + b"\n")


def lateness_us(trace: Trace, schedule: Schedule, payload: int) -> float:
    """Return how much later the schedule would have to be to carry the trace.

    That is 0 or less if it fits, and infinite if the response is too large.
    """
    first_cells = schedule.cells - trace.cells_needed(payload)
    if first_cells[0] < 0:
        return np.inf
    offsets_us, counts, spacings_ns = np.array(
        [(run.offset_us, run.count, run.spacing_ns) for run in schedule.runs]
    ).T
    starts = np.cumsum(counts) - counts
    runs = np.searchsorted(starts, first_cells, side="right") - 1
    due_us = offsets_us[runs] + (first_cells - starts[runs]) * spacings_ns[runs] / 1000
    return float((trace.times_us - due_us).max())


def _parse(record: dict[str, Any]) -> Trace | None:
    if record.get("outcome", "ok") != "ok":
        return None
    return Trace.from_ready(name_of(record), record.get("ready"))
