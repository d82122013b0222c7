"""Asking for a deploy. A service has one at a time, and a repeated request gets the same job."""

from contextlib import suppress

from evenwire_control.content.models import Clustering
from evenwire_control.content.specs import CrawlSpec
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.fields import Strict
from evenwire_control.core.scope import Scope
from evenwire_control.deploys.choices import Choices
from evenwire_control.deploys.models import Deploy
from evenwire_control.deploys.specs import DeploySpec
from evenwire_control.jobs import jobs
from evenwire_control.jobs.jobs import Kind
from evenwire_control.jobs.models import Job


class DeployRecord(Strict):
    spec: DeploySpec
    crawl: CrawlSpec


def submit(scope: Scope, spec: DeploySpec) -> Job:
    # The tenant's lock keeps two requests from both finding that no deploy is under way.
    scope.tenant(lock=True)
    running = under_way(scope, spec.service_id)
    choices = Choices(scope, spec)
    clustering = choices.clustering(scope)
    if not spec.dry_run:
        if running:
            return _join(running, choices)
        if isinstance(clustering, Clustering) and (done := _done(scope, choices, clustering)):
            return done
        # With this version, the job fails rather than undo a change that is made meanwhile.
        spec = spec.model_copy(update={"version": choices.service.version})
        # A deploy times the guest itself.
        if timing := timing_under_way(scope, spec.service_id):
            with suppress(ControlError):
                jobs.cancel(scope, timing.id)
    record = DeployRecord(spec=spec, crawl=CrawlSpec(service_id=spec.service_id))
    # Storage is checked only when a step stores something, so a full quota stops no rollback.
    lane = None if spec.dry_run else spec.service_id
    return jobs.submit(scope, Kind.DEPLOY, record, stores=False, lane=lane)


def spec_of(job: Job) -> DeploySpec:
    return DeployRecord.model_validate(job.spec).spec


def timing_under_way(scope: Scope, service_id: str) -> Job | None:
    query = scope.select(Job, kind=Kind.TIMING, resource_id=service_id)
    return scope.db.scalar(query.where(jobs.UNFINISHED))


def under_way(scope: Scope, service_id: str) -> Job | None:
    """Find the deploy, or the first of the publishes, that is changing a service."""
    for job in scope.db.scalars(scope.select(Job, kind=Kind.DEPLOY).where(jobs.UNFINISHED)).all():
        if (spec := spec_of(job)).service_id == service_id and not spec.dry_run:
            return job
    publishes = scope.select(Job, kind=Kind.PUBLISH, lane=service_id).where(jobs.UNFINISHED)
    return scope.db.scalar(publishes.order_by(Job.id).limit(1))


def _join(job: Job, choices: Choices) -> Job:
    running = job.kind == Kind.DEPLOY and spec_of(job).model_dump(exclude={"version"})
    if choices.spec.model_dump(exclude={"version"}) != running:
        raise ControlError(
            Code.CONFLICT,
            f"Another {job.kind} of service {choices.service.name} is under way. "
            f"Wait for job {job.id}, or cancel it.",
        )
    return job


def _done(scope: Scope, choices: Choices, clustering: Clustering) -> Job | None:
    """Return the last deploy's job, if what it put in force is what is asked for again."""
    chosen, active = choices.schedule_set(scope, clustering), choices.active
    if active is None or chosen is not active or choices.over_budget(clustering):
        return None
    if choices.needs_timing(scope):
        return None
    history = scope.select(Deploy, service_id=choices.service.id, dry_run=False)
    last = scope.db.scalar(history.order_by(Deploy.id.desc()).limit(1))
    if last is None or last.schedule_set_id not in (active.id, active.retimed_from_id):
        return None
    return scope.get(Job, last.job_id)
