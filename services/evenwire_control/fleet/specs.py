"""What callers can ask about hosts."""

from pydantic import Field

from evenwire_control.core.fields import (
    Name,
    Strict,
)

EMULATION = "qemu"
"""The capability of a host whose virtual machines run under software emulation."""
HYPERVISORS = ("kvm", "xen")


class JoinTokenSpec(Strict):
    expires_in_s: int = Field(default=900, ge=1, le=86_400)
    """For how long it works."""
    uses: int = Field(default=1, ge=1, le=10_000)
    """How many hosts it admits."""
    host_name: Name | None = None
    """Admit only the host of this name, even if it has enrolled before and lost its credential."""


class HostUpdate(Strict):
    cordoned: bool
    """Place no new instances on the host."""
