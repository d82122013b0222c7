"""Which clustering and which schedule set a deploy calls for.

Each choice is a stored resource if one will do, and otherwise the spec of a new one. So a deploy
that is repeated, or a job that starts again, makes nothing twice.
"""

from typing import Any, TypeVar

from sqlalchemy import select

from evenwire_control.content import crawls
from evenwire_control.content.content import as_columns, spec_of
from evenwire_control.content.models import Clustering, Corpus, ScheduleSet, Tuning
from evenwire_control.content.specs import ClusteringSpec, ScheduleOptions, ScheduleSetSpec
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.scope import Scope
from evenwire_control.deploys.models import Draft
from evenwire_control.deploys.specs import DeployOptions, DeploySpec
from evenwire_control.services import services
from evenwire_control.services.models import Service
from evenwire_control.services.specs import ServiceSettings

_FIRST_MIN_SIZE = 8
_USUAL_REQUEST_BYTES = ServiceSettings().request_bytes
_INHERITED = {*ScheduleOptions.model_fields, "profile_id"}

Stored = TypeVar("Stored", Clustering, ScheduleSet)


class Choices:
    publishes = False
    """Whether the content switches with the schedules, because the cloud serves it."""

    def __init__(self, scope: Scope, spec: DeploySpec, job_id: str | None = None) -> None:
        self.spec, self._job_id = spec, job_id
        self.service = self.service_of(scope, spec)
        set_id = self.service.schedule_set_id
        self.active = scope.get(ScheduleSet, set_id) if set_id else None
        self.current = scope.get(Clustering, self.active.clustering_id) if self.active else None

    @staticmethod
    def service_of(scope: Scope, spec: DeployOptions) -> Service:
        service = scope.get(Service, spec.service_id)
        services.check_version(service, spec.version)
        if service.mode != "exchange":
            detail = f"Service {service.name} is in constant mode, so it has no schedules."
            raise ControlError(Code.CONFLICT, detail)
        return service

    def clustering(self, scope: Scope) -> Clustering | ClusteringSpec:
        if self.spec.rollback:
            return scope.get(Clustering, self._previous_set(scope).clustering_id)
        if self.spec.clustering_id:
            return scope.get(Clustering, self.spec.clustering_id)
        corpus = scope.get(Corpus, self._corpus_id())
        goal, current = self._goal(corpus), self.current
        wanted = {"corpus_digest": corpus.digest, **goal}
        history: dict[str, Any] = {"previous_id": None}
        if current:
            if reused := self._reused(scope, current, wanted):
                return reused
            # Another goal regroups files, but only `afresh` may separate the pages of a cluster.
            afresh = self.spec.afresh or not (current.site or has(current, goal))
            afresh = afresh or bool(corpus.site and not current.site and not corpus.titles)
            history = {"previous_id": current.id, "afresh": afresh}
        stored = self._stored(scope, Clustering, wanted | history)
        return stored or ClusteringSpec.model_validate({"corpus_id": corpus.id} | goal | history)

    def schedule_set(self, scope: Scope, clustering: Clustering) -> ScheduleSet | ScheduleSetSpec:
        if self.spec.rollback:
            return self._previous_set(scope)
        active, finish = self.active, self.spec.finish or clustering.site == "crawled"
        wanted = self._options(clustering) | {"clustering_id": clustering.id}
        loose = active and finish and active.also_fits_clustering_id
        if active and has(active, as_columns(wanted)) and not loose:
            return active
        if active and not finish and self._other_content_may_be_live(clustering):
            wanted["also_fits_schedule_set_id"] = active.id
        else:
            wanted["also_fits_clustering_id"] = None
        stored = self._stored(scope, ScheduleSet, as_columns(wanted) | {"retimed_from_id": None})
        return stored or ScheduleSetSpec.model_validate(wanted)

    def tuning(self, site: str | None) -> Tuning | None:
        """Return what earlier timing found, which a new set keeps until the guest is timed."""
        if (active := self.active) is None or (active.profile_id and active.site != site):
            return None
        found = active.tuning
        if found.wait_us and self.spec.first_cell_us:
            found = found._replace(wait_us=max(found.wait_us, self.spec.first_cell_us))
        if self.spec.concurrency not in (None, active.concurrency):
            found = found._replace(admits=self.spec.concurrency or found.admits)
        return found if active.site == site else found._replace(extra_header_bytes=0)

    def needs_timing(self, scope: Scope) -> bool:
        """Tell whether the set in force should be timed, even by a deploy that keeps it."""
        untimed = self.active is not None and not self.active.timed
        return (self.spec.retime or untimed) and bool(crawls.guest_runs(scope, self.service.id))

    def over_budget(self, clustering: Clustering) -> bool:
        limit = self.spec.max_overhead
        return limit is not None and clustering.mean_overhead > limit

    def _corpus_id(self) -> str:
        if self.spec.corpus_id:
            return self.spec.corpus_id
        if self.current is None:
            detail = (
                f"Service {self.service.name} has no deploy to finish or change. Name its content."
            )
            raise ControlError(Code.CONFLICT, detail)
        return self.current.corpus_id

    def _goal(self, corpus: Corpus) -> dict[str, Any]:
        """Default to the service's goal, since fresh clusters can be intersected with the old."""
        min_size, objective = _FIRST_MIN_SIZE, str(corpus.default_objective)
        if current := self.current:
            min_size = current.min_size
            objective = objective if corpus.site and not current.site else current.objective
        return {
            "min_size": self.spec.min_size or min_size,
            "objective": self.spec.objective or objective,
        }

    def _reused(
        self, scope: Scope, current: Clustering, wanted: dict[str, Any]
    ) -> Clustering | None:
        fresh = current.afresh or current.previous_id is None
        if has(current, wanted):
            return current if fresh or not self.spec.afresh else None
        if current.site or self.spec.afresh:
            return None
        # Files that come back get their old clusters back, which shows nothing new.
        return self._stored(scope, Clustering, wanted | {"id": current.previous_id})

    def _options(self, clustering: Clustering) -> dict[str, Any]:
        """Inherit what the tenant chose for the set in force."""
        active, service = self.active, self.service
        chosen = spec_of(active) if active else ScheduleSetSpec(clustering_id=clustering.id)
        options = chosen.model_dump(include=_INHERITED)
        options["cell_size"] = service.cell_size
        if active and active.site != clustering.site:
            # Traces of files say nothing about bundles.
            options["profile_id"] = None
        options |= self.spec.schedule_options()
        options["allowed_origins"] = sorted({*options["allowed_origins"]})
        if clustering.site and service.request_bytes != _USUAL_REQUEST_BYTES:
            options["view_bytes"] = max(options["view_bytes"] or 0, service.request_bytes)
        return options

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
        # PostgreSQL cannot compare JSON, so lists are compared here.
        plain = {name: value for name, value in equal.items() if not isinstance(value, list)}
        query = scope.select(model).filter_by(**plain).where(model.id.not_in(others))
        found = scope.db.scalars(query.order_by(model.id)).all()
        return next((row for row in found if has(row, equal)), None)


def has(row: object, fields: dict[str, object]) -> bool:
    return all(getattr(row, name) == value for name, value in fields.items())
