"""Loading a sample of pages through the tunnel, cold and warm, and what the wire gave away."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass

from evenwire import display
from evenwire.audit.browser import Load, Readers
from evenwire.audit.paths import Watched
from evenwire.audit.site import Page, Site
from evenwire_clustering.audit.attack import MIN_HELD_OUT, MIN_RECORDINGS, Attack, attack
from evenwire_clustering.audit.mentions import Mention, mentions
from evenwire_clustering.audit.recordings import Recording, fetch_order

OpenPath = Callable[[], AbstractContextManager[Watched]]

LANDING, LATER = ROLES = ("landing", "later")
_UNFORESEEN = ("not-in-bundle", "dropped")
_MOST_LOOKS = 4


@dataclass(frozen=True)
class StandingOut:
    page: str
    role: str
    cells_in: int
    cells_out: int
    shared_by: int


@dataclass(frozen=True)
class Failure:
    page: str
    cause: str
    loads: int


@dataclass(frozen=True)
class LoadFindings:
    pages: int
    schedules: int
    loads: int
    standing_out: list[StandingOut]
    unforeseen: tuple[Mention, ...]
    """What the client refused, and what pages fetched by themselves after loading."""
    blocked: tuple[Mention, ...]
    bypassing: tuple[Mention, ...]
    failures: list[Failure]


class Capture:
    """The loads of some pages. Each visit has a new tunnel, a landing page and a later one."""

    def __init__(
        self, site: Site, pages: Sequence[Page], readers: Readers, path: OpenPath, parallel: int
    ) -> None:
        self._site, self._readers, self._open_path, self._parallel = site, readers, path, parallel
        self._pages = {page.name: page for page in pages}
        self.loads: dict[str, dict[str, list[Load]]] = {role: defaultdict(list) for role in ROLES}

    def record(self, rounds: int, seed: int, *, linger: bool = True) -> None:
        """Load each page once in each role in each round. The first round may `linger`."""
        order, count = fetch_order(list(self._pages), rounds, seed), len(self._pages)
        with display.progress("Loading pages") as advance:
            for turn in range(rounds):
                visits = _in_pairs(order[turn * count : (turn + 1) * count])
                for done, _ in enumerate(self._visit_all(visits, linger and not turn), 1):
                    advance((turn * count + done) / len(order))
        self._look_again()

    def outlines(self, role: str) -> dict[str, tuple[int, int]]:
        """A stall makes the tunnel resend, which only adds cells, so each page keeps its least."""
        size, loads = self._site.cell_size, self.loads[role]
        return {name: _least([each.cells(size) for each in own]) for name, own in loads.items()}

    def standing_out(self) -> list[StandingOut]:
        found = []
        for role in ROLES:
            outlines = self.outlines(role)
            rare = self._site.crowds.captured({self._pages[n].at: o for n, o in outlines.items()})
            found += [StandingOut(t.page, role, *outlines[t.page], t.shared_by) for t in rare]
        return found

    def findings(self) -> LoadFindings:
        loads = [(name, each) for role in ROLES for name, each in self._each_load(role)]
        failures = Counter((name, each.failure) for name, each in loads if each.failure)
        outside = [(url, name, b) for name, each in loads for url, b in each.outside.items()]
        return LoadFindings(
            pages=len(self._pages),
            schedules=len({page.schedule for page in self._pages.values()}),
            loads=len(loads),
            standing_out=self.standing_out(),
            unforeseen=mentions((url, name) for name, each in loads for url in _unforeseen(each)),
            blocked=mentions((url, name) for url, name, blocked in outside if blocked),
            bypassing=mentions((url, name) for url, name, blocked in outside if not blocked),
            failures=[Failure(*key, count) for key, count in sorted(failures.items())],
        )

    def attack(self, role: str, seed: int) -> Attack:
        loads = self._each_load(role)
        recordings = [Recording.from_packets(name, each.packets) for name, each in loads]
        schedules = {name: page.schedule for name, page in self._pages.items()}
        with display.progress("Classifying") as advance:
            return attack(recordings, schedules, seed=seed, progress=advance)

    def _each_load(self, role: str) -> Iterator[tuple[str, Load]]:
        return ((name, each) for name, loads in self.loads[role].items() for each in loads)

    def _look_again(self) -> None:
        """Tell a resend from a leak, which adds its cells every time."""
        for _ in range(_MOST_LOOKS if self._site.is_bundled else 0):
            names = sorted({name for role in ROLES for name in self._above_their_like(role)})
            with display.progress("Looking again"):
                list(self._visit_all(_in_pairs(names), linger=False))

    def _above_their_like(self, role: str) -> list[str]:
        outlines, alike = self.outlines(role), defaultdict(list)
        for name, outline in outlines.items():
            alike[self._pages[name].schedule].append(outline)
        least = {schedule: _least(own) for schedule, own in alike.items()}
        return [name for name in outlines if outlines[name] != least[self._pages[name].schedule]]

    def _visit_all(self, visits: Sequence[tuple[str, str]], linger: bool) -> Iterator[None]:
        def visit(names: tuple[str, str]) -> list[Load]:
            with self._open_path() as path:
                targets = [self._pages[name].target for name in names]
                return self._readers.visit(path, targets, linger=linger)

        pool = ThreadPoolExecutor(self._parallel)
        try:
            for names, loads in zip(visits, pool.map(visit, visits), strict=True):
                for role, name, load in zip(ROLES, names, loads, strict=True):
                    self.loads[role][name].append(load)
                yield
        finally:
            pool.shutdown(cancel_futures=True)


def rounds_to_attack(pages: int, wanted: int) -> int:
    return max(wanted, MIN_RECORDINGS, 2 * math.ceil(MIN_HELD_OUT / pages))


def _in_pairs(names: Sequence[str]) -> list[tuple[str, str]]:
    """Each name comes once first, and once second."""
    return list(zip(names, [*names[1:], *names[:1]], strict=True))


def _least(outlines: Sequence[tuple[int, int]]) -> tuple[int, int]:
    return min(cells for cells, _ in outlines), min(cells for _, cells in outlines)


def _unforeseen(load: Load) -> list[str]:
    return [target for target, cause in load.refused.items() if cause in _UNFORESEEN] + load.late
