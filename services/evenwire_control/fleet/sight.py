"""When a silent host counts as lost, and when the fault is more likely the control plane's own.

Only hosts that send heartbeats are judged, because an older agent's silence says too little.
"""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import Select, select, update

from evenwire_control.core import clock
from evenwire_control.core.scope import Scope
from evenwire_control.fleet import streams
from evenwire_control.fleet.models import ApiProcess, Host

RECONNECTION = timedelta(seconds=20)
"""How long hosts get to be heard again, after an outage of the control plane or of its network."""


def silent_hosts(scope: Scope) -> Sequence[str]:
    """Return the hosts that have missed three heartbeats, and are not yet counted as lost."""
    return scope.db.scalars(_judged().where(Host.silent_after <= clock.now())).all()


def many_are_silent(scope: Scope) -> bool:
    """Whether at least two hosts, and over a third, have gone silent together.

    An operator has accounted for a cordoned host, so it does not count. Heartbeats are not in step,
    so a host counts from halfway through its allowance: by the time that the first of those that
    were cut off together has used up its own, all the others count too.
    """
    now, counted = clock.now(), _judged().where(~Host.cordoned)
    if not scope.exists(counted.where(Host.silent_after <= now)):
        return False
    times = scope.db.execute(counted.with_only_columns(Host.seen_at, Host.silent_after)).all()
    silent = sum(now >= min(limit, seen + (limit - seen) / 2) for seen, limit in times if limit)
    return silent >= 2 and 3 * silent > len(times)


def has_watched(scope: Scope) -> bool:
    """Whether an API process has been able to hear hosts for long enough to blame a silent one."""
    steady = ApiProcess.watching_since <= clock.now() - RECONNECTION
    return scope.exists(select(ApiProcess).where(streams.is_alive(scope), steady))


def watch_afresh(scope: Scope) -> None:
    """Hosts return one by one, so without a new start the last of them would seem lost alone."""
    alive = update(ApiProcess).where(streams.is_alive(scope))
    scope.db.execute(alive.values(watching_since=clock.now()))


def _judged() -> Select[str]:
    unlost = select(Host.id).filter_by(deleted_at=None, lost_at=None)
    return unlost.where(Host.silent_after.is_not(None))
