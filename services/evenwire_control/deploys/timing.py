"""Timing a schedule set against its service's guest, with one crawl for each trial.

Between two crawls the job holds no worker. What it has learnt is stored with each order, so an
attempt that is lost or repeated starts from the same place.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

from pydantic import Field

from evenwire_clustering.corpus import Corpus
from evenwire_clustering.profpace import sampling
from evenwire_clustering.profpace.admission import FIRST_LOAD, Load, Search, Timing, Trial
from evenwire_clustering.profpace.traces import Trace
from evenwire_clustering.schedules import tuning
from evenwire_clustering.schedules.model import ScheduleSet
from evenwire_control.analyses.models import Profile
from evenwire_control.content import crawling, crawls, models, schedule_sets
from evenwire_control.content.content import spec_of
from evenwire_control.content.models import Tuning
from evenwire_control.content.specs import CrawlSpec
from evenwire_control.core.chunks import Part
from evenwire_control.core.fields import Strict
from evenwire_control.fleet import protocol
from evenwire_control.jobs.attempt import Attempt, Product, Round

# These are how a server says that it has too much to do.
_OVERLOADED = (429, 500, 502, 503, 504)
# The first answers also start the server's processes and fill the guest's shell.
_WARM_UP = 2
# A host that cannot limit exchanges is timed under one browser's load.
_ONE_BROWSER = 6
# A slow server's shell can take all of the first trial's time, and a host waits 30 s for it.
_PAST_THE_SHELL_S = 45

_NO_ANSWER = (
    "The guest served none of the names that it was timed on, so the timing is as it was. "
    "It will be timed again."
)
_ENLARGED = "The guest's bundles outgrew {:,} of the schedules, so those clusters were enlarged."
_OLD_HOST = (
    "The service's host is too old to limit how many exchanges run at once, so a burst may still "
    "get 502s. Ask the operator to upgrade it."
)


class Memo(Strict):
    schedule_set_id: str
    notes: list[str]
    load: Load
    """The trial that was last ordered."""
    trials: list[Trial] = Field(default=[])
    asked: int = 0
    most_at_once: int = 0
    extra_header_bytes: int = 0
    largest: dict[int, int] = Field(default={})
    """The largest bundle seen for each schedule, by its position."""


@dataclass(frozen=True)
class Timed:
    notes: list[str] = field(default_factory=list)
    measured: bool = False
    product: Product | None = None
    """A copy of the set, if the set itself will not do."""


def recall(attempt: Attempt) -> Memo | None:
    if not attempt.size(attempt.job, Part.MEMO):
        return None
    return Memo.model_validate_json(attempt.load(attempt.job, Part.MEMO))


class Timer:
    """`in_force` is the tuning to keep, unless the guest calls for another."""

    def __init__(
        self, attempt: Attempt, service_id: str, row: models.ScheduleSet, in_force: Tuning
    ) -> None:
        self._attempt, self._service_id = attempt, service_id
        self._row, self._in_force = row, in_force

    def start(self, notes: list[str]) -> Timed | Round:
        memo = Memo(schedule_set_id=self._row.id, notes=notes, load=FIRST_LOAD)
        return self._order(memo) if self._guest_runs() else self.skip(notes)

    def skip(self, notes: list[str]) -> Timed:
        """Leave the guest alone, and give the set the timing that is in force."""
        row = self._row
        wanted = self._in_force._replace(extra_header_bytes=row.extra_header_bytes)
        if wanted.wait_us is None or wanted == row.tuning:
            return Timed(notes)
        tuned = schedule_sets.tuned(self._loaded[1], wanted, row.extra_header_bytes)
        return Timed(notes, product=self._copy(tuned, wanted))

    def resume(self, memo: Memo) -> Timed | Round:
        result = crawling.delivered(self._attempt)
        if result is None or not self._guest_runs():
            return self.skip([*memo.notes, _NO_ANSWER])
        if not memo.trials:
            memo.most_at_once = result.most_at_once
            if self._row.site:
                crawling.refuse_old_programs(result)
        only_shell = [each.name for each in result.traces] == [sampling.SHELL]
        if only_shell and not memo.trials and memo.load.seconds < _PAST_THE_SHELL_S:
            longer = replace(memo.load, seconds=_PAST_THE_SHELL_S)
            return self._order(memo.model_copy(update={"load": longer}))
        if not self._learn(memo, result.traces):
            return self.skip([*memo.notes, _NO_ANSWER])
        step = None if self._row.profile_id else self._search(memo).next()
        if isinstance(step, Load):
            return self._order(memo.model_copy(update={"load": step}))
        return self._conclude(memo, step)

    @cached_property
    def _loaded(self) -> tuple[Corpus, ScheduleSet]:
        return schedule_sets.load(self._attempt, self._row)

    def _guest_runs(self) -> bool:
        with self._attempt.reading() as scope:
            return bool(crawls.guest_runs(scope, self._service_id))

    def _order(self, memo: Memo) -> Round:
        objects = sampling.typical(*self._loaded, memo.asked, memo.load.requests)
        order = crawling.order(
            self._attempt, CrawlSpec(service_id=self._service_id), *self._loaded, objects
        )
        order.concurrency, order.seconds = memo.load.concurrency, memo.load.seconds
        if self._row.site:
            order.requests.insert(0, crawling.SHELL_REQUEST)
        return Round(order, memo)

    def _learn(self, memo: Memo, answers: list[protocol.Trace]) -> bool:
        """Add a crawl to the memo, and tell whether the guest can be timed by it."""
        served = [each for each in answers if _served(each)]
        first = not memo.trials
        if first and not any(each.name != sampling.SHELL for each in served):
            return False
        traces = [Trace.from_ready(each.name, each.ready) for each in served]
        bundles = [trace for trace, each in zip(traces, served, strict=True) if each.bundle]
        for at, size in sampling.largest(*self._loaded, bundles).items():
            memo.largest[at] = max(size, memo.largest.get(at, 0))
        if first and bundles:
            memo.extra_header_bytes = self._header_shortfall(served)
        if first:
            traces = traces[_WARM_UP:] or traces[-1:]
        failures = sum(each.outcome != "ok" or each.status in _OVERLOADED for each in answers)
        took_us = [float(each.times_us[-1]) for each in traces]
        waits_us = sampling.least_waits_us(*self._loaded, traces)
        memo.trials.append(Trial.of(memo.load, took_us, waits_us, failures))
        memo.asked += len(answers)
        return True

    def _header_shortfall(self, served: list[protocol.Trace]) -> int:
        seen = {
            each.name: (each.ready[-1][1], each.bundle.index_bytes)
            for each in served
            if each.bundle
        }
        return sampling.header_shortfall(*self._loaded, seen, self._row.header_bytes)

    def _search(self, memo: Memo) -> Search:
        row, old = self._row, self._in_force
        fixed = row.concurrency if memo.most_at_once else _ONE_BROWSER
        admits = old.admits if memo.most_at_once else _ONE_BROWSER
        in_force = Timing(old.wait_us, admits) if old.wait_us and admits else None
        most = memo.most_at_once or _ONE_BROWSER
        return Search(memo.trials, row.first_cell_us, most, fixed, in_force)

    def _conclude(self, memo: Memo, timing: Timing | None) -> Timed:
        row, notes = self._row, memo.notes if memo.most_at_once else [*memo.notes, _OLD_HOST]
        admits = timing.concurrency if timing else self._profiled_concurrency()
        wanted = Tuning(
            wait_us=timing.wait_us if timing else None,
            admits=admits if memo.most_at_once else row.concurrency,
            extra_header_bytes=max(memo.extra_header_bytes, row.extra_header_bytes),
        )
        tuned = schedule_sets.tuned(self._loaded[1], wanted, row.extra_header_bytes)
        if short := sampling.too_small(tuned, memo.largest):
            grown = {at: round(size * (1 + row.growth)) for at, size in short.items()}
            tuned = tuning.raised(tuned, grown)
            notes = [*notes, _ENLARGED.format(len(short))]
        if wanted == row.tuning and not short:
            return Timed(notes, measured=True)
        return Timed(notes, measured=True, product=self._copy(tuned, wanted))

    def _profiled_concurrency(self) -> int:
        """A ProfPace profile is the tenant's choice of timing, and holds for its crawl's load."""
        assert self._row.profile_id
        crawl = self._attempt.get(Profile, self._row.profile_id).spec.get("crawl")
        return self._row.concurrency or (int(crawl["concurrency"]) if crawl else 0)

    def _copy(self, tuned: ScheduleSet, wanted: Tuning) -> Product:
        spec = spec_of(self._row)
        return schedule_sets.package(self._attempt, spec, self._loaded[0], tuned, wanted)


def _served(trace: protocol.Trace) -> bool:
    return trace.outcome == "ok" and bool(trace.ready) and 200 <= (trace.status or 0) < 400
