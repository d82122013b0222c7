"""Hosts: how they join, and prove who they are."""

from datetime import timedelta

from sqlalchemy import Select, select, update
from sqlalchemy import delete as delete_rows
from sqlalchemy.orm import joinedload

from evenwire_control.access import tokens
from evenwire_control.access.models import Token
from evenwire_control.access.tokens import Role
from evenwire_control.core import clock
from evenwire_control.core.errors import Code, ControlError, not_found
from evenwire_control.core.scope import Scope, locked
from evenwire_control.fleet import generations, offers
from evenwire_control.fleet.models import Host
from evenwire_control.fleet.protocol import Enrolment, HostCredential, HostFacts
from evenwire_control.fleet.specs import JoinTokenSpec
from evenwire_control.placement.models import Duty, Replica

_MISSED_HEARTBEATS = 3


def issue_join_token(scope: Scope, spec: JoinTokenSpec) -> tuple[Token, str]:
    expires_at = clock.now() + timedelta(seconds=spec.expires_in_s)
    return tokens.mint(
        scope, Role.JOIN, expires_at=expires_at, joins_left=spec.uses, joins_as=spec.host_name
    )


def enrol(scope: Scope, join_token_id: str, enrolment: Enrolment) -> HostCredential:
    join = scope.get(Token, join_token_id, lock=True)
    if join.joins_as not in (None, enrolment.name):
        raise ControlError(Code.FORBIDDEN, "This join token is for a host of another name.")
    host = scope.db.scalar(locked(scope.select(Host, name=enrolment.name)))
    if host is None or host.join_token_id != join.id:
        _spend(join, host)
    if host is None:
        host = Host(
            id=clock.new_id("hst"),
            name=enrolment.name,
            usage_complete_before=clock.hour_of(clock.now()),
        )
    else:
        tokens.revoke_where(scope.db, Token.host_id == host.id)
        # Whoever held the old credential must lose its stream too.
        host.stream_id = host.process_id = None
        scope.db.notify(generations.host_topic(host.id))
    host.join_token_id = join.id
    _record_facts(scope, host, enrolment.facts)
    return HostCredential(host_id=host.id, token=tokens.mint(scope, Role.HOST, host_id=host.id)[1])


def end_enrolment(scope: Scope, host_id: str) -> Host:
    """Lock a host that has its credential, so that no copy of its join token fetches another."""
    if join_token_id := scope.db.scalar(select(Host.join_token_id).filter_by(id=host_id)):
        spent = Token.joins_as.is_not(None) & (Token.joins_left == 0)
        tokens.revoke_where(scope.db, Token.id == join_token_id, spent)
    host = scope.get(Host, host_id, lock=True)
    host.join_token_id = ""
    return host


def rotate_credential(scope: Scope, host_id: str) -> HostCredential:
    scope.get(Host, host_id, lock=True)
    scope.db.execute(delete_rows(Token).filter_by(host_id=host_id, awaits_first_use=True))
    _, secret = tokens.mint(scope, Role.HOST, host_id=host_id, awaits_first_use=True)
    return HostCredential(host_id=host_id, token=secret)


def report_facts(scope: Scope, host_id: str, facts: HostFacts) -> None:
    _record_facts(scope, scope.get(Host, host_id, lock=True), facts)


def note_heartbeat(scope: Scope, host_id: str) -> None:
    note_heard(scope.get(Host, host_id, lock=True))


def note_heard(host: Host) -> None:
    """Record a sign of life from a locked host."""
    host.seen_at, pause_s = clock.now(), host.facts.get("heartbeat_s")
    host.silent_after = pause_s and host.seen_at + timedelta(seconds=_MISSED_HEARTBEATS * pause_s)


def listed(scope: Scope, name: str | None, lagging: bool | None) -> Select[Host]:
    query = scope.select(Host, name=name).options(joinedload(Host.process))
    behind = Host.generation > Host.generation_in_force
    return query if lagging is None else query.where(behind if lagging else ~behind)


def cordon(scope: Scope, host_id: str, cordoned: bool) -> Host:
    generations.lock_placement(scope)
    host = scope.get(Host, host_id, lock=True)
    host.cordoned = cordoned
    return host


def remove_stray(scope: Scope, host_id: str, instance_id: str) -> Host:
    host = scope.get(Host, host_id, lock=True)
    if instance_id not in host.strays:
        raise not_found("stray", instance_id)
    host.strays_to_remove = sorted({*host.strays_to_remove, instance_id})
    generations.advance(scope, host_id)
    return host


def _record_facts(scope: Scope, host: Host, facts: HostFacts) -> None:
    if host.facts and host.endpoint != facts.endpoint:
        serving = update(Replica).filter_by(host_id=host.id, duty=Duty.SERVING)
        scope.db.execute(serving.values(awaits_name=True))
        generations.tell_gateways(scope)
    host.facts, host.grade = facts.model_dump(), facts.probe.grade
    note_heard(host)
    host.cpus, host.memory_mb, host.disk_mb = facts.cpus, facts.memory_mb, facts.disk_mb
    host.cells_per_second = facts.cells_per_second
    host.zone, host.rack = facts.zone, facts.rack
    host.replica_endpoint, host.min_run_us = facts.replica_endpoint, facts.min_run_us
    scope.add(host)
    offers.record_offers(scope, host.id, facts)


def _spend(join: Token, existing: Host | None) -> None:
    if join.joins_left < 1:
        raise ControlError(Code.FORBIDDEN, "This join token is used up. Ask for another.")
    if existing is not None and join.joins_as is None:
        raise ControlError(
            Code.NAME_TAKEN,
            f"There is already a host named {existing.name}. "
            "To replace its credential, use a join token issued for that host_name.",
        )
    join.joins_left -= 1
