"""From a clustering to a schedule set."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from evenwire_clustering.schedule_db import write_schedule_db
from evenwire_clustering.schedules import (
    ScheduleSet,
    ScheduleSettings,
    first_schedule_set,
    predict_overhead,
)
from evenwire_control import chunks, models, settings, tables
from evenwire_control.chunks import Part
from evenwire_control.specs import ScheduleSetSpec
from evenwire_control.work import clusterings
from evenwire_control.work.attempt import Attempt, Product

_CHECKSUM_BYTES = 32


def make(attempt: Attempt) -> Product:
    spec = ScheduleSetSpec.model_validate(attempt.job.spec)
    corpus, clustering = clusterings.load(attempt, spec.clustering_id)
    attempt.stage("scheduling")
    schedule_set = first_schedule_set(corpus, clustering, _settings(spec))
    sids = _take_sids(attempt, len(schedule_set.schedules))
    database = write_schedule_db(schedule_set, corpus.names, sids)
    row = models.ScheduleSet(
        **spec.model_dump(),
        schedules=len(sids),
        default_sid=sids[-1],
        checksum=database[-_CHECKSUM_BYTES:].hex(),
        predicted_overhead=clustering.mean_overhead,
        predicted_wire_overhead=predict_overhead(corpus, schedule_set).mean_overhead,
    )
    of_object = schedule_set.of_object
    columns = (schedule_set.clusters[of_object], of_object.astype("int64") + sids.start)
    parts = {
        Part.ASSIGNMENTS: clusterings.assignments(attempt, corpus, *columns),
        Part.SCHEDULES: tables.paginate(_schedule_rows(schedule_set, sids)),
        Part.DATABASE: [*chunks.split(database)],
    }
    return Product(row, parts)


def _settings(spec: ScheduleSetSpec) -> ScheduleSettings:
    return ScheduleSettings(
        cell_size=spec.cell_size, first_cell_us=spec.first_cell_us, default_bytes=spec.default_bytes
    )


def _take_sids(attempt: Attempt, count: int) -> range:
    """Take `sid`s that no other set has had, so that a stale one can never name a schedule."""
    with attempt.plane.database.write() as db:
        first = int(settings.lock(db, settings.Key.NEXT_SID))
        settings.write(db, settings.Key.NEXT_SID, str(first + count))
    return range(first, first + count)


def _schedule_rows(schedule_set: ScheduleSet, sids: range) -> Iterator[tuple[Any, ...]]:
    for sid, schedule in zip(sids, schedule_set.schedules, strict=True):
        runs = [asdict(run) for run in schedule.runs]
        yield sid, schedule.cells, schedule.capacity(schedule_set.cell_size), runs
