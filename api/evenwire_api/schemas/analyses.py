"""Plans, comparisons, profiles and audits: what was asked, and what was found."""

from evenwire_api.schemas.common import Owned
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
