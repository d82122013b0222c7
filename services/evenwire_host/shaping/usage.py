"""Hourly usage: read from HyPace's meters, spooled on disk, and kept until long after it is sent.

A record holds a meter's total for one hour so far, so sending it twice counts it once.
"""

import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path

from evenwire_host.core import storage, watchdog
from evenwire_host.core.protocol import UsageRecord
from evenwire_host.shaping.hypace import PROMPT_S, Usage

SAMPLE_S = 1.0
"""How often the meters are read, and so the most usage that a crash can lose."""

_KEEP_S = 35 * 24 * 3600
_REPORT_RECORDS = 1000

Records = dict[tuple[str, str], UsageRecord]
Send = Callable[[list[UsageRecord], str | None], None]
Count = Callable[[str, Mapping[str, int]], None]


def hour_of(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:00:00Z")


class Spool:
    """One file for each hour. What the disk cannot take stays in memory, and is still sent."""

    def __init__(self, state: Path, clock: Callable[[], float] = time.time) -> None:
        self._folder = storage.subfolder(state, "usage")
        self._clock = clock
        self._lock = threading.Lock()
        self._reading = threading.Lock()
        self._saving = threading.Lock()
        self._readings: dict[str, Usage] = {}
        self._own_meter = secrets.token_hex(8)
        self._hours: dict[str, Records] = {}
        self._unsaved: set[str] = set()
        self._unsent: set[str] = set()
        self._declared: str | None = None
        self._knows_backlog = False

    def read_meter(self, service_id: str, read: Callable[[str], Usage], last: bool = False) -> None:
        """Add what a service's meter has counted since its previous reading to this hour."""
        # Readings that were added out of order would count some traffic twice.
        with watchdog.waiting(PROMPT_S), self._reading:
            usage = read(service_id)
            previous = self._readings.pop(service_id, None)
            if not last:
                self._readings[service_id] = usage
            before = (
                previous["counters"] if previous and previous["meter"] == usage["meter"] else {}
            )
            counted = {name: n - before.get(name, 0) for name, n in usage["counters"].items()}
            if any(counted.values()):
                self._add(service_id, usage["meter"], counted)

    def count(self, service_id: str, counted: Mapping[str, int]) -> None:
        """Add what the agent itself has counted for a service to this hour."""
        if any(counted.values()):
            self._add(service_id, self._own_meter, counted)

    def save(self) -> None:
        with self._saving:
            for hour, records in self._drain(self._unsaved):
                try:
                    storage.write_json(self._path(hour), records)
                except OSError:
                    self._unsaved.add(hour)
                    raise
            with self._lock:
                needed = {hour_of(self._clock()), *self._unsaved}
                self._hours = {hour: self._hours[hour] for hour in needed & self._hours.keys()}

    def resend_from(self, moment: str) -> None:
        """The control plane has all usage before `moment`, and may lack any that is later."""
        first = hour_of(datetime.fromisoformat(moment).timestamp())
        with self._lock:
            self._unsent |= {h for h in (*self._on_disk(), *self._hours) if h >= first}
            if self._declared and first < self._declared:
                self._declared = None
            self._knows_backlog = True

    def connection_lost(self) -> None:
        """Declare no hour complete until the control plane has said again what it holds."""
        self._knows_backlog = False

    def send(self, send: Send) -> None:
        """Send every hour that has changed, then say that the hours before this one are whole."""
        with self._lock:
            complete_before = hour_of(self._clock()) if self._knows_backlog else None
        for hour, records in self._drain(self._unsent):
            try:
                for start in range(0, len(records), _REPORT_RECORDS):
                    send(records[start : start + _REPORT_RECORDS], None)
            except Exception:
                self._unsent.add(hour)
                raise
        if complete_before and complete_before != self._declared and self._knows_backlog:
            if any(hour < complete_before for hour in self._unsent.copy()):
                return
            send([], complete_before)
            self._declared = complete_before
            self._forget_before(hour_of(self._clock() - _KEEP_S))

    def _add(self, service_id: str, meter: str, counted: Mapping[str, int]) -> None:
        with self._lock:
            hour = hour_of(self._clock())
            records = self._hours[hour] = self._records(hour)
            held = records.get((service_id, meter))
            so_far = held["counters"] if held else {}
            records[service_id, meter] = UsageRecord(
                service_id=service_id,
                meter=meter,
                hour=hour,
                counters=so_far | {name: so_far.get(name, 0) + n for name, n in counted.items()},
            )
            self._unsaved.add(hour)
            self._unsent.add(hour)

    def _drain(self, hours: set[str]) -> Iterator[tuple[str, list[UsageRecord]]]:
        """Take each hour out of the set, oldest first. One that changes again is put back."""
        for hour in sorted(hours.copy()):
            with self._lock:
                records = list(self._records(hour).values())
                hours.discard(hour)
            yield hour, records

    def _records(self, hour: str) -> Records:
        if hour in self._hours:
            return self._hours[hour]
        saved: list[UsageRecord] = storage.read_json(self._path(hour)) or []
        return {(record["service_id"], record["meter"]): record for record in saved}

    def _forget_before(self, first: str) -> None:
        for hour in self._on_disk():
            if hour < first:
                storage.remove(self._path(hour))

    def _on_disk(self) -> list[str]:
        with watchdog.waiting(watchdog.DISK_S):
            return [path.stem for path in self._folder.glob("*.json")]

    def _path(self, hour: str) -> Path:
        return self._folder / f"{hour}.json"
