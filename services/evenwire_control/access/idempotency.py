"""`Idempotency-Key`. The answer commits with the change, so a retry can never repeat it."""

import hashlib
from collections.abc import Callable
from datetime import timedelta

from sqlalchemy import delete

from evenwire_control.access.models import RememberedAnswer
from evenwire_control.core import clock
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.scope import Scope

LIFETIME = timedelta(hours=24)


def once(scope: Scope, actor: str, key: str, fingerprint: str, act: Callable[[], bytes]) -> bytes:
    """Return what `act` answered the first time that this actor used this key."""
    identifier = hashlib.sha256(f"{actor} {scope.tenant_id} {key}".encode()).hexdigest()
    first = scope.db.add_unless_present(RememberedAnswer, id=identifier, fingerprint=fingerprint)
    remembered = scope.db.get_one(RememberedAnswer, identifier)
    if first:
        answer = act()
        scope.vault.seal(remembered, answer, scope.vault.active(scope.db))
        return answer
    if remembered.fingerprint != fingerprint:
        raise ControlError(
            Code.IDEMPOTENCY_KEY_REUSED,
            "This Idempotency-Key was used for a different request. Send a new one.",
        )
    if remembered.sealed is None:
        raise ControlError(
            Code.CONFLICT,
            "This request was carried out, but a restore has revoked or held back the secret that "
            "it made. Send a new Idempotency-Key to get another.",
        )
    return scope.vault.unseal(remembered)


def forget_old(scope: Scope) -> None:
    old = RememberedAnswer.created_at < clock.now() - LIFETIME
    scope.db.execute(delete(RememberedAnswer).where(old))
