"""Which API process holds each host's stream."""

from datetime import timedelta

from sqlalchemy import ColumnElement, case, delete, literal, select, update

from evenwire_control.core import clock
from evenwire_control.core.scope import Scope
from evenwire_control.fleet import generations, hosts
from evenwire_control.fleet.models import PROCESS_SILENCE, ApiProcess, Host

# An outage that is shorter than this cannot make a host miss three heartbeats.
_LONGEST_STALL_S = 5


def connect(scope: Scope, host_id: str, process_id: str, generation_seen: int) -> str:
    """Record a host's new stream, which replaces any other, and return the stream's ID."""
    now = clock.now()
    scope.db.add_unless_present(ApiProcess, id=process_id, seen_at=now, watching_since=now)
    host = hosts.end_enrolment(scope, host_id)
    generations.skip_past(scope, host, generation_seen)
    if host.stream_id is not None:
        scope.db.notify(generations.host_topic(host_id))
    host.stream_id, host.process_id = clock.new_id("str"), process_id
    hosts.note_heard(host)
    return host.stream_id


def disconnect(scope: Scope, host_id: str, stream_id: str) -> None:
    stream = update(Host).filter_by(id=host_id, stream_id=stream_id)
    scope.db.execute(stream.values(stream_id=None, process_id=None, seen_at=clock.now()))


def note_process_alive(scope: Scope, process_id: str) -> None:
    now = clock.now()
    on_time = ApiProcess.seen_at > now - timedelta(seconds=scope.config.sweep_s + _LONGEST_STALL_S)
    since = case((on_time, ApiProcess.watching_since), else_=literal(now, ApiProcess.seen_at.type))
    own = update(ApiProcess).filter_by(id=process_id)
    scope.db.execute(own.values(seen_at=now, watching_since=since))
    scope.db.execute(delete(ApiProcess).where(ApiProcess.seen_at < now - 100 * PROCESS_SILENCE))


def is_alive(scope: Scope) -> ColumnElement[bool]:
    return ApiProcess.seen_at > clock.now() - timedelta(seconds=2 * scope.config.sweep_s)


def any_process_alive(scope: Scope) -> bool:
    return scope.exists(select(ApiProcess).where(is_alive(scope)))
