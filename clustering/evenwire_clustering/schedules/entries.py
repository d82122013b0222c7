"""The schedules for readers who arrive by a page's ordinary address, and so show its length."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evenwire_clustering.core.arrays import Names
from evenwire_clustering.core.names import HASH_BYTES, aliases, canonical_name, name_hash, target_of
from evenwire_clustering.schedules.model import NO_RECIPE, Bundling, ScheduleSet

_HALF = HASH_BYTES // 2
_MARK = name_hash("\0entry")[:_HALF]


class Entry(NamedTuple):
    hash: bytes
    page: int
    """Its position in the corpus."""
    schedule: int
    """Its position in the set."""


def entries(schedule_set: ScheduleSet, names: Names) -> list[Entry]:
    """Give each address the largest schedule of the pages whose addresses have its length."""
    if schedule_set.bundling is None:
        return []
    cells = [schedule.cells for schedule in schedule_set.schedules]
    of_page = schedule_set.of_object.tolist()
    largest: dict[int, int] = {}
    addresses = [*_addresses(schedule_set.bundling, names)]
    for target, page in addresses:
        own = of_page[page]
        largest[len(target)] = max(largest.get(len(target), own), own, key=cells.__getitem__)
    return [Entry(_hash(target), page, largest[len(target)]) for target, page in addresses]


def _hash(target: str) -> bytes:
    return _MARK + name_hash(f"\0{target}")[_HALF:]


def _addresses(bundling: Bundling, names: Names) -> Iterator[tuple[str, int]]:
    canonical = [*map(canonical_name, names)]
    pages = {*np.flatnonzero(bundling.recipe_of_object != NO_RECIPE).tolist()}
    # An object outranks an alias of the same name.
    owners = aliases(canonical) | {name: at for at, name in enumerate(canonical)}
    for name, page in owners.items():
        if page in pages:
            target = target_of(name, has_keys=bool(bundling.query_keys))
            yield target, page
            if name and "?" not in target and "." not in name.rpartition("/")[2]:
                yield f"{target}/", page
