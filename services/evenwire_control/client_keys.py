"""Client keys.

Each issue or revocation takes the service's next revision, so a host fetches only what changed.
"""

import secrets
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Select, select

from evenwire_control import clock, generations, naming
from evenwire_control.errors import Code, ControlError, not_found
from evenwire_control.models import ClientKey, Replica, Service, Tenant
from evenwire_control.protocol import KeyChange, KeyChanges
from evenwire_control.scope import Scope, check_quota, locked

CHANGES_PER_PAGE = 10_000

_KEY_ID_BYTES = 16
_KEY_BYTES = 32


@dataclass(frozen=True, slots=True)
class IssuedKey:
    id: str
    name: str
    created_at: datetime
    expires_at: datetime | None
    config: str
    revoked_at: None = None


def issue(
    scope: Scope, service_id: str, count: int, name: str, expires_at: datetime | None
) -> list[IssuedKey]:
    service = scope.get(Service, service_id, lock=True)
    now = clock.now()
    if expires_at is not None and expires_at <= now:
        raise ControlError(Code.INVALID, "expires_at is in the past.")
    endpoint = naming.endpoint_for_clients(scope, service)
    live = scope.count(select(ClientKey.id).filter_by(service_id=service_id, revoked_at=None))
    check_quota(scope.get(Tenant, service.tenant_id), "keys_per_service", live + count)
    fingerprint = scope.keyring.active(scope.db)
    issued = []
    for revision in _take_revisions(service, count):
        key_id, secret = secrets.token_hex(_KEY_ID_BYTES), secrets.token_bytes(_KEY_BYTES)
        key = ClientKey(id=key_id, service_id=service_id, revision=revision, name=name)
        key.endpoint, key.created_at, key.expires_at = endpoint, now, expires_at
        scope.keyring.seal(key, secret, fingerprint)
        scope.db.add(key)
        config = _client_config(endpoint, service.cell_size, key_id, secret)
        issued.append(IssuedKey(key_id, name, now, expires_at, config))
    generations.roll_out(scope, service_id)
    return issued


def listed(scope: Scope, service_id: str, name: str | None) -> Select[ClientKey]:
    return scope.select(ClientKey, service_id=scope.get(Service, service_id).id, name=name)


def get(scope: Scope, service_id: str, key_id: str) -> ClientKey:
    key = scope.db.scalar(listed(scope, service_id, None).filter_by(id=key_id))
    if key is None:
        raise not_found(ClientKey.noun, key_id)
    return key


def revoke(scope: Scope, service_id: str, key_id: str) -> ClientKey:
    service = scope.get(Service, service_id, lock=True)
    key = get(scope, service_id, key_id)
    if key.revoked_at is None:
        _revoke(scope, service, [key])
    return key


def revoke_expired(scope: Scope) -> None:
    """Revoke one service's expired keys. Hosts have dropped them already, by their own clocks."""
    expired = select(ClientKey).where(
        ClientKey.expires_at <= clock.now(), ClientKey.revoked_at.is_(None)
    )
    if first := scope.db.scalar(expired.limit(1)):
        service = scope.db.scalars(locked(select(Service).filter_by(id=first.service_id))).one()
        batch = expired.filter_by(service_id=service.id).limit(CHANGES_PER_PAGE)
        _revoke(scope, service, [*scope.db.scalars(batch)])


def changes(scope: Scope, host_id: str, service_id: str, since: int) -> KeyChanges:
    if not scope.exists(generations.running(service_id).where(Replica.host_id == host_id)):
        raise not_found(Service.noun, service_id)
    service = scope.get(Service, service_id)
    reset = since == 0 or not service.keys_floor <= since <= service.keys_revision
    newer = select(ClientKey).where(
        ClientKey.service_id == service_id,
        ClientKey.revision > (0 if reset else since),
        ClientKey.revision <= service.keys_revision,
    )
    keys = scope.db.scalars(newer.order_by(ClientKey.revision).limit(CHANGES_PER_PAGE)).all()
    more = len(keys) == CHANGES_PER_PAGE and keys[-1].revision < service.keys_revision
    return KeyChanges(
        revision=keys[-1].revision if more else service.keys_revision,
        reset=reset,
        more=more,
        changes=[_change(scope, key) for key in keys],
    )


def _change(scope: Scope, key: ClientKey) -> KeyChange:
    secret = None if key.revoked_at else scope.keyring.unseal(key).hex()
    return KeyChange(key_id=key.id, key=secret, expires_at=key.expires_at)


def _revoke(scope: Scope, service: Service, keys: list[ClientKey]) -> None:
    for key, revision in zip(keys, _take_revisions(service, len(keys)), strict=True):
        key.revision, key.revoked_at = revision, clock.now()
        key.sealed = key.sealed_with = None
    generations.roll_out(scope, service.id)


def _take_revisions(service: Service, count: int) -> range:
    service.keys_revision += count
    return range(service.keys_revision - count + 1, service.keys_revision + 1)


def _client_config(endpoint: str, cell_size: int, key_id: str, secret: bytes) -> str:
    return (
        "version = 1\n"
        f"endpoint = {endpoint}\n"
        f"cell_size = {cell_size}\n"
        f"key_id = {key_id}\n"
        f"key = {secret.hex()}\n"
    )
