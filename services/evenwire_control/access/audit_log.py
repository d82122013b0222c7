"""The record of changes. An entry commits with its change, or not at all."""

from evenwire_control.access.models import AuditEntry
from evenwire_control.access.tokens import Caller, Role
from evenwire_control.core import clock
from evenwire_control.core.database import Transaction

COMMAND_LINE = Caller("command-line", Role.OPERATOR, None)


def record(
    db: Transaction, caller: Caller, action: str, target: str, tenant_id: str | None = None
) -> None:
    db.add(
        AuditEntry(
            id=clock.new_id("log"),
            actor=caller.id,
            role=caller.role,
            tenant_id=tenant_id,
            action=action,
            target=target,
        )
    )
