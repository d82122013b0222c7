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
    Instance,
    MitigationDomain,
    Offer,
    Residence,
    Service,
)

__all__ = [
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
    "Host",
    "Instance",
    "Job",
    "MitigationDomain",
    "Offer",
    "Owned",
    "Plan",
    "Profile",
    "Reading",
    "RememberedAnswer",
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
