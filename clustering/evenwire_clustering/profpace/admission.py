"""How many exchanges a guest can take at once, and how long each must wait for its first cell.

A service carries `concurrency` exchanges in each wait. More at once carry more readers, but they
queue in the guest, so everyone waits longer. The search loads the guest ever more, and takes the
shortest wait that leaves readers a fair part of the guest's throughput.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

import numpy as np

_STEPS = (10, 15, 20, 25, 30, 40, 50, 60, 80)
# A trial keeps the guest busier than admission ever will, so these margins need not be wide.
_OVER_P99, _OVER_WORST, _STALL_US = 1.25, 1.1, 20_000
# A very steady server still stalls with its machine, so a usual answer always has time to spare.
_SPARE_US = 100_000

# Readers get this share of the guest's throughput, or else this many exchanges a second.
_FAIR_SHARE, _AMPLE_RATE = 0.55, 200
# A guest is saturated when more requests at once raise its throughput by less than this.
_GAIN = 1.25
_MOST_WHEN_SATURATED = 32
# A lone reader is the usual case, so no throughput is worth a longer wait than this.
_LONG_WAIT_US = 1_500_000
_MORE_FAILURES = 0.01
_LONG_TRIALS = 3
# A wait in force stays until the need passes it by a tenth, or falls to half of it.
_KEPT_FROM, _KEPT_TO = 0.5, 1.1


class Timing(NamedTuple):
    wait_us: int
    concurrency: int

    @property
    def rate(self) -> float:
        """The most exchanges a second."""
        return self.concurrency * 1e6 / self.wait_us


@dataclass(frozen=True)
class Load:
    """A trial to make. It ends with its requests or its seconds, whichever run out first."""

    concurrency: int
    requests: int
    seconds: float
    long: bool = False


FIRST_LOAD = Load(concurrency=1, requests=96, seconds=3)


@dataclass(frozen=True)
class Trial:
    load: Load
    failed_share: float
    mean_us: float
    need_us: float
    """The wait that would have carried every answer, with a margin."""

    @classmethod
    def of(
        cls, load: Load, took_us: Sequence[float], waits_us: Sequence[float], failures: int
    ) -> "Trial":
        """Sum up how long each answer took, and the least wait that would have carried it."""
        if not took_us:
            return cls(load, 1.0, 1.0, 0.0)
        need_us = max(_OVER_P99 * float(np.quantile(waits_us, 0.99)), _OVER_WORST * max(waits_us))
        failed_share = failures / (failures + len(took_us))
        return cls(load, failed_share, max(1.0, float(np.mean(took_us))), need_us + _STALL_US)

    @property
    def throughput(self) -> float:
        return self.load.concurrency * 1e6 / self.mean_us


@dataclass(frozen=True)
class Search:
    """The trials so far, starting with `FIRST_LOAD`, and the bounds on what they may decide."""

    trials: Sequence[Trial]
    floor_us: int
    most: int
    """The most requests that a trial can make at once."""
    fixed: int = 0
    """A concurrency that is not to be searched for."""
    in_force: Timing | None = None

    def next(self) -> Load | Timing:
        """Return the trial to make next, or the timing that the trials call for."""
        if kept := self._kept():
            return kept
        if level := self._next_level():
            return self._short(level)
        best = self._best()
        if self._in_doubt(best):
            return Load(best.concurrency, 1000, 4 * self._seconds + 4, long=True)
        best = best._replace(concurrency=self.fixed or best.concurrency)
        old = self.in_force
        if old and self._still_fits(old) and best.wait_us >= old.wait_us:
            return best if best.rate >= 1.5 * old.rate else old
        return best

    def _kept(self) -> Load | Timing | None:
        """Try the timing in force first, which spares a live guest any heavier load."""
        if (old := self.in_force) is None or self.fixed not in (0, old.concurrency):
            return None
        level = min(old.concurrency, self.most)
        if not self._at(level):
            return self._short(level)
        tight = self._need_us(level) > _KEPT_FROM * old.wait_us
        return old if tight and self._still_fits(old) else None

    def _still_fits(self, old: Timing) -> bool:
        level = min(old.concurrency, self.most)
        allowed = self.fixed in (0, old.concurrency) and old.wait_us >= self.floor_us
        return allowed and self._copes(level) and self._need_us(level) <= _KEPT_TO * old.wait_us

    def _next_level(self) -> int | None:
        if self.fixed:
            level = min(self.fixed, self.most)
            return None if self._at(level) else level
        before, level = None, 1
        while self._at(level):
            overshot = before and level > 2 * before and self._need_us(level) > self.floor_us
            if overshot and not self._at(level // 2):
                return level // 2
            if level >= self.most or not self._copes(level) or self._far_enough(before, level):
                return None
            before, level = level, min(max(2 * level, self._harmless(level)), self.most)
        return level

    def _harmless(self, level: int) -> int:
        """Return the most at once that would fit the floor even if the guest took them in turn."""
        first = self._at(level)[0]
        spare = max(0.0, self.floor_us - first.need_us) / (2 * first.mean_us)
        return 1 << int(level * (1 + spare)).bit_length() - 1

    def _far_enough(self, before: int | None, level: int) -> bool:
        timing = self._timing(level)
        if timing.rate >= _AMPLE_RATE:
            return self._harmless(level) <= level
        if before is None or timing.wait_us == self._timing(before).wait_us:
            return False
        saturated = self._at(level)[0].throughput < _GAIN * self._at(before)[0].throughput
        fair = max(self._timing(each).rate for each in (before, level)) >= self._fair_rate
        too_long = timing.wait_us > _LONG_WAIT_US
        return saturated and (fair or too_long or level >= _MOST_WHEN_SATURATED)

    def _best(self) -> Timing:
        if self.fixed:
            return self._timing(min(self.fixed, self.most))
        # A short trial flatters, so none counts against a long one at a heavier load.
        long = {each.load.concurrency for each in self.trials if each.load.long}
        tried = {each.load.concurrency for each in self.trials}
        sound = (each for each in long if self._timing(each).wait_us <= _LONG_WAIT_US)
        heaviest = max(filter(self._copes, sound), default=0)
        levels = long | {each for each in tried if each > heaviest}
        timings = [self._timing(each) for each in levels if self._copes(each)] or [self._timing(1)]
        longest_us = max(_LONG_WAIT_US, 1.5 * min(each.wait_us for each in timings))
        timings = [each for each in timings if each.wait_us <= longest_us]
        enough = min(self._fair_rate, 0.9 * max(each.rate for each in timings))
        fair = (each for each in timings if each.rate >= enough)
        return min(fair, key=lambda each: (each.wait_us, -each.concurrency))

    def _in_doubt(self, timing: Timing) -> bool:
        """A short trial misses rare delays, which matter only if the wait has little to spare."""
        long = [each.load.concurrency for each in self.trials if each.load.long]
        lighter = (each for each in self.trials if each.load.concurrency <= timing.concurrency)
        close = max(each.need_us for each in lighter) > timing.wait_us * 2 / 3
        return close and timing.concurrency not in long and len(long) < _LONG_TRIALS

    def _short(self, level: int) -> Load:
        return replace(
            FIRST_LOAD, concurrency=level, requests=max(64, 3 * level), seconds=self._seconds
        )

    @property
    def _seconds(self) -> float:
        return min(max(2.0, 4 * self.trials[0].mean_us / 1e6), 15.0)

    @property
    def _fair_rate(self) -> float:
        coping = (each for each in self.trials if self._copes(each.load.concurrency))
        return min(_FAIR_SHARE * max((each.throughput for each in coping), default=0), _AMPLE_RATE)

    def _at(self, level: int) -> list[Trial]:
        return [each for each in self.trials if each.load.concurrency == level]

    def _copes(self, level: int) -> bool:
        usual = self.trials[0].failed_share + _MORE_FAILURES
        return all(each.failed_share <= usual for each in self._at(level))

    def _need_us(self, level: int) -> float:
        """A long trial overrules a short one, which may have met a single stall."""
        return self._at(level)[-1].need_us

    def _timing(self, level: int) -> Timing:
        usual_us = max(each.mean_us for each in self._at(level))
        need_us = max(self._need_us(level), usual_us + min(_SPARE_US, self.floor_us * 2 / 3))
        return Timing(self.floor_us if need_us <= self.floor_us else coarse(need_us), level)


def coarse(wait_us: float) -> int:
    """Round a wait up to a step, so that it says little about how warm the guest's caches are."""
    steps = (step * 10**power for power in count(2) for step in _STEPS)
    return int(next(each for each in steps if each >= wait_us))
