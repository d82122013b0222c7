"""What callers can ask about tenants and their quotas."""

from typing import Annotated

from pydantic import Field

from evenwire_control.core.fields import Domain, Id, Name, Strict

Domains = Annotated[list[Domain], Field(max_length=100)]


class Quotas(Strict):
    requests_per_minute: int = Field(default=6000, ge=1, le=100_000_000)
    storage_mb: int = Field(default=10_240, ge=0, le=2**30)
    unfinished_jobs: int = Field(default=100, ge=0, le=100_000)
    running_jobs: int = Field(default=1, ge=1, le=1000)
    """Further jobs wait, which leaves the other workers to other tenants."""
    services: int = Field(default=100, ge=0, le=1_000_000)
    instances: int = Field(default=100, ge=0, le=1_000_000)
    cpus: int = Field(default=32, ge=0, le=10**9)
    memory_mb: int = Field(default=65_536, ge=0, le=10**12)
    """Of the guests and of HyPace's buffers for them, on every replica's host."""
    disk_mb: int = Field(default=262_144, ge=0, le=10**12)
    networked_instances: int = Field(default=0, ge=0, le=1_000_000)
    """Instances that may join the guests' network."""
    reserved_cells_per_second: int = Field(default=1_000_000, ge=0, le=10**12)
    keys_per_service: int = Field(default=100_000, ge=0, le=1_000_000)
    blur_seconds_per_day: int = Field(default=3600, ge=0, le=10**9)
    """For how long the tenant's guests, together, may blur hosts' clocks in one UTC day."""


class TenantSpec(Strict):
    name: Name
    keystone_project_id: Id | None = None
    domains: Domains = Field(default=[])
    """Names that are the tenant's, with those under them. Only these reach the repoint hook."""
    quotas: Quotas = Field(default_factory=Quotas)


class TenantUpdate(Strict):
    keystone_project_id: Id | None = None
    domains: Domains | None = None
    quotas: Quotas = Field(default_factory=Quotas)
    """Only the quotas that are given change."""
