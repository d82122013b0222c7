"""Runs a job from its row: claims it, keeps its lease, and stores the outcome exactly once."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from sqlalchemy.exc import IntegrityError, OperationalError

from evenwire_clustering import errors
from evenwire_control.analyses import plans, profiles
from evenwire_control.content import clusterings, corpora, crawls, schedule_sets
from evenwire_control.core import clock
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.plane import ControlPlane
from evenwire_control.deploys import checks, retiming_job, steps
from evenwire_control.fleet.protocol import CrawlOrder
from evenwire_control.jobs import jobs
from evenwire_control.jobs.attempt import Abandoned, Attempt, Passed, Product, Round
from evenwire_control.jobs.jobs import Kind
from evenwire_control.jobs.models import Job
from evenwire_control.releases import publishing

Outcome = Product | Passed | CrawlOrder | Round | ControlError


def _audit(attempt: Attempt) -> Product | CrawlOrder:
    # scikit-learn takes seconds to load, which no other job should wait for.
    from evenwire_control.analyses import audits

    return audits.make(attempt)


_BODIES: dict[Kind, Callable[[Attempt], Outcome]] = {
    Kind.CORPUS: corpora.make,
    Kind.CLUSTERING: clusterings.make,
    Kind.SCHEDULE_SET: schedule_sets.make,
    Kind.PLAN: plans.make_plan,
    Kind.COMPARISON: plans.make_comparison,
    Kind.PROFILE: profiles.make,
    Kind.AUDIT: _audit,
    Kind.CHECK: checks.run,
    Kind.DEPLOY: steps.run,
    Kind.TIMING: retiming_job.run,
    Kind.PUBLISH: publishing.run,
}
_CODES: dict[type[errors.ClusteringError], Code] = {
    errors.CorpusError: Code.BAD_CORPUS,
    errors.LimitError: Code.TOO_LARGE,
    errors.TooFewObjectsError: Code.TOO_FEW_OBJECTS,
    errors.MismatchError: Code.MISMATCH,
    errors.ScheduleError: Code.BAD_SCHEDULE,
    errors.TraceError: Code.BAD_TRACES,
}
_HEARTBEAT_S = 0.25

log = logging.getLogger(__name__)


class Runner:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._lease = timedelta(seconds=plane.config.job_lease_s)

    def run(self, job_id: str) -> None:
        try:
            with self._plane.write() as scope:
                job = jobs.claim(scope, job_id, self._lease)
            if job is not None:
                self._attempt(Attempt(self._plane, job))
        except OperationalError:
            log.warning("Lost the database during job %s, which will be tried again.", job_id)

    def _attempt(self, attempt: Attempt) -> None:
        try:
            with self._heartbeat(attempt):
                outcome = _BODIES[Kind(attempt.job.kind)](attempt)
            self._store(attempt.job, outcome)
        except Abandoned:
            log.info("Abandoned job %s.", attempt.job.id)
            with self._plane.write() as scope:
                jobs.let_go(scope, attempt.job.id)
        except OperationalError:
            raise
        except Exception as error:
            self._store(attempt.job, _explain(attempt.job, error))

    def _store(self, claimed: Job, outcome: Outcome) -> None:
        with self._plane.write(claimed.tenant_id) as scope:
            job = jobs.hold(scope, claimed.id, claimed.attempts)
            if job is None:
                jobs.let_go(scope, claimed.id)
                return
            if isinstance(outcome, Product):
                outcome.resource.id = job.resource_id
                outcome.store(scope, job.tenant_id)
                jobs.succeed(scope, job)
            elif isinstance(outcome, Passed):
                job.notes = outcome.notes
                if outcome.effect:
                    outcome.effect(scope)
                jobs.succeed(scope, job)
            elif isinstance(outcome, CrawlOrder):
                crawls.place_order(scope, job, outcome)
            elif isinstance(outcome, Round):
                crawls.place_round(scope, job, outcome)
            else:
                jobs.fail(scope, job, outcome)
        log.info("job", extra={"fields": {"job": job.id, "kind": job.kind, "state": job.state}})

    @contextmanager
    def _heartbeat(self, attempt: Attempt) -> Iterator[None]:
        done = threading.Event()

        def beat() -> None:
            while not done.wait(_HEARTBEAT_S):
                self._renew(attempt)

        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _renew(self, attempt: Attempt) -> None:
        try:
            with self._plane.write() as scope:
                if job := jobs.hold(scope, attempt.job.id, attempt.job.attempts):
                    job.stage, job.progress = attempt.standing
                    job.due_at = clock.now() + self._lease
                else:
                    attempt.abandoned.set()
        except OperationalError:
            # The database may be back before the lease ends, so the work goes on.
            log.debug("Could not renew the lease of job %s.", attempt.job.id)


def _explain(job: Job, error: Exception) -> ControlError:
    if isinstance(error, ControlError):
        return error
    if isinstance(error, errors.ClusteringError):
        code = next(
            (code for kind, code in _CODES.items() if isinstance(error, kind)), Code.INVALID
        )
        return ControlError(code, str(error))
    if isinstance(error, IntegrityError):
        return ControlError(Code.NOT_FOUND, "What the job was working from has been deleted.")
    log.error("Job %s hit a bug.", job.id, exc_info=error)
    return ControlError(Code.INTERNAL, "The job hit a bug. The operator's log has the details.")
