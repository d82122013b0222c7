"""What callers can ask about usage and closed months."""

from evenwire_control.core.fields import Strict


class MonthClose(Strict):
    allow_missing: bool = False
    """Close it although some hosts have not reported all of its hours."""
