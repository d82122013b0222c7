"""The first schedules that a clustering gets, before any profile, and what they cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evenwire_clustering.core.arrays import exact_sum
from evenwire_clustering.core.clustering import Clustering, overheads
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.errors import LimitError, ScheduleError, quoted
from evenwire_clustering.schedules.model import (
    DEFAULT_CELL_SIZE,
    MAX_U32,
    Run,
    Schedule,
    ScheduleSet,
    cell_payload,
    check_segment_time,
)
from evenwire_clustering.videos.shapes import with_cover

MAX_SHAPED_BYTES = 1 << 30

# A server that sends 1 KB chunks spends 8 bytes on framing each.
_CHUNK_FRAMING = 1 / 128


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
