"""Schedules, and the first ones that a clustering gets before any profile."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from evenwire_clustering.arrays import Indices, exact_sum
from evenwire_clustering.clustering import Clustering, overheads
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.errors import LimitError, ScheduleError, quoted
from evenwire_clustering.videos.shapes import with_cover

DEFAULT_CELL_SIZE = 1232
MIN_CELL_SIZE = 256
MAX_CELL_SIZE = 8972
CELL_OVERHEAD = 48
MAX_RUNS = 4096
MAX_SHAPED_BYTES = 1 << 30
MAX_CAPACITY = 5 << 28
MAX_LAST_CELL_NS = 3600 * 10**9
MAX_U32 = 0xFFFFFFFF

# A server that sends 1 KB chunks spends 8 bytes on framing each.
_CHUNK_FRAMING = 1 / 128
# Resends and a closed congestion window lengthen a schedule, so a segment's leaves time for them.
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


@dataclass(frozen=True)
class ScheduleSettings:
    """What a first schedule assumes about the guest."""

    cell_size: int = DEFAULT_CELL_SIZE
    header_bytes: int = 2048
    growth: float = 0.03
    """Room for an object to grow, as a fraction of the ceiling."""
    first_cell_us: int = 150_000
    guest_rate: float = 50e6
    """Bytes a second that the guest can keep up."""
    default_bytes: int = 256 * 1024
    """The largest object with an unknown name that can be served."""

    def __post_init__(self) -> None:
        cell_payload(self.cell_size)
        for name in ("header_bytes", "growth", "first_cell_us", "default_bytes"):
            if not 0 <= getattr(self, name) <= MAX_U32:
                raise ScheduleError(f"{name} is {getattr(self, name)}, which is out of range.")
        if not 1 <= self.guest_rate < math.inf:
            raise ScheduleError(f"guest_rate is {self.guest_rate}, but must be at least 1.")

    def cells_for(self, ceiling: int) -> int:
        """Return the cells that hold any response for an object of up to `ceiling` bytes."""
        body = math.ceil(ceiling * (1 + self.growth) * (1 + _CHUNK_FRAMING))
        return max(1, math.ceil((body + self.header_bytes) / cell_payload(self.cell_size)))


DEFAULT_SETTINGS = ScheduleSettings()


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


@dataclass(frozen=True)
class WireOverhead:
    """The predicted cost of responses, in UDP payload bytes, without loss or acknowledgements."""

    object_bytes: int
    wire_bytes: int
    """What fetching every object once sends."""
    mean_overhead: float
    """The mean over documents and titles, weighted if the corpus has weights."""

    @property
    def total_overhead(self) -> float:
        return self.wire_bytes / max(self.object_bytes, 1) - 1


def first_schedule(ceiling: int, settings: ScheduleSettings = DEFAULT_SETTINGS) -> Schedule:
    """Make one run that holds `ceiling` bytes, and leaves no faster than the guest can write."""
    if ceiling > MAX_SHAPED_BYTES:
        raise LimitError(
            f"A schedule holds objects of up to 1 GiB, not {ceiling:,} bytes. "
            "Serve larger ones in constant mode."
        )
    spacing_ns = math.ceil(cell_payload(settings.cell_size) * 1e9 / settings.guest_rate)
    schedule = Schedule((Run(settings.first_cell_us, settings.cells_for(ceiling), spacing_ns),))
    schedule.check(settings.cell_size)
    return schedule


def first_schedules(
    ceilings: Sequence[int], settings: ScheduleSettings = DEFAULT_SETTINGS
) -> list[Schedule]:
    """Make the first schedule of each ceiling."""
    return [first_schedule(int(ceiling), settings) for ceiling in ceilings]


def first_schedule_set(
    corpus: Corpus, clustering: Clustering, settings: ScheduleSettings = DEFAULT_SETTINGS
) -> ScheduleSet:
    """Give each shape of a clustering a schedule with safe timing, and add the default one."""
    _refuse_unshapeable(corpus)
    shapes = clustering.shapes
    schedules = [
        Schedule(schedule.runs, None if following < 0 else following, duration_us)
        for schedule, following, duration_us in zip(
            first_schedules(shapes.ceilings.tolist(), settings),
            shapes.following.tolist(),
            shapes.durations_us.tolist(),
            strict=True,
        )
    ]
    for schedule in schedules:
        check_segment_time(schedule, "Raise guest_rate, or lower first_cell_us.")
    schedules.append(first_schedule(settings.default_bytes, settings))
    return ScheduleSet(settings.cell_size, tuple(schedules), shapes.of_object, shapes.clusters)


def check_segment_time(schedule: Schedule, remedy: str) -> None:
    """Refuse a video segment's schedule that would stall the player."""
    allowed_ns = schedule.segment_duration_us * 1000 * _SEGMENT_TIME_SHARE
    if schedule.segment_duration_us and schedule.last_cell_ns > allowed_ns:
        raise ScheduleError(
            f"A video segment of {schedule.segment_duration_us / 1e6:g} s would take "
            f"{schedule.last_cell_ns / 1e9:.3g} s to send, over {_SEGMENT_TIME_SHARE:.0%} of its "
            f"duration. {remedy}"
        )


def predict_overhead(corpus: Corpus, schedule_set: ScheduleSet) -> WireOverhead:
    """Predict what a set's responses put on the wire, a video's cover requests included."""
    cells = np.array([schedule.cells for schedule in schedule_set.schedules], np.int64)
    following = np.array(
        [-1 if each.next_segment is None else each.next_segment for each in schedule_set.schedules],
        np.int32,
    )
    wire = with_cover(corpus, schedule_set.of_object, cells, following) * schedule_set.cell_size
    each = overheads(corpus.member_sums(corpus.sizes), corpus.member_sums(wire))
    mean = np.average(each, weights=corpus.member_weights)
    return WireOverhead(corpus.total_bytes, exact_sum(wire), float(mean))


def _refuse_unshapeable(corpus: Corpus) -> None:
    largest = int(corpus.sizes.argmax())
    if corpus.sizes[largest] > MAX_SHAPED_BYTES:
        raise LimitError(
            f"{quoted(corpus.names[largest])} has {corpus.sizes[largest]:,} bytes, but a schedule "
            "holds up to 1 GiB. Remove it from the corpus, and serve it in constant mode."
        )
