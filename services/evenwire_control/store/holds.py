"""How other features say which files they need."""

from sqlalchemy import delete

from evenwire_control.core import clock
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.scope import Scope
from evenwire_control.store import accounts, reading
from evenwire_control.store.models import Hold


def hold(
    scope: Scope, tenant_id: str, owner_id: str, sha256: str, *, manifest: bool = False
) -> None:
    """Keep a file, and for a manifest all that it lists. A job's hold ends with the job."""
    accounts.lock(scope, tenant_id)
    if not any(reading.places(scope, tenant_id, [sha256])):
        raise ControlError(
            Code.CONTENT_MISSING,
            f"The file {sha256} is not uploaded, or only in part. Upload it, and try again.",
        )
    scope.db.add_unless_present(
        Hold, owner_id=owner_id, sha256=sha256, manifest=manifest, tenant_id=tenant_id
    )


def release(scope: Scope, owner_id: str) -> None:
    statement = delete(Hold).filter_by(owner_id=owner_id).returning(Hold.tenant_id)
    for tenant_id in set(scope.db.scalars(statement)):
        account = accounts.lock(scope, tenant_id)
        account.prune_after = min(account.prune_after, clock.now() + accounts.slack(scope.config))
        scope.db.flush()
