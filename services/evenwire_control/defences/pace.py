"""Which mitigation domains a host can keep up, and what the deadlines that it misses can tell."""

import math

from evenwire_control.defences import kinds

# A neighbour can evict a guest's memory from the caches, which makes the guest slower than the
# host measured. A segment may therefore fill only this share of what is left of its interval.
_FILLED = 0.5


def fastest(interval_us: int, measured_speed: int, overhead_us: int) -> int:
    """Return the highest speed that a host admits at this interval, or 0 if it admits none."""
    if 2 * overhead_us >= interval_us:  # hygate gives up a boundary after half an interval.
        return 0
    speed = int(measured_speed * _FILLED * (1 - overhead_us / interval_us))
    return kinds.enforced_speed(speed) if speed >= kinds.LOWEST_SPEED else 0


def unkept(interval_us: int, speed: int, measured_speed: int, overhead_us: int) -> str | None:
    """Say why a host cannot keep a domain's deadlines, or return None if it can."""
    most = fastest(interval_us, measured_speed, overhead_us)
    if not most:
        return f"cannot keep an interval of {interval_us:,} µs"
    if kinds.enforced_speed(speed) > most:
        most = max(most, kinds.LOWEST_SPEED)  # That speed is rounded down to the slowest step.
        return f"keeps at most {most:,} instructions a second at an interval of {interval_us:,} µs"
    return None


def leaked_bits(intervals: int, missed: int) -> int:
    """Return the most that a run of deadlines can tell, given how many of them were missed.

    This is the entropy of independent deadlines. Any pattern among them can only lower it.
    """
    intervals = max(intervals, missed)  # A host's report need not be consistent.
    counts = (missed, intervals - missed)
    return math.ceil(sum(count * math.log2(intervals / count) for count in counts if count > 0))
