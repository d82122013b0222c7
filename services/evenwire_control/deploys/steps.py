"""A deploy's job: cluster, schedule, check, time, and switch the service over.

Every attempt runs the steps from the top, and each step finds what an earlier attempt stored. A
step that needs a host returns a crawl order, which frees the worker until the host has answered.
"""

from functools import partial
from typing import cast

from evenwire_control.content import clusterings, crawling, schedule_sets
from evenwire_control.content.models import Clustering, ScheduleSet
from evenwire_control.core.chunks import Part
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.scope import Scope
from evenwire_control.deploys import checking, checks, deploys, drafts, record, timing
from evenwire_control.deploys.choices import Choices
from evenwire_control.deploys.models import Deploy
from evenwire_control.deploys.timing import Timed, Timer
from evenwire_control.fleet.protocol import CrawlOrder
from evenwire_control.jobs.attempt import Attempt, Passed, Product, Round
from evenwire_control.services import services
from evenwire_control.services.models import Service


def run(attempt: Attempt) -> Product | CrawlOrder | Round:
    with drafts.discarded_on_failure(attempt):
        return _steps(attempt)


def _steps(attempt: Attempt) -> Product | CrawlOrder | Round:
    with attempt.reading() as scope:
        choices = Choices(scope, deploys.spec_of(attempt.job), attempt.job.id)
    clustering = cluster(attempt, choices)
    if memo := timing.recall(attempt):
        candidate = attempt.get(ScheduleSet, memo.schedule_set_id)
    else:
        candidate = schedule(attempt, choices, clustering)
    timed = (
        _timer(attempt, choices, candidate).resume(memo)
        if memo
        else _try(attempt, choices, candidate)
    )
    if not isinstance(timed, Timed):
        return timed
    copy = timed.product
    final = cast(ScheduleSet, drafts.make(attempt, "set", lambda: copy)) if copy else candidate
    deploy = record.describe(attempt, choices, clustering, final, timed.notes)
    # New origins change the Host that the server sees, and so perhaps what it answers.
    same_origins = final.own_origins == (choices.active.own_origins if choices.active else [])
    same_set = candidate.id == choices.service.schedule_set_id
    return Product(
        deploy, effect=partial(_switch, deploy, same_set, timed.measured and same_origins)
    )


def cluster(attempt: Attempt, choices: Choices) -> Clustering:
    with attempt.reading() as scope:
        chosen = choices.clustering(scope)
    if not isinstance(chosen, Clustering):
        build = partial(clusterings.build, attempt, chosen)
        chosen = cast(Clustering, drafts.make(attempt, "clu", build))
    _check_budget(choices, chosen)
    return chosen


def _check_budget(choices: Choices, clustering: Clustering) -> None:
    if choices.over_budget(clustering):
        raise ControlError(
            Code.OVER_BUDGET,
            f"The mean overhead would be {_percent(clustering.mean_overhead)}, over the limit of "
            f"{_percent(choices.spec.max_overhead or 0)}.",
        )


def schedule(attempt: Attempt, choices: Choices, clustering: Clustering) -> ScheduleSet:
    with attempt.reading() as scope:
        chosen = choices.schedule_set(scope, clustering)
    if isinstance(chosen, ScheduleSet):
        return chosen
    tuning = choices.tuning(clustering.site)
    build = partial(schedule_sets.build, attempt, chosen, tuning, published=choices.publishes)
    return cast(ScheduleSet, drafts.make(attempt, "set", build))


def _try(attempt: Attempt, choices: Choices, candidate: ScheduleSet) -> Timed | CrawlOrder | Round:
    """Check a set against the live site, and then start to time it."""
    spec, is_new = choices.spec, candidate.id != choices.service.schedule_set_id
    checked: Passed | CrawlOrder = Passed([])
    if is_new and not spec.force:
        checked = checks.compare(attempt, checking.record_for(choices.service, candidate.id))
    if isinstance(checked, CrawlOrder):
        return checked
    with attempt.reading() as scope:
        wanted = is_new or choices.needs_timing(scope)
    if spec.rollback or not wanted:
        return Timed(checked.notes)
    timer = _timer(attempt, choices, candidate)
    unanswered = attempt.size(attempt.job, Part.CRAWL_ORDER) and not crawling.delivered(attempt)
    return timer.skip(checked.notes) if spec.dry_run or unanswered else timer.start(checked.notes)


def _timer(attempt: Attempt, choices: Choices, candidate: ScheduleSet) -> Timer:
    in_force = choices.tuning(candidate.site) or candidate.tuning
    return Timer(attempt, choices.service.id, candidate, in_force)


def _switch(deploy: Deploy, same_set: bool, settled: bool, scope: Scope) -> None:
    """Change the service. This commits with the job's success, so it happens exactly once."""
    drafts.discard(scope, deploy.job_id, but=(deploy.clustering_id, deploy.schedule_set_id))
    if deploy.dry_run or deploy.schedule_set_id is None:
        return
    if deploy.rollback:
        services.roll_back(scope, deploy.service_id, deploy.version)
        return
    service = scope.get(Service, deploy.service_id, lock=True)
    if deploy.changed and same_set:
        services.check_version(service, deploy.version)
        services.exchange_set(scope, service, deploy.schedule_set_id)
    elif deploy.changed:
        services.activate(scope, service.id, deploy.schedule_set_id, deploy.version)
    if deploy.changed or settled or service.retime_at is None:
        scope.get(ScheduleSet, deploy.schedule_set_id).deployed = True
        services.time_again(scope, service, soon=not settled)


def _percent(fraction: float) -> str:
    return f"{fraction:,.1%}" if fraction >= 0.01 else f"{fraction:.2%}"
