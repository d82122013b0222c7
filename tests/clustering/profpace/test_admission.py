"""The search for a wait and a concurrency, against simulated servers."""

import heapq
import random
from dataclasses import dataclass

import numpy as np
import pytest

from evenwire_clustering.profpace.admission import FIRST_LOAD, Search, Timing, Trial, coarse

FLOOR_US = 150_000


@dataclass
class Server:
    """It has `workers`, takes requests in turn, and refuses any beyond `most` at once."""

    workers: int
    work_us: float
    spread: float = 0.3
    most: int = 1000
    seed: int = 0
    stalled_trial: int | None = None

    def __post_init__(self):
        self.random = random.Random(self.seed)

    def serve(self, at_once, requests, wait_us=0, seconds=np.inf):
        """Return each answer's time. A request's place is free after it, or after `wait_us`."""
        places, workers, took = [0.0] * at_once, [0.0] * self.workers, []
        while len(took) < requests and places[0] <= seconds * 1e6:
            start = heapq.heappop(places)
            work = self.work_us * self.random.lognormvariate(0, self.spread)
            end = max(start, heapq.heappop(workers)) + work
            heapq.heappush(workers, end)
            heapq.heappush(places, start + wait_us if wait_us else end)
            took.append(end - start)
        return took

    def timed(self, **bounds):
        self.trials, step = [], FIRST_LOAD
        while not isinstance(step, Timing):
            took = self.serve(step.concurrency, step.requests, seconds=step.seconds)
            if len(self.trials) == self.stalled_trial:
                took[-step.concurrency :] = [3e6] * step.concurrency
            refused = max(0, step.concurrency - self.most)
            self.trials.append(Trial.of(step, took, took, refused))
            step = Search(self.trials, **({"floor_us": FLOOR_US, "most": 128} | bounds)).next()
        return step

    def late_share(self, timing):
        took = self.serve(timing.concurrency, 10_000, timing.wait_us)
        return np.mean(np.array(took) > timing.wait_us)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("work_ms", [15, 30, 80])
def test_64_readers_of_a_busy_server_seldom_fail_and_wait_under_twice_its_p99(work_ms, seed):
    server = Server(workers=2, work_us=work_ms * 1000, seed=seed)
    timing = server.timed()
    assert server.late_share(timing) < 0.001
    assert server.late_share(timing._replace(concurrency=64)) > 0.3
    assert 64e6 / timing.rate < 2 * np.quantile(server.serve(64, 5000), 0.99)
    assert timing.wait_us < np.median(server.serve(64, 500))


def test_a_fast_server_keeps_the_floor_after_a_few_short_trials():
    server = Server(workers=2, work_us=400)
    assert server.timed() == (FLOOR_US, 128)
    assert sum(each.load.requests for each in server.trials) < 1000
    assert max(each.need_us for each in server.trials) < FLOOR_US
    assert server.timed(floor_us=170_000).wait_us == 170_000


@pytest.mark.parametrize(("workers", "concurrency"), [(1, 1), (8, 8), (1000, 128)])
def test_a_slow_server_gets_as_many_at_once_as_it_has_workers(workers, concurrency):
    assert Server(workers, 300_000, spread=0.01).timed() == (500_000, concurrency)


@pytest.mark.parametrize("trial", range(5))
@pytest.mark.parametrize("work_us", [400, 10_000])
def test_one_stall_of_the_machine_does_not_set_the_wait(work_us, trial):
    assert Server(2, work_us, stalled_trial=trial).timed().wait_us <= 500_000


def test_a_long_tail_is_covered():
    server = Server(workers=1000, work_us=80_000, spread=0.5)
    assert server.late_share(server.timed()) < 0.001


def test_a_server_that_refuses_a_crowd_is_not_sent_one():
    assert Server(1000, 300_000, spread=0.01, most=20).timed().concurrency == 16


def test_a_chosen_concurrency_is_the_one_that_is_timed():
    server = Server(workers=2, work_us=30_000)
    timing = server.timed(fixed=50)
    assert timing.concurrency == 50
    assert {each.load.concurrency for each in server.trials} == {1, 50}
    assert server.late_share(timing) < 0.001


def test_a_timing_moves_only_when_the_server_has_really_changed():
    timings = [Server(2, 30_000).timed()]
    for day in range(1, 30):
        server = Server(2, 30_000 * random.Random(day).uniform(0.85, 1.05), seed=day)
        timings.append(server.timed(in_force=timings[-1]))
    assert len(set(timings)) == 1
    assert len(server.trials) == 2

    slower, faster = Server(2, 90_000), Server(2, 400)
    assert slower.late_share(timings[0]) > 0.1
    assert slower.late_share(slower.timed(in_force=timings[0])) < 0.001
    assert faster.timed(in_force=timings[0]) == (FLOOR_US, 128)


def test_waits_come_in_coarse_steps():
    steps = sorted({coarse(wait_us) for wait_us in range(100_001, 1_000_001, 997)})
    assert [each // 1000 for each in steps] == [150, 200, 250, 300, 400, 500, 600, 800, 1000]
