"""How long each instance's requests have been in force today, kept across restarts."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from evenwire_host.core import storage
from evenwire_host.core.protocol import Instance

_MS = 1_000_000


class Budgets:
    """Times are in nanoseconds, so that many short requests add up."""

    def __init__(self, state: Path, clock: Callable[[], float] = time.time) -> None:
        self._path = state / "blurred.json"
        self._clock = clock
        saved = storage.read_json(self._path) or {"day": "", "spent_ns": {}}
        self._day: str = saved["day"]
        self._spent: dict[str, int] = saved["spent_ns"]
        self._unsaved = False

    def left(self, instance: Instance) -> int:
        budget = (instance.get("blur_ms_per_day") or 0) * _MS
        return max(0, budget - self._today().get(instance["id"], 0))

    def spend(self, instance: Instance, used: int) -> int:
        """Return the whole milliseconds that this adds to the day's total."""
        before = self._today().get(instance["id"], 0)
        if used:
            self._spent[instance["id"]] = before + used
            self._unsaved = True
        return (before + used) // _MS - before // _MS

    def save(self) -> None:
        if self._unsaved:
            storage.write_json(self._path, {"day": self._day, "spent_ns": self._spent})
            self._unsaved = False

    def _today(self) -> dict[str, int]:
        """A clock that is set back brings no new day."""
        day = datetime.fromtimestamp(self._clock(), UTC).date().isoformat()
        if day > self._day:
            self._day, self._spent = day, {}
        return self._spent
