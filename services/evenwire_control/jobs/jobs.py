"""A job's row, and every change of its state.

    queued ──▶ running ──▶ succeeded, failed or cancelled
      ▲         │   │
      ├─────────┘   ▼      (its worker was lost)
      └───────── waiting   (a host has crawled for it)

The broker only hints that a row is worth a look, so a lost or repeated message does no harm.
"""

from datetime import timedelta
from enum import StrEnum
from functools import partial

from pydantic import BaseModel
from sqlalchemy import Exists, exists, select
from sqlalchemy.orm import aliased

from evenwire_control.core import chunks, clock
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.scope import Scope, check_quota, locked
from evenwire_control.fleet import generations
from evenwire_control.jobs.models import Job
from evenwire_control.tenants.models import Tenant

MAX_WORKERS_LOST = 3
UNFINISHED = Job.state.in_(("queued", "running", "waiting"))

_RESEND_AFTER = timedelta(seconds=5)
_LONGEST_RESEND = timedelta(minutes=1)


class Kind(StrEnum):
    CORPUS = "corpus"
    CLUSTERING = "clustering"
    SCHEDULE_SET = "schedule-set"
    PLAN = "plan"
    COMPARISON = "comparison"
    PROFILE = "profile"
    AUDIT = "audit"
    CHECK = "check"
    DEPLOY = "deploy"
    TIMING = "timing"
    PUBLISH = "publish"


CHECKING = (Kind.CHECK, Kind.DEPLOY, Kind.TIMING)
"""The kinds that crawl only to check or time a set, and so can do without the crawl."""


_PREFIX_AND_COLLECTION = {
    Kind.CORPUS: ("cor", "corpora"),
    Kind.CLUSTERING: ("clu", "clusterings"),
    Kind.SCHEDULE_SET: ("set", "schedule-sets"),
    Kind.PLAN: ("pla", "plans"),
    Kind.COMPARISON: ("cmp", "comparisons"),
    Kind.PROFILE: ("pro", "profiles"),
    Kind.AUDIT: ("aud", "audits"),
    Kind.CHECK: ("set", "schedule-sets"),
    Kind.DEPLOY: ("dep", "deploys"),
    Kind.TIMING: ("svc", "services"),
    Kind.PUBLISH: ("dep", "deploys"),
}


def topic(job_id: str) -> str:
    return f"job:{job_id}"


def submit(
    scope: Scope,
    kind: Kind,
    spec: BaseModel,
    about: str | None = None,
    *,
    stores: bool = True,
    lane: str | None = None,
) -> Job:
    """Queue a job. One that makes no resource is `about` one that exists."""
    tenant = scope.tenant(lock=True)
    check_quota(tenant, "unfinished_jobs", scope.count(scope.select(Job).where(UNFINISHED)) + 1)
    if stores:
        chunks.check_storage(scope, tenant)
    prefix, collection = _PREFIX_AND_COLLECTION[kind]
    resource_id = about or clock.new_id(prefix)
    job = Job(
        id=clock.new_id("job"),
        tenant_id=tenant.id,
        kind=kind,
        spec=spec.model_dump(mode="json"),
        resource_id=resource_id,
        resource_url=f"/v1/{collection}/{resource_id}",
        lane=lane,
    )
    enqueue(scope, job)
    return scope.add(job)


def enqueue(scope: Scope, job: Job) -> None:
    job.state, job.stage, job.progress = "queued", "", 0.0
    _send(scope, job, _RESEND_AFTER)


def claim(scope: Scope, job_id: str, lease: timedelta) -> Job | None:
    """Start an attempt, unless the job is taken, or its lane or its tenant's workers are busy."""
    tenant_id = scope.db.scalar(select(Job.tenant_id).filter_by(id=job_id, state="queued"))
    if tenant_id is None:
        return None
    tenant = scope.db.scalars(locked(select(Tenant).filter_by(id=tenant_id))).one()
    job = scope.get(Job, job_id, lock=True)
    if job.state != "queued" or _free_workers(scope, tenant) < 1:
        return None
    if job.lane and scope.exists(select(Job).filter_by(id=job_id).where(_behind_in_lane())):
        return None
    job.state, job.due_at = "running", clock.now() + lease
    job.attempts += 1
    return job


def hold(scope: Scope, job_id: str, attempt: int) -> Job | None:
    """Lock a job, if this attempt is still the one that runs it."""
    query = select(Job).filter_by(id=job_id, state="running", attempts=attempt)
    return scope.db.scalar(locked(query))


def succeed(scope: Scope, job: Job) -> None:
    job.stage, job.progress = "", 1.0
    _finish(scope, job, "succeeded")


def fail(scope: Scope, job: Job, error: ControlError) -> None:
    job.error = {"code": error.code, "detail": error.detail}
    _finish(scope, job, "failed")


def cancel(scope: Scope, job_id: str) -> Job:
    job = scope.get(Job, job_id, lock=True)
    if job.finished_at is None:
        # A running job keeps its lease, and its place in the tenant's share, until `let_go`.
        if job.state != "running":
            job.due_at = clock.now()
        _finish(scope, job, "cancelled")
    elif job.state != "cancelled":
        raise ControlError(Code.CONFLICT, f"Job {job_id} has already {job.state}.")
    return job


def let_go(scope: Scope, job_id: str) -> None:
    """Give a cancelled job's place to the tenant's next job, now that its worker has stopped."""
    if job := scope.db.scalar(locked(select(Job).filter_by(id=job_id, state="cancelled"))):
        job.due_at = clock.now()
        send_next(scope, job.tenant_id)


def withdraw_crawl(scope: Scope, job: Job) -> None:
    if job.crawl_host_id is not None:
        generations.advance(scope, job.crawl_host_id)
        job.crawl_host_id = None


def lose_crawl(scope: Scope, job: Job, cause: str) -> None:
    """Fail the job, unless it only checks a set: a broken guest must not hold up a deploy."""
    if job.kind in CHECKING:
        withdraw_crawl(scope, job)
        enqueue(scope, job)
    else:
        fail(scope, job, ControlError(Code.CRAWL_FAILED, cause))


def send_next(scope: Scope, tenant_id: str) -> None:
    """Offer a worker the tenant's oldest queued job, which may have been turned away before."""
    query = select(Job.id).filter_by(tenant_id=tenant_id, state="queued").where(~_behind_in_lane())
    for job_id in scope.db.scalars(query.order_by(Job.id).limit(1)):
        scope.db.after_commit.append(partial(scope.broker.send, job_id))


def recover(scope: Scope) -> None:
    """Handle overdue jobs: resend the queued, take back the running, and end waits for hosts."""
    overdue = select(Job).where(UNFINISHED, Job.due_at < clock.now()).order_by(Job.due_at)
    for job in scope.db.scalars(overdue.limit(100).with_for_update(skip_locked=True)).all():
        if job.state == "queued":
            _resend(scope, job)
        elif job.state == "running":
            _take_back(scope, job)
        else:
            lose_crawl(
                scope, job, "The service's host did not finish the crawl in time. Try again."
            )


def take_back_all(scope: Scope) -> None:
    """Queue everything afresh. For an embedded start, when no worker can be running."""
    for job in scope.db.scalars(select(Job).where(UNFINISHED).order_by(Job.id)).all():
        if job.state == "running":
            _take_back(scope, job)
        elif job.state == "queued":
            enqueue(scope, job)


def _behind_in_lane() -> Exists:
    """Pick the jobs whose lane has one that is under way, or that was queued earlier."""
    other = aliased(Job)
    return exists().where(
        other.tenant_id == Job.tenant_id,
        other.lane == Job.lane,
        other.state.in_(("running", "waiting")) | (other.state == "queued") & (other.id < Job.id),
    )


def _free_workers(scope: Scope, tenant: Tenant) -> int:
    at_work = (Job.state == "running") | (Job.state == "cancelled") & (Job.due_at > clock.now())
    running = scope.count(select(Job).filter_by(tenant_id=tenant.id).where(at_work))
    return tenant.quotas.running_jobs - running


def _send(scope: Scope, job: Job, look_again: timedelta) -> None:
    job.due_at = clock.now() + look_again
    scope.db.after_commit.append(partial(scope.broker.send, job.id))


def _resend(scope: Scope, job: Job) -> None:
    # Backing off keeps the broker from filling up while every worker is busy or down.
    pause = min(max((clock.now() - job.created_at) / 2, _RESEND_AFTER), _LONGEST_RESEND)
    if _free_workers(scope, scope.db.get_one(Tenant, job.tenant_id)) > 0:
        _send(scope, job, pause)
    else:
        job.due_at = clock.now() + _RESEND_AFTER


def _take_back(scope: Scope, job: Job) -> None:
    job.workers_lost += 1
    if job.workers_lost < MAX_WORKERS_LOST:
        enqueue(scope, job)
        return
    detail = f"The job lost its worker {MAX_WORKERS_LOST} times. It may need too much memory."
    fail(scope, job, ControlError(Code.WORKER_LOST, detail))


def _finish(scope: Scope, job: Job, state: str) -> None:
    job.state, job.finished_at = state, clock.now()
    withdraw_crawl(scope, job)
    chunks.remove(scope.db, job.id)
    scope.db.notify(topic(job.id))
    if job.kind == Kind.TIMING:
        scope.db.notify(generations.rollout_topic(job.resource_id))
    send_next(scope, job.tenant_id)
