"""What a deploy makes on its way. It is stored at once, and removed unless it is rolled out."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import delete, select

from evenwire_clustering.errors import ClusteringError
from evenwire_control.content import content
from evenwire_control.content.models import Clustering, Corpus, ScheduleSet
from evenwire_control.core import chunks, clock
from evenwire_control.core.errors import ControlError
from evenwire_control.core.scope import Scope
from evenwire_control.deploys.models import Draft
from evenwire_control.jobs.attempt import Attempt, Product
from evenwire_control.jobs.models import Job


def make(attempt: Attempt, prefix: str, build: Callable[[], Product]) -> object:
    with attempt.reading() as scope:
        chunks.check_storage(scope, scope.tenant())
    product = build()
    product.resource.id = clock.new_id(prefix)
    with attempt.writing() as scope:
        product.store(scope, attempt.job.tenant_id)
        scope.add(Draft(resource_id=product.resource.id, job_id=attempt.job.id))
    return product.resource


@contextmanager
def discarded_on_failure(attempt: Attempt) -> Iterator[None]:
    try:
        yield
    except (ControlError, ClusteringError):
        with attempt.writing() as scope:
            discard(scope, attempt.job.id)
        raise


def discard(scope: Scope, job_id: str, but: Collection[str | None] = ()) -> None:
    """Delete a job's drafts. Those in `but` become ordinary resources."""
    unmarked = delete(Draft).filter_by(job_id=job_id).returning(Draft.resource_id)
    unwanted = set(scope.db.scalars(unmarked)).difference(but)
    for model in (ScheduleSet, Clustering, Corpus):
        for identifier in scope.db.scalars(select(model.id).where(model.id.in_(unwanted))).all():
            # The tenant may have put a draft to use by hand, and then it stays.
            with suppress(ControlError):
                content.delete(scope, model, identifier)


def discard_abandoned(scope: Scope) -> None:
    """Clear up after the jobs that could not: the cancelled, and those that lost their workers."""
    ended = select(Draft.job_id).join(Job).where(Job.finished_at.is_not(None)).distinct()
    for job_id in scope.db.scalars(ended.limit(100)).all():
        discard(scope, job_id)
