"""How the agent's threads wait for each other, and for another try."""

import queue
import random
from contextlib import suppress

from evenwire_host.core import watchdog


class Bell:
    """Wakes one waiting thread. Unlike an Event, it is safe to ring from a signal handler."""

    def __init__(self) -> None:
        self._rings: queue.SimpleQueue[None] = queue.SimpleQueue()

    def ring(self) -> None:
        self._rings.put(None)

    def wait(self, timeout: float) -> None:
        """Return once it has rung since the last wait, or after `timeout` seconds."""
        with suppress(queue.Empty), watchdog.waiting(timeout):
            self._rings.get(timeout=timeout)
            while True:
                self._rings.get_nowait()


class Backoff:
    """Pauses that double, with jitter so that a fleet does not come back all at once."""

    def __init__(self, longest: float = 10.0) -> None:
        self.failures = 0
        self._longest = longest

    def failed(self) -> float:
        """Count a failure, and return the seconds to wait before the next try."""
        self.failures += 1
        pause = min(self._longest, 0.1 * 2.0 ** min(self.failures, 20))
        return random.uniform(pause / 2, pause)

    def succeeded(self) -> None:
        self.failures = 0
