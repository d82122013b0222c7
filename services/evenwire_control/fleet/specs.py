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
    uses: int = Field(default=1, ge=1, le=10_000)
    host_name: Name | None = None
    """Admits only this name, and lets a host that lost its credential take a new one."""


class HostUpdate(Strict):
    cordoned: bool
