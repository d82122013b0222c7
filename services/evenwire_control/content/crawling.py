"""A job's side of a crawl: the order that it places, and the traces that come back."""

import random
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from evenwire_clustering.core.names import spellings, target_of
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.profpace.sampling import SHELL
from evenwire_clustering.profpace.traces import Trace
from evenwire_clustering.schedules.model import NO_RECIPE, ScheduleSet
from evenwire_control.content.specs import CrawlSpec
from evenwire_control.core.chunks import Part
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.fleet.protocol import CrawlOrder, CrawlRequest, CrawlResult
from evenwire_control.jobs.attempt import Attempt

_RANGED = re.compile(r"(.*)#(bytes=[0-9]+-[0-9]+)", re.DOTALL)
_SERVED = (200, 206)
# A host may send back no more traces than this.
_MOST_REQUESTS = 100_000
_MOST_RECIPE_BYTES = 64 << 20
_FILES_ONLY = "hide only files, with --no-pages."

SHELL_REQUEST = CrawlRequest(name=SHELL, target="/", range=None, recipe="", view="shell")


class Crawled(NamedTuple):
    traces: list[Trace]
    unserved: list[str]
    can_admit: bool
    """Whether the host can hold exchanges to a concurrency."""


def order(
    attempt: Attempt,
    spec: CrawlSpec,
    corpus: Corpus,
    schedule_set: ScheduleSet,
    objects: Iterable[int],
) -> CrawlOrder:
    """Ask for objects as readers would get them under a set, which need not be in force."""
    requests = (each for at in objects for each in _requests(corpus, schedule_set, at))
    return CrawlOrder(
        id=attempt.job.id,
        service_id=spec.service_id,
        host_header=spec.host_header,
        concurrency=spec.concurrency,
        site_recipe=schedule_set.bundling.site_recipe if schedule_set.bundling else "",
        requests=[*_within_limits(requests)],
    )


def in_rounds(objects: Sequence[int], rounds: int, seed: int) -> list[int]:
    """Repeat objects, in a new order each time, so that no drift can pass for a difference."""
    shuffler = random.Random(seed)
    return [at for _ in range(rounds) for at in shuffler.sample(objects, len(objects))]


def delivered(attempt: Attempt) -> CrawlResult | None:
    if not attempt.size(attempt.job, Part.CRAWL_RESULT):
        return None
    return CrawlResult.model_validate_json(attempt.load(attempt.job, Part.CRAWL_RESULT))


def result(attempt: Attempt, schedule_set: ScheduleSet) -> Crawled | None:
    """Return what the host sent back, or None if the crawl is yet to be ordered."""
    if (sent := delivered(attempt)) is None:
        return None
    if schedule_set.bundling:
        _refuse_old_host(sent)
    traces, unserved = [], set()
    for one in sent.traces:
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
    return Crawled(traces, sorted(unserved), can_admit=sent.most_at_once > 0)


def refuse_old_programs(sent: CrawlResult) -> None:
    """Refuse a host or a guest that cannot bundle, by a crawl that asked for the shell."""
    _refuse_old_host(sent)
    plain_shell = any(each.name == SHELL and each.status for each in sent.traces)
    if plain_shell and not any(each.bundle for each in sent.traces):
        raise ControlError(
            Code.OUTDATED,
            "The guest's gpace is too old to bundle pages. Put the current gpace in its image and "
            f"start a new instance, or {_FILES_ONLY}",
        )


def _refuse_old_host(sent: CrawlResult) -> None:
    if not sent.most_at_once:
        raise ControlError(
            Code.OUTDATED,
            "The service's host is too old to hide pages. Ask the operator to upgrade it, or "
            f"{_FILES_ONLY}",
        )


def request(name: str, *, has_keys: bool = False) -> CrawlRequest:
    ranged = _RANGED.fullmatch(name)
    path, byte_range = ranged.groups() if ranged else (name, None)
    return CrawlRequest(name=name, target=target_of(path, has_keys=has_keys), range=byte_range)


def _requests(corpus: Corpus, schedule_set: ScheduleSet, at: int) -> list[CrawlRequest]:
    own, bundling = request(str(corpus.names[at])), schedule_set.bundling
    if corpus.site is None or bundling is None or own.range:
        # A listing does not say which of a name's spellings the guest knows.
        names = spellings(unquote(own.target[1:]))
        return [own.model_copy(update={"target": target_of(each)}) for each in names]
    own.target = str(corpus.site.targets[at])
    if (recipe := int(bundling.recipe_of_object[at])) != NO_RECIPE:
        own.recipe = bundling.recipes[recipe]
    return [own]


def _within_limits(requests: Iterable[CrawlRequest]) -> Iterator[CrawlRequest]:
    recipe_bytes = 0
    for each in islice(requests, _MOST_REQUESTS):
        recipe_bytes += len(each.recipe or "")
        if recipe_bytes > _MOST_RECIPE_BYTES:
            return
        yield each
