"""What both ways of keeping a floor share: who wants one, and the time spent under it."""

import time

from evenwire_host import defences
from evenwire_host.protocol import Instance


def wants_floor(instance: Instance) -> bool:
    """Cleansing follows the turns that end under a floor, so it needs one too."""
    return not defences.wanted(instance).isdisjoint({defences.MINIMUM_RUN_TIME, defences.CLEANSING})


class Timer:
    def __init__(self) -> None:
        self._read_at_ms = time.monotonic_ns() // 1_000_000

    def lap_ms(self) -> int:
        before, self._read_at_ms = self._read_at_ms, time.monotonic_ns() // 1_000_000
        return self._read_at_ms - before
