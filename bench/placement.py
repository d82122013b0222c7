"""How much the live scheduler packs, beside least-loaded greedy, and what a placement costs.

It runs the control plane's own functions on PostgreSQL. Writes build/bench/placement.json.
"""

import argparse
import json
import os
import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import Any

from sqlalchemy import select

from evenwire_control.core.config import Config
from evenwire_control.core.plane import ControlPlane
from evenwire_control.placement import packing, repointing, retirement
from evenwire_control.placement.models import Replica
from tests.support.fleet import Fleet
from tests.support.servers import Postgres

OUTPUT = Path("build/bench/placement.json")
FLEETS = ("15x7", "32x15", "51x25", "100x49", "200x16")
CHURN_ROUNDS = 4
COST_CAPACITY = 8
COST_SAMPLES = 100


class Greedy:
    """Takes the least loaded hosts that keep the rule, and refuses only if there are none."""

    def __init__(self, count: int, capacity: int) -> None:
        self.instances: list[packing.Guest] = []
        self._capacity, self._load = capacity, [0] * count
        self._paired: set[tuple[int, int]] = set()

    def fill(self) -> int:
        while guest := self._choose():
            self.instances.append(guest)
            self._paired.update(combinations(guest, 2))
            for host in guest:
                self._load[host] += 1
        return len(self.instances)

    def delete(self, guest: packing.Guest) -> None:
        self.instances.remove(guest)
        self._paired.difference_update(combinations(guest, 2))
        for host in guest:
            self._load[host] -= 1

    def _choose(self) -> packing.Guest | None:
        with_room = (host for host, load in enumerate(self._load) if load < self._capacity)
        order = sorted(with_room, key=self._load.__getitem__)

        def partners(position: int) -> int:
            host = order[position]
            unpaired = ((min(host, other), max(host, other)) not in self._paired for other in order)
            return sum(free << bit for bit, free in enumerate(unpaired))

        found = packing.first_set((1 << len(order)) - 1, partners, 3)
        return found and tuple(sorted(order[position] for position in found))


@contextmanager
def uniform_fleet(postgres: Postgres, count: int, capacity: int) -> Iterator[Fleet]:
    with tempfile.TemporaryDirectory() as state:
        plane = ControlPlane(Config(state=Path(state), database_url=postgres.new_database()))
        plane.prepare()
        fleet = Fleet(plane)
        for _ in range(count):
            fleet.add_host(capacity)
        yield fleet
        fleet.check()
        plane.database.drop_connections()


def replace_a_host(fleet: Fleet, old: str, capacity: int) -> None:
    fleet.add_host(capacity)
    fleet.drain(old)
    with fleet.plane.read() as scope:
        starting = {*scope.db.scalars(select(Replica.host_id).filter_by(duty="next"))}
    for host_id in starting:
        fleet.obey(host_id)
    repointing.catch_up(fleet.plane)
    with fleet.plane.write() as scope:
        retirement.delete(scope, old)
    fleet.hosts.remove(old)


def fullness(postgres: Postgres, count: int, capacity: int) -> dict[str, Any]:
    """Each round deletes a quarter of the instances, and then places until a refusal."""
    generator, row = random.Random(0), {"hosts": count, "capacity": capacity}
    row["bound"] = packing.upper_bound(count, capacity)

    def churn(scheduler: Fleet | Greedy, replacing: bool = False) -> int:
        for instance in generator.sample(scheduler.instances, len(scheduler.instances) // 4):
            scheduler.delete(instance)
        if replacing and isinstance(scheduler, Fleet):
            replace_a_host(scheduler, generator.choice(scheduler.hosts), capacity)
        return scheduler.fill()

    greedy = Greedy(count, capacity)
    row["greedy_fresh"] = greedy.fill()
    row["greedy_churn"] = min(churn(greedy) for _ in range(CHURN_ROUNDS))
    with uniform_fleet(postgres, count, capacity) as fleet:
        row["fresh"] = fleet.fill()
        row["churn"] = min(churn(fleet) for _ in range(CHURN_ROUNDS))
        row["churn_and_drains"] = min(churn(fleet, replacing=True) for _ in range(CHURN_ROUNDS))
    return row


def cost(postgres: Postgres, count: int) -> dict[str, Any]:
    """Time whole transactions while a fleet fills to half, so the slowest is one that planned."""

    def milliseconds(replicas: int) -> float:
        service, began = fleet.new_service(), time.perf_counter()
        assert fleet.create(service, replicas=replicas)
        return (time.perf_counter() - began) * 1000

    with uniform_fleet(postgres, count, COST_CAPACITY) as fleet:
        triples = [milliseconds(3) for _ in range(count * COST_CAPACITY // 6)]
        singles = [milliseconds(1) for _ in range(COST_SAMPLES)]
    return {
        "hosts": count,
        "single_ms": round(statistics.median(singles), 1),
        "replicated_ms": round(statistics.median(triples[-COST_SAMPLES:]), 1),
        "slowest_ms": round(max(triples)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fleets", nargs="*", default=FLEETS, metavar="HOSTSxCAPACITY")
    parser.add_argument("--cost-at", nargs="*", type=int, default=[200, 2000], metavar="HOSTS")
    options = parser.parse_args()
    result: dict[str, Any] = {"fullness": [], "cost": []}
    with Postgres() as postgres:
        for fleet in options.fleets:
            result["fullness"].append(fullness(postgres, *map(int, fleet.split("x"))))
            print(result["fullness"][-1], flush=True)
        for count in options.cost_at:
            result["cost"].append(cost(postgres, count))
            print(result["cost"][-1], flush=True)
    result["load_average"] = round(os.getloadavg()[1], 1)
    OUTPUT.parent.mkdir(parents=True, exist_ok=True)
    OUTPUT.write_text(json.dumps(result, indent=2) + "\n")


if __name__ == "__main__":
    main()
