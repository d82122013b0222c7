"""The upkeep that each API process does on a timer. Its cost does not grow with idle hosts."""

from functools import partial

from evenwire_control import client_keys, idempotency, jobs, rollout
from evenwire_control.plane import ControlPlane


def sweep(plane: ControlPlane) -> None:
    alive = partial(rollout.note_process_alive, process_id=plane.database.origin)
    for chore in (alive, jobs.recover, client_keys.revoke_expired, idempotency.forget_old):
        with plane.write() as scope:
            chore(scope)
