"""Usage reports and closed months."""

from collections.abc import Iterator
from typing import IO, Unpack

from evenwire.client.collection import Readable, Routes
from evenwire.client.models import Month, UsageRow
from evenwire.fields import UsageFields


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
