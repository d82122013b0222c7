"""Plans, comparisons, profiles and audits: what was asked, and what was found."""

from typing import Literal

from evenwire_api.schemas.common import Owned
from evenwire_control.fields import Open
from evenwire_control.findings import AuditResult, ComparisonResult, PlanResult, ProfileResult
from evenwire_control.specs import AuditRecord, ComparisonSpec, PlanSpec, ProfileRecord


class Plan(Owned):
    spec: PlanSpec
    result: PlanResult


class Comparison(Owned):
    spec: ComparisonSpec
    result: ComparisonResult


class Profile(Owned):
    spec: ProfileRecord
    result: ProfileResult


class Audit(Owned):
    spec: AuditRecord
    result: AuditResult


class AuditTrace(Open):
    """One fetch that an attack saw."""

    cluster: int
    attack: Literal["direct", "replayed", "recorded"]
    name: str
    points: list[list[int]]
    """Up to 64 of [time in µs, bytes from the host so far], the first and last packets included."""
