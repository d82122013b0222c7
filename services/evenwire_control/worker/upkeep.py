"""The sweeps: work that is due by the clock. Their cost does not grow with idle hosts.

Every worker process offers to sweep, and a lease in the database picks one. Two may overlap while
the lease changes hands, so each chore still locks the rows that it changes.
"""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from evenwire_control.access import idempotency
from evenwire_control.billing import holdings
from evenwire_control.core import clock, outages, settings
from evenwire_control.core.plane import ControlPlane
from evenwire_control.defences import blur_budget
from evenwire_control.deploys import drafts, retiming
from evenwire_control.gateways import dns_proofs, spending, store
from evenwire_control.images import disk_copies
from evenwire_control.jobs import jobs
from evenwire_control.placement import moves, recovery, repair, repointing
from evenwire_control.releases import pruning as old_releases
from evenwire_control.services import client_keys
from evenwire_control.store import pruning as unused_files

_LEASE_SWEEPS = 3

log = logging.getLogger(__name__)


def _tidy(plane: ControlPlane) -> None:
    for chore in (
        jobs.recover,
        drafts.discard_abandoned,
        client_keys.revoke_expired,
        idempotency.forget_old,
        spending.forget_old,
        store.forget_expired_locks,
        disk_copies.end_abandoned,
    ):
        with plane.write() as scope:
            chore(scope)


# Each has its own thread, because a slow hook or a failed rack can keep one busy for minutes.
_CHORES = (
    _tidy,
    repointing.catch_up,
    repair.catch_up,
    recovery.catch_up,
    moves.catch_up,
    blur_budget.catch_up,
    retiming.catch_up,
    dns_proofs.catch_up,
    old_releases.catch_up,
    unused_files.catch_up,
    holdings.catch_up,
)


class Lease:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._name = secrets.token_hex(8)
        self._term = timedelta(seconds=_LEASE_SWEEPS * plane.config.sweep_s)
        self._held_until = clock.now()

    @property
    def held(self) -> bool:
        # Only one server can open a state folder, so on SQLite there is no rival.
        return not self._plane.database.is_postgresql or clock.now() < self._held_until

    def renew(self) -> None:
        """Extend the lease, or take it if its holder has let it run out."""
        with self._plane.write() as scope:
            holder, _, ends = settings.lock_or_add(scope.db, settings.Key.SWEEPER).partition(" ")
            if holder not in ("", self._name) and datetime.fromisoformat(ends) > clock.now():
                return
            until = clock.now() + self._term
            settings.write(scope.db, settings.Key.SWEEPER, f"{self._name} {until.isoformat()}")
        self._held_until = until
        if holder != self._name:
            log.info("This process now runs the sweeps.")


def start(plane: ControlPlane) -> None:
    """Sweep on threads until the process ends, whenever it holds the lease."""
    lease = Lease(plane)

    def if_held(chore: Callable[[ControlPlane], None]) -> None:
        if lease.held:
            chore(plane)

    if plane.database.is_postgresql:
        repeat(plane, lease.renew)
    for chore in _CHORES:
        repeat(plane, partial(if_held, chore))


def repeat(plane: ControlPlane, step: Callable[[], None]) -> None:
    """Call `step` once a sweep on a thread of its own, whatever it raises."""

    def forever() -> None:
        while True:
            time.sleep(plane.config.sweep_s)
            try:
                step()
            except outages.DATABASE_DOWN:
                log.warning("The sweep could not reach the database.")
            except Exception:
                log.exception("The sweep hit a bug.")

    threading.Thread(target=forever, name="sweep", daemon=True).start()
