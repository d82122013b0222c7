"""The upkeep that each API process does on a timer. Its cost does not grow with idle hosts."""

from functools import partial

from evenwire_control.access import idempotency
from evenwire_control.core.plane import ControlPlane
from evenwire_control.fleet import streams
from evenwire_control.jobs import jobs
from evenwire_control.services import client_keys


def sweep(plane: ControlPlane) -> None:
    alive = partial(streams.note_process_alive, process_id=plane.database.origin)
    for chore in (alive, jobs.recover, client_keys.revoke_expired, idempotency.forget_old):
        with plane.write() as scope:
            chore(scope)
