"""The optional fields of requests: the client's keyword arguments, and the command's options.

A field that is left out takes the API's default, or keeps its value in an update.
"""

from datetime import datetime
from typing import Annotated, Literal, TypedDict

Share = Annotated[float, "0.05 in Python and in the API, and 5% on the command line"]
Objective = Literal["relative", "bytes"]
Mode = Literal["exchange", "constant"]
Overrun = Literal["fail", "extend"]
Cleansing = Literal["delayed", "optimistic"]
Power = Literal["running", "stopped"]
Role = Literal["operator", "tenant", "deploy", "billing", "scheduler"]
JobState = Literal["queued", "running", "waiting", "succeeded", "failed", "cancelled"]


class QuotaFields(TypedDict, total=False):
    requests_per_minute: Annotated[int, "API requests a minute."]
    storage_mb: Annotated[int, "Storage for corpora, clusterings and schedule sets."]
    unfinished_jobs: Annotated[int, "Jobs that may be queued or running."]
    running_jobs: Annotated[int, "Jobs that may run at once."]
    services: Annotated[int, "Services."]
    instances: Annotated[int, "Instances."]
    cpus: Annotated[int, "Virtual CPUs, over all replicas."]
    memory_mb: Annotated[int, "Memory of guests and of their services, over all replicas."]
    disk_mb: Annotated[int, "Guests' disks, over all replicas."]
    networked_instances: Annotated[int, "Instances that may join the guests' network."]
    reserved_cells_per_second: Annotated[int, "The sum of the services' shares."]
    keys_per_service: Annotated[int, "Client keys of one service."]
    blur_seconds_per_day: Annotated[int, "For how long its guests may blur clocks in a UTC day."]


class TokenFields(TypedDict, total=False):
    role: Annotated[Role, "What the token may do; tenant by default."]
    name: Annotated[str, "A label."]
    expires_at: Annotated[datetime, "When it stops working; never by default."]


class CorpusFields(TypedDict, total=False):
    name: Annotated[str, "A label."]
    root: Annotated[str, "The served folder, if a listing or an archive holds more than that."]
    manifests: Annotated[bool, "Read an archive's DASH and HLS manifests, to find its titles."]


class SeedField(TypedDict, total=False):
    seed: Annotated[int, "One seed gives one result."]


class ComparisonFields(SeedField, total=False):
    objective: Annotated[Objective, "What to minimise; relative by default."]
    effort: Annotated[float, "Scales the search, for videos."]


class PlanFields(ComparisonFields, total=False):
    min_sizes: Annotated[list[int], "Try this min-size. Repeatable; powers of two by default."]
    overhead_budget: Annotated[Share, "Find the largest min-size within this overhead."]


class ClusteringFields(ComparisonFields, total=False):
    min_size: Annotated[int, "The fewest objects in a cluster."]
    overhead_budget: Annotated[Share, "Take the largest min-size within this overhead."]
    previous_id: Annotated[str, "A clustering whose clusters unchanged objects should keep."]
    slack: Annotated[Share, "How far a document may outgrow its old ceiling and stay."]


class ScheduleSetFields(TypedDict, total=False):
    cell_size: Annotated[int, "Bytes in a cell. It must equal the service's."]
    first_cell_us: Annotated[int, "The time from a request to its first cell."]
    default_bytes: Annotated[int, "The largest response for a name outside the corpus."]
    header_bytes: Annotated[int, "Room for a response's head."]
    growth: Annotated[Share, "Room for an object to grow past its ceiling."]
    guest_rate: Annotated[float, "Bytes a second that the guest can keep up."]
    also_fits_clustering_id: Annotated[str, "The clustering of the content being replaced."]
    also_fits_schedule_set_id: Annotated[str, "The set in force. All that it fits will still fit."]
    profile_id: Annotated[str, "Take the timing from this profile."]


class CrawlFields(TypedDict, total=False):
    concurrency: Annotated[int, "Requests that the crawl makes at once."]
    host_header: Annotated[str, "The Host of the crawl's requests."]


class ProfileFields(SeedField, total=False):
    rule: Annotated[Literal["envelope", "paper"], "How traces become timing; envelope by default."]
    overrun_rate: Annotated[Share, "The responses that may miss their schedule."]
    client_rate: Annotated[float, "The most wire bytes a second that one exchange may send."]
    margin_us: Annotated[int, "What a live exchange takes beyond a crawl."]


class ProfileCrawlFields(ProfileFields, CrawlFields, total=False):
    requests: Annotated[int, "Requests in the crawl."]


class AuditCrawlFields(SeedField, CrawlFields, total=False):
    clusters: Annotated[int, "Clusters to attack."]
    objects_per_cluster: Annotated[int, "Objects to fetch from each."]
    rounds: Annotated[int, "Times that each is fetched."]


class ServiceFields(TypedDict, total=False):
    schedule_set_id: Annotated[str, "The schedule set to put in force."]
    endpoint: Annotated[str, "The HOST:PORT in client configs; it should follow the service."]
    origins: Annotated[list[str], "Where the site lives, as https://HOST. Repeatable; '' for none."]
    mode: Annotated[Mode, "exchange for HTTP, or constant for any TCP protocol."]
    cell_size: Annotated[int, "Bytes in a cell."]
    request_bytes: Annotated[int, "Room in each request."]
    share: Annotated[int, "Reserved cells a second."]
    memory_mb: Annotated[int, "The capacity that running schedules may reserve."]
    overrun: Annotated[Overrun, "What a response that does not fit does. extend can leak."]
    sid_deadline_us: Annotated[int, "If not 0, the guest names the sid within this time."]
    rate: Annotated[int, "In constant mode, cells a second each way."]
    duration_s: Annotated[int, "In constant mode, the length of a session."]


class KeyFields(TypedDict, total=False):
    name: Annotated[str, "A label, such as who holds the key."]
    expires_at: Annotated[datetime, "When it stops working; never by default."]


class SizeFields(TypedDict, total=False):
    cpus: Annotated[int, "Virtual CPUs."]
    memory_mb: Annotated[int, "Memory."]


class FootprintFields(SizeFields, total=False):
    replicas: Annotated[int, "Hold 1, 3 or 5 hosts. One serves; under median timing, all run."]
    spread: Annotated[Literal["rack", "zone"], "Put each replica in a different one."]
    require_masked: Annotated[bool, "Accept only a host whose grade is masked."]
    network: Annotated[bool, "Give the guest a network besides the tunnel. It is not shaped."]


class InstanceFields(FootprintFields, total=False):
    requires: Annotated[list[str], "A capability, such as kvm, or qemu for emulation. Repeatable."]
    mitigation_domain: Annotated[str, "Run in this mitigation domain."]
    median_timing: Annotated[bool, "Run every replica, under emulation."]
    time_blurring: Annotated[bool, "Let the guest ask its host to blur the clock."]
    min_run_us: Annotated[int, "Accept only a host whose minimum run time is at least this."]
    cleansing: Annotated[Cleansing, "Cleanse a core between tenants. It needs a minimum run time."]


class ReservationFields(FootprintFields, total=False):
    move: Annotated[bool, "Hold a new host for a server that has one."]


class JoinTokenFields(TypedDict, total=False):
    expires_in_s: Annotated[int, "How long it works; 15 minutes by default."]
    uses: Annotated[int, "How many hosts it admits; one by default."]
    host_name: Annotated[str, "Admit only this host, even if it has enrolled before."]


class TimeRange(TypedDict, total=False):
    start: Annotated[datetime, "The first hour."]
    end: Annotated[datetime, "The first hour to leave out."]


class UsageFields(TimeRange, total=False):
    period: Annotated[Literal["hour", "day", "month"], "What one row covers, in UTC."]
    by: Annotated[Literal["service", "tenant"], "A row for each service, or for each tenant."]
    complete: Annotated[bool, "Fail if a host has yet to report any of these hours in full."]
    service_id: Annotated[str, "Only this service."]
    keystone_project_id: Annotated[str, "Only the tenant of this Keystone project."]
