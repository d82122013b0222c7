"""What can be asked of the control plane. A job's row stores its spec as JSON."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evenwire_control import defences
from evenwire_control.fields import (
    CellSize,
    Count,
    Domain,
    Endpoint,
    Id,
    Label,
    Name,
    Origin,
    Strict,
)

Objective = Literal["relative", "bytes"]
Mode = Literal["exchange", "constant"]
Overrun = Literal["fail", "extend"]
Spread = Literal["rack", "zone"]
Cleansing = Literal["delayed", "optimistic"]

MinSize = Annotated[int, Field(ge=1, le=20_000_000)]
RequestBytes = Annotated[int, Field(ge=256, le=1_048_576)]
CellRate = Annotated[int, Field(ge=1, le=10_000_000)]
Cpus = Annotated[int, Field(ge=1, le=4096)]
HostName = Annotated[str, Field(max_length=255, pattern=r"^[!-~]+$")]
Megabytes = Annotated[int, Field(ge=1, le=16_777_216)]
SidDeadline = Annotated[int, Field(ge=0, le=10_000_000)]
Duration = Annotated[int, Field(ge=1, le=604_800)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Budget = Annotated[float, Field(ge=0, le=1e6)]
Effort = Annotated[float, Field(gt=0, le=20)]
ByteRate = Annotated[float, Field(ge=1000, le=1e12)]
Origins = Annotated[list[Origin], Field(max_length=16)]
Domains = Annotated[list[Domain], Field(max_length=100)]

EMULATION = "qemu"
"""The capability of a host whose virtual machines run under software emulation."""
HYPERVISORS = ("kvm", "xen")


class CorpusSpec(Strict):
    name: Label = ""
    root: Label | None = None
    """The served folder, if a listing or an archive holds more than that."""
    manifests: bool = True
    """Read an archive's DASH and HLS manifests, to find its titles."""


class ClusteringSpec(Strict):
    corpus_id: Id
    min_size: MinSize | None = None
    overhead_budget: Budget | None = None
    """In place of `min_size`: take the largest one whose overhead is within this. 0.05 is 5%."""
    objective: Objective = "relative"
    previous_id: Id | None = None
    """A clustering of an earlier corpus, whose clusters objects keep where they can."""
    slack: Budget = 0.25
    """With `previous_id`: how far a document may outgrow its old ceiling and stay."""
    seed: Seed = 0
    effort: Effort = 1.0
    """Scales the search, for videos."""

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        if (self.min_size is None) == (self.overhead_budget is None):
            raise ValueError("give either min_size or overhead_budget")
        return self


class PlanSpec(Strict):
    corpus_id: Id
    min_sizes: list[MinSize] = Field(default=[], max_length=64)
    """By default, the powers of two."""
    overhead_budget: Budget | None = None
    objective: Objective = "relative"
    seed: Seed = 0
    effort: Effort = 0.1


class ComparisonSpec(Strict):
    corpus_id: Id
    min_size: MinSize
    objective: Objective = "relative"
    seed: Seed = 0
    effort: Effort = 1.0


class ScheduleOptions(Strict):
    cell_size: CellSize = 1232
    first_cell_us: int = Field(default=150_000, ge=1000, le=60_000_000)
    default_bytes: int = Field(default=262_144, ge=1, le=2**30)
    """The largest object with an unknown name that the default schedule can carry."""
    header_bytes: int = Field(default=2048, ge=0, le=2**20)
    growth: float = Field(default=0.03, ge=0, le=100)
    """Room for an object to grow, as a fraction of its ceiling."""
    guest_rate: ByteRate = 50e6
    """Bytes a second that the guest can keep up."""


class ScheduleSetSpec(ScheduleOptions):
    clustering_id: Id
    also_fits_clustering_id: Id | None = None
    """The clustering of the content being replaced. Each name then fits its old and new size."""
    also_fits_schedule_set_id: Id | None = None
    """The set in force. All that it fits still fits, however many deploys are unfinished."""
    profile_id: Id | None = None
    """Time the schedules by this profile's traces and rule, in place of the safe defaults."""


class CheckSpec(Strict):
    service_id: Id
    """The service that is to get the set."""


class CrawlSpec(Strict):
    service_id: Id
    """A running service. Its host crawls objects of its active schedule set."""
    concurrency: int = Field(default=6, ge=1, le=60)
    host_header: Name = "localhost"


class ProfileCrawl(CrawlSpec):
    requests: int = Field(default=8000, ge=20, le=100_000)


class ProfileRule(Strict):
    rule: Literal["envelope", "paper"] = "envelope"
    overrun_rate: float = Field(default=0.001, gt=0, le=0.5)
    client_rate: ByteRate = 1.25e9
    """The most wire bytes a second that one exchange may send."""
    margin_us: int = Field(default=2000, ge=0, le=60_000_000)
    """What a live exchange takes beyond a crawl."""
    seed: Seed = 0


class ProfileSpec(ProfileRule):
    crawl: ProfileCrawl


class ProfileUpload(ProfileRule):
    schedule_set_id: Id


class ProfileRecord(ProfileUpload):
    crawl: ProfileCrawl | None = None


class AuditCrawl(CrawlSpec):
    clusters: int = Field(default=8, ge=1, le=32)
    objects_per_cluster: int = Field(default=8, ge=2, le=64)
    rounds: int = Field(default=10, ge=4, le=40)


class AuditSpec(Strict):
    crawl: AuditCrawl
    seed: Seed = 0


class AuditUpload(Strict):
    schedule_set_id: Id
    seed: Seed = 0


class AuditRecord(AuditUpload):
    crawl: AuditCrawl | None = None
    overrun: Overrun | None = None
    """The crawled service's policy."""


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


class Footprint(Strict):
    """What an instance takes of the fleet."""

    service_id: Id
    cpus: Cpus = 1
    memory_mb: Megabytes = 256
    replicas: Literal[1, 3, 5] = 1
    """Distinct hosts, of which no other instance holds more than one. One of them serves, and
    under median timing all of them run."""
    spread: Spread | None = None
    """Put each replica in a different one of these."""
    require_masked: bool = False
    """Accept only a host whose grade is `masked`."""
    network: bool = False
    """Give the guest a network besides the tunnel, within the quota `networked_instances`. Nothing
    shapes what it sends there."""


class InstanceSpec(Footprint):
    image: Name
    """One of the images that the operator has granted; see `/v1/images`."""
    requires: list[Name] = Field(default=[], max_length=16)
    """Capabilities that a host must have probed, such as `kvm`. `qemu` asks for emulation."""
    mitigation_domain: Name | None = None
    """Run behind this domain's gate; see `/v1/mitigation-domains`."""
    median_timing: bool | None = None
    """Run every replica, on their median time, under emulation."""
    time_blurring: bool = False
    """Let the guest ask its host to blur the clock, within the quota `blur_seconds_per_day`."""
    min_run_us: int | None = Field(default=None, ge=100, le=500_000)
    """Accept only a host that lets each guest run at least this long before another."""
    cleansing: Cleansing | None = None
    """Cleanse a core's state between this tenant and another. Needs `min_run_us`."""

    @model_validator(mode="after")
    def _defences_fit(self) -> Self:
        if self.cleansing and self.min_run_us is None:
            raise ValueError("cleansing needs min_run_us")
        if self.median_timing and self.replicas == 1:
            raise ValueError("median_timing needs 3 or 5 replicas")
        chosen = defences.chosen(self)
        if chosen and chosen[0] in defences.DETERMINISTIC:
            if len(chosen) > 1:
                raise ValueError(f"{chosen[0]} excludes other defences, so drop {chosen[1]}")
            if self.cpus != 1:
                raise ValueError(f"{chosen[0]} runs a guest on one virtual CPU, so cpus must be 1")
        emulated = [defence for defence in chosen if defence in defences.EMULATED]
        if emulated and (clash := [name for name in HYPERVISORS if name in self.requires]):
            raise ValueError(f"{emulated[0]} runs a guest under emulation, not on {clash[0]}")
        return self

    def asks_for_emulation(self) -> bool:
        """An emulator is no security boundary, so no guest gets one by default."""
        return EMULATION in self.requires or not {*defences.chosen(self)}.isdisjoint(
            defences.EMULATED
        )


class ReservationSpec(Footprint):
    project_id: Id
    hosts: list[HostName] = Field(max_length=10_000)
    """The hosts that Nova would accept."""
    move: bool = False
    """Hold a new host for a server that has one, until it settles."""


class Settlement(Strict):
    host: HostName
    cpus: Cpus | None = None
    memory_mb: Megabytes | None = None


class DrainSpec(Strict):
    dry_run: bool = False
    force: bool = False
    """Move a serving guest even if its clients cannot follow it."""
    discard_disks: bool = False
    """Move a guest even if it has a disk, which is then deleted."""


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


class ImageGrantSpec(Strict):
    image: Name
    tenant_id: Id | None = None
    """Defaults to the tenant that the operator acts for."""
    public: bool = False
    """Let every tenant run the image, and so read whatever it serves."""


class JoinTokenSpec(Strict):
    expires_in_s: int = Field(default=900, ge=1, le=86_400)
    uses: int = Field(default=1, ge=1, le=10_000)
    host_name: Name | None = None
    """Admits only this name, and lets a host that lost its credential take a new one."""


class MitigationDomainSpec(Strict):
    name: Name
    interval_us: int = Field(ge=1, le=60_000_000)
    instructions_per_second: int = Field(ge=1, le=10**12)
