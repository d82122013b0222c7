"""Time in UTC, and IDs that sort by it."""

import secrets
import time
from datetime import UTC, date, datetime, timedelta

HOUR = timedelta(hours=1)


def now() -> datetime:
    return datetime.now(UTC)


def today() -> date:
    return now().date()


def microseconds() -> int:
    return time.time_ns() // 1000


def new_id(prefix: str) -> str:
    """Make an ID that sorts by age, so that the last one of a page is its cursor."""
    return f"{prefix}_{microseconds():013x}{secrets.token_hex(6)}"


def hour_of(moment: datetime) -> datetime:
    return moment.replace(minute=0, second=0, microsecond=0)


def day_of(moment: datetime) -> datetime:
    return hour_of(moment).replace(hour=0)


def month_of(moment: datetime) -> datetime:
    return day_of(moment).replace(day=1)


def month_after(moment: datetime) -> datetime:
    return month_of(month_of(moment) + timedelta(days=31))
