"""The schedule database that HyPace loads. docs/reference/hypace.md defines it."""

import hashlib
import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from evenwire_clustering.core.arrays import Indices, Names
from evenwire_clustering.core.names import HASH_BYTES, aliases, canonical_name, name_hash
from evenwire_clustering.errors import CorpusError, LimitError, ScheduleError, quoted
from evenwire_clustering.schedules.model import Run, Schedule, ScheduleSet, cell_payload

VERSION = 1
MAX_FILE_BYTES = 1 << 30

_MAGIC = b"EVWSCHED"
_NO_SCHEDULE = 0xFFFFFFFF
_CHECKSUM_BYTES = 32
_HEADER = struct.Struct("<8s6I")
_SCHEDULE = struct.Struct("<Q4I")
_RUN = struct.Struct("<Q2I")
_NAME = np.dtype([("hash", f"S{HASH_BYTES}"), ("schedule", "<u4")])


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

    def find(self, canonical: str) -> int | None:
        """Return the position of a canonical name's schedule, if it has its own."""
        hashes = self.names["hash"]
        wanted = np.array([name_hash(canonical)], hashes.dtype)
        at = int(np.searchsorted(hashes, wanted)[0])
        if at == len(hashes) or hashes[at] != wanted[0]:
            return None
        return int(self.names["schedule"][at])

    def sid_of(self, canonical: str) -> int:
        """Return the `sid` that HyPace would pick for a canonical name."""
        found = self.find(canonical)
        return self.sids[self.default if found is None else found]


def write_schedule_db(schedule_set: ScheduleSet, names: Names, sids: Sequence[int]) -> bytes:
    """Encode a set. `names` are its corpus's, and `sids` has one for each of its schedules."""
    _check_sids(sids, len(schedule_set.schedules))
    order = sorted(range(len(sids)), key=sids.__getitem__)
    position = np.argsort(order).astype(np.int32)
    schedules = [_renumber(schedule_set.schedules[index], position) for index in order]
    for schedule in schedules:
        schedule.check(schedule_set.cell_size)
    runs = [run for schedule in schedules for run in schedule.runs]
    table = _name_table(names, position[schedule_set.of_object])
    counts = (len(schedules), len(runs), len(table))
    if _file_bytes(*counts) > MAX_FILE_BYTES:
        raise LimitError("The schedule database would be over 1 GiB. Raise min_size.")
    body = bytearray(_HEADER.pack(_MAGIC, VERSION, schedule_set.cell_size, *counts, position[-1]))
    body += _pack_schedules(sorted(sids), schedules)
    body += b"".join(_RUN.pack(run.offset_us, run.count, run.spacing_ns) for run in runs)
    body += table.tobytes()
    body += hashlib.sha256(body).digest()
    return bytes(body)


def read_schedule_db(data: bytes) -> ScheduleDatabase:
    """Decode a database, and validate all of it as HyPace does."""
    cell_size, schedule_count, run_count, name_count, default = _read_header(data)
    runs_at = _HEADER.size + schedule_count * _SCHEDULE.size
    names_at = runs_at + run_count * _RUN.size
    runs = [Run(*fields) for fields in _RUN.iter_unpack(data[runs_at:names_at])]
    sids, schedules = _unpack_schedules(data[_HEADER.size : runs_at], runs)
    for schedule in schedules:
        schedule.check(cell_size)
    names = np.frombuffer(data, _NAME, name_count, names_at)
    _require(default < schedule_count, "its default schedule does not exist")
    _require(all(a < b for a, b in pairwise([0, *sids])), "its sids do not rise from 1 or more")
    _require(bool((names["hash"][:-1] < names["hash"][1:]).all()), "its names are out of order")
    _require(bool((names["schedule"] < schedule_count).all()), "a name's schedule does not exist")
    checksum = data[-_CHECKSUM_BYTES:].hex()
    return ScheduleDatabase(cell_size, tuple(sids), tuple(schedules), default, names, checksum)


def _check_sids(sids: Sequence[int], count: int) -> None:
    if len(sids) != count or len(set(sids)) != count:
        raise ScheduleError(f"The set needs {count} distinct sids, the default schedule's last.")
    if not all(0 < sid < 1 << 64 for sid in sids):
        raise ScheduleError("A sid must fit 64 bits, and must not be 0.")


def _renumber(schedule: Schedule, position: Indices) -> Schedule:
    if schedule.next_segment is None:
        return schedule
    return replace(schedule, next_segment=int(position[schedule.next_segment]))


def _name_table(names: Names, schedules: Indices) -> NDArray[np.void]:
    table = np.empty(len(names), _NAME)
    table["hash"] = np.fromiter(map(name_hash, map(canonical_name, names)), _NAME["hash"])
    table["schedule"] = schedules
    others = [
        (name_hash(alias), schedules[position])
        for alias, position in aliases(map(canonical_name, names)).items()
    ]
    table = np.concatenate([table, np.array(others, _NAME)])
    # The sort is stable, so an object comes before an alias of the same name and outranks it.
    order = np.argsort(table["hash"], kind="stable")
    table = table[order]
    repeats = np.flatnonzero(table["hash"][1:] == table["hash"][:-1]) + 1
    for repeat in repeats[order[repeats] < len(names)]:
        first, second = names[order[repeat - 1]], names[order[repeat]]
        raise CorpusError(f"{quoted(first)} and {quoted(second)} name one object. Remove one.")
    return np.delete(table, repeats)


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


def _read_header(data: bytes) -> tuple[int, int, int, int, int]:
    _require(len(data) <= MAX_FILE_BYTES, "it is over 1 GiB")
    _require(len(data) >= _HEADER.size and data.startswith(_MAGIC), "it has no EVWSCHED header")
    _, version, cell_size, schedules, runs, names, default = _HEADER.unpack_from(data)
    _require(version == VERSION, f"its version is {version}, not {VERSION}")
    _require(len(data) == _file_bytes(schedules, runs, names), "its length is wrong")
    digest = hashlib.sha256(memoryview(data)[:-_CHECKSUM_BYTES]).digest()
    _require(data.endswith(digest), "its checksum is wrong")
    cell_payload(cell_size)
    return cell_size, schedules, runs, names, default


def _file_bytes(schedules: int, runs: int, names: int) -> int:
    tables = schedules * _SCHEDULE.size + runs * _RUN.size + names * _NAME.itemsize
    return _HEADER.size + tables + _CHECKSUM_BYTES


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise ScheduleError(f"The schedule database is invalid: {otherwise}.")
