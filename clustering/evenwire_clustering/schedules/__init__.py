"""The first schedules that a clustering gets, before any profile, and what they cost."""

from dataclasses import dataclass

import numpy as np

from evenwire_clustering.core.arrays import exact_sum
from evenwire_clustering.core.clustering import Clustering, overheads
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.errors import LimitError, quoted
from evenwire_clustering.pages.bundles import bundle_sizes
from evenwire_clustering.pages.recipes import shell_in
from evenwire_clustering.schedules.bundling import with_bundles
from evenwire_clustering.schedules.model import Schedule, ScheduleSet, check_segment_time
from evenwire_clustering.schedules.settings import (
    DEFAULT_SETTINGS,
    MAX_SHAPED_BYTES,
    ScheduleSettings,
    first_schedule,
)
from evenwire_clustering.videos.shapes import with_cover

__all__ = [
    "ScheduleSettings",
    "WireOverhead",
    "first_schedule",
    "first_schedule_set",
    "predict_overhead",
]


@dataclass(frozen=True)
class WireOverhead:
    """The predicted cost of responses, in UDP payload bytes, without loss or acknowledgements."""

    object_bytes: int
    """The objects' own, where a page's are those of its bundle."""
    wire_bytes: int
    """What fetching every object once sends."""
    mean_overhead: float
    """The mean over documents and titles, weighted if the corpus has weights."""

    @property
    def total_overhead(self) -> float:
        return self.wire_bytes / max(self.object_bytes, 1) - 1


def first_schedule_set(
    corpus: Corpus, clustering: Clustering, settings: ScheduleSettings = DEFAULT_SETTINGS
) -> ScheduleSet:
    """Give each shape of a clustering a schedule with safe timing, and add the default one."""
    _refuse_unshapeable(corpus)
    shapes = clustering.shapes
    schedules = [
        Schedule(first_schedule(size, settings).runs, None if after < 0 else after, duration_us)
        for size, after, duration_us in zip(
            shapes.ceilings.tolist(),
            shapes.following.tolist(),
            shapes.durations_us.tolist(),
            strict=True,
        )
    ]
    for schedule in schedules:
        check_segment_time(schedule, "Raise guest_rate, or lower first_cell_us.")
    schedules.append(first_schedule(settings.default_bytes, settings))
    assigned = (tuple(schedules), shapes.of_object, shapes.clusters)
    plain = ScheduleSet(settings.cell_size, *assigned, concurrency=settings.concurrency)
    return plain if corpus.site is None else with_bundles(plain, corpus, clustering, settings)


def predict_overhead(corpus: Corpus, schedule_set: ScheduleSet) -> WireOverhead:
    """Predict what a set's responses put on the wire, a video's cover requests included."""
    cells = np.array([schedule.cells for schedule in schedule_set.schedules], np.int64)
    following = np.array(
        [-1 if each.next_segment is None else each.next_segment for each in schedule_set.schedules],
        np.int32,
    )
    wire = with_cover(corpus, schedule_set.of_object, cells, following) * schedule_set.cell_size
    sizes = corpus.sizes
    if corpus.site is not None and schedule_set.bundling is not None:
        sizes = bundle_sizes(corpus, shell_in(schedule_set.bundling.site_recipe))
    each = overheads(corpus.member_sums(sizes), corpus.member_sums(wire))
    mean = np.average(each, weights=corpus.member_weights)
    return WireOverhead(exact_sum(sizes), exact_sum(wire), float(mean))


def _refuse_unshapeable(corpus: Corpus) -> None:
    largest = int(corpus.sizes.argmax())
    if corpus.sizes[largest] > MAX_SHAPED_BYTES:
        raise LimitError(
            f"{quoted(corpus.names[largest])} has {corpus.sizes[largest]:,} bytes, but a schedule "
            "holds up to 1 GiB. Remove it from the corpus, and serve it in constant mode."
        )
