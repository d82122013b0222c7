"""What an observer saw of one fetch, and the features that a classifier gets from it."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import IO, Any, Protocol

import numpy as np

from evenwire_clustering.core.arrays import Floats, Integers
from evenwire_clustering.core.jsonlines import integer_pairs, name_of, read_records
from evenwire_clustering.errors import TraceError

_PACKETS = "[time in ns, bytes from the host or minus the bytes towards it]"
_MAX_PACKET_BYTES = 1 << 31
_BURSTS = 16
_QUANTILES = np.linspace(0, 1, 11)


class Packet(Protocol):
    @property
    def time_ns(self) -> int: ...
    @property
    def direction(self) -> str:
        """`out` is from the host, and `in` towards it."""

    @property
    def size(self) -> int: ...


@dataclass(frozen=True, eq=False)
class Recording:
    """The packets of one fetch of a document, or of one play of a title."""

    name: str
    times_ns: Integers
    """Rising, from 0 at the first packet."""
    sizes: Integers
    """Positive from the host, and negative towards it."""

    @classmethod
    def from_packets(cls, name: str, packets: Iterable[Packet]) -> "Recording":
        pairs = [(p.time_ns, p.size if p.direction == "out" else -p.size) for p in packets]
        return cls.from_pairs(name, pairs)

    @classmethod
    def from_pairs(cls, name: str, rows: object) -> "Recording":
        times_ns, sizes = integer_pairs(rows, "packets", _PACKETS).T
        if times_ns.min() < 0 or max(-int(sizes.min()), int(sizes.max())) > _MAX_PACKET_BYTES:
            raise TraceError(f'"packets" has a time or a size out of range: it lists {_PACKETS}.')
        order = np.argsort(times_ns, kind="stable")
        return cls(name, times_ns[order] - times_ns.min(), sizes[order])

    def volume(self) -> Floats:
        """Return the bytes from the host, which alone name most unshaped objects."""
        return np.array([self.sizes[self.sizes > 0].sum()], np.float64)

    def size_features(self) -> Floats:
        """Return counts and sizes each way, and the bytes in each of the first replies."""
        out = self.sizes > 0
        replies = np.cumsum(out & ~np.concatenate([[False], out[:-1]]))
        bursts = np.bincount(replies[out], self.sizes[out], _BURSTS + 1)[1 : _BURSTS + 1]
        each_way = [
            [len(own), own.sum(), *_quantiles(own)[::5], *(own[-1:] if len(own) else [0])]
            for own in (self.sizes[out], -self.sizes[~out])
        ]
        return np.concatenate([*each_way, bursts, [replies[-1]]], dtype=np.float64)

    def timing_features(self) -> Floats:
        """Return, each way, how packets spread over the fetch and how far apart they were."""
        each_way = (self.times_ns[self.sizes > 0], self.times_ns[self.sizes <= 0])
        spreads = [_quantiles(of) for own in each_way for of in (own, np.diff(own))]
        return np.concatenate(spreads) / 1000


def fetch_order(names: Sequence[str], rounds: int, seed: int = 0) -> list[str]:
    """Shuffle `names` anew for each round.

    In any fixed order, a host's drifting speed would pass for a difference between objects.
    """
    random = np.random.default_rng(seed)
    return [names[at] for _ in range(rounds) for at in random.permutation(len(names))]


def read_recordings(stream: IO[bytes]) -> list[Recording]:
    """Read JSON Lines of `name` and `packets`."""
    return list(read_records(stream, _parse))


def write_recordings(recordings: Iterable[Recording], stream: IO[bytes]) -> None:
    for recording in recordings:
        packets = np.column_stack([recording.times_ns, recording.sizes]).tolist()
        stream.write(json.dumps({"name": recording.name, "packets": packets}).encode() + b"\n")


def _parse(record: dict[str, Any]) -> Recording:
    return Recording.from_pairs(name_of(record), record.get("packets"))


def _quantiles(values: Integers) -> Floats:
    return np.quantile(values, _QUANTILES) if len(values) else np.zeros(len(_QUANTILES))
