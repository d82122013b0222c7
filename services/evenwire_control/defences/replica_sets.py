"""The sets in which a median-timed instance's replicas run.

A replica cannot join others that have been running, so a set is never patched: any change makes a
new one, under the next serial. Callers have locked the instance's service, and hold the placement
lock.
"""

import hmac
import secrets

from evenwire_control.core.scope import Scope
from evenwire_control.fleet import generations
from evenwire_control.fleet.protocol import DesiredReplicaSet
from evenwire_control.placement.models import Duty, Instance, Replica, ReplicaSet

_SECRET_BYTES = 32


def create(scope: Scope, instance: Instance) -> None:
    replica_set = ReplicaSet(id=instance.id, serial=0, members=[], ingress_host_id="", endpoint="")
    secret = secrets.token_bytes(_SECRET_BYTES)
    scope.vault.seal(replica_set, secret, scope.vault.active(scope.db))
    instance.replica_set = replica_set
    renew(scope, instance)


def follow_placement(scope: Scope, instance: Instance) -> None:
    """Make a new set if the present one no longer matches the instance's replicas."""
    current = instance.replica_set
    if current is None:
        return
    scope.db.flush()
    if (current.members, current.ingress_host_id, current.endpoint) != _layout(instance, current):
        renew(scope, instance)


def renew(scope: Scope, instance: Instance, *, after: int = 0) -> None:
    """Have the hosts boot a new set, with a serial above the present one and above `after`."""
    current = instance.replica_set
    assert current is not None
    generations.tell_guests(scope, instance)
    current.serial = max(current.serial, after) + 1
    current.members, current.ingress_host_id, current.endpoint = _layout(instance, current)
    for replica in instance.held:
        replica.first_serial = replica.first_serial or current.serial


def desired(scope: Scope, replica_set: ReplicaSet, replica: Replica) -> DesiredReplicaSet:
    serial, members = replica_set.serial, replica_set.members
    key = hmac.digest(scope.vault.unseal(replica_set), f"set {serial}".encode(), "sha256")
    return DesiredReplicaSet(
        serial=serial,
        key=key.hex(),
        size=len(members),
        member=replica.number if members[replica.number] == replica.host_id else None,
        ingress=replica_set.ingress_host_id == replica.host_id,
        endpoint=replica_set.endpoint,
    )


def _layout(instance: Instance, current: ReplicaSet) -> tuple[list[str], str, str]:
    """Return the members' hosts, the ingress host and its endpoint. A move counts as made."""
    ingress = instance.on_duty(Duty.NEXT) or instance.on_duty(Duty.SERVING)
    assert ingress is not None
    hosts = {replica.number: replica.host_id for replica in (*instance.held, ingress)}
    members = [hosts[number] for number in range(instance.replicas)]
    return members, ingress.host_id, ingress.host.replica_endpoint or current.endpoint
