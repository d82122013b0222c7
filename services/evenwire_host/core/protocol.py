"""The messages between the agent and the control plane (docs/reference/host-protocol.md)."""

from typing import Literal, NotRequired, TypedDict

GuestState = Literal["starting", "running", "stopped", "paused", "unresponsive", "failed"]
Settings = dict[str, int | str]


class ReleaseError(TypedDict):
    p50: int
    p99: int
    max: int


class Probe(TypedDict):
    grade: str
    reasons: list[str]
    epoch_us: int
    batch: int
    lead_us: int
    input_delay_us: int
    cells_per_second: int
    gso: bool
    batches: int
    late_batches: int
    release_error_ns: ReleaseError


class Facts(TypedDict):
    endpoint: str
    probe: Probe
    cpus: int
    memory_mb: int
    cells_per_second: int
    images: list[str]
    capabilities: list[str]
    emulated_images: NotRequired[list[str]]
    image_disk_mb: NotRequired[dict[str, int]]
    disk_mb: NotRequired[int]
    heartbeat_s: NotRequired[float]
    defences: NotRequired[dict[str, list[str]]]
    replica_endpoint: NotRequired[str | None]
    min_run_us: NotRequired[int]
    blur_bits: NotRequired[int]
    zone: str
    rack: str
    agent_version: str


class Credential(TypedDict):
    host_id: str
    token: str


class Service(TypedDict):
    id: str
    name: NotRequired[str]
    origins: NotRequired[list[str]]
    settings: Settings
    schedules: str | None
    keys_revision: int


class MitigationDomain(TypedDict):
    interval_us: int
    instructions_per_second: int


class ReplicaSet(TypedDict):
    serial: int
    key: str
    size: int
    member: int | None
    ingress: bool
    endpoint: str


class Instance(TypedDict):
    id: str
    service_id: str
    image: str
    cpus: int
    memory_mb: int
    power: Literal["running", "stopped"]
    reboots: int
    network: NotRequired[bool]
    allow_emulation: NotRequired[bool]
    server_id: NotRequired[str | None]
    tenant_id: NotRequired[str]
    mitigation_domain: NotRequired[MitigationDomain | None]
    replica_set: NotRequired[ReplicaSet | None]
    blur_ms_per_day: NotRequired[int | None]
    min_run_us: NotRequired[int | None]
    cleansing: NotRequired[Literal["delayed", "optimistic"] | None]


class Crawl(TypedDict):
    id: str
    service_id: str


class DesiredState(TypedDict):
    generation: int
    services: list[Service]
    instances: list[Instance]
    remove: list[str]
    crawls: list[Crawl]
    usage_complete_before: str


class KeyChange(TypedDict):
    key_id: str
    key: str | None
    expires_at: str | None


class KeyChanges(TypedDict):
    revision: int
    reset: bool
    more: bool
    changes: list[KeyChange]


class ServiceStatus(TypedDict):
    id: str
    error: str | None


class LostReplica(TypedDict):
    member: int
    cause: Literal["died", "diverged", "lagged"]


class ReplicaSetStatus(TypedDict):
    serial: int
    lost: list[LostReplica]


class InstanceStatus(TypedDict):
    id: str
    state: GuestState
    error: str | None
    replica_set: NotRequired[ReplicaSetStatus]


class HostStatus(TypedDict):
    generation: int
    services: list[ServiceStatus]
    instances: list[InstanceStatus]
    error: str | None


class UsageRecord(TypedDict):
    service_id: str
    meter: str
    hour: str
    counters: dict[str, int]


class CrawlRequest(TypedDict):
    name: str
    target: str
    range: str | None
    sample: bool


class CrawlOrder(TypedDict):
    id: str
    service_id: str
    host_header: str
    concurrency: int
    requests: list[CrawlRequest]


class CrawlTrace(TypedDict):
    name: str
    outcome: str
    status: int | None
    ready: list[list[int]]
    text: str


class CrawlResult(TypedDict):
    traces: list[CrawlTrace]
    error: str | None
