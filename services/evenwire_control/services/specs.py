"""What callers can ask about services and their client keys."""

from typing import Annotated, Literal

from pydantic import Field

from evenwire_control.core.fields import (
    CellSize,
    Count,
    Endpoint,
    Id,
    Label,
    Moment,
    Name,
    Origin,
    Strict,
)

Mode = Literal["exchange", "constant"]
Overrun = Literal["fail", "extend"]
RequestBytes = Annotated[int, Field(ge=256, le=1_048_576)]
CellRate = Annotated[int, Field(ge=1, le=10_000_000)]
Megabytes = Annotated[int, Field(ge=1, le=16_777_216)]
SidDeadline = Annotated[int, Field(ge=0, le=10_000_000)]
Duration = Annotated[int, Field(ge=1, le=604_800)]
Origins = Annotated[list[Origin], Field(max_length=16)]


class ServiceSettings(Strict):
    """HyPace's settings for one service; see docs/limits.md."""

    mode: Mode = "exchange"
    cell_size: CellSize = 1232
    request_bytes: RequestBytes = 8192
    share: CellRate = 1000
    memory_mb: Megabytes = 512
    overrun: Overrun = "fail"
    sid_deadline_us: SidDeadline = 0
    rate: CellRate = 1000
    duration_s: Duration = 3600


class ServiceSpec(ServiceSettings):
    name: Name
    schedule_set_id: Id | None = None
    endpoint: Endpoint | None = None
    """What client configs name: a DNS name or address that follows the service."""
    origins: Origins = Field(default=[])
    """Where the site believes that it lives, such as `https://example.org`. Redirects to these stay
    in the tunnel, and the server sees the first as its `Host`."""


class ServiceUpdate(Strict):
    """Only the fields that are given change."""

    version: Count | None = None
    """If given, and the service has changed since this version, the answer is 409."""
    schedule_set_id: Id | None = None
    endpoint: Endpoint | None = None
    origins: Origins | None = None
    mode: Mode | None = None
    cell_size: CellSize | None = None
    request_bytes: RequestBytes | None = None
    share: CellRate | None = None
    memory_mb: Megabytes | None = None
    overrun: Overrun | None = None
    sid_deadline_us: SidDeadline | None = None
    rate: CellRate | None = None
    duration_s: Duration | None = None


class KeyCreate(Strict):
    name: Label = ""
    expires_at: Moment | None = None


class KeyBatchCreate(KeyCreate):
    count: int = Field(ge=1, le=10_000)
