"""The fullest placement of replicated guests in which any two share at most one host.

A guest is a set of hosts, and uses up every pair among them. The search is Stinson's hill-climb for
triple systems, with a cap on each host's load: add a guest on unused pairs, and let it displace at
most one other. Hosts are numbers, and sets of them are the bits of an integer.
"""

import random
from collections.abc import Callable, Sequence
from itertools import combinations

Guest = tuple[int, ...]

# Sets of three can reach the upper bound, though the last one may take long to find. Sets of five
# often cannot, so their search stops sooner.
_STEPS_WITHOUT_GAIN = {3: 20_000_000, 5: 50_000}
# On a fleet that is uneven or partly used no bound is exact, so the search gives up sooner.
_STEPS_WITHOUT_GAIN_PER_HOST = 100


def upper_bound(hosts: int, capacity: int, replicas: int = 3) -> int:
    """Return a number of guests that no placement exceeds. With three replicas it is exact."""
    if hosts < replicas:
        return 0
    most_per_host = (hosts - 1) // (replicas - 1)
    # With 6k + 5 hosts, triples leave at least 4 pairs unused, which costs one guest.
    short = replicas == 3 and hosts % 6 == 5
    return min(
        hosts * most_per_host // replicas - short,
        hosts * min(capacity, most_per_host) // replicas,
    )


def pack(hosts: int, capacity: int, replicas: int = 3, seed: int = 0) -> list[Guest]:
    """Place as many guests as can be found, with at most `capacity` replicas on a host."""
    everyone = (1 << hosts) - 1
    return fill([capacity] * hosts, [everyone ^ 1 << host for host in range(hosts)], replicas, seed)


def fill(room: Sequence[int], partners: Sequence[int], replicas: int, seed: int = 0) -> list[Guest]:
    """Pack a fleet in which each host has its own room, and may pair only with its `partners`."""
    hosts = len(room)
    degrees = [each.bit_count() for each in partners]
    room = [min(left, degree // (replicas - 1)) for left, degree in zip(room, degrees, strict=True)]
    if set(degrees) == {hosts - 1} and len(set(room)) == 1:
        bound, patience = upper_bound(hosts, room[0], replicas), _STEPS_WITHOUT_GAIN[replicas]
    else:
        bound = sum(room) // replicas
        patience = _STEPS_WITHOUT_GAIN_PER_HOST * min(sum(map(bool, room)), 200)
    fleet, stuck = _Fleet(room, partners, random.Random(seed)), 0
    while len(fleet.guests) < bound and stuck < patience:
        stuck = 0 if fleet.climb(replicas) else stuck + 1
    return sorted(fleet.guests)


def first_set(among: int, partners: Callable[[int], int], size: int) -> Guest | None:
    """Return the earliest hosts that may all pair with each other, if there are any such."""
    if size == 0:
        return ()
    while among.bit_count() >= size:
        host = _lowest(among)
        among ^= 1 << host
        rest = first_set(among & partners(host), partners, size - 1)
        if rest is not None:
            return (host, *rest)
    return None


def _lowest(hosts: int) -> int:
    return (hosts & -hosts).bit_length() - 1


class _Fleet:
    def __init__(
        self, room: Sequence[int], partners: Sequence[int], generator: random.Random
    ) -> None:
        self.guests: set[Guest] = set()
        self._room, self._random = room, generator
        self._with_room = sum(1 << host for host, left in enumerate(room) if left)
        self._partners = [each & self._with_room for each in partners]
        self._unpaired = [*self._partners]
        self._on_host: list[list[Guest]] = [[] for _ in room]
        self._on_pair: dict[tuple[int, int], Guest] = {}

    def climb(self, replicas: int) -> bool:
        """Try one guest, and return whether there is now one more."""
        guest = self._propose(replicas)
        displaced = self._in_the_way(guest)
        if len(guest) < replicas or len(displaced) > 1:
            return False
        for other in displaced:
            self._remove(other)
        self._add(guest)
        return not displaced

    def _propose(self, replicas: int) -> Guest:
        """Choose hosts on unused pairs, but for one pair, or one host that is full."""
        chosen = [self._pick(self._with_room)]
        allowed = fitting = self._unpaired[chosen[0]]
        while len(chosen) < replicas and allowed:
            adventurous = self._random.random() < 0.3
            best = 0 if adventurous else fitting & self._with_room
            chosen.append(host := self._pick(best or allowed))
            fitting &= self._unpaired[host]
            allowed = allowed & self._partners[host] if len(chosen) == replicas - 1 else fitting
        return tuple(sorted(chosen))

    def _pick(self, hosts: int) -> int:
        start = self._random.randrange(hosts.bit_length())
        return start + _lowest(hosts >> start)

    def _in_the_way(self, guest: Guest) -> set[Guest]:
        others = {self._on_pair[pair] for pair in combinations(guest, 2) if pair in self._on_pair}
        for host in guest:
            if not self._with_room >> host & 1 and not any(host in other for other in others):
                others.add(self._random.choice(self._on_host[host]))
        return others

    def _add(self, guest: Guest) -> None:
        self.guests.add(guest)
        self._on_pair.update(dict.fromkeys(combinations(guest, 2), guest))
        members = sum(1 << host for host in guest)
        for host in guest:
            self._unpaired[host] &= ~members
            self._on_host[host].append(guest)
            if len(self._on_host[host]) == self._room[host]:
                self._with_room ^= 1 << host

    def _remove(self, guest: Guest) -> None:
        self.guests.remove(guest)
        for pair in combinations(guest, 2):
            del self._on_pair[pair]
        members = sum(1 << host for host in guest)
        for host in guest:
            self._unpaired[host] |= members ^ 1 << host
            self._on_host[host].remove(guest)
            self._with_room |= 1 << host
