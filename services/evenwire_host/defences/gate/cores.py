"""The cores of guests in mitigation domains.

No two such guests share a core, because they would make each other miss deadlines.
"""

from collections import deque
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager

from evenwire_host.core.cores import siblings
from evenwire_host.core.errors import GuestError, HostError
from evenwire_host.core.protocol import DomainPace
from evenwire_host.defences.gate import hygate


class Cores:
    def __init__(self, allowed: Set[int], siblings: Callable[[int], Set[int]] = siblings) -> None:
        # The threads of a core slow each other, so a core counts once, and only if all are allowed.
        threads = [{cpu, *siblings(cpu)} for cpu in allowed]
        whole = sorted({min(each) for each in threads if each <= allowed})
        if not whole:
            raise HostError("--cpu and --min-run-cpu leave no whole core for a mitigation domain.")
        # A guest can fill its core at real-time priority, so one is left for the rest of the host.
        self._all = whole[1:] or whole
        self._free = deque(self._all)  # A deque is safe between the guests' threads.

    def measure(self) -> DomainPace:
        """The worse of the first core and the last, as a processor's slow cores come at one end."""
        ends = [hygate.measure(core) for core in {self._all[0], self._all[-1]}]
        return DomainPace(
            cores=len(self._all),
            instructions_per_second=min(speed for speed, _ in ends),
            overhead_us=max(overhead_us for _, overhead_us in ends),
        )

    @contextmanager
    def lent(self) -> Iterator[int]:
        try:
            core = self._free.pop()
        except IndexError:
            raise GuestError("The host has no core free for a mitigation domain.") from None
        try:
            yield core
        finally:
            self._free.append(core)
