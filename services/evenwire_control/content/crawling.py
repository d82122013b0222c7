"""A job's side of a crawl: the order that it places, and the traces that come back."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple
from urllib.parse import quote, unquote

import numpy as np

from evenwire_clustering.audit.recordings import fetch_order
from evenwire_clustering.core.arrays import Integers
from evenwire_clustering.core.names import canonical_name, spellings
from evenwire_clustering.profpace.traces import Trace
from evenwire_clustering.schedules.model import ScheduleSet
from evenwire_control.content.specs import CrawlSpec
from evenwire_control.core.chunks import Part
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.fleet.protocol import CrawlOrder, CrawlRequest, CrawlResult
from evenwire_control.jobs.attempt import Attempt

_RANGED = re.compile(r"(.*)#(bytes=[0-9]+-[0-9]+)", re.DOTALL)
_SERVED = (200, 206)
# A host may send back no more traces than this.
_MOST_REQUESTS = 100_000


class Crawled(NamedTuple):
    traces: list[Trace]
    unserved: list[str]


def order(
    attempt: Attempt, spec: CrawlSpec, names: Sequence[str], rounds: int, seed: int
) -> CrawlOrder:
    requests = (each for name in fetch_order(names, rounds, seed) for each in _requests(name))
    return CrawlOrder(
        id=attempt.job.id,
        service_id=spec.service_id,
        host_header=spec.host_header,
        concurrency=spec.concurrency,
        requests=[*islice(requests, _MOST_REQUESTS)],
    )


def result(attempt: Attempt) -> Crawled | None:
    """Return what the host sent back, or None if the crawl is yet to be ordered."""
    if not attempt.size(attempt.job, Part.CRAWL_RESULT):
        return None
    traces, unserved = [], set()
    for one in CrawlResult.model_validate_json(attempt.load(attempt.job, Part.CRAWL_RESULT)).traces:
        if one.outcome == "ok" and one.status in _SERVED:
            traces.append(Trace.from_ready(one.name, one.ready))
        else:
            unserved.add(one.name)
    if not traces:
        raise ControlError(
            Code.CRAWL_FAILED,
            "The guest served none of the crawled names. Check the corpus's names and host_header.",
        )
    # A guest need serve only one of a name's spellings.
    unserved -= {each.name for each in traces if len(spellings(each.name)) > 1}
    return Crawled(traces, sorted(unserved))


def shuffled_ranks(schedule_set: ScheduleSet, seed: int) -> Integers:
    """Number each schedule's objects from 0, at random, so low ranks cover every schedule."""
    of_object = schedule_set.of_object
    grouped = np.lexsort((np.random.default_rng(seed).random(len(of_object)), of_object))
    starts = np.searchsorted(of_object[grouped], of_object[grouped])
    ranks = np.empty(len(of_object), np.int64)
    ranks[grouped] = np.arange(len(of_object)) - starts
    return ranks


def request(name: str) -> CrawlRequest:
    ranged = _RANGED.fullmatch(name)
    path, byte_range = ranged.groups() if ranged else (name, None)
    target = "/" + quote(canonical_name(path), errors="surrogateescape")
    return CrawlRequest(name=name, target=target, range=byte_range)


def _requests(name: str) -> list[CrawlRequest]:
    """Ask for each spelling, because a listing does not say which one the guest knows."""
    own = request(name)
    targets = (quote(each, errors="surrogateescape") for each in spellings(unquote(own.target[1:])))
    return [own.model_copy(update={"target": f"/{target}"}) for target in targets]
