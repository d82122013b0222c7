"""Deleting a host that holds no more instances."""

from sqlalchemy import select

from evenwire_control.access import tokens
from evenwire_control.access.models import Token
from evenwire_control.core import clock
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.scope import Scope
from evenwire_control.fleet import generations
from evenwire_control.fleet.models import Host
from evenwire_control.placement import replicas
from evenwire_control.placement.models import GONE, Replica


def delete(scope: Scope, host_id: str) -> Host:
    """Shut a host out. Its row stays, so that closing a month can name its missing hours."""
    generations.lock_placement(scope)
    host = scope.get(Host, host_id, lock=True)
    here = select(Replica).filter_by(host_id=host_id).order_by(Replica.instance_id)
    if count := scope.count(here.where(Replica.duty.not_in(GONE))):
        raise ControlError(Code.IN_USE, f"Host {host.name} still has {count} instances. Drain it.")
    for replica in scope.db.scalars(here).all():
        replicas.forget(scope, replica)
    tokens.revoke_where(scope.db, Token.host_id == host_id)
    host.deleted_at, host.stream_id, host.process_id = clock.now(), None, None
    scope.db.notify(generations.host_topic(host_id))
    return host
