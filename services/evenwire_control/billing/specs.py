"""What callers can ask about usage and closed months."""

from evenwire_control.core.fields import Strict


class MonthClose(Strict):
    allow_missing: bool = False
