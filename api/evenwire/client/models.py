"""What the API answers with. `/openapi.json` describes each field."""

from datetime import date, datetime

from pydantic import BaseModel, ConfigDict, Field


class Model(BaseModel):
    """Fields that a newer server adds are kept, and states are plain strings for that reason."""

    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)


class Resource(Model):
    id: str
    created_at: datetime


class Owned(Resource):
    tenant_id: str


class Identity(Model):
    role: str
    tenant_id: str | None


class Quotas(Model):
    requests_per_minute: int
    storage_mb: int
    unfinished_jobs: int
    running_jobs: int
    services: int
    instances: int
    reserved_cells_per_second: int
    keys_per_service: int
    blur_seconds_per_day: int = 0


class Tenant(Resource):
    name: str
    keystone_project_id: str | None
    quotas: Quotas


class Token(Resource):
    role: str
    tenant_id: str | None
    name: str
    expires_at: datetime | None


class IssuedToken(Token):
    token: str = Field(repr=False)


class AuditEntry(Resource):
    actor: str
    role: str
    tenant_id: str | None
    action: str
    target: str


class JobError(Model):
    code: str
    detail: str


class Job(Owned):
    kind: str
    state: str
    progress: float
    stage: str
    resource_id: str
    resource_url: str
    error: JobError | None
    attempts: int
    finished_at: datetime | None


class Corpus(Owned):
    name: str
    root: str | None
    manifests: bool
    upload_sha256: str
    kind: str
    objects: int
    titles: int
    total_bytes: int
    notes: list[str]
    digest: str


class Clustering(Owned):
    corpus_id: str
    corpus_digest: str
    previous_id: str | None
    min_size: int
    overhead_budget: float | None
    objective: str
    slack: float
    seed: int
    effort: float
    objects: int
    clusters: int
    smallest_cluster: int
    mean_overhead: float
    byte_overhead: float
    max_overhead: float
    smallest_intersection: int | None
    added: int | None
    removed: int | None
    moved: int | None
    exposed: int | None
    most_exposed: list[str]


class Cluster(Model):
    cluster: int
    objects: int
    ceiling_bytes: int


class SizeBin(Model):
    from_bytes: int
    to_bytes: int
    objects: int
    clusters: int


class Assignment(Model):
    name: str
    size: int
    cluster: int


class ScheduleSet(Owned):
    clustering_id: str
    also_fits_clustering_id: str | None
    profile_id: str | None
    cell_size: int
    first_cell_us: int
    default_bytes: int
    header_bytes: int
    growth: float
    guest_rate: float
    schedules: int
    default_sid: int
    checksum: str
    predicted_overhead: float
    predicted_wire_overhead: float


class Run(Model):
    offset_us: int
    count: int
    spacing_ns: int


class Schedule(Model):
    sid: int
    cells: int
    capacity_bytes: int
    runs: list[Run]


class ScheduleAssignment(Assignment):
    sid: int


class Service(Owned):
    name: str
    version: int
    schedule_set_id: str | None
    previous_schedule_set_id: str | None
    endpoint: str | None
    mode: str
    cell_size: int
    request_bytes: int
    share: int
    memory_mb: int
    overrun: str
    sid_deadline_us: int
    rate: int
    duration_s: int


class Rollout(Model):
    state: str
    schedule_set_id: str | None
    error: str | None


class Key(Resource):
    name: str
    expires_at: datetime | None
    revoked_at: datetime | None


class IssuedKey(Key):
    config: str = Field(repr=False)


class Instance(Owned):
    service_id: str
    image: str
    cpus: int
    memory_mb: int
    replicas: int
    spread: str | None
    requires: list[str]
    require_masked: bool
    network: bool
    protection: str
    timing_defences: list[str]
    mitigation_domain: str | None
    leak_bound_bits_per_second: float | None = None
    median_timing: bool = False
    live_replicas: int | None = None
    time_blurring: bool = False
    blur_ms_per_day: int | None = None
    min_run_us: int | None = None
    cleansing: str | None = None
    managed_by: str
    power: str
    state: str
    error: str | None
    endpoint: str | None


class Image(Model):
    name: str


class UsageRow(Model):
    tenant_id: str
    service_id: str | None
    service_name: str | None
    period_start: datetime
    corrects: str | None
    exchanges: int
    wire_bytes_out: int
    payload_bytes_out: int | None
    padding_bytes_out: int | None
    held_back_bytes_out: int
    resent_bytes_out: int
    protocol_bytes_out: int
    wire_bytes_in: int
    payload_bytes_in: int | None
    padding_bytes_in: int | None
    held_back_bytes_in: int
    resent_bytes_in: int
    protocol_bytes_in: int
    payload_held_back: bool
    overhead_ratio: float | None
    predicted_overhead: float | None
    gated_ms: int = 0
    replica_ms: int = 0
    blurred_ms: int = 0
    min_run_ms: int = 0


class LedgerHour(Model):
    hour: datetime
    exchanges: int
    default_schedules: int
    overruns_too_large: int
    overruns_too_slow: int
    guest_failures: int
    extensions: int
    late_sids: int
    foreign_sids: int
    admission_waits: int
    ring_faults: int
    gate_intervals: int = 0
    missed_deadlines: int = 0
    diverged_replicas: int = 0
    lost_replicas: int = 0
    short_runs: int = 0


class DailyGrade(Model):
    day: date
    grade: str


class ServiceLedger(Model):
    hours: list[LedgerHour]
    days: list[DailyGrade]


class HostLedgerHour(LedgerHour):
    late_batches: int


class HostLedger(Model):
    hours: list[HostLedgerHour]


class MissingHours(Model):
    host_id: str
    host_name: str
    start: datetime
    end: datetime
    hours: int


class Month(Model):
    month: str
    closed_at: datetime | None
    missing: list[MissingHours]


class JoinToken(Model):
    id: str
    token: str = Field(repr=False)
    expires_at: datetime


class Probe(Model):
    grade: str
    reasons: list[str]
    epoch_us: int
    batch: int
    lead_us: int
    input_delay_us: int
    cells_per_second: int


class HostFacts(Model):
    endpoint: str
    probe: Probe
    cpus: int
    memory_mb: int
    cells_per_second: int
    images: list[str]
    capabilities: list[str]
    defences: dict[str, list[str]] | None = None
    replica_endpoint: str | None = None
    min_run_us: int = 0
    blur_bits: int = 0
    zone: str
    rack: str
    agent_version: str


class Host(Resource):
    name: str
    facts: HostFacts
    cordoned: bool
    online: bool
    generation: int
    generation_in_force: int
    generation_lag: int
    error: str | None
    strays: list[str]
    usage_complete_before: datetime


class HostLoad(Model):
    host_id: str
    cpus: int
    memory_mb: int
    cells_per_second: int


class Replica(Resource):
    instance_id: str
    host_id: str
    number: int
    duty: str
    server_id: str | None
    state: str | None = None
    cause: str | None = None
    losses: int = 0
    error: str | None = None


class Move(Model):
    instance_id: str
    to_host: str | None
    state: str
    error: str | None


class Stuck(Model):
    instance_id: str
    reason: str


class Drain(Model):
    done: bool
    moves: list[Move]
    stuck: list[Stuck]


class Reservation(Model):
    server_id: str
    project_id: str | None
    service_id: str
    instance_id: str
    replica: int
    serves: bool
    host: str
    moving_to: str | None
    updated_at: datetime


class Project(Model):
    project_id: str
    tenant_id: str


class Readiness(Model):
    service_id: str
    ready_hosts: list[str]


class MitigationDomain(Resource):
    name: str
    interval_us: int
    instructions_per_second: int
    enforced_instructions_per_second: int | None = None
    leak_bound_bits_per_second: float | None = None
