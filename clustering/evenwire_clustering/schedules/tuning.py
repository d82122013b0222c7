"""Changes that a profile makes to a set. None of them can tell two pages of a cluster apart."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from evenwire_clustering.schedules.model import (
    NO_RECIPE,
    Schedule,
    ScheduleSet,
    cell_payload,
    check_segment_time,
)

SLOW_ANSWER_US = 1_250_000
"""How much longer a crawled site's forms and unknown names wait than its pages do."""


def wait_us(schedule_set: ScheduleSet) -> int:
    """Return the time from a request's anchor to the earliest first cell."""
    return min(schedule.runs[0].offset_us for schedule in schedule_set.schedules)


def retimed(schedule_set: ScheduleSet, wait_us: int, concurrency: int) -> ScheduleSet:
    """Start every schedule after one wait, and admit `concurrency` exchanges at once."""
    slow = _slow(schedule_set)
    schedules = [
        _starting_at(schedule, wait_us + SLOW_ANSWER_US * (at in slow))
        for at, schedule in enumerate(schedule_set.schedules)
    ]
    return replace(_checked(schedule_set, schedules), concurrency=concurrency)


def raised(schedule_set: ScheduleSet, needed: Mapping[int, int]) -> ScheduleSet:
    """Make schedules, given by position, hold responses of the sizes beside them. None shrinks.

    A crawled site's form and default schedules grow too, so that they still hold any page.
    """
    bundling, needed = schedule_set.bundling, dict(needed)
    if bundling is not None and (pages := _of_pages(schedule_set) & needed.keys()):
        any_page = max(needed[at] for at in pages) + bundling.form_bytes
        needed |= {at: max(needed.get(at, 0), any_page) for at in _slow(schedule_set)}
    schedules = list(schedule_set.schedules)
    for at, size in needed.items():
        cells = math.ceil(size / cell_payload(schedule_set.cell_size))
        schedules[at] = _lengthened(schedules[at], cells)
    return _checked(schedule_set, schedules)


def with_more_room(schedule_set: ScheduleSet, extra_bytes: int) -> ScheduleSet:
    """Give every page's schedule and the shell's more room, as for heads that are longer."""
    if schedule_set.bundling is None:
        return schedule_set
    needed = {
        at: schedule_set.schedules[at].capacity(schedule_set.cell_size) + extra_bytes
        for at in (*_of_pages(schedule_set), schedule_set.bundling.shell)
    }
    return raised(schedule_set, needed)


def _of_pages(schedule_set: ScheduleSet) -> set[int]:
    if schedule_set.bundling is None:
        return set()
    bundled = schedule_set.bundling.recipe_of_object != NO_RECIPE
    return set(np.unique(schedule_set.of_object[bundled]).tolist())


def _slow(schedule_set: ScheduleSet) -> tuple[int, ...]:
    form = None if schedule_set.bundling is None else schedule_set.bundling.form
    return () if form is None else (form, len(schedule_set.schedules) - 1)


def _starting_at(schedule: Schedule, offset_us: int) -> Schedule:
    shift = offset_us - schedule.runs[0].offset_us
    runs = tuple(replace(run, offset_us=run.offset_us + shift) for run in schedule.runs)
    return replace(schedule, runs=runs)


def _lengthened(schedule: Schedule, cells: int) -> Schedule:
    *earlier, last = schedule.runs
    last = replace(last, count=last.count + max(0, cells - schedule.cells))
    return replace(schedule, runs=(*earlier, last))


def _checked(schedule_set: ScheduleSet, schedules: list[Schedule]) -> ScheduleSet:
    for schedule in schedules:
        schedule.check(schedule_set.cell_size)
        check_segment_time(schedule, "Make the server answer sooner, or use longer segments.")
    return replace(schedule_set, schedules=tuple(schedules))
