"""What callers can ask about mitigation domains."""

from typing import Literal

from pydantic import Field

from evenwire_control.core.fields import Name, Strict

Cleansing = Literal["delayed", "optimistic"]


class MitigationDomainSpec(Strict):
    name: Name
    interval_us: int = Field(ge=1, le=60_000_000)
    instructions_per_second: int = Field(ge=1, le=10**12)
