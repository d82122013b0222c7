"""After a restore: what was revoked since is revoked again, and what is in doubt is held back.

A held token is refused, and no host gets a held key, until the operator releases it. A key is also
released by the word of a host that was in touch with the lost control plane to its end.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from sqlalchemy import delete, select, update

from evenwire_control.access import audit_log, tokens
from evenwire_control.access.models import RememberedAnswer, Token
from evenwire_control.access.tokens import Role
from evenwire_control.backups.lost_history import Findings
from evenwire_control.core import clock
from evenwire_control.core.errors import SetupError
from evenwire_control.core.models import Setting
from evenwire_control.core.revocations import Record, join_use, project_access
from evenwire_control.core.scope import Scope, locked
from evenwire_control.fleet import generations
from evenwire_control.fleet.models import Host
from evenwire_control.fleet.protocol import KeysOnHost
from evenwire_control.images.models import ImageGrant
from evenwire_control.placement import instances
from evenwire_control.services import client_keys
from evenwire_control.services.models import ClientKey, Service
from evenwire_control.tenants.models import Tenant

Kind = Literal["host", "token", "key"]

HOSTS_AGREE_WITHIN = timedelta(seconds=45)
"""A stream's heartbeats are 15 s apart, and go on for 10 s after its process loses the database."""

_LIVED_UNTIL = "lost_history_lived_until"
_IDS_PER_STATEMENT = 5000
_TOKEN = re.compile(rf"{tokens.PREFIX}[0-9a-f]{{64}}")
_KEY_ID = re.compile(r"key_id = ([0-9a-f]{32})")


@dataclass(frozen=True, slots=True)
class Held:
    kind: Kind
    id: str
    tenant: str | None
    """Its tenant's name."""
    of: str
    """A credential's host, a token's role, or a key's service."""
    name: str


@dataclass(frozen=True, slots=True)
class Outcome:
    findings: Findings
    revoked: Counter[str]
    held: Counter[Kind]
    locked_out: list[str]
    """The hosts that have no credential left."""
    stopped: int
    """How many instances were stopped because the grants of their images are revoked."""


def apply(scope: Scope, findings: Findings) -> Outcome:
    """Act on the findings, in a restored database whose revisions are still the backup's."""
    db = scope.db
    revoked = _revoke_again(scope, findings)
    stopped = instances.stop_ungranted(scope)
    # Any join token may have been used since, so none may fetch a second credential for its host.
    db.execute(update(Host).values(join_token_id=""))
    db.execute(update(ClientKey).values(restored_revision=None, vouched_at=None))
    live = ClientKey.revoked_at.is_(None)
    for batch in _batches(findings.held):
        db.execute(update(Token).where(Token.id.in_(batch)).values(held=True))
        db.execute(update(ClientKey).where(ClientKey.id.in_(batch), live).values(held=True))
    if findings.proof is None:
        db.execute(update(Token).values(held=True))
        in_doubt = update(ClientKey).where(live, ~ClientKey.held)
        db.execute(in_doubt.values(held=True, restored_revision=ClientKey.revision))
    db.merge(Setting(name=_LIVED_UNTIL, value=findings.lived_until.isoformat()))
    _withdraw_answers(scope)
    db.notify(tokens.TOPIC)
    without = scope.select(Host).where(~select(Token).where(Token.host_id == Host.id).exists())
    locked_out = sorted(host.name for host in db.scalars(without))
    held = Counter(each.kind for each in listed(scope))
    return Outcome(findings, revoked, held, locked_out, stopped)


def enforce_record(scope: Scope, record: Record) -> int:
    """Revoke what the record lists but the database has, as after a restore by other means."""
    contents, db = record.read(), scope.db
    gone = {line.value for line in contents.lines if line.kind == "revoked"} if contents else set()
    db.take_time()
    count, by_service = 0, dict[str, list[str]]()
    for batch in _batches(gone):
        keys = select(ClientKey.service_id, ClientKey.id).filter_by(revoked_at=None)
        for service_id, key_id in db.execute(keys.where(ClientKey.id.in_(batch))):
            by_service.setdefault(service_id, []).append(key_id)
        for model in (Token, ImageGrant):
            count += len(
                db.scalars(delete(model).where(model.id.in_(batch)).returning(model.id)).all()
            )
    for service in _lock(scope, by_service):
        client_keys.revoke_all(scope, service, by_service[service.id])
    if count:
        instances.stop_ungranted(scope)
        db.notify(tokens.TOPIC)
    return count + sum(map(len, by_service.values()))


def listed(scope: Scope) -> Iterator[Held]:
    of_tokens = select(Token, Tenant.name, Host.name).outerjoin(Tenant).outerjoin(Host)
    for token, tenant, host in scope.db.execute(of_tokens.where(Token.held).order_by(Token.id)):
        yield Held("host" if host else "token", token.id, tenant, host or token.role, token.name)
    of_keys = select(ClientKey.id, Tenant.name, Service.name, ClientKey.name)
    of_keys = of_keys.select_from(ClientKey).join(Service).join(Tenant).where(ClientKey.held)
    for row in scope.db.execute(of_keys.order_by(Service.id, ClientKey.revision)):
        yield Held("key", *row)


def release(
    scope: Scope, names: Collection[str], kinds: Collection[Kind], tenant: str | None
) -> Counter[Kind]:
    """Release what `names` gives by ID or by its host's name, and everything of those kinds."""
    scope.db.take_time()
    held = [each for each in listed(scope) if tenant in (None, each.tenant)]
    wanted = set(names)
    if unknown := wanted - {name for each in held for name in _names_of(each)}:
        raise SetupError(f"{min(unknown)} is not held back. See `evenwire held list`.")
    chosen = [each for each in held if each.kind in kinds or wanted & _names_of(each)]
    by_service: dict[str, list[str]] = {}
    for batch in _batches(each.id for each in chosen):
        scope.db.execute(update(Token).where(Token.id.in_(batch)).values(held=False))
        keys = select(ClientKey.service_id, ClientKey.id).where(ClientKey.id.in_(batch))
        for service_id, key_id in scope.db.execute(keys):
            by_service.setdefault(service_id, []).append(key_id)
    for service in _lock(scope, by_service):
        settled = {"held": False, "restored_revision": None, "vouched_at": None}
        client_keys.change(scope, service, by_service[service.id], settled)
    for each in chosen:
        audit_log.record(scope.db, audit_log.COMMAND_LINE, f"release_{each.kind}", each.id)
    return Counter(each.kind for each in chosen)


def take_witness(scope: Scope, host_id: str, service_id: str, on_host: KeysOnHost) -> None:
    """Judge a service's held keys by those that its host still has from the lost history."""
    service = client_keys.service_on_host(scope, host_id, service_id)
    lived = scope.db.scalar(locked(select(Setting).filter_by(name=_LIVED_UNTIL)))
    if lived is None or service.keys_floor <= on_host.revision <= service.keys_revision:
        return
    heard_at, outdated = None, {}
    if on_host.silent_s is not None:
        restored_at = datetime.fromtimestamp(service.keys_floor / 1e6, UTC)
        heard_at = min(restored_at, clock.now() - timedelta(seconds=on_host.silent_s))
        if heard_at > datetime.fromisoformat(lived.value):
            lived.value, outdated = heard_at.isoformat(), _vouched_too_early(scope, heard_at)
        elif heard_at < datetime.fromisoformat(lived.value) - HOSTS_AGREE_WITHIN:
            heard_at = None
    for each in _lock(scope, {service_id, *outdated}):
        client_keys.change(
            scope, each, outdated.get(each.id, []), {"held": True, "vouched_at": None}
        )
    # A key that is newer than the host's revision never reached it, so its absence says nothing.
    known = select(ClientKey.id, ClientKey.held).filter_by(service_id=service_id, revoked_at=None)
    rows = scope.db.execute(known.where(ClientKey.restored_revision <= on_host.revision)).all()
    has = set(on_host.key_ids)
    client_keys.revoke_all(scope, service, [key_id for key_id, _ in rows if key_id not in has])
    if heard_at is not None:
        valid = [key_id for key_id, held in rows if held and key_id in has]
        client_keys.change(scope, service, valid, {"held": False, "vouched_at": heard_at})


def _vouched_too_early(scope: Scope, lived_until: datetime) -> dict[str, list[str]]:
    """Find the keys of hosts that turn out to have been cut off before the end."""
    early = ClientKey.vouched_at < lived_until - HOSTS_AGREE_WITHIN
    query = select(ClientKey.service_id, ClientKey.id).where(early, ClientKey.revoked_at.is_(None))
    by_service: dict[str, list[str]] = {}
    for service_id, key_id in scope.db.execute(query):
        by_service.setdefault(service_id, []).append(key_id)
    return by_service


def _lock(scope: Scope, service_ids: Collection[str]) -> list[Service]:
    services = [scope.get(Service, each, lock=True) for each in sorted(service_ids)]
    if len(services) > 1:
        generations.lock_placement(scope)
    return services


def _revoke_again(scope: Scope, findings: Findings) -> Counter[str]:
    db, gone, counts = scope.db, findings.revoked, Counter[str]()
    for token in db.scalars(select(Token)).all():
        spent = token.role == Role.JOIN and (
            findings.proof is None or join_use(token.id, token.joins_left) in gone
        )
        if spent or token.id in gone:
            db.delete(token)
            counts["join token" if spent else "token"] += 1
    for tenant in db.scalars(scope.select(Tenant).where(Tenant.keystone_project_id.is_not(None))):
        if project_access(tenant.id, str(tenant.keystone_project_id)) in gone:
            tenant.keystone_project_id = None
            counts["Keystone link"] += 1
    keys = [
        key for key in db.scalars(select(ClientKey.id).filter_by(revoked_at=None)) if key in gone
    ]
    closed = 0
    for batch in _batches(keys):
        db.execute(update(ClientKey).where(ClientKey.id.in_(batch)).values(client_keys.revoked()))
        close = update(Service).where(Service.public_key_id.in_(batch)).values(public_key_id=None)
        closed += len(db.scalars(close.returning(Service.id)).all())
    db.revoked.update(keys)
    grants = [grant for grant in db.scalars(select(ImageGrant.id)) if grant in gone]
    for batch in _batches(grants):
        db.execute(delete(ImageGrant).where(ImageGrant.id.in_(batch)))
    more = {"key": len(keys) - closed, "public service's key": closed, "image grant": len(grants)}
    return counts + Counter(more)


def _withdraw_answers(scope: Scope) -> None:
    """A retry must not be handed a secret that is revoked or held, nor act a second time."""
    db = scope.db
    valid = {*db.scalars(select(Token.digest).where(~Token.held))}
    valid.update(db.scalars(select(ClientKey.id).filter_by(revoked_at=None, held=False)))
    for answer in db.scalars(select(RememberedAnswer).where(RememberedAnswer.sealed.is_not(None))):
        body = scope.vault.unseal(answer).decode()
        if not valid.issuperset(
            [*map(tokens.digest, _TOKEN.findall(body)), *_KEY_ID.findall(body)]
        ):
            answer.sealed = answer.sealed_with = None


def _names_of(held: Held) -> set[str]:
    return {held.id, held.of} if held.kind == "host" else {held.id}


def _batches(identifiers: Iterable[str]) -> Iterator[Sequence[str]]:
    every = [*identifiers]
    return (every[at : at + _IDS_PER_STATEMENT] for at in range(0, len(every), _IDS_PER_STATEMENT))
