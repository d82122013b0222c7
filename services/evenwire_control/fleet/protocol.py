"""The messages between a host agent and the control plane; see docs/reference/host-protocol.md."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, field_validator

from evenwire_control.core.derived import repeats
from evenwire_control.core.fields import (
    Checksum,
    Count,
    Endpoint,
    Hour,
    Id,
    Label,
    Message,
    Name,
    ObjectName,
    Open,
    Secret,
)
from evenwire_control.defences.kinds import Defence
from evenwire_control.defences.specs import RunTimePolicy
from evenwire_control.fleet.specs import EMULATION, HYPERVISORS
from evenwire_control.services.specs import ServiceSettings

Grade = Literal["masked", "best-effort"]
Power = Literal["running", "stopped"]
GuestState = Literal["starting", "running", "stopped", "paused", "unresponsive", "failed"]
GUEST_FAULTS = ("paused", "unresponsive", "failed")
LossCause = Literal["died", "diverged", "lagged"]
FIRST_SETTINGS = {"mode", "cell_size", "request_bytes", "share", "memory_mb", "overrun"}
FIRST_SETTINGS |= {"sid_deadline_us", "rate", "duration_s"}
"""The settings that every released HyPace knows. A new setting does not belong here."""
SERVICE_KEYS = "service-keys"
"""The capability of a host whose HyPace proves each service by the service's own key."""
PUBLIC_READERS = "public-readers"
"""The capability of a host whose HyPace admits readers with no key of their own."""
PUBLISHED_SITES = "published-sites"
"""The capability of a host that can fetch a release and serve it with the built-in image."""
OWN_IMAGES = "own-images"
"""The capability of a host that boots the images that tenants upload."""
DISK_COPIES = "disk-copies"
"""The capability of a host that can send a guest's disk to another, and receive one."""
_OLD_HYPACE_SAYS = "its version is not one that this HyPace reads"
OLD_HYPACE = (
    "The host's HyPace is too old for this schedule set, which hides pages or limits concurrency. "
    "The last good set stays in force. The operator must upgrade Evenwire on the host."
)
Images = Annotated[list[Name], Field(max_length=1000)]


class Probe(Open):
    """The part of `hypace probe`'s output that the control plane keeps."""

    grade: Grade
    """It is `masked` if HyPace has a core of its own, and nothing was late under load."""
    reasons: list[Label] = Field(default=[], max_length=20)
    """Why the grade is not `masked`."""
    epoch_us: Count
    batch: Count
    lead_us: Count
    input_delay_us: Count
    cells_per_second: Count


class HostFacts(Open):
    endpoint: Endpoint
    """Where clients reach this host's HyPace."""
    probe: Probe
    cpus: Count
    """The virtual CPUs that guests may have."""
    memory_mb: Count
    """The memory that guests and their services may have."""
    cells_per_second: Count
    """What services may reserve, over all release threads."""
    images: Images
    """The images that it can run with no timing defence."""
    capabilities: list[Name] = Field(default=[], max_length=100)
    """What it has probed and can enforce. A guest gets a network only where there is
    `filtered-network`."""
    emulated_images: Images | None = None
    """Those of `images` that run under software emulation. If null, `qemu` covers them all."""
    image_disk_mb: dict[Name, Count] | None = Field(default=None, max_length=1000)
    """The size of each image's disk, if it has one. If null, any virtual machine may have one."""
    disk_mb: Count = 0
    """What guests' disks may take in all."""
    heartbeat_s: float | None = Field(default=None, ge=0.1, le=8)
    """How often the agent calls `heartbeat`. If null, only its stream shows that it lives."""
    defences: dict[Name, Images] | None = Field(default=None, max_length=100)
    """For each timing defence, the images on which it can enforce it. They need not be in `images`.
    If null, a defence's name in `capabilities` covers all of `images`."""
    replica_endpoint: Endpoint | None = None
    """Where other hosts' replicas reach this one. Median timing needs it."""
    min_run_us: Count = 0
    """The minimum run time in force, or 0."""
    blur_bits: int = Field(default=0, ge=0, le=64)
    """The most low bits of the clock that a guest may have zeroed."""
    zone: Label = ""
    """Its label for placement."""
    rack: Label = ""
    """Its label for placement, within the zone."""
    agent_version: Label = ""
    """The version of its agent."""

    def images_under(self, defence: Defence) -> list[str]:
        if defence is Defence.MEDIAN_TIMING and self.replica_endpoint is None:
            return []
        if self.defences is None:
            return self.images if defence in self.capabilities else []
        return self.defences.get(defence, [])

    def emulated(self) -> list[str]:
        if self.emulated_images is None:
            return self.images if EMULATION in self.capabilities else []
        return self.emulated_images

    def disk_mb_of(self, image: str) -> int | None:
        """Return the size of an image's disk, 0 if it has none, or None if that is not known."""
        if self.image_disk_mb is None:
            return 0 if {EMULATION, *HYPERVISORS}.isdisjoint(self.capabilities) else None
        return self.image_disk_mb.get(image, 0)


class Enrolment(Open):
    name: Name
    facts: HostFacts


class HostCredential(Open):
    host_id: str
    token: Secret


class DesiredRelease(Open):
    """Published content, which goes with exactly one schedule set."""

    id: str
    manifest: str
    """The SHA-256 of the list of its files."""
    files: int
    total_bytes: int


class DesiredService(Open):
    id: str
    name: str = ""
    origins: list[str] = Field(default=[])
    """HyPace is told these and `name` with the settings. A change to either ends no tunnel."""
    settings: ServiceSettings
    """The agent passes these to HyPace. A setting that is newer than the first release is left out
    while it has its default."""
    schedules: str | None
    """The checksum of the schedule database, which is its last 32 bytes in hex. Null means none."""
    keys_revision: int
    """The agent fetches keys if its own revision differs."""
    service_key: str | None = None
    """The service's public key, if it has one yet. The agent also fetches keys if it holds
    another, or none."""
    release: DesiredRelease | None = None
    """The content that goes with `schedules`, if the service is a published site."""
    leaving: bool = False
    """This host is off the gateways' routes, and the service ends here once its readers have
    moved."""


class DesiredDomain(Open):
    interval_us: int
    instructions_per_second: int


class DesiredReplicaSet(Open):
    serial: int
    """It rises with each new set: on a reboot, a start or a repair, and when the members, the
    ingress or its endpoint change. After a restore it needs 53 bits."""
    key: Secret
    """64 hex digits, which differ for each instance and serial. Only this set's hosts get them."""
    size: int
    member: int | None
    """The replica that this host runs. Null on a serving host that is being replaced."""
    ingress: bool
    """This host ends the tunnel, and runs the set's ingress and egress."""
    endpoint: str
    """The ingress host's `replica_endpoint`."""


class DesiredImage(Open):
    """An image that the instance's tenant uploaded."""

    id: str
    format: Literal["qcow2", "raw"]
    sha256: str
    size: int
    """The bytes of the file."""
    disk_mb: int
    """The size of the guest's disk, which the file's contents must not pass."""


@repeats(RunTimePolicy)
class DesiredInstance(Open):
    # An agent must also read what an older control plane sent, so defaults stay optional.
    model_config = ConfigDict(json_schema_serialization_defaults_required=False)

    id: str
    tenant_id: str = ""
    """A core is cleansed between guests that differ in this."""
    service_id: str
    image: str
    cpus: int
    memory_mb: int
    power: Power
    reboots: int
    """When this rises, the agent restarts the guest."""
    network: bool = False
    """Give the guest the operator's network, besides its ring."""
    allow_emulation: bool = True
    """If false, the agent refuses to run the guest under software emulation."""
    server_id: str | None = None
    """The OpenStack server that is the guest. The agent then neither starts nor stops it."""
    mitigation_domain: DesiredDomain | None = None
    """Run the guest behind a gate of this interval and speed."""
    blur_ms_per_day: int | None = None
    """For how long the guest's requests to blur the clock may be in force here in each UTC day. If
    null, it may not ask."""
    replica_set: DesiredReplicaSet | None = None
    own_image: DesiredImage | None = None
    """Make the guest's disk from this, and not from an image that the host offers."""
    has_disk: bool = False
    """The guest has had a disk on this host. If that is gone, the agent does not make another."""
    send_disk: str | None = None
    """Shut the guest down, and upload its disk as the copy with this ID. The guest runs here again
    only once this is null and `reboots` has risen."""
    receive_disk: str | None = None
    """Take the guest's disk from the copy with this ID, and never from its image."""


class DesiredCrawl(Open):
    id: str
    service_id: str


class DesiredState(Open):
    generation: int
    services: list[DesiredService]
    instances: list[DesiredInstance]
    remove: list[str]
    """Instances to destroy, with their services unless `services` lists those. An instance that is
    neither here nor in `instances` must be left as it is."""
    crawls: list[DesiredCrawl]
    usage_complete_before: datetime


class WatchEvent(Open):
    type: Literal["state", "heartbeat"]
    state: DesiredState | None = None

    def as_line(self) -> str:
        """Leave out each newer setting that has its default, which HyPace then assumes.

        An older HyPace refuses a setting that it does not know. This way it keeps running every
        service that does not use the setting, so the control plane can be upgraded before hosts.
        """
        services = self.state.services if self.state else []
        unsaid = {at: {"settings": _newer_defaults(s.settings)} for at, s in enumerate(services)}
        return self.model_dump_json(exclude={"state": {"services": unsaid}}) + "\n"


def _newer_defaults(settings: ServiceSettings) -> set[str]:
    changed = settings.model_dump(exclude_defaults=True)
    return ServiceSettings.model_fields.keys() - FIRST_SETTINGS - changed.keys()


class KeyChange(Open):
    key_id: str
    key: str | None
    """64 hex digits, or null for a key to drop."""
    expires_at: datetime | None


class ServiceKeyPair(Open):
    """The X25519 key by which a service proves itself. Each half is 64 hex digits."""

    public: str
    private: Secret


class PublicKey(Open):
    """The pre-shared key of a public service, which gateways give to every reader."""

    key_id: str
    """32 hex digits."""
    key: str
    """64 hex digits."""
    stamp_key: Secret
    """64 hex digits. Gateways stamp each knock with it, and HyPace admits `key` only if stamped."""


class KeyChanges(Open):
    revision: int
    """Pass this as `since` next time."""
    reset: bool
    """Forget all of the service's keys before applying these."""
    more: bool
    changes: list[KeyChange]
    service_key: ServiceKeyPair | None = None
    """Give it to HyPace before the client keys. Null until a client config names it."""
    public: PublicKey | None = None
    """It replaces the one that the host has, and is not among `changes`. If null, the service is
    closed to readers with no key. A change of it takes a new revision."""


class KeysOnHost(Open):
    """What a host has of a service's keys, which it tells before it obeys a `reset`."""

    revision: Count
    key_ids: list[Id] = Field(max_length=1_000_000)
    silent_s: float | None = Field(default=None, ge=0, le=1e9)
    """How long ago a stream last named this revision. Null if the agent has restarted since."""


class BlobRequest(Open):
    sha256: list[Checksum] = Field(min_length=1, max_length=1000)
    """The hashes of the files to send."""


class DiskSummary(Open):
    """What the host that sent a disk says of the whole."""

    sizes: dict[Literal["kernel", "initrd", "cmdline", "disk", "user-data"], Count]
    """The bytes of each of the guest's files."""
    pieces: Count
    sha256: Checksum
    """The hash of the sizes, and of all the pieces before compression."""


class DiskProgress(Open):
    pieces: int
    """How many have been stored, counting from the first."""
    summary: DiskSummary | None
    """Null until the copy is whole."""


class ServiceStatus(Open):
    id: Id
    error: Message | None = None
    release: Id | None = None
    """The release that the host serves, which is the old one until the new one is ready."""
    busy: bool | None = None
    """While the service is `leaving`: whether a schedule is running or waiting. Null if unknown."""

    @field_validator("error")
    @classmethod
    def _add_remedy(cls, error: str | None) -> str | None:
        return OLD_HYPACE if error and _OLD_HYPACE_SAYS in error else error


class LostReplica(Open):
    member: Count
    cause: LossCause


class ReplicaSetStatus(Open):
    serial: Count
    lost: list[LostReplica] = Field(default=[], max_length=16)


class InstanceStatus(Open):
    id: Id
    state: GuestState
    error: Message | None = None
    replica_set: ReplicaSetStatus | None = None
    """From an ingress host: the set that is serving, even while a newer one boots."""


class HostStatus(Open):
    generation: Count
    """The newest generation that the agent has worked through."""
    services: list[ServiceStatus] = Field(default=[], max_length=10_000)
    instances: list[InstanceStatus] = Field(default=[], max_length=10_000)
    error: Message | None = None


class Traffic(Open):
    """What the usage report's columns of the same names add up."""

    exchanges: Count = 0
    wire_bytes_out: Count = 0
    payload_bytes_out: Count = 0
    padding_bytes_out: Count = 0
    resent_bytes_out: Count = 0
    protocol_bytes_out: Count = 0
    wire_bytes_in: Count = 0
    payload_bytes_in: Count = 0
    padding_bytes_in: Count = 0
    resent_bytes_in: Count = 0
    protocol_bytes_in: Count = 0


class DefenceTime(Open):
    gated_ms: Count = 0
    """Time in a mitigation domain."""
    replica_ms: Count = 0
    """Time under median timing, summed over the replicas."""
    blurred_ms: Count = 0
    """Time for which the guest's requests blurred its host's clock."""
    min_run_ms: Count = 0
    """Time under a minimum run time."""


class DefenceEvents(Open):
    gate_intervals: Count = 0
    """A mitigation domain's intervals, which are the most bits that can have left it."""
    missed_deadlines: Count = 0
    """Intervals whose deadline was missed."""
    diverged_replicas: Count = 0
    """Replicas that left their set because their output differed."""
    lost_replicas: Count = 0
    """Replicas that left their set because they died or lagged."""
    short_runs: Count = 0
    """Turns that ended under the minimum run time."""


class Ledger(DefenceEvents):
    default_schedules: Count = 0
    """Exchanges that got the default schedule."""
    overruns_too_large: Count = 0
    """Responses that were too large for their schedule."""
    overruns_too_slow: Count = 0
    """Responses that were too slow for their schedule."""
    guest_failures: Count = 0
    """Exchanges whose guest or upstream failed."""
    extensions: Count = 0
    """Repeats of a schedule, when `overrun` is `extend`."""
    late_sids: Count = 0
    """Exchanges whose guest named a `sid` after the deadline, or not at all."""
    foreign_sids: Count = 0
    """Exchanges whose guest named a `sid` that is not in the set."""
    admission_waits: Count = 0
    """Exchanges that waited for capacity."""
    ring_faults: Count = 0
    """Malformed indices or records from the guest."""


class Counters(DefenceTime, Ledger, Traffic):
    late_batches: Count = 0


class UsageRecord(Open):
    service_id: Id
    meter: Id
    hour: Hour
    counters: Counters
    """What this meter has counted within this hour so far."""


class UsageReport(Open):
    records: list[UsageRecord] = Field(max_length=1000)
    complete_before: Hour | None = None
    """With this report, every hour before this one has been reported in full."""


class UsageReceipt(Open):
    accepted: int
    unknown_services: list[str]


class CrawlRequest(Open):
    name: str
    target: str
    """The request target, percent-encoded."""
    range: str | None
    """The value of a Range header, for a segment listed by byte range."""
    sample: bool = False
    """Send back the start of the response, in the trace's `text`."""
    recipe: str | None = None
    """The guest gets this after the order's `site_recipe`, with room for any bundle. If null, it
    relays the request plainly, whatever the schedule set in force says."""
    view: Literal["page", "shell", "file"] = "page"
    """What a request with a recipe asks for."""


class CrawlOrder(Open):
    id: str
    service_id: str
    host_header: str
    concurrency: int
    requests: list[CrawlRequest]
    site_recipe: str = ""
    seconds: float | None = None
    """Start no request after this long. The result then has traces for the first ones only."""


class BundleTrace(Open):
    dropped: Count
    """The resources that the guest left out."""
    index_bytes: Count
    """The packed index, which holds the targets and the heads."""


class Trace(Open):
    name: ObjectName
    outcome: Label = "ok"
    status: int | None = Field(default=None, ge=100, le=999)
    ready: list[Annotated[list[Count], Field(min_length=2, max_length=2)]] = Field(max_length=8192)
    """Pairs of [µs since the request, bytes so far]."""
    text: str = Field(default="", max_length=65_536)
    """If the request asked for a sample: the start of the response, head included."""
    bundle: BundleTrace | None = None
    """If the response was a bundle. `status` is then that of the page, after its redirects."""


class CrawlResult(Open):
    traces: list[Trace] = Field(default=[], max_length=100_000)
    error: Message | None = None
    most_at_once: Count = 0
    """The highest `concurrency` that this host can crawl at. An agent that leaves it 0 is too old
    for recipes and for `seconds`, and its HyPace reads only version 1 of the schedule database."""
