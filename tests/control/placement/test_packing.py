import json
from collections import Counter
from itertools import combinations

import pytest

from evenwire import cli
from evenwire_control.placement.packing import pack, upper_bound

# The largest packings of triples on 3 to 17 points (Schönheim, 1966).
KNOWN = [1, 1, 2, 4, 7, 8, 12, 13, 17, 20, 26, 28, 35, 37, 44]


def check(guests, hosts, capacity, replicas):
    pairs = [pair for guest in guests for pair in combinations(sorted(guest), 2)]
    load = Counter(host for guest in guests for host in guest)
    assert all(len(set(guest)) == replicas for guest in guests)
    assert len(pairs) == len(set(pairs))
    assert all(0 <= host < hosts and count <= capacity for host, count in load.items())


def test_the_bound_is_the_known_packing_number():
    assert [upper_bound(hosts, 99) for hosts in range(3, 18)] == KNOWN


@pytest.mark.parametrize("hosts", [*range(1, 31), 101, 144, 200])
def test_three_replicas_reach_the_bound(hosts):
    for capacity in range(1, hosts // 2 + 2) if hosts < 100 else (1, 7, hosts):
        guests = pack(hosts, capacity)
        check(guests, hosts, capacity, 3)
        assert len(guests) == upper_bound(hosts, capacity)


def test_the_verb_plans_five_replicas(capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main(["place", "--hosts", "50", "--capacity", "5", "--replicas", "5", "--json"])
    guests = json.loads(capsys.readouterr().out)["placements"]
    check(guests, 50, 5, 5)
    assert len(guests) == 50
