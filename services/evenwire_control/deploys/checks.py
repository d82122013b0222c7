"""The check before a rollout: does a set describe the site that its service serves?"""

import io
import re
from collections.abc import Iterator
from http.client import HTTPException, parse_headers
from itertools import chain

from evenwire_clustering.core.names import spellings
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.vetting.fit import Fit
from evenwire_clustering.vetting.guest import Answer, Guest
from evenwire_clustering.vetting.verdict import Vetting
from evenwire_control.content import corpora, crawling, crawls, models, schedule_sets
from evenwire_control.core.chunks import Part
from evenwire_control.deploys.checking import CheckRecord
from evenwire_control.fleet.protocol import CrawlOrder, CrawlRequest, Trace
from evenwire_control.jobs.attempt import Attempt, Passed

# The first answers may show links that are worth a second crawl.
_CRAWLS = 2
# The answer to this range gives an object's size without sending the object.
_FIRST_BYTE = "bytes=0-0"
_FIRST_BYTE_OF = re.compile(r"bytes 0-0/([0-9]{1,18})")
_LENGTH = re.compile(r"[0-9]{1,18}")
_LONGEST_NAME = 4096


def run(attempt: Attempt) -> Passed | CrawlOrder:
    return compare(attempt, CheckRecord.model_validate(attempt.job.spec))


def compare(attempt: Attempt, spec: CheckRecord) -> Passed | CrawlOrder:
    new, listing = _load(attempt, spec.schedule_set_id)
    old, before = _load(attempt, spec.in_force_id) if spec.in_force_id else (None, None)
    attempt.stage("comparing")
    vetting = Vetting(new, None if spec.going_back else listing, old, before)
    traces = sent.traces if (sent := crawling.delivered(attempt)) else []
    guest = Guest({each.name: answer for each in traces if (answer := answer_in(each))})
    has_keys = bool(listing.site and listing.site.query_keys)
    requests = {each.name: each for each in _requests(vetting, guest, has_keys)}
    with attempt.reading() as scope:
        running = crawls.guest_runs(scope, spec.crawl.service_id)
    unanswered = not traces and attempt.size(attempt.job, Part.CRAWL_ORDER)
    more_to_ask = requests.keys() - {each.name for each in traces}
    # Each attempt after the first follows either a crawl or the loss of a worker.
    crawled = attempt.job.attempts - 1 - attempt.job.workers_lost
    if running and more_to_ask and not unanswered and crawled < _CRAWLS:
        return CrawlOrder(id=attempt.job.id, requests=[*requests.values()], **dict(spec.crawl))
    notes = vetting.judge(guest)
    if requests and not guest and running is not None:
        why = "gave no usable answer" if running else "is not running"
        notes.append(f"The guest {why}, so the schedules were not compared with what it serves.")
    return Passed(notes)


def _load(attempt: Attempt, schedule_set_id: str) -> tuple[Fit, Corpus]:
    """Return a set with all that it fits, and the newest listing among that."""
    row = attempt.get(models.ScheduleSet, schedule_set_id)
    fit = Fit(*schedule_sets.load(attempt, row))
    if row.also_fits_clustering_id is None:
        return fit, fit.corpus
    return fit, corpora.load(attempt, attempt.get(models.Clustering, row.clustering_id).corpus_id)


def _requests(vetting: Vetting, guest: Guest, has_keys: bool) -> Iterator[CrawlRequest]:
    """Yield the pages last, so that a page is read even if it is also to be measured."""
    for names, byte_range in ((vetting.names(guest), _FIRST_BYTE), (vetting.pages, None)):
        for name in chain.from_iterable(map(spellings, names)):
            if len(name) <= _LONGEST_NAME and _is_text(name):
                plain = crawling.request(name, has_keys=has_keys)
                yield plain.model_copy(update={"range": plain.range or byte_range, "sample": True})


def _is_text(name: str) -> bool:
    """Tell whether JSON can carry a name. Escapes may decode to bytes that are not UTF-8."""
    return name.encode(errors="replace").decode() == name


def answer_in(trace: Trace) -> Answer | None:
    """Read a sampled response, or return None if it does not give its object's size."""
    head, whole, body = trace.text.partition("\r\n\r\n")
    if trace.status is None or not whole or not trace.ready:
        return None
    try:
        fields = parse_headers(io.BytesIO(head.partition("\r\n")[2].encode(errors="replace")))
    except HTTPException:
        return None
    head_bytes, content_range = len(head + whole), str(fields["Content-Range"])
    if content_range.startswith("bytes 0-0/"):
        stated = _FIRST_BYTE_OF.fullmatch(content_range)
        return Answer(trace.status, head_bytes, int(stated[1])) if stated else None
    stated = _LENGTH.fullmatch(str(fields["Content-Length"]))
    size = int(stated[0]) if stated else trace.ready[-1][1] - head_bytes
    return Answer(trace.status, head_bytes, size, body)
