"""What a host has counted, by service and hour."""

from pydantic import Field

from evenwire_control.core.fields import (
    Count,
    Hour,
    Id,
    Open,
)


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
    """A mitigation domain's intervals, or a replica set's rounds. Each can leak at most one bit."""
    missed_deadlines: Count = 0
    """Intervals whose deadline was missed, or rounds that were skipped."""
    diverged_replicas: Count = 0
    """Replicas that left their set because their output differed."""
    lost_replicas: Count = 0
    """Replicas that left their set because they died or lagged."""
    short_runs: Count = 0
    """Turns that ended before the minimum run time, because the guest went idle."""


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
