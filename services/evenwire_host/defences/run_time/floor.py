"""What both ways of keeping a floor share: who wants one, and the time spent under it."""

import time

from evenwire_host.core.protocol import Instance
from evenwire_host.guests import wishes


def wants_floor(instance: Instance) -> bool:
    """Cleansing runs after a turn that ends early, so it too needs a minimum run time."""
    return not wishes.wanted(instance).isdisjoint({wishes.MINIMUM_RUN_TIME, wishes.CLEANSING})


class Timer:
    def __init__(self) -> None:
        self._read_at_ms = time.monotonic_ns() // 1_000_000

    def lap_ms(self) -> int:
        before, self._read_at_ms = self._read_at_ms, time.monotonic_ns() // 1_000_000
        return self._read_at_ms - before
