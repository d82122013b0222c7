"""What a first schedule assumes about the guest, and the room that it leaves."""

import math
import re
from dataclasses import dataclass

from evenwire_clustering.corpus.site import Site
from evenwire_clustering.errors import LimitError, ScheduleError, quoted
from evenwire_clustering.schedules.model import (
    DEFAULT_CELL_SIZE,
    MAX_U32,
    Run,
    Schedule,
    cell_payload,
    request_room,
)

MAX_SHAPED_BYTES = 1 << 30

_ORIGIN = re.compile(r"https?://(?:[a-z0-9_.-]+|\[[0-9a-f:.]+\])(?::[0-9]{1,5})?")
_COUNTS = ("header_bytes", "growth", "first_cell_us", "default_bytes", "concurrency")


@dataclass(frozen=True)
class Room:
    """What a response may need beyond the bytes that the corpus lists."""

    header_bytes: int
    growth: float
    framing: float = 0
    edit_bytes: int = 0

    def around(self, size: int) -> int:
        body = math.ceil(size * (1 + self.growth) * (1 + self.framing))
        return body + self.header_bytes + self.edit_bytes


# A server that sends 1 KB chunks spends 8 bytes on framing each.
_PLAIN = Room(header_bytes=2048, growth=0.03, framing=1 / 128)
_FOLDER_BUNDLE = Room(header_bytes=512, growth=0.03)
# The room for edits holds 16 KB of text that does not pack at all, and 8 KB for a login's menus.
_CRAWLED_BUNDLE = Room(header_bytes=2048, growth=0.25, edit_bytes=24 << 10)

_FOLDER_VIEW_BYTES = request_room(2, DEFAULT_CELL_SIZE)
_CRAWLED_VIEW_BYTES = 8192
_CRAWLED_FORM_BYTES = 65_536


@dataclass(frozen=True)
class ScheduleSettings:
    """A setting that is None has a default for each kind of response, or of site."""

    cell_size: int = DEFAULT_CELL_SIZE
    header_bytes: int | None = None
    growth: float | None = None
    """Room for an object to grow, as a fraction of the ceiling."""
    first_cell_us: int = 150_000
    guest_rate: float = 50e6
    """Bytes a second that the guest can keep up."""
    default_bytes: int = 256 * 1024
    """The largest object with an unknown name that can be served."""
    view_bytes: int | None = None
    """The room in a site's requests that have no body."""
    form_bytes: int | None = None
    """The least room in those that have one."""
    allowed_origins: tuple[str, ...] = ()
    """Other origins that a site's pages may load from."""
    concurrency: int = 0
    """How many exchanges may wait for their first slot at once. 0 is no limit."""

    def __post_init__(self) -> None:
        cell_payload(self.cell_size)
        for name in _COUNTS:
            if (value := getattr(self, name)) is not None and not 0 <= value <= MAX_U32:
                raise ScheduleError(f"{name} is {value}, which is out of range.")
        if not 1 <= self.guest_rate < math.inf:
            raise ScheduleError(f"guest_rate is {self.guest_rate}, but must be at least 1.")
        for origin in self.allowed_origins:
            if not _ORIGIN.fullmatch(origin):
                raise ScheduleError(
                    f"{quoted(origin)} is not an origin. Write it in lower case and with no path, "
                    "such as https://cdn.example."
                )

    def room(self, site: Site | None = None) -> Room:
        """Return the room around a site's bundles, or with no site around a plain response."""
        usual = _PLAIN if site is None else _CRAWLED_BUNDLE if site.crawled else _FOLDER_BUNDLE
        header_bytes = usual.header_bytes if self.header_bytes is None else self.header_bytes
        growth = usual.growth if self.growth is None else self.growth
        return Room(header_bytes, growth, usual.framing, usual.edit_bytes)

    def request_sizes(self, site: Site) -> tuple[int, int]:
        """Return `view_bytes` and `form_bytes`."""
        view, form = _FOLDER_VIEW_BYTES, 0
        if site.crawled:
            view, form = _CRAWLED_VIEW_BYTES, _CRAWLED_FORM_BYTES
        return (
            view if self.view_bytes is None else self.view_bytes,
            form if self.form_bytes is None else self.form_bytes,
        )


DEFAULT_SETTINGS = ScheduleSettings()


def first_schedule(ceiling: int, settings: ScheduleSettings = DEFAULT_SETTINGS) -> Schedule:
    """Make the schedule of a plain response for an object of up to `ceiling` bytes."""
    if ceiling > MAX_SHAPED_BYTES:
        raise LimitError(
            f"A schedule holds objects of up to 1 GiB, not {ceiling:,} bytes. "
            "Serve larger ones in constant mode."
        )
    return even_schedule(settings.room().around(ceiling), settings)


def even_schedule(capacity: int, settings: ScheduleSettings) -> Schedule:
    """Make one run that holds `capacity` bytes, and leaves no faster than the guest can write."""
    payload = cell_payload(settings.cell_size)
    spacing_ns = math.ceil(payload * 1e9 / settings.guest_rate)
    cells = max(1, math.ceil(capacity / payload))
    schedule = Schedule((Run(settings.first_cell_us, cells, spacing_ns),))
    schedule.check(settings.cell_size)
    return schedule
