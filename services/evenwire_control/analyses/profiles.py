"""ProfPace: from traces, crawled or uploaded, to a tighter schedule set."""

import io
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evenwire_clustering.corpus import Corpus
from evenwire_clustering.profpace import sampling
from evenwire_clustering.profpace.traces import Trace, read_traces, write_traces
from evenwire_clustering.schedules.model import ScheduleSet
from evenwire_control.analyses import findings
from evenwire_control.analyses.models import Profile
from evenwire_control.analyses.specs import ProfileCrawl, ProfileRecord
from evenwire_control.content import crawling, schedule_sets
from evenwire_control.content.content import spec_of
from evenwire_control.content.models import ScheduleSet as ScheduleSetRow
from evenwire_control.content.models import Tuning
from evenwire_control.core import chunks, clock
from evenwire_control.core.chunks import Part
from evenwire_control.fleet.protocol import CrawlOrder
from evenwire_control.jobs.attempt import Attempt, Product

# A profile splits each object's traces into four parts, and each part needs a trace.
_FEWEST_ROUNDS = 4


def make(attempt: Attempt) -> Product | CrawlOrder:
    spec = ProfileRecord.model_validate(attempt.job.spec)
    base = attempt.get(ScheduleSetRow, spec.schedule_set_id)
    corpus, original = schedule_sets.load(attempt, base)
    wanted, notes = spec_of(base), []
    wanted.profile_id = attempt.job.resource_id
    if spec.crawl is None:
        with attempt.streamed_upload("reading traces") as upload:
            traces = read_traces(upload)
    elif crawled := crawling.result(attempt, original):
        traces = crawled.traces
        if crawled.can_admit:
            # The timing holds only under the load that it was measured with.
            wanted.concurrency = spec.crawl.concurrency
        if crawled.unserved:
            notes.append(f"The guest did not serve {len(crawled.unserved):,} of the names.")
    else:
        return _order(attempt, spec.crawl, spec.seed, corpus, original)
    found = schedule_sets.retime(attempt, corpus, original, traces, spec)
    tuning = Tuning(None, wanted.concurrency or base.admits, base.extra_header_bytes)
    admitting = replace(found.schedule_set, concurrency=tuning.admits)
    tighter = schedule_sets.package(attempt, wanted, corpus, admitting, tuning)
    tighter.resource.id = clock.new_id("set")
    result = findings.ProfileResult.model_validate(
        vars(found) | {"schedule_set_id": tighter.resource.id, "notes": [*notes, *found.notes]}
    )
    row = Profile(spec=attempt.job.spec, result=result.model_dump())
    return Product(row, {Part.BODY: [*chunks.split(_encode(traces))]}, companion=tighter)


def _order(
    attempt: Attempt, crawl: ProfileCrawl, seed: int, corpus: Corpus, schedule_set: ScheduleSet
) -> CrawlOrder:
    objects = np.flatnonzero(sampling.fetched_alone(corpus))
    ranks = sampling.shuffled_ranks(schedule_set.of_object[objects], seed)
    chosen = objects[np.argsort(ranks, kind="stable")[: crawl.requests // _FEWEST_ROUNDS]]
    fetches = crawling.in_rounds(chosen.tolist(), crawl.requests // len(chosen), seed)
    return crawling.order(attempt, crawl, corpus, schedule_set, fetches)


def _encode(traces: Sequence[Trace]) -> bytes:
    encoded = io.BytesIO()
    write_traces(traces, encoded)
    return encoded.getvalue()
