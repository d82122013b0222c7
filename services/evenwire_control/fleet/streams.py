"""Which API process holds each host's stream."""

from datetime import timedelta

from sqlalchemy import delete, select, update

from evenwire_control.core import clock
from evenwire_control.core.scope import Scope
from evenwire_control.fleet import generations, hosts
from evenwire_control.fleet.models import PROCESS_SILENCE, ApiProcess, Host


def connect(scope: Scope, host_id: str, process_id: str, generation_seen: int) -> str:
    """Record a host's new stream, which replaces any other, and return the stream's ID."""
    scope.db.add_unless_present(ApiProcess, id=process_id, seen_at=clock.now())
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
    scope.db.execute(update(ApiProcess).filter_by(id=process_id).values(seen_at=now))
    scope.db.execute(delete(ApiProcess).where(ApiProcess.seen_at < now - 100 * PROCESS_SILENCE))


def any_process_alive(scope: Scope) -> bool:
    lately = clock.now() - timedelta(seconds=2 * scope.config.sweep_s)
    return scope.exists(select(ApiProcess).where(ApiProcess.seen_at > lately))
