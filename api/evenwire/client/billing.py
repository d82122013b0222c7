"""Usage reports and closed months."""

from collections.abc import Iterator
from datetime import datetime
from typing import IO, Unpack

from evenwire.client.base import Model
from evenwire.client.collection import Readable, Routes
from evenwire.fields import UsageFields


class UsageRow(Model):
    tenant_id: str
    service_id: str | None
    service_name: str | None
    period_start: datetime
    corrects: str | None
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
    overhead_ratio: float | None
    predicted_overhead: float | None
    gated_ms: int = 0
    replica_ms: int = 0
    blurred_ms: int = 0
    min_run_ms: int = 0


class MissingHours(Model):
    host_id: str
    host_name: str
    start: datetime
    end: datetime
    hours: int


class Month(Model):
    month: str
    closed_at: datetime | None
    missing: list[MissingHours]


class Usage(Routes):
    def list(self, **fields: Unpack[UsageFields]) -> Iterator[UsageRow]:
        return self._api.pages(UsageRow, "usage", **fields)

    def download(self, file: IO[bytes], **fields: Unpack[UsageFields]) -> None:
        """Write the report as CSV."""
        self._api.download("usage.csv", file, **fields)


class Months(Readable[Month]):
    """A month is written YYYY-MM."""

    _path = "months"
    _model = Month

    def close(self, month: str, *, allow_missing: bool = False) -> Month:
        return self._api.post(Month, self._at(month, "close"), {"allow_missing": allow_missing})

    def usage(self, month: str) -> Iterator[UsageRow]:
        return self._api.pages(UsageRow, self._at(month, "usage"))

    def download(self, month: str, file: IO[bytes]) -> None:
        """Write a closed month's usage as CSV."""
        self._api.download(self._at(month, "usage.csv"), file)
