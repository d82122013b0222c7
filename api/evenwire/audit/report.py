"""Recording a sample of a site, and what the recordings and its pages give away."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from operator import attrgetter
from queue import SimpleQueue

from evenwire import display
from evenwire.audit.browser import open_readers
from evenwire.audit.lanes import TOO_LARGE, TOO_SLOW, Lane, Routes, Seen, direct_lane, shaped_lane
from evenwire.audit.loads import ROLES, Capture, LoadFindings, rounds_to_attack
from evenwire.audit.paths import through_tunnel
from evenwire.audit.site import Site, Visit, sample
from evenwire.errors import EvenwireError
from evenwire_clustering.audit.attack import Attack, attack
from evenwire_clustering.audit.findings import Overrun, SiteFindings
from evenwire_clustering.audit.recordings import fetch_order

_WAYS = {"direct": direct_lane, "shaped": shaped_lane}


@dataclass(frozen=True)
class Effort:
    clusters: int
    objects: int
    video_clusters: int
    titles: int
    rounds: int
    loads: int
    parallel: int
    seed: int


@dataclass(frozen=True)
class Tested:
    objects: int
    """All that the site has."""
    min_size: int
    sampled_objects: int
    """The documents and titles that were fetched without a browser."""
    shaped_fetches: int


@dataclass(frozen=True)
class Report:
    attacks: dict[str, dict[str, Attack]]
    """On single fetches of `pages` and `videos`, both `direct` and `shaped`."""
    overruns: list[Overrun]
    unlisted: list[str]
    outgrown: list[str]
    findings: SiteFindings
    tested: Tested
    loads: LoadFindings | None
    load_attacks: dict[str, Attack]
    """On whole shaped loads, of `landing` and of `later` pages."""

    def labelled_attacks(self) -> dict[str, Attack]:
        loads = {f"{role} page loads, shaped": each for role, each in self.load_attacks.items()}
        return loads | {
            _label(kind, way): each
            for kind, both in self.attacks.items()
            for way, each in both.items()
        }

    def as_json(self) -> dict[str, object]:
        attacks = {kind: _attacks_json(both) for kind, both in self.attacks.items()}
        return asdict(self) | {"attacks": attacks, "load_attacks": _attacks_json(self.load_attacks)}


def _attacks_json(attacks: Mapping[str, Attack]) -> dict[str, object]:
    return {
        label: {"leaks": each.leaks, "accuracy": each.best.accuracy, **asdict(each)}
        for label, each in attacks.items()
    }


def make_report(site: Site, routes: Routes, effort: Effort, hosts: Collection[str]) -> Report:
    sid = attrgetter("sid")
    samples = {
        "pages": sample(site.documents(), sid, effort.clusters, effort.objects),
        "videos": sample(site.titles(), sid, effort.video_clusters, effort.titles),
    }
    unlisted = site.unlisted()
    if not any(samples.values()) and not is_most(len(unlisted), len(site)):
        raise EvenwireError(
            "No two sampled objects share a schedule, so there is nothing to attack. "
            "Is this what was deployed, with a min-size of 2 or more?"
        )
    attacks, shaped = _attack_files(samples, routes, effort)
    loads, load_attacks = _attack_loads(site, routes, effort)
    with display.progress("Reading pages") as advance:
        findings = site.findings(hosts, advance)
    fetches = sum(len(each.verdicts) for each in shaped)
    tested = Tested(len(site), site.min_size, sum(map(len, samples.values())), fetches)
    return Report(
        attacks, _overruns(shaped), unlisted, site.outgrown(), findings, tested, loads, load_attacks
    )


def is_most(part: int, whole: int) -> bool:
    return 2 * part > whole


def _attack_files(
    samples: Mapping[str, Sequence[Visit]], routes: Routes, effort: Effort
) -> tuple[dict[str, dict[str, Attack]], list[Seen]]:
    attacks: dict[str, dict[str, Attack]] = {kind: {} for kind in samples if samples[kind]}
    shaped: list[Seen] = []
    for kind, both in attacks.items():
        for way, open_lane in _WAYS.items():
            seen = _record(samples[kind], partial(open_lane, routes), effort, _label(kind, way))
            both[way] = _attack(samples[kind], seen, effort.seed)
            shaped += seen if way == "shaped" else []
    return attacks, shaped


def _attack_loads(
    site: Site, routes: Routes, effort: Effort
) -> tuple[LoadFindings | None, dict[str, Attack]]:
    pages = sample(site.pages(), attrgetter("schedule"), effort.clusters, effort.objects)
    if not pages or not effort.loads:
        return None, {}
    open_path = partial(through_tunnel, routes.config, routes.endpoint)
    with open_readers(routes.headers) as readers:
        capture = Capture(site, pages, readers, open_path, effort.parallel)
        capture.record(rounds_to_attack(len(pages), effort.loads), effort.seed)
    return capture.findings(), {role: capture.attack(role, effort.seed) for role in ROLES}


def _label(kind: str, way: str) -> str:
    return f"{kind}, {way}"


def _record(
    visits: Sequence[Visit],
    open_lane: Callable[[], AbstractContextManager[Lane]],
    effort: Effort,
    label: str,
) -> list[Seen]:
    by_name = {visit.name: visit for visit in visits}
    rounds = rounds_to_attack(len(visits), effort.rounds)
    order = fetch_order(list(by_name), rounds, effort.seed)
    idle: SimpleQueue[Lane] = SimpleQueue()

    def record(name: str) -> Seen:
        lane = idle.get()
        try:
            return lane.record(by_name[name])
        finally:
            idle.put(lane)

    seen = []
    pool = ThreadPoolExecutor(effort.parallel)
    with ExitStack() as stack, display.progress(f"Recording {label}") as advance:
        # The pool is shut down last, because closing the lanes ends any title that still plays.
        stack.callback(pool.shutdown, cancel_futures=True)
        for _ in range(effort.parallel):
            idle.put(stack.enter_context(open_lane()))
        for each in pool.map(record, order):
            seen.append(each)
            advance(len(seen) / len(order))
    return seen


def _attack(visits: Iterable[Visit], seen: Iterable[Seen], seed: int) -> Attack:
    clusters = {visit.name: visit.sid for visit in visits}
    with display.progress("Classifying") as advance:
        return attack([each.recording for each in seen], clusters, seed=seed, progress=advance)


def _overruns(seen: Iterable[Seen]) -> list[Overrun]:
    verdicts = Counter(verdict for each in seen for verdict in each.verdicts)
    fetches = Counter(name for name, _ in verdicts.elements())
    return [
        Overrun(name, verdicts[name, TOO_LARGE], verdicts[name, TOO_SLOW], fetches[name])
        for name in sorted(fetches)
        if verdicts[name, None] < fetches[name]
    ]
