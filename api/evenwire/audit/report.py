"""Recording a sample of a site, and what the recordings and its pages give away."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from queue import SimpleQueue

from evenwire import display
from evenwire.audit.lanes import TOO_LARGE, TOO_SLOW, Lane, Routes, Seen, direct_lane, shaped_lane
from evenwire.audit.site import Site, Visit, sample
from evenwire.errors import EvenwireError
from evenwire_clustering.audit.attack import MIN_HELD_OUT, Attack, attack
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
    parallel: int
    seed: int


@dataclass(frozen=True)
class Report:
    attacks: dict[str, dict[str, Attack]]
    """For `pages` and `videos`, both `direct` and `shaped`. A cluster goes by its first sid."""
    overruns: list[Overrun]
    unlisted: list[str]
    outgrown: list[str]
    findings: SiteFindings

    def labelled_attacks(self) -> dict[str, Attack]:
        return {
            f"{kind}, {way}": each
            for kind, both in self.attacks.items()
            for way, each in both.items()
        }

    def as_json(self) -> dict[str, object]:
        attacks = {
            kind: {
                way: {"leaks": each.leaks, "accuracy": each.best.accuracy, **asdict(each)}
                for way, each in both.items()
            }
            for kind, both in self.attacks.items()
        }
        return asdict(self) | {"attacks": attacks}


def make_report(site: Site, routes: Routes, effort: Effort, hosts: Collection[str]) -> Report:
    samples = {
        "pages": sample(site.pages(), effort.clusters, effort.objects),
        "videos": sample(site.titles(), effort.video_clusters, effort.titles),
    }
    if not any(samples.values()):
        raise EvenwireError(
            "No two sampled objects share a schedule, so there is nothing to attack. "
            "Is the folder what was deployed, with a min-size of 2 or more?"
        )
    attacks: dict[str, dict[str, Attack]] = {kind: {} for kind in samples if samples[kind]}
    shaped: list[Seen] = []
    for kind, both in attacks.items():
        for way, open_lane in _WAYS.items():
            seen = _record(samples[kind], partial(open_lane, routes), effort, f"{kind}, {way}")
            both[way] = _attack(samples[kind], seen, effort.seed)
            shaped += seen if way == "shaped" else []
    with display.progress("Reading pages") as advance:
        findings = site.findings(hosts, advance)
    return Report(attacks, _overruns(shaped), site.unlisted(), site.outgrown(), findings)


def _record(
    visits: Sequence[Visit],
    open_lane: Callable[[], AbstractContextManager[Lane]],
    effort: Effort,
    label: str,
) -> list[Seen]:
    by_name = {visit.name: visit for visit in visits}
    rounds = max(effort.rounds, 2 * math.ceil(MIN_HELD_OUT / len(visits)))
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
