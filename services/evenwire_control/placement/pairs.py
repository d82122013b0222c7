"""StopWatch's rule that two instances share at most one host: each pair of hosts has one owner."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations

from sqlalchemy import delete, insert, select

from evenwire_control.core.scope import Scope
from evenwire_control.placement.fitness import Candidate
from evenwire_control.placement.models import HostPair, Instance

_KEY = (HostPair.first_host_id, HostPair.second_host_id)
_HOSTS_PER_QUERY = 32


def any_taken(scope: Scope, host_ids: Collection[str]) -> bool:
    return scope.exists(select(HostPair).where(*(column.in_(host_ids) for column in _KEY)))


def touching(scope: Scope, host_ids: Collection[str]) -> Iterable[tuple[str, str]]:
    first, second = (column.in_(host_ids) for column in _KEY)
    return scope.db.execute(select(*_KEY).where(first | second))


def record(scope: Scope, instance: Instance) -> None:
    """Make the table say what the instance holds. The two ends of a move count as one replica."""
    scope.db.flush()
    scope.db.execute(delete(HostPair).filter_by(instance_id=instance.id))
    rows = [
        {"first_host_id": one.host_id, "second_host_id": other.host_id, "instance_id": instance.id}
        for one, other in combinations(sorted(instance.held, key=lambda each: each.host_id), 2)
        if one.number != other.number
    ]
    if rows:
        scope.db.execute(insert(HostPair), rows)


class Partners:
    """For the host at a position, the positions that it may still pair with, as bits.

    Pairs are read as they are asked for, since a search of a roomy fleet ends at its first hosts.
    """

    def __init__(self, scope: Scope, hosts: Sequence[Candidate]) -> None:
        self._scope, self._hosts = scope, hosts
        self._bit = {host.id: 1 << position for position, host in enumerate(hosts)}
        self._domains: dict[str, int] = defaultdict(int)
        for host in hosts:
            self._domains[host.domain] |= self._bit[host.id]
        self._paired: dict[str, int] = {}
        self.everyone = (1 << len(hosts)) - 1

    def __call__(self, position: int) -> int:
        host = self._hosts[position]
        if host.id not in self._paired:
            start = position - position % _HOSTS_PER_QUERY
            self._read(self._hosts[start : start + _HOSTS_PER_QUERY])
        return self.everyone & ~self._paired[host.id] & ~self._domains[host.domain]

    def _read(self, hosts: Sequence[Candidate]) -> None:
        paired = {host.id: 0 for host in hosts}
        for pair in touching(self._scope, [*paired]):
            for one, other in (pair, pair[::-1]):
                if one in paired:
                    paired[one] |= self._bit.get(other, 0)
        self._paired |= paired
