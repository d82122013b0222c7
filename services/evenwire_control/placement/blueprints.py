"""Blueprints: a fleet's fullest packing, worked out ahead and handed out one set at a time.

Choosing each set as its request comes strands room, because the last hosts with any have already
been paired. A blueprint is only a hint: each set is checked again when it is taken.
"""

import hashlib
import json
import random
from collections.abc import Collection, Sequence

from sqlalchemy import delete, func, insert, select

from evenwire_control.core import clock
from evenwire_control.core.scope import Scope
from evenwire_control.placement import packing, pairs
from evenwire_control.placement.fitness import Candidate
from evenwire_control.placement.models import BlueprintSet, Instance

# A blueprint for 200 hosts has 6,600 sets. A fleet with more room than this gets none yet, because
# any choice of hosts still leaves plenty.
_MOST_SETS = 7000
_MOST_BLUEPRINTS = 16
_SETS_COMPARED = 32


def name_for(instance: Instance, hosts: Sequence[Candidate]) -> str:
    """Requests that may use the same hosts share a blueprint. A changed fleet gets a new one."""
    pool = sorted((host.id, host.domain) for host in hosts)
    return hashlib.sha256(json.dumps([instance.replicas, pool]).encode()).hexdigest()[:32]


def take(scope: Scope, name: str, replicas: int, hosts: Sequence[Candidate]) -> list[str] | None:
    """Take the next set that still fits `hosts`, favouring the earlier hosts."""
    position = {host.id: number for number, host in enumerate(hosts)}
    upcoming = [
        kept
        for blueprint in (_returned(replicas), name)
        for kept in scope.db.scalars(
            select(BlueprintSet)
            .filter_by(blueprint=blueprint)
            .order_by(BlueprintSet.id)
            .limit(_SETS_COMPARED)
        )
    ]
    fitting = [
        kept
        for kept in upcoming
        if len({hosts[position[each]].domain for each in kept.host_ids if each in position})
        == replicas
    ]
    for kept in sorted(fitting, key=lambda one: sum(position[each] for each in one.host_ids)):
        scope.db.delete(kept)
        if not pairs.any_taken(scope, kept.host_ids):
            return sorted(kept.host_ids, key=position.__getitem__)
    return None


def draw_up(
    scope: Scope, name: str, replicas: int, hosts: Sequence[Candidate], partners: pairs.Partners
) -> None:
    """Pack the room that is left, in place of the earlier blueprint."""
    scope.db.execute(
        delete(BlueprintSet).where(BlueprintSet.blueprint.in_([name, _returned(replicas)]))
    )
    room = [min(host.room, (len(hosts) - 1) // (replicas - 1)) for host in hosts]
    if sum(room) // replicas > _MOST_SETS:
        return
    newest = select(BlueprintSet.blueprint).group_by(BlueprintSet.blueprint)
    stale = newest.order_by(func.max(BlueprintSet.id).desc()).offset(_MOST_BLUEPRINTS)
    scope.db.execute(delete(BlueprintSet).where(BlueprintSet.blueprint.in_(stale)))
    sets = packing.fill(room, [*map(partners, range(len(hosts)))], replicas)
    random.Random(0).shuffle(sets)
    _store(scope, name, [[hosts[host].id for host in each] for each in sets])


def give_back(scope: Scope, host_ids: Collection[str]) -> None:
    """Offer a deleted instance's hosts again. Its pairs are in no blueprint, so they fit any."""
    if len(host_ids) > 1:
        _store(scope, _returned(len(host_ids)), [[*host_ids]])


def _returned(replicas: int) -> str:
    return f"returned-{replicas}"


def _store(scope: Scope, name: str, sets: list[list[str]]) -> None:
    rows = [{"id": clock.new_id("set"), "blueprint": name, "host_ids": each} for each in sets]
    if rows:
        scope.db.execute(insert(BlueprintSet), rows)
