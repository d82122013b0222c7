"""Blurring and the minimum run time against a probe of the core's cache, beside a leaky control.

Capacities here are for each of the victim's secrets, so the machine's speed plays no part.
bench/isolation_cache.py has them in bits a second.
"""

import pytest

from tests.isolation.cache_channel import OPTIONS, Attack, two_channels
from tests.isolation.neighbours import Neighbourhood
from tests.support import experiment

LOOKS = 8


def per_secret(arm):
    """The victim handles the whole batch several times, and each secret's lowest reading stays.

    Other work on a shared machine empties the cache in bursts that outlast a secret, and a 0 then
    reads as a 1. Such a burst seldom meets the same secret in every look.
    """

    def carry(secrets):
        looks = zip(*(arm(secrets).values for _ in range(LOOKS)), strict=True)
        lowest = [min(set(values) - {None}, default=None) for values in looks]
        return experiment.Readings(lowest, seconds=len(secrets))

    return carry


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    with Neighbourhood(tmp_path_factory.mktemp("cache")) as hood:
        free, turns = two_channels(hood.open(*OPTIONS))
        arms = {
            "control": free.boosted_arm(Attack()),
            "blurring": free.boosted_arm(Attack(blur_bits=16)),
            "floor": turns.arm(Attack()),
        }
        counted = {name: per_secret(arm) for name, arm in arms.items()}
        return experiment.run(counted, seed=1, batch=dict.fromkeys(arms, 150) | {"floor": 220})


@pytest.mark.parametrize("defence", ["blurring", "floor"])
def test_the_defence_cuts_the_probes_capacity_tenfold(results, defence):
    print(*(f"{name}: {result}" for name, result in results.items()), sep="\n")
    assert experiment.cut(results["control"], results[defence]) >= experiment.CUT
