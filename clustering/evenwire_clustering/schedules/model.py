"""Schedules and sets of them, within the limits that HyPace enforces."""

from dataclasses import dataclass
from itertools import pairwise

from evenwire_clustering.core.arrays import Indices
from evenwire_clustering.errors import ScheduleError

DEFAULT_CELL_SIZE = 1232
MIN_CELL_SIZE = 256
MAX_CELL_SIZE = 8972
CELL_OVERHEAD = 48
MAX_RUNS = 4096
MAX_CAPACITY = 5 << 28
MAX_LAST_CELL_NS = 3600 * 10**9
MAX_U32 = 0xFFFFFFFF

# A segment's schedule may take this share of its duration. The rest is left for resends and
# congestion.
_SEGMENT_TIME_SHARE = 0.8


def cell_payload(cell_size: int) -> int:
    """Return the bytes of a response that one cell carries."""
    if not MIN_CELL_SIZE <= cell_size <= MAX_CELL_SIZE:
        raise ScheduleError(
            f"The cell size is {cell_size}, but must be {MIN_CELL_SIZE} to {MAX_CELL_SIZE:,} bytes."
        )
    return cell_size - CELL_OVERHEAD


@dataclass(frozen=True, slots=True)
class Run:
    """Cell `i` of `count` is due `i * spacing_ns` after `offset_us` from the anchor."""

    offset_us: int
    count: int
    spacing_ns: int

    @property
    def last_cell_ns(self) -> int:
        return self.offset_us * 1000 + (self.count - 1) * self.spacing_ns


@dataclass(frozen=True, slots=True)
class Schedule:
    """When the cells of one response leave."""

    runs: tuple[Run, ...]
    next_segment: int | None = None
    """The position, among its set's schedules, of the next video segment's."""
    segment_duration_us: int = 0

    @property
    def cells(self) -> int:
        return sum(run.count for run in self.runs)

    @property
    def last_cell_ns(self) -> int:
        return self.runs[-1].last_cell_ns

    def capacity(self, cell_size: int) -> int:
        """Return the bytes of response, head included, that fit."""
        return self.cells * cell_payload(cell_size)

    def check(self, cell_size: int) -> None:
        """Refuse what HyPace would refuse."""
        if not 1 <= len(self.runs) <= MAX_RUNS:
            raise ScheduleError(f"A schedule has {len(self.runs)} runs, not 1 to {MAX_RUNS:,}.")
        for run in self.runs:
            if run.offset_us < 0 or run.count < 1 or not 0 <= run.spacing_ns <= MAX_U32:
                raise ScheduleError(f"A run is out of range: {run}.")
        if any(b.offset_us * 1000 < a.last_cell_ns for a, b in pairwise(self.runs)):
            raise ScheduleError("A run starts before the last cell of the run before it.")
        if self.capacity(cell_size) > MAX_CAPACITY:
            raise ScheduleError("A schedule's capacity is over 1.25 GiB. Leave less room to grow.")
        if self.last_cell_ns > MAX_LAST_CELL_NS:
            raise ScheduleError("A schedule lasts over an hour. Raise its rate.")
        if not 0 <= self.segment_duration_us <= MAX_U32:
            raise ScheduleError("A segment's duration is out of range.")


@dataclass(frozen=True, eq=False)
class ScheduleSet:
    """Schedules, and which one each object of a corpus gets. The default schedule is the last."""

    cell_size: int
    schedules: tuple[Schedule, ...]
    of_object: Indices
    """The position in `schedules` of each object's, in the corpus's order."""
    clusters: Indices
    """The cluster of each schedule but the default. For documents, schedule `i` is cluster `i`."""

    @property
    def default(self) -> Schedule:
        return self.schedules[-1]


def check_segment_time(schedule: Schedule, remedy: str) -> None:
    """Refuse a video segment's schedule that would stall the player."""
    allowed_ns = schedule.segment_duration_us * 1000 * _SEGMENT_TIME_SHARE
    if schedule.segment_duration_us and schedule.last_cell_ns > allowed_ns:
        raise ScheduleError(
            f"A video segment of {schedule.segment_duration_us / 1e6:g} s would take "
            f"{schedule.last_cell_ns / 1e9:.3g} s to send, over {_SEGMENT_TIME_SHARE:.0%} of its "
            f"duration. {remedy}"
        )
