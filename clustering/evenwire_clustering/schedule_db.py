"""The schedule database that HyPace loads. docs/reference/hypace.md defines it."""

import hashlib
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from evenwire_clustering.core.arrays import Indices, Names
from evenwire_clustering.core.names import HASH_BYTES, aliases, canonical_name, name_hash
from evenwire_clustering.errors import CorpusError, LimitError, ScheduleError, quoted
from evenwire_clustering.schedules.entries import Entry, entries
from evenwire_clustering.schedules.model import (
    MAX_U32,
    NO_RECIPE,
    Bundling,
    Run,
    Schedule,
    ScheduleSet,
    cell_payload,
    check_recipes,
    check_terms,
)

VERSION = 2
"""The newest. A set with no site and no concurrency is written as version 1."""
SHELL_NAME = "\0shell"
FORM_NAME = "\0form"
MAX_FILE_BYTES = 1 << 30

_MAGIC = b"EVWSCHED"
_NO_SCHEDULE = 0xFFFFFFFF
_CHECKSUM_BYTES = 32
_HEADER = struct.Struct("<8s6I")
_SCHEDULE = struct.Struct("<Q4I")
_RUN = struct.Struct("<Q2I")
_NAME = np.dtype([("hash", f"S{HASH_BYTES}"), ("schedule", "<u4")])
_CONCURRENCY = struct.Struct("<I")
_SITE = struct.Struct("<2IiI")
_RECIPE = np.dtype("<i4")
_TEXT_END = np.dtype("<u4")


@dataclass(frozen=True, eq=False)
class StoredSite:
    """What a database holds of a set's `Bundling`."""

    view_bytes: int
    form_bytes: int
    query_keys: tuple[str, ...]
    site_recipe: str
    recipes: tuple[str, ...]
    recipe_of_name: Indices
    """In the order of the database's names."""
    default_recipe: int


@dataclass(frozen=True, eq=False)
class ScheduleDatabase:
    """A database that has been read and validated. Schedules are in order of `sid`."""

    cell_size: int
    sids: tuple[int, ...]
    schedules: tuple[Schedule, ...]
    default: int
    """The position of the default schedule."""
    names: NDArray[np.void]
    checksum: str
    concurrency: int = 0
    site: StoredSite | None = None

    def _locate(self, canonical: str) -> int | None:
        hashes = self.names["hash"]
        wanted = np.array([name_hash(canonical)], hashes.dtype)
        at = int(np.searchsorted(hashes, wanted)[0])
        return at if at < len(hashes) and hashes[at] == wanted[0] else None

    def find(self, canonical: str) -> int | None:
        """Return the position of a canonical name's schedule, if it has its own."""
        at = self._locate(canonical)
        return None if at is None else int(self.names["schedule"][at])

    def recipe_of(self, canonical: str) -> str | None:
        """Return the recipe that HyPace would hand to the guest, or None if it would hand none."""
        if self.site is None:
            return None
        at = self._locate(canonical)
        recipe = self.site.default_recipe if at is None else self.site.recipe_of_name[at]
        return None if recipe == NO_RECIPE else self.site.recipes[recipe]

    def sid_of(self, canonical: str) -> int:
        """Return the `sid` that HyPace would pick for a canonical name."""
        found = self.find(canonical)
        return self.sids[self.default if found is None else found]


def version_of(schedule_set: ScheduleSet) -> int:
    """Return the version of the database that a host must read to serve a set."""
    return VERSION if schedule_set.bundling or schedule_set.concurrency else 1


def write_schedule_db(schedule_set: ScheduleSet, names: Names, sids: Sequence[int]) -> bytes:
    """Encode a set. `names` are its corpus's, and `sids` has one for each of its schedules."""
    _check_sids(sids, len(schedule_set.schedules))
    order = sorted(range(len(sids)), key=sids.__getitem__)
    position = np.argsort(order).astype(np.int32)
    schedules = [_renumber(schedule_set.schedules[index], position) for index in order]
    for schedule in schedules:
        schedule.check(schedule_set.cell_size)
    runs = [run for schedule in schedules for run in schedule.runs]
    reserved = _reserved_names(schedule_set.bundling)
    table, owners = _name_table(names, [*reserved])
    of_owner = np.append(schedule_set.of_object, np.array([*reserved.values()], np.int32))
    table["schedule"] = of_owner[owners]
    table, owners = _with_entries(table, owners, entries(schedule_set, names))
    table["schedule"] = position[table["schedule"]]
    counts = (len(schedules), len(runs), len(table), position[-1])
    return _sealed(
        _HEADER.pack(_MAGIC, version_of(schedule_set), schedule_set.cell_size, *counts),
        _pack_schedules(sorted(sids), schedules),
        b"".join(_RUN.pack(run.offset_us, run.count, run.spacing_ns) for run in runs),
        table.tobytes(),
        *_pack_additions(schedule_set, owners),
    )


def read_schedule_db(data: bytes) -> ScheduleDatabase:
    """Decode a database, and validate all of it as HyPace does."""
    version, cell_size, schedule_count, run_count, name_count, default = _read_header(data)
    runs_at = _HEADER.size + schedule_count * _SCHEDULE.size
    names_at = runs_at + run_count * _RUN.size
    names_end, end = names_at + name_count * _NAME.itemsize, len(data) - _CHECKSUM_BYTES
    fits = names_end == end if version == 1 else names_end + _CONCURRENCY.size <= end
    _require(fits, "its length is wrong")
    runs = [Run(*fields) for fields in _RUN.iter_unpack(data[runs_at:names_at])]
    sids, schedules = _unpack_schedules(data[_HEADER.size : runs_at], runs)
    for schedule in schedules:
        schedule.check(cell_size)
    names = np.frombuffer(data, _NAME, name_count, names_at)
    _require(default < schedule_count, "its default schedule does not exist")
    _require(all(a < b for a, b in pairwise([0, *sids])), "its sids do not rise from 1 or more")
    _require(bool((names["hash"][:-1] < names["hash"][1:]).all()), "its names are out of order")
    _require(bool((names["schedule"] < schedule_count).all()), "a name's schedule does not exist")
    additions = _unpack_additions(memoryview(data)[names_end:end], name_count, cell_size)
    return ScheduleDatabase(
        cell_size, tuple(sids), tuple(schedules), default, names, data[end:].hex(), *additions
    )


def _sealed(*parts: bytes | bytearray) -> bytes:
    if sum(map(len, parts)) + _CHECKSUM_BYTES > MAX_FILE_BYTES:
        raise LimitError(
            "The schedule database would be over 1 GiB. Raise min_size, or split the corpus "
            "between services."
        )
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return b"".join([*parts, digest.digest()])


def _check_sids(sids: Sequence[int], count: int) -> None:
    if len(sids) != count or len(set(sids)) != count:
        raise ScheduleError(f"The set needs {count} distinct sids, the default schedule's last.")
    if not all(0 < sid < 1 << 64 for sid in sids):
        raise ScheduleError("A sid must fit 64 bits, and must not be 0.")


def _renumber(schedule: Schedule, position: Indices) -> Schedule:
    if schedule.next_segment is None:
        return schedule
    return replace(schedule, next_segment=int(position[schedule.next_segment]))


def _reserved_names(bundling: Bundling | None) -> dict[str, int]:
    """Map the names that are no object's to the positions of their schedules."""
    if bundling is None:
        return {}
    form = {} if bundling.form is None else {FORM_NAME: bundling.form}
    return {SHELL_NAME: bundling.shell, **form}


def _name_table(names: Names, reserved: Sequence[str]) -> tuple[NDArray[np.void], Indices]:
    """Return the sorted hashes, and each one's owner: a position among `names` and `reserved`."""
    others = aliases(map(canonical_name, names))
    every = chain(map(canonical_name, names), reserved, others)
    hashes = np.fromiter(map(name_hash, every), _NAME["hash"])
    owners = np.arange(len(hashes), dtype=np.int32)
    owners[len(names) + len(reserved) :] = [*others.values()]
    # The sort is stable, so an object comes before an alias of the same name and outranks it.
    order = np.argsort(hashes, kind="stable")
    repeats = np.flatnonzero(hashes[order[1:]] == hashes[order[:-1]]) + 1
    for repeat in repeats[order[repeats] < len(names)]:
        first, second = names[order[repeat - 1]], names[order[repeat]]
        raise CorpusError(f"{quoted(first)} and {quoted(second)} name one object. Remove one.")
    order = np.delete(order, repeats)
    table = np.zeros(len(order), _NAME)
    table["hash"] = hashes[order]
    return table, owners[order]


def _with_entries(
    table: NDArray[np.void], owners: Indices, added: Sequence[Entry]
) -> tuple[NDArray[np.void], Indices]:
    if not added:
        return table, owners
    table = np.append(table, np.array([(each.hash, each.schedule) for each in added], _NAME))
    owners = np.append(owners, np.array([each.page for each in added], np.int32))
    _, order = np.unique(table["hash"], return_index=True)
    return table[order], owners[order]


def _pack_additions(schedule_set: ScheduleSet, owners: Indices) -> Iterator[bytes]:
    """Yield what version 2 has after the names."""
    if not 0 <= schedule_set.concurrency <= MAX_U32:
        raise ScheduleError(
            f"The concurrency is {schedule_set.concurrency}, which is out of range."
        )
    if version_of(schedule_set) > 1:
        yield _CONCURRENCY.pack(schedule_set.concurrency)
    if site := schedule_set.bundling:
        site.check(schedule_set.cell_size)
        # The shell's name has the empty recipe, and the form's has the default one.
        recipes = site.recipes if "" in site.recipes else (*site.recipes, "")
        of_owner = np.append(site.recipe_of_object, [recipes.index(""), site.default_recipe])
        texts = [",".join(site.query_keys), site.site_recipe, *recipes]
        yield _SITE.pack(site.view_bytes, site.form_bytes, site.default_recipe, len(recipes))
        yield of_owner[owners].astype(_RECIPE).tobytes()
        yield np.cumsum([len(text) for text in texts]).astype(_TEXT_END).tobytes()
        yield "".join(texts).encode()


def _unpack_additions(
    data: memoryview, name_count: int, cell_size: int
) -> tuple[int, StoredSite | None]:
    concurrency, rest = data[: _CONCURRENCY.size], data[_CONCURRENCY.size :]
    site = _unpack_site(rest, name_count, cell_size) if rest else None
    return int.from_bytes(concurrency, "little"), site


def _unpack_site(data: memoryview, name_count: int, cell_size: int) -> StoredSite:
    _require(len(data) >= _SITE.size, "its site's header is cut short")
    view_bytes, form_bytes, default, count = _SITE.unpack_from(data)
    ends_at = _SITE.size + name_count * _RECIPE.itemsize
    keys, site_recipe, *recipes = _unpack_texts(data[ends_at:], count + 2)
    query_keys = tuple(keys.split(",")) if keys else ()
    of_name = np.frombuffer(data, _RECIPE, name_count, _SITE.size)
    check_terms(view_bytes, form_bytes, query_keys, cell_size)
    check_recipes(site_recipe, recipes, np.append(of_name, default))
    return StoredSite(
        view_bytes, form_bytes, query_keys, site_recipe, tuple(recipes), of_name, default
    )


def _unpack_texts(data: memoryview, count: int) -> list[str]:
    _require(len(data) >= count * _TEXT_END.itemsize, "its length does not match its site's header")
    ends = [0, *np.frombuffer(data, _TEXT_END, count).tolist()]
    text = str(data[count * _TEXT_END.itemsize :], "latin-1")
    _require(ends == sorted(ends) and ends[-1] == len(text), "its recipes are out of place")
    return [text[start:end] for start, end in pairwise(ends)]


def _pack_schedules(sids: Sequence[int], schedules: Sequence[Schedule]) -> bytearray:
    packed = bytearray()
    first_run = 0
    for sid, schedule in zip(sids, schedules, strict=True):
        following = _NO_SCHEDULE if schedule.next_segment is None else schedule.next_segment
        count = len(schedule.runs)
        packed += _SCHEDULE.pack(sid, first_run, count, following, schedule.segment_duration_us)
        first_run += count
    return packed


def _unpack_schedules(data: bytes, runs: Sequence[Run]) -> tuple[list[int], list[Schedule]]:
    sids, schedules = [], []
    used = 0
    for sid, first_run, count, following, duration_us in _SCHEDULE.iter_unpack(data):
        _require(first_run == used, "a schedule's runs do not follow those before them")
        used += count
        chained = following != _NO_SCHEDULE
        exists = following < len(data) // _SCHEDULE.size
        _require(exists or not chained, "a next segment's schedule does not exist")
        sids.append(sid)
        schedules.append(
            Schedule(tuple(runs[first_run:used]), following if chained else None, duration_us)
        )
    _require(used == len(runs), "its schedules do not account for its runs")
    return sids, schedules


def _read_header(data: bytes) -> tuple[int, ...]:
    _require(len(data) <= MAX_FILE_BYTES, "it is over 1 GiB")
    _require(len(data) >= _HEADER.size and data.startswith(_MAGIC), "it has no EVWSCHED header")
    _, version, cell_size, *counts = _HEADER.unpack_from(data)
    _require(1 <= version <= VERSION, f"its version is {version}, not 1 to {VERSION}")
    digest = hashlib.sha256(memoryview(data)[:-_CHECKSUM_BYTES]).digest()
    _require(data.endswith(digest), "its checksum is wrong")
    cell_payload(cell_size)
    return version, cell_size, *counts


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise ScheduleError(f"The schedule database is invalid: {otherwise}.")
