"""What plans, comparisons, profiles and audits find. An overhead of 0.05 is 5%."""

from typing import Any

from evenwire.client.base import Model, Owned


class Analysis(Owned):
    spec: dict[str, Any]
    """The request, with its defaults filled in."""


class PlanRow(Model):
    min_size: int
    clusters: int
    mean_overhead: float
    byte_overhead: float


class PlanResult(Model):
    rows: list[PlanRow]
    within_budget: PlanRow | None


class Plan(Analysis):
    result: PlanResult


class Method(Model):
    method: str
    mean_overhead: float
    max_overhead: float
    padding_bytes: int
    clusters: int
    smallest_cluster: int
    alone: int


class ComparisonResult(Model):
    methods: list[Method]


class Comparison(Analysis):
    result: ComparisonResult


class Score(Model):
    traces: int
    overruns: int
    overrun_bound: float
    median_latency_us: float
    p99_latency_us: float
    mean_cells: float


class ProfileResult(Model):
    schedule_set_id: str
    profiled_schedules: int
    held_out: Score
    unprofiled: Score
    notes: list[str]


class Profile(Analysis):
    result: ProfileResult


class Accuracy(Model):
    classifier: str
    accuracy: float
    low: float
    high: float


class Attack(Model):
    leaks: bool
    accuracies: list[Accuracy]
    chance: float
    held_out: int
    p_value: float
    leaking_clusters: list[int]


class Overrun(Model):
    name: str
    too_large: int
    too_slow: int
    fetches: int


class AuditResult(Model):
    schedule_set_id: str
    direct: Attack | None
    replayed: Attack | None
    recorded: Attack | None
    overruns: list[Overrun]
    unserved: list[str]


class Audit(Analysis):
    result: AuditResult


class AuditTrace(Model):
    cluster: int
    attack: str
    name: str
    points: list[list[int]]
