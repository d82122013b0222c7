"""Usage reports, the ledger and closed months; see docs/billing.md."""

from datetime import date, datetime
from typing import Literal

from evenwire_control.fields import Open, Strict
from evenwire_control.protocol import Ledger


class UsageRow(Open):
    """Each way, wire = payload + padding + held_back + resent + protocol."""

    tenant_id: str
    service_id: str | None
    service_name: str | None
    period_start: datetime
    corrects: str | None
    """For late usage, the closed month in which the traffic ran."""
    exchanges: int
    wire_bytes_out: int
    payload_bytes_out: int | None
    padding_bytes_out: int | None
    held_back_bytes_out: int
    resent_bytes_out: int
    protocol_bytes_out: int
    wire_bytes_in: int
    payload_bytes_in: int | None
    padding_bytes_in: int | None
    held_back_bytes_in: int
    resent_bytes_in: int
    protocol_bytes_in: int
    payload_held_back: bool
    """Some or all of the row's payload is not shown yet."""
    overhead_ratio: float | None
    """(wire - payload) / payload, both ways, over the traffic whose payload is shown."""
    predicted_overhead: float | None


class LedgerHour(Ledger):
    hour: datetime
    exchanges: int


class DailyGrade(Open):
    day: date
    grade: Literal["on-time", "late"]


class ServiceLedger(Open):
    hours: list[LedgerHour]
    days: list[DailyGrade]
    """Whether any batch was late, for days that have ended."""


class MonthClose(Strict):
    allow_missing: bool = False


class MissingHours(Open):
    host_id: str
    host_name: str
    start: datetime
    end: datetime
    hours: int


class Month(Open):
    month: str
    closed_at: datetime | None
    missing: list[MissingHours]
