"""The key that a public service gives to every reader.

It is stored as a client key, with the stamp key after it. So closing a service is a revocation,
which a restore repeats or holds back as it does any other.
"""

import secrets

from evenwire_control.core.scope import Scope
from evenwire_control.fleet.protocol import PublicKey
from evenwire_control.services.models import KEY_BYTES, KEY_ID_BYTES, ClientKey, Service


def create(scope: Scope, service: Service) -> None:
    """Make a locked service public, under keys that it has never had before."""
    service.keys_revision += 1
    key = ClientKey(id=secrets.token_hex(KEY_ID_BYTES), service_id=service.id, public=True)
    key.revision, key.name, key.endpoint = service.keys_revision, "public readers", ""
    scope.vault.seal(key, secrets.token_bytes(2 * KEY_BYTES), scope.vault.active(scope.db))
    service.public_key_id = scope.add(key).id


def stored(scope: Scope, service: Service) -> ClientKey | None:
    return scope.db.get(ClientKey, service.public_key_id) if service.public_key_id else None


def unsealed(scope: Scope, key: ClientKey | None) -> PublicKey | None:
    """Return nothing for a key that no longer works, or is held back."""
    if key is None or key.revoked_at or key.held:
        return None
    secret = scope.vault.unseal(key)
    return PublicKey(
        key_id=key.id, key=secret[:KEY_BYTES].hex(), stamp_key=secret[KEY_BYTES:].hex()
    )
