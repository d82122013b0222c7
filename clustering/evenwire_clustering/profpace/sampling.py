"""What a timed crawl asks a guest for, and what its traces say about a set's schedules."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from evenwire_clustering.core.arrays import Flags, Indices, Integers
from evenwire_clustering.core.names import canonical_name
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.corpus.site import Kind
from evenwire_clustering.pages.bundles import bundle_sizes
from evenwire_clustering.pages.recipes import shell_in
from evenwire_clustering.profpace.traces import Trace, lateness_us
from evenwire_clustering.schedules.model import ScheduleSet, cell_payload
from evenwire_clustering.schedules.tuning import wait_us

SHELL = "//shell"
"""The name of the shell's trace. No canonical name is like it."""

_PREFIX_BYTES = 16
_BUNDLE_HEADER_BYTES = 28
_ROOM_STEP = 256
# Larger files take long to crawl, and it is the guest's rate and not its wait that they test.
_LARGEST_FILE = 4 << 20
_PAGES_FOR_EACH_OTHER = 3


def shuffled_ranks(of_object: Indices, seed: int) -> Integers:
    """Number each schedule's objects from 0, at random, so low ranks cover every schedule."""
    grouped = np.lexsort((np.random.default_rng(seed).random(len(of_object)), of_object))
    starts = np.searchsorted(of_object[grouped], of_object[grouped])
    ranks = np.empty(len(of_object), np.int64)
    ranks[grouped] = np.arange(len(of_object)) - starts
    return ranks


def fetched_alone(corpus: Corpus) -> Flags:
    """Mark what readers ask for by name. A site's other files travel in bundles."""
    if corpus.site is None:
        return np.ones(len(corpus), np.bool)
    marked: Flags = corpus.site.kinds != Kind.FILE
    for title in corpus.titles:
        marked[title.objects] = True
    return marked


def typical(corpus: Corpus, schedule_set: ScheduleSet, start: int, count: int) -> list[int]:
    """Return part of an endless list of objects. It is mostly pages, from each cluster in turn."""
    wanted = fetched_alone(corpus)
    is_page = corpus.site.kinds == Kind.PAGE if corpus.site else np.zeros(len(corpus), np.bool)
    limit = max(_LARGEST_FILE, int(corpus.sizes[wanted].min()))
    others = _in_turn(schedule_set, wanted & ~is_page & (corpus.sizes <= limit))
    pages = _in_turn(schedule_set, is_page)
    turns = np.arange(start, start + count)
    if not (len(pages) and len(others)):
        return [*map(int, np.take(pages if len(pages) else others, turns, mode="wrap"))]
    rounds, place = np.divmod(turns, _PAGES_FOR_EACH_OTHER + 1)
    page = np.take(pages, turns - rounds, mode="wrap")
    other = np.take(others, rounds, mode="wrap")
    return [*map(int, np.where(place < _PAGES_FOR_EACH_OTHER, page, other))]


def _in_turn(schedule_set: ScheduleSet, marked: Flags) -> Integers:
    """Order objects so that no stretch of the list holds only the largest or the smallest."""
    objects = np.random.default_rng(0).permutation(np.flatnonzero(marked))
    ranks = shuffled_ranks(schedule_set.of_object[objects], 0)
    return objects[np.argsort(ranks, kind="stable")]


def least_waits_us(corpus: Corpus, timed: ScheduleSet, traces: Iterable[Trace]) -> list[float]:
    """Return the least wait with which each trace's schedule would have carried it."""
    payload, now_us, waits = cell_payload(timed.cell_size), wait_us(timed), []
    for trace in traces:
        schedule = timed.schedules[_position(corpus, timed, trace.name)]
        late_us = lateness_us(trace, schedule, payload)
        # A response that is too large for its schedule is timed by its first bytes.
        too_large = math.isinf(late_us)
        waits.append(float(trace.times_us[0]) if too_large else max(0.0, now_us + late_us))
    return waits


def largest(corpus: Corpus, schedule_set: ScheduleSet, traces: Iterable[Trace]) -> dict[int, int]:
    """Return the bytes of the largest response for each schedule, by its position."""
    found: dict[int, int] = {}
    for trace in traces:
        at = _position(corpus, schedule_set, trace.name)
        found[at] = max(found.get(at, 0), trace.size)
    return found


def too_small(schedule_set: ScheduleSet, sizes: Mapping[int, int]) -> dict[int, int]:
    """Return the capacity that each schedule needs, of those that cannot carry their size."""
    cell_size, schedules = schedule_set.cell_size, schedule_set.schedules
    return {
        at: size + _PREFIX_BYTES
        for at, size in sizes.items()
        if size + _PREFIX_BYTES > schedules[at].capacity(cell_size)
    }


def header_shortfall(
    corpus: Corpus, schedule_set: ScheduleSet, seen: Mapping[str, tuple[int, int]], room: int
) -> int:
    """Return the bytes that `room` lacks for the guest's heads, which every bundle has.

    `seen` has bundles' sizes and the sizes of their indexes, which hold the heads. A few pages
    that have grown say nothing about the others, so this takes the median.
    """
    assert schedule_set.bundling
    modelled = bundle_sizes(corpus, shell_in(schedule_set.bundling.site_recipe))
    needs = [
        min(size - int(modelled[at]), index_bytes + _BUNDLE_HEADER_BYTES) + _PREFIX_BYTES
        for name, (size, index_bytes) in seen.items()
        if name != SHELL and (at := corpus.find(canonical_name(name))) is not None
    ]
    if not needs or (need := float(np.median(needs))) <= room:
        return 0
    return math.ceil((need * 1.1 - room) / _ROOM_STEP) * _ROOM_STEP


def _position(corpus: Corpus, schedule_set: ScheduleSet, name: str) -> int:
    if name == SHELL and schedule_set.bundling:
        return schedule_set.bundling.shell
    at = corpus.find(canonical_name(name))
    return len(schedule_set.schedules) - 1 if at is None else int(schedule_set.of_object[at])
