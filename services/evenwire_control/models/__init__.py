"""The tables. A change here needs a migration; a test compares the two."""

from evenwire_control.models.access import (
    AuditEntry,
    RememberedAnswer,
    Sealed,
    Setting,
    Tenant,
    Token,
)
from evenwire_control.models.base import Base, Owned, Resource, Retained
from evenwire_control.models.billing import ClosedMonth, ClosedRow, Reading, UsageEntry
from evenwire_control.models.content import (
    Analysis,
    Audit,
    Chunk,
    Clustering,
    Comparison,
    Corpus,
    Job,
    Plan,
    Profile,
    ScheduleSet,
)
from evenwire_control.models.fleet import (
    ApiProcess,
    ClientKey,
    Host,
    MitigationDomain,
    Offer,
    Residence,
    Service,
)
from evenwire_control.models.placement import RUNNING, Duty, HostPair, Instance, PlannedSet, Replica

__all__ = [
    "RUNNING",
    "Analysis",
    "ApiProcess",
    "Audit",
    "AuditEntry",
    "Base",
    "Chunk",
    "ClientKey",
    "ClosedMonth",
    "ClosedRow",
    "Clustering",
    "Comparison",
    "Corpus",
    "Duty",
    "Host",
    "HostPair",
    "Instance",
    "Job",
    "MitigationDomain",
    "Offer",
    "Owned",
    "Plan",
    "PlannedSet",
    "Profile",
    "Reading",
    "RememberedAnswer",
    "Replica",
    "Residence",
    "Resource",
    "Retained",
    "ScheduleSet",
    "Sealed",
    "Service",
    "Setting",
    "Tenant",
    "Token",
    "UsageEntry",
]
