"""The record of changes. An entry commits with its change, or not at all."""

from evenwire_control import clock
from evenwire_control.database import Transaction
from evenwire_control.models import AuditEntry
from evenwire_control.tokens import Caller, Role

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
