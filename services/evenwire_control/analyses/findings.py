"""What plans, comparisons, profiles and audits find. An overhead of 0.05 is 5%."""

from pydantic import Field

from evenwire_control.billing.answers import Estimate
from evenwire_control.content.answers import VisitBytes, VisitCost
from evenwire_control.core.fields import Open

MOST_LISTED = 1000


class PlanRow(Open):
    min_size: int
    clusters: int
    mean_overhead: float
    byte_overhead: float
    visit_bytes: VisitBytes = None
    visit_cost: VisitCost = None
    estimate: Estimate | None = None
    """With `visits`: a month's bill, at the prices of the time of the plan."""


class PlanResult(Open):
    rows: list[PlanRow]
    within_budget: PlanRow | None
    """With `overhead_budget`: the largest `min_size` that it buys."""


class Method(Open):
    method: str
    mean_overhead: float
    max_overhead: float
    padding_bytes: int
    clusters: int
    smallest_cluster: int
    alone: int
    """The documents or titles that look like no other."""


class ComparisonResult(Open):
    methods: list[Method]


class Score(Open):
    traces: int
    overruns: int
    overrun_bound: float
    """The true overrun rate is under this, with 95% confidence."""
    median_latency_us: float
    p99_latency_us: float
    mean_cells: float


class ProfileResult(Open):
    schedule_set_id: str
    """The tighter set. It is not active until a service is given it."""
    profiled_schedules: int
    held_out: Score
    """The tighter set, on traces that it was not made from."""
    unprofiled: Score
    """The original set, on the same traces."""
    notes: list[str]


class Accuracy(Open):
    classifier: str
    accuracy: float
    low: float
    high: float


class Attack(Open):
    leaks: bool
    accuracies: list[Accuracy]
    chance: float
    held_out: int
    p_value: float
    leaking_clusters: list[int]


class Overrun(Open):
    name: str
    too_large: int
    too_slow: int
    fetches: int


class AuditResult(Open):
    schedule_set_id: str
    direct: Attack | None = None
    """On a crawl's unpadded traces."""
    replayed: Attack | None = None
    """On what the schedules would send for those traces. It tests the set, not the host."""
    recorded: Attack | None = None
    """On uploaded recordings of the wire."""
    overruns: list[Overrun] = Field(default=[])
    unserved: list[str] = Field(default=[])
    """Crawled names that the guest did not answer with 200 or 206."""
    failures: list[str] = Field(default=[])
    """Why the audit fails even if it finds no leak: too much of its sample did not arrive."""
