import io
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.errors import TraceError
from evenwire_clustering.profpace.profile import ProfileSettings, Rule, profile
from evenwire_clustering.profpace.rules import envelope_runs, paper_runs
from evenwire_clustering.profpace.traces import Trace, lateness_us, read_traces, write_traces
from evenwire_clustering.schedules import first_schedule_set
from evenwire_clustering.schedules.model import Run, Schedule
from tests.clustering.makers import documents

PAYLOAD = 1184
SIZES = {f"p{at:02}": 3000 * (at + 1) for at in range(40)}
CORPUS = documents(SIZES)
FIRST = first_schedule_set(CORPUS, cluster_corpus(CORPUS, 8))
ONE_PERCENT = ProfileSettings(overrun_rate=0.01)


def crawl(rounds, seed, slow=(), sizes=SIZES):
    """A guest that writes 32 KB at a time, and stalls now and then."""
    random = np.random.default_rng(seed)
    traces = []
    for name, size in [*sizes.items()] * rounds:
        totals = [*range(32_768, size + 200, 32_768), size + 200]
        pauses = random.lognormal(6, 1, len(totals)).astype(int)
        times = np.cumsum(pauses) + 60_000 * (name in slow)
        traces.append(Trace(name, times, np.array(totals)))
    return traces


def slots_us(schedule):
    runs = schedule.runs
    return [run.offset_us + at * run.spacing_ns / 1000 for run in runs for at in range(run.count)]


def delivers(trace, schedule, payload):
    """Play a schedule slot by slot, as a sender would."""
    sent = 0
    for now in slots_us(schedule):
        ready = trace.totals[trace.times_us <= now].max(initial=0)
        sent = min(ready, sent + payload)
        if sent == trace.size and now >= trace.times_us[-1]:
            return True
    return False


def overruns(schedule_set, traces):
    own = (schedule_set.schedules[schedule_set.of_object[CORPUS.find(t.name)]] for t in traces)
    return sum(lateness_us(*pair, PAYLOAD) + 2000 > 0 for pair in zip(traces, own, strict=True))


writes = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 25)), min_size=1, max_size=5)


def trace_of(steps):
    return Trace.from_ready("a", np.cumsum(steps, axis=0).tolist())


@settings(derandomize=True, deadline=None, max_examples=300)
@given(writes, st.lists(st.tuples(st.integers(0, 40), st.integers(1, 5)), min_size=1, max_size=3))
def test_lateness_agrees_with_playing_the_schedule(steps, shape):
    offsets = accumulate(gap + 12 for gap, _ in shape)
    runs = (Run(offset, count, 3000) for offset, (_, count) in zip(offsets, shape, strict=True))
    schedule, trace = Schedule(tuple(runs)), trace_of(steps)
    assert (lateness_us(trace, schedule, 10) <= 0) == delivers(trace, schedule, 10)


@settings(derandomize=True, deadline=None)
@given(writes, st.integers(13, 100), st.integers(0, 9000))
def test_an_envelope_is_valid_and_carries_its_own_trace(steps, cells, spacing_ns):
    schedule = Schedule(envelope_runs([trace_of(steps)], cells, 10, spacing_ns))
    schedule.check(1232)
    assert schedule.cells == cells
    assert delivers(trace_of(steps), schedule, 10)


def test_the_papers_rule():
    def trace(first, pause):
        return Trace.from_ready("a", [[first, 50], [first + pause, 60]])

    traces = [trace(first=at, pause=1000 + at) for at in range(1, 101)]
    assert paper_runs(traces, 0, 10, 0) == (Run(99, 7, 1_050_000),)
    assert paper_runs(traces, 100, 1, 5) == (Run(99, 110, 5),)


def test_the_envelope_keeps_its_rate_on_a_fresh_crawl_and_the_papers_rule_does_not():
    traces, fresh = crawl(100, seed=0), crawl(100, seed=1)
    ours = profile(CORPUS, FIRST, traces, ONE_PERCENT)
    paper = profile(CORPUS, FIRST, traces, replace(ONE_PERCENT, rule=Rule.PAPER))
    assert 0 < overruns(ours.schedule_set, fresh) <= 40 < overruns(paper.schedule_set, fresh)
    assert ours.held_out.traces == paper.held_out.traces == 1000
    assert ours.held_out.overrun_rate < ours.held_out.overrun_bound
    assert ours.held_out.median_latency_us < 20_000 < ours.unprofiled.median_latency_us
    assert [s.cells for s in ours.schedule_set.schedules] == [s.cells for s in FIRST.schedules]
    assert ours.schedule_set.default == FIRST.default


def test_one_slow_object_delays_only_its_own_cluster():
    found = profile(CORPUS, FIRST, crawl(40, 0, slow={"p00"}), ONE_PERCENT).schedule_set
    assert found.schedules[0].last_cell_ns > 60e6 > found.schedules[1].last_cell_ns


def test_a_cap_holds_every_schedule_to_the_clients_rate():
    capped = profile(CORPUS, FIRST, crawl(8, 0), ProfileSettings(client_rate=1_232_000))
    for schedule in capped.schedule_set.schedules:
        assert min(b - a for a, b in pairwise(slots_us(schedule))) >= 1000


def test_doubts_about_the_traces_are_noted():
    traces = crawl(4, 0, sizes=SIZES | {"gone": 1, "p00": 900_000})
    notes = " ".join(profile(CORPUS, FIRST, traces).notes)
    for doubt in (
        "4 traces name no object",
        "too large",
        "6,000 traces",
        "held-out traces overran",
    ):
        assert doubt in notes


def test_too_few_traces_are_refused():
    with pytest.raises(TraceError, match="needs 20"):
        profile(CORPUS, FIRST, crawl(1, 0)[:19])


def test_traces_read_back_without_the_failed_ones():
    stream = io.BytesIO()
    write_traces([Trace.from_ready("é", [[1, 2], [3, 4]])], stream)
    data = stream.getvalue() + b'\r\n{"name": "b", "outcome": "timeout", "ready": []}'
    [trace] = read_traces(io.BytesIO(data))
    assert (trace.name, trace.times_us.tolist(), trace.size) == ("é", [1, 3], 4)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("[]", "one whole JSON object"),
        ('{"ready": [[1, 2]]}', '"name"'),
        ('{"name": "a", "ready": []}', "pairs of whole numbers"),
        ('{"name": "a", "ready": [[1.5, 2]]}', "pairs of whole numbers"),
        ('{"name": "a", "ready": [[1, 2], [3]]}', "pairs of whole numbers"),
        ('{"name": "a", "ready": [[1, 9], [2, 3]]}', "never fall"),
        ('{"name": "a", "ready": [[1700000000000000, 9]]}', "past an hour"),
    ],
)
def test_a_bad_trace_is_refused_with_its_line(line, message):
    with pytest.raises(TraceError, match=f"Line 2: .*{message}"):
        read_traces(io.BytesIO(b"\n" + line.encode()))
