"""A profiled schedule set, and how it does on traces that it was not made from."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from evenwire_clustering.core.names import canonical_name
from evenwire_clustering.core.progress import Progress, portion, silent
from evenwire_clustering.core.rates import allowed_events, rate_bound
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.errors import ScheduleError, TraceError
from evenwire_clustering.pages.bundles import bundle_sizes
from evenwire_clustering.pages.recipes import shell_in
from evenwire_clustering.profpace.rules import envelope_runs, paper_runs
from evenwire_clustering.profpace.traces import Trace, lateness_us
from evenwire_clustering.schedules.model import (
    Run,
    Schedule,
    ScheduleSet,
    cell_payload,
    check_segment_time,
)

MIN_TRACES = 20

_Bins: TypeAlias = dict[int, list[Trace]]
"""Traces, by the position of their object's schedule."""
_Runs: TypeAlias = dict[int, tuple[Run, ...]]


class Rule(StrEnum):
    ENVELOPE = "envelope"
    PAPER = "paper"


@dataclass(frozen=True)
class ProfileSettings:
    rule: Rule = Rule.ENVELOPE
    overrun_rate: float = 0.001
    """The share of responses that the envelope may be too early for."""
    client_rate: float = 1.25e9
    """The most wire bytes a second that one exchange sends."""
    margin_us: int = 2000
    """What a live exchange takes beyond a crawl: the host's input delay, lead and epoch."""
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.overrun_rate <= 0.5:
            raise ScheduleError(f"overrun_rate is {self.overrun_rate}, not over 0 and up to 0.5.")
        if not 1 <= self.client_rate < math.inf:
            raise ScheduleError(f"client_rate is {self.client_rate}, but must be at least 1.")
        if self.margin_us < 0 or self.seed < 0:
            raise ScheduleError("Neither margin_us nor seed may be negative.")


DEFAULT_PROFILE_SETTINGS = ProfileSettings()


@dataclass(frozen=True)
class Score:
    """A replay of traces against schedules. Latency is from the anchor to the last cell."""

    traces: int
    overruns: int
    overrun_bound: float
    """The true overrun rate is under this, with 95% confidence."""
    median_latency_us: float
    p99_latency_us: float
    mean_cells: float

    @property
    def overrun_rate(self) -> float:
        return self.overruns / self.traces


@dataclass(frozen=True, eq=False)
class Profile:
    schedule_set: ScheduleSet
    held_out: Score
    unprofiled: Score
    """The same held-out traces, against the schedules as they were."""
    profiled_schedules: int
    """The others had no traces, and keep their timing."""
    notes: tuple[str, ...]


class _Split(NamedTuple):
    shaping: _Bins
    calibrating: _Bins
    held_out: _Bins


def profile(
    corpus: Corpus,
    schedule_set: ScheduleSet,
    traces: Sequence[Trace],
    settings: ProfileSettings = DEFAULT_PROFILE_SETTINGS,
    progress: Progress = silent,
) -> Profile:
    """Retime a set's schedules. One seed holds out the same traces for either rule."""
    by_object = _by_object(corpus, traces)
    known = sum(map(len, by_object.values()))
    if known < MIN_TRACES:
        raise TraceError(
            f"{known} of {len(traces)} traces name an object of the corpus, but a profile needs "
            f"{MIN_TRACES}. Crawl more, or check the names."
        )
    notes = [f"{len(traces) - known} traces name no object."] if known < len(traces) else []
    split = _split(by_object, schedule_set, settings.seed)
    if settings.rule == Rule.PAPER:
        runs = _by_paper(corpus, schedule_set, split, settings)
    else:
        runs = _by_envelope(schedule_set, split, settings, notes, portion(progress, 0, 0.8))
    retimed = _retimed(schedule_set, runs, _payload_and_spacing(schedule_set, settings)[1])
    held_out = _score(retimed, split.held_out, settings.margin_us)
    if held_out.overrun_rate > settings.overrun_rate:
        notes.append(
            f"{held_out.overruns} of {held_out.traces} held-out traces overran, which is over "
            f"{settings.overrun_rate:.3%}."
        )
    progress(1.0)
    unprofiled = _score(schedule_set, split.held_out, settings.margin_us)
    return Profile(retimed, held_out, unprofiled, len(runs), tuple(notes))


def _by_object(corpus: Corpus, traces: Iterable[Trace]) -> dict[int, list[Trace]]:
    find = cache(corpus.find)
    found = defaultdict(list)
    for trace in traces:
        if (at := find(canonical_name(trace.name))) is not None:
            found[at].append(trace)
    return found


def _split(by_object: dict[int, list[Trace]], schedule_set: ScheduleSet, seed: int) -> _Split:
    """Deal each object's traces out at random: a quarter shape, half calibrate, a quarter check."""
    random = np.random.default_rng(seed)
    split = _Split(defaultdict(list), defaultdict(list), defaultdict(list))
    hands = (split.shaping, split.calibrating, split.held_out, split.calibrating)
    dealt = 0
    for at in sorted(by_object, key=lambda at: (schedule_set.of_object[at], at)):
        for pick in random.permutation(len(by_object[at])):
            hands[dealt % len(hands)][int(schedule_set.of_object[at])].append(by_object[at][pick])
            dealt += 1
    return split


def _by_paper(
    corpus: Corpus, schedule_set: ScheduleSet, split: _Split, settings: ProfileSettings
) -> _Runs:
    ceilings = np.zeros(len(schedule_set.schedules), np.int64)
    sizes = corpus.sizes
    if schedule_set.bundling:
        sizes = bundle_sizes(corpus, shell_in(schedule_set.bundling.site_recipe))
    np.maximum.at(ceilings, schedule_set.of_object, sizes)
    payload, spacing_ns = _payload_and_spacing(schedule_set, settings)
    runs = {}
    for at in sorted({*split.shaping, *split.calibrating}):
        traces = split.shaping.get(at, []) + split.calibrating.get(at, [])
        runs[at] = paper_runs(traces, int(ceilings[at]), payload, spacing_ns)
    return _delayed(runs, settings.margin_us)


def _by_envelope(
    schedule_set: ScheduleSet,
    split: _Split,
    settings: ProfileSettings,
    notes: list[str],
    progress: Progress,
) -> _Runs:
    """Shape each schedule from its own traces, then delay them all alike.

    A cluster has too few traces to show a one-in-a-thousand stall, but stalls come from the guest
    and not from the object. So the delay is a quantile of the lateness of all the other traces.
    """
    payload, spacing_ns = _payload_and_spacing(schedule_set, settings)
    runs, lateness = {}, []
    for step, (at, traces) in enumerate(split.shaping.items(), 1):
        runs[at] = envelope_runs(traces, schedule_set.schedules[at].cells, payload, spacing_ns)
        shaped = Schedule(runs[at])
        lateness += [lateness_us(each, shaped, payload) for each in split.calibrating.get(at, [])]
        progress(step / len(split.shaping))
    if too_large := lateness.count(math.inf):
        notes.append(f"{too_large} traces are too large for their schedule. Cluster again.")
    worst_first = sorted(filter(math.isfinite, lateness), reverse=True)
    if not worst_first:
        raise TraceError("No schedule has enough traces that fit it. Crawl each object four times.")
    allowed = allowed_events(settings.overrun_rate, len(worst_first))
    delay_us = max(0, worst_first[max(allowed, 0)])
    if allowed < 0:
        delay_us *= 2
        notes.append(
            f"An overrun rate of {settings.overrun_rate:.3%} takes about "
            f"{math.ceil(6 / settings.overrun_rate):,} traces to show, so the worst delay seen "
            "was doubled instead."
        )
    return _delayed(runs, math.ceil(delay_us) + settings.margin_us)


def _payload_and_spacing(schedule_set: ScheduleSet, settings: ProfileSettings) -> tuple[int, int]:
    spacing_ns = math.ceil(schedule_set.cell_size * 1e9 / settings.client_rate)
    return cell_payload(schedule_set.cell_size), spacing_ns


def _delayed(runs: _Runs, delay_us: int) -> _Runs:
    return {
        at: tuple(replace(run, offset_us=run.offset_us + delay_us) for run in own)
        for at, own in runs.items()
    }


def _retimed(schedule_set: ScheduleSet, runs: _Runs, min_spacing_ns: int) -> ScheduleSet:
    schedules = []
    for at, old in enumerate(schedule_set.schedules):
        schedule = replace(old, runs=runs.get(at) or _slowed(old.runs, min_spacing_ns))
        schedule.check(schedule_set.cell_size)
        check_segment_time(schedule, "Raise client_rate, or drop the largest rendition.")
        schedules.append(schedule)
    return replace(schedule_set, schedules=tuple(schedules))


def _slowed(runs: Sequence[Run], min_spacing_ns: int) -> tuple[Run, ...]:
    """Hold a schedule that has no traces to the client's rate. No cell moves earlier."""
    slowed: list[Run] = []
    for run in runs:
        free_us = math.ceil((slowed[-1].last_cell_ns + min_spacing_ns) / 1000) if slowed else 0
        spacing_ns = max(run.spacing_ns, min_spacing_ns)
        slowed.append(Run(max(run.offset_us, free_us), run.count, spacing_ns))
    return tuple(slowed)


def _score(schedule_set: ScheduleSet, bins: _Bins, margin_us: int) -> Score:
    payload = cell_payload(schedule_set.cell_size)
    replays = [(each, schedule_set.schedules[at]) for at, own in bins.items() for each in own]
    overruns = sum(lateness_us(*replay, payload) + margin_us > 0 for replay in replays)
    latencies_us = [schedule.last_cell_ns / 1000 for _, schedule in replays]
    median, p99 = np.quantile(latencies_us, [0.5, 0.99]).tolist()
    cells = float(np.mean([schedule.cells for _, schedule in replays]))
    return Score(len(replays), overruns, rate_bound(overruns, len(replays)), median, p99, cells)
