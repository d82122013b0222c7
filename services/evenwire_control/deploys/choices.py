"""Which clustering and which schedule set a deploy calls for.

Each choice is a stored resource if one will do, and otherwise the spec of a new one. So a deploy
that is repeated, or a job that starts again, makes nothing twice.
"""

from typing import TypeVar

from sqlalchemy import select

from evenwire_control.content.models import Clustering, Corpus, ScheduleSet
from evenwire_control.content.specs import ClusteringSpec, ScheduleOptions, ScheduleSetSpec
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.scope import Scope
from evenwire_control.deploys.models import Draft
from evenwire_control.deploys.specs import DeploySpec
from evenwire_control.services import services
from evenwire_control.services.models import Service

_FIRST_GOAL = {"min_size": 8, "objective": "relative"}
_INHERITED = (*ScheduleOptions.model_fields, "profile_id")

Stored = TypeVar("Stored", Clustering, ScheduleSet)


class Choices:
    def __init__(self, scope: Scope, spec: DeploySpec, job_id: str | None = None) -> None:
        self.spec, self._job_id = spec, job_id
        self.service = service = scope.get(Service, spec.service_id)
        services.check_version(service, spec.version)
        if service.mode != "exchange":
            detail = f"Service {service.name} is in constant mode, so it has no schedules."
            raise ControlError(Code.CONFLICT, detail)
        set_id = service.schedule_set_id
        self.active = scope.get(ScheduleSet, set_id) if set_id else None
        self.current = scope.get(Clustering, self.active.clustering_id) if self.active else None

    def clustering(self, scope: Scope) -> Clustering | ClusteringSpec:
        if self.spec.rollback:
            return scope.get(Clustering, self._previous_set(scope).clustering_id)
        if self.spec.clustering_id:
            return scope.get(Clustering, self.spec.clustering_id)
        corpus, goal = scope.get(Corpus, self._corpus_id()), self._goal()
        wanted = {"corpus_digest": corpus.digest, **goal}
        previous_id = None
        if (current := self.current) and _has(current, goal):
            if current.corpus_digest == corpus.digest:
                return current
            # Content that comes back gets its old clusters back, which shows nothing new.
            if earlier := self._stored(scope, Clustering, wanted | {"id": current.previous_id}):
                return earlier
            previous_id = current.id
        stored = self._stored(scope, Clustering, wanted | {"previous_id": previous_id})
        new = {"corpus_id": corpus.id, "previous_id": previous_id, **goal}
        return stored or ClusteringSpec.model_validate(new)

    def schedule_set(self, scope: Scope, clustering: Clustering) -> ScheduleSet | ScheduleSetSpec:
        if self.spec.rollback:
            return self._previous_set(scope)
        active, finish = self.active, self.spec.finish
        wanted = {name: getattr(active, name) for name in _INHERITED} if active else {}
        wanted = {"profile_id": None, **wanted, "cell_size": self.service.cell_size}
        wanted["clustering_id"] = clustering.id
        if active and _has(active, wanted) and not (finish and active.also_fits_clustering_id):
            return active
        if active and not finish and self._other_content_may_be_live(clustering):
            wanted["also_fits_schedule_set_id"] = active.id
        else:
            wanted["also_fits_clustering_id"] = None
        return self._stored(scope, ScheduleSet, wanted) or ScheduleSetSpec.model_validate(wanted)

    def over_budget(self, clustering: Clustering) -> bool:
        limit = self.spec.max_overhead
        return limit is not None and clustering.mean_overhead > limit

    def _corpus_id(self) -> str:
        if self.spec.corpus_id:
            return self.spec.corpus_id
        if self.current is None:
            detail = f"Service {self.service.name} has no deploy to finish. Name its content."
            raise ControlError(Code.CONFLICT, detail)
        return self.current.corpus_id

    def _goal(self) -> dict[str, object]:
        """Default to the service's goal, since fresh clusters can be intersected with the old."""
        return {
            name: getattr(self.spec, name) or getattr(self.current, name, first)
            for name, first in _FIRST_GOAL.items()
        }

    def _previous_set(self, scope: Scope) -> ScheduleSet:
        return scope.get(ScheduleSet, services.previous_set_id(self.service))

    def _other_content_may_be_live(self, clustering: Clustering) -> bool:
        if self.active is None or self.current is None:
            return False
        unfinished = self.active.also_fits_clustering_id is not None
        return unfinished or clustering.corpus_digest != self.current.corpus_digest

    def _stored(self, scope: Scope, model: type[Stored], equal: dict[str, object]) -> Stored | None:
        """Find the oldest match. Another job's drafts do not count, as it may yet remove them."""
        others = select(Draft.resource_id).where(Draft.job_id != self._job_id)
        query = scope.select(model).filter_by(**equal).where(model.id.not_in(others))
        return scope.db.scalar(query.order_by(model.id).limit(1))


def _has(row: object, fields: dict[str, object]) -> bool:
    return all(getattr(row, name) == value for name, value in fields.items())
