"""Schedules and sets of them, within the limits that HyPace enforces."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from evenwire_clustering.core.arrays import Indices
from evenwire_clustering.core.names import HASH_BYTES, QUERY_KEY
from evenwire_clustering.errors import ScheduleError, quoted

DEFAULT_CELL_SIZE = 1232
MIN_CELL_SIZE = 256
MAX_CELL_SIZE = 8972
CELL_OVERHEAD = 48
MAX_RUNS = 4096
MAX_CAPACITY = 5 << 28
MAX_LAST_CELL_NS = 3600 * 10**9
MAX_U32 = 0xFFFFFFFF
MIN_VIEW_BYTES = 256
MAX_REQUEST_BYTES = 1 << 20
MAX_SITE_RECIPE_BYTES = 64 << 10
MAX_RECIPE_BYTES = 256 << 10
NO_RECIPE = -1

# A segment's schedule may take this share of its duration. The rest is left for resends and
# congestion.
_SEGMENT_TIME_SHARE = 0.8


def cell_payload(cell_size: int) -> int:
    """Return the bytes of a response that one cell carries."""
    if not MIN_CELL_SIZE <= cell_size <= MAX_CELL_SIZE:
        raise ScheduleError(
            f"The cell size is {cell_size}, but must be {MIN_CELL_SIZE} to {MAX_CELL_SIZE:,} bytes."
        )
    return cell_size - CELL_OVERHEAD


def query_keys_room(cell_size: int) -> int:
    """Return the bytes that a welcome has for the query keys, with commas between them."""
    return min(512, cell_size - 212)


def request_room(cells: int, cell_size: int) -> int:
    """Return the bytes of a request that fit a number of cells, after its two name hashes."""
    return cells * cell_payload(cell_size) - 2 * HASH_BYTES


@dataclass(frozen=True, slots=True)
class Run:
    """Cell `i` of `count` is due `i * spacing_ns` after `offset_us` from the anchor."""

    offset_us: int
    count: int
    spacing_ns: int

    @property
    def last_cell_ns(self) -> int:
        return self.offset_us * 1000 + (self.count - 1) * self.spacing_ns


@dataclass(frozen=True, slots=True)
class Schedule:
    """When the cells of one response leave."""

    runs: tuple[Run, ...]
    next_segment: int | None = None
    """The position, among its set's schedules, of the next video segment's."""
    segment_duration_us: int = 0

    @property
    def cells(self) -> int:
        return sum(run.count for run in self.runs)

    @property
    def last_cell_ns(self) -> int:
        return self.runs[-1].last_cell_ns

    def capacity(self, cell_size: int) -> int:
        """Return the bytes of response, head included, that fit."""
        return self.cells * cell_payload(cell_size)

    def check(self, cell_size: int) -> None:
        """Refuse what HyPace would refuse."""
        if not 1 <= len(self.runs) <= MAX_RUNS:
            raise ScheduleError(f"A schedule has {len(self.runs)} runs, not 1 to {MAX_RUNS:,}.")
        for run in self.runs:
            if run.offset_us < 0 or run.count < 1 or not 0 <= run.spacing_ns <= MAX_U32:
                raise ScheduleError(f"A run is out of range: {run}.")
        if any(b.offset_us * 1000 < a.last_cell_ns for a, b in pairwise(self.runs)):
            raise ScheduleError("A run starts before the last cell of the run before it.")
        if self.capacity(cell_size) > MAX_CAPACITY:
            raise ScheduleError("A schedule's capacity is over 1.25 GiB. Leave less room to grow.")
        if self.last_cell_ns > MAX_LAST_CELL_NS:
            raise ScheduleError("A schedule lasts over an hour. Raise its rate.")
        if not 0 <= self.segment_duration_us <= MAX_U32:
            raise ScheduleError("A segment's duration is out of range.")


@dataclass(frozen=True, eq=False)
class Bundling:
    """What a set adds for a site: how clients ask for pages, and how the guest bundles them."""

    view_bytes: int
    """The room in a request that has no body."""
    form_bytes: int
    """The least room in a request that has one. The service's `request_bytes` may give more."""
    query_keys: tuple[str, ...]
    site_recipe: str
    recipes: tuple[str, ...]
    """Each is distinct."""
    recipe_of_object: Indices
    """The position in `recipes` of each object's, or `NO_RECIPE` to relay it plainly."""
    default_recipe: int
    """The same, for unknown names and for the form schedule."""
    shell: int
    """The position of the shell's schedule among the set's."""
    form: int | None
    """The position of the schedule for requests with a body, if they have their own."""

    def check(self, cell_size: int) -> None:
        """Refuse what HyPace would refuse."""
        check_terms(self.view_bytes, self.form_bytes, self.query_keys, cell_size)
        used = np.append(self.recipe_of_object, self.default_recipe)
        check_recipes(self.site_recipe, self.recipes, used)


def check_terms(view_bytes: int, form_bytes: int, keys: Sequence[str], cell_size: int) -> None:
    """Refuse request sizes or query keys that a welcome cannot state."""
    if not MIN_VIEW_BYTES <= view_bytes <= MAX_REQUEST_BYTES:
        raise ScheduleError(
            f"view_bytes is {view_bytes:,}, but must be {MIN_VIEW_BYTES} to {MAX_REQUEST_BYTES:,}."
        )
    if not 0 <= form_bytes <= MAX_REQUEST_BYTES:
        raise ScheduleError(
            f"form_bytes is {form_bytes:,}, but must be 0 to {MAX_REQUEST_BYTES:,}."
        )
    for key in keys:
        if not QUERY_KEY.fullmatch(key):
            raise ScheduleError(
                f"The query key {quoted(key)} may have only letters, digits and -._~:[] in it."
            )
    if (size := len(",".join(keys))) > query_keys_room(cell_size):
        raise ScheduleError(
            f"The query keys take {size:,} bytes, and cells of {cell_size} bytes have room for "
            f"{query_keys_room(cell_size)}. Select pages by fewer keys."
        )


def check_recipes(site_recipe: str, recipes: Sequence[str], used: Indices) -> None:
    """Refuse recipes that are missing, too long to hand to a guest, or not ASCII."""
    if used.min() < NO_RECIPE or used.max() >= len(recipes):
        raise ScheduleError("A name has a recipe that is not in the set.")
    if len(site_recipe) > MAX_SITE_RECIPE_BYTES:
        raise ScheduleError("The site's recipe is over 64 KiB. Its shell has too many resources.")
    if any(len(recipe) > MAX_RECIPE_BYTES for recipe in recipes):
        raise ScheduleError("A page's recipe is over 256 KiB. The page loads too many resources.")
    if not (site_recipe.isascii() and all(map(str.isascii, recipes))):
        raise ScheduleError("A recipe is not ASCII. Its targets must be percent-encoded.")


@dataclass(frozen=True, eq=False)
class ScheduleSet:
    """Schedules, and which one each object of a corpus gets. The default schedule is the last."""

    cell_size: int
    schedules: tuple[Schedule, ...]
    of_object: Indices
    """The position in `schedules` of each object's, in the corpus's order."""
    clusters: Indices
    """The cluster of each schedule but the default. For documents, schedule `i` is cluster `i`.
    The shell's and the form schedule have -1."""
    bundling: Bundling | None = None
    """Present if the corpus has a site."""
    concurrency: int = 0
    """How many exchanges may wait for their first slot at once. 0 is no limit."""

    @property
    def default(self) -> Schedule:
        return self.schedules[-1]


def check_segment_time(schedule: Schedule, remedy: str) -> None:
    """Refuse a video segment's schedule that would stall the player."""
    allowed_ns = schedule.segment_duration_us * 1000 * _SEGMENT_TIME_SHARE
    if schedule.segment_duration_us and schedule.last_cell_ns > allowed_ns:
        raise ScheduleError(
            f"A video segment of {schedule.segment_duration_us / 1e6:g} s would take "
            f"{schedule.last_cell_ns / 1e9:.3g} s to send, over {_SEGMENT_TIME_SHARE:.0%} of its "
            f"duration. {remedy}"
        )
