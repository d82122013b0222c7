"""What callers can ask about timing defences."""

from typing import Literal

from pydantic import Field

from evenwire_control.core.fields import Name, Strict


class RunTimePolicy(Strict):
    """What an instance asks of the cores that it shares. Its host is told these as they are."""

    min_run_us: int | None = Field(default=None, ge=100, le=500_000)
    """The least time for which its host must let each guest run before another."""
    cleansing: Literal["delayed", "optimistic"] | None = None
    """When a core's caches are evicted after a short run. It needs `min_run_us`, and costs nothing
    more. No probe has shown that it helps."""


class MitigationDomainSpec(Strict):
    name: Name
    """What instances call it."""
    interval_us: int = Field(ge=1, le=60_000_000)
    """The mitigation interval. An instance can use one from 250 to 1000000."""
    instructions_per_second: int = Field(ge=1, le=10**12)
    """The virtual CPU's speed. An instance needs at least 1000000."""
