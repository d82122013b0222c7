"""What an observer captured of the same pages or files, direct and shaped, and its counts."""

from dataclasses import dataclass
from typing import Literal

from evenwire.observer import Direction, Packet

SHOWN = 6
TRIES = 3
TOO_SLOW = "The web server was too slow for a schedule, so the client got a 502."


@dataclass(frozen=True)
class Capture:
    """The packets of one page's two loads, or of one file's two fetches."""

    name: str
    size: int
    direct: list[Packet]
    shaped: list[Packet]
    requests: int = 1
    """How many the reader's program made."""


@dataclass(frozen=True)
class Observed:
    """What passed for one capture. `direct` counts TCP payload, and `shaped` UDP payload."""

    name: str
    size: int
    requests: int
    direct_bytes_out: int
    direct_bytes_in: int
    shaped_cells_out: int
    shaped_bytes_out: int
    shaped_cells_in: int
    shaped_wire_bytes: int
    """Both ways, with acknowledgements, whose number depends on timing."""


@dataclass(frozen=True)
class Comparison:
    unit: Literal["page loads", "files"]
    cluster: int
    captures: list[Capture]
    cell_size: int
    landing: Capture | None = None
    """The page that a browser opened first, and that brought the shell."""

    def observed(self) -> list[Observed]:
        return [self.count(each) for each in self.captures]

    def totals(self) -> tuple[int, int]:
        """All the bytes that the observer counted, direct and shaped."""
        counts = [self.count(each) for each in (self.landing, *self.captures) if each]
        direct = sum(each.direct_bytes_out + each.direct_bytes_in for each in counts)
        return direct, sum(each.shaped_wire_bytes for each in counts)

    def count(self, capture: Capture) -> Observed:
        cells = [packet for packet in capture.shaped if packet.size == self.cell_size]
        return Observed(
            name=capture.name,
            size=capture.size,
            requests=capture.requests,
            direct_bytes_out=sum(_sizes(capture.direct, "out")),
            direct_bytes_in=sum(_sizes(capture.direct, "in")),
            shaped_cells_out=len(_sizes(cells, "out")),
            shaped_bytes_out=sum(_sizes(cells, "out")),
            shaped_cells_in=len(_sizes(cells, "in")),
            shaped_wire_bytes=sum(packet.size for packet in capture.shaped),
        )


def _sizes(packets: list[Packet], direction: Direction) -> list[int]:
    return [packet.size for packet in packets if packet.direction == direction]
