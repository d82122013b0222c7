"""What the agent decides about guests in mitigation domains."""

from contextlib import ExitStack

import pytest

from evenwire_host.core.errors import GuestError, HostError
from evenwire_host.defences.gate.cores import Cores
from evenwire_host.defences.gate.deadlines import Deadlines


def report(second, missed):
    counters = {"gated_ms": 1000 * second, "gate_intervals": 100 * second}
    return {"serving": True, "counters": counters | {"missed_deadlines": missed}}


def lapsed_seconds(misses):
    """For a domain of 10 ms that misses these deadlines, by the second."""
    deadlines, total, lapsed = Deadlines(), 0, []
    for second in range(40):
        total += misses.get(second, 0)
        if not deadlines.kept(report(second, total), second):
            lapsed.append(second)
    return lapsed


def test_a_domain_holds_while_it_misses_one_deadline_in_a_hundred():
    assert lapsed_seconds(dict.fromkeys(range(40), 1)) == []
    assert lapsed_seconds(dict.fromkeys(range(40), 2)) == [*range(6, 40)]


@pytest.mark.parametrize("second", [1, 20])
def test_a_burst_of_misses_counts_for_ten_seconds(second):
    assert lapsed_seconds({second: 10}) == []
    assert lapsed_seconds({second: 11}) == [*range(second, second + 10)]


def test_a_segment_that_does_not_end_is_a_lapse_and_a_boot_is_not():
    deadlines = Deadlines()
    assert all(deadlines.kept({"serving": False, "counters": {}}, now) for now in range(60))
    assert [deadlines.kept(report(0, 0), now) for now in range(60, 65)] == [True] * 3 + [False] * 2


def hyperthreads(cpu):
    """CPUs 10 to 13 are the first threads of four cores, and 20 to 23 their second ones."""
    return {1: {cpu + 10}, 2: {cpu - 10}}.get(cpu // 10, set())


def test_a_host_with_only_half_a_core_is_refused():
    with pytest.raises(HostError, match="no whole core"):
        Cores({10}, hyperthreads)


@pytest.mark.parametrize(
    ("allowed", "lent"),
    [({0, 2, 5}, {2, 5}), ({3}, {3}), ({10, 11, 12, 20, 21, 22, 23}, {11, 12})],
)
def test_each_guest_has_its_own_core_and_the_host_keeps_one(allowed, lent):
    cores = Cores(allowed, hyperthreads)
    for _ in range(2):
        with ExitStack() as guests:
            assert {guests.enter_context(cores.lent()) for _ in lent} == lent
            with pytest.raises(GuestError, match="no core free"):
                guests.enter_context(cores.lent())
