"""How a publish's choices differ from a deploy's: new content always gets a set of its own."""

from evenwire_control.content.content import as_columns
from evenwire_control.content.models import Clustering, ScheduleSet, Tuning
from evenwire_control.content.specs import ScheduleSetSpec
from evenwire_control.core.scope import Scope
from evenwire_control.deploys.choices import Choices, Stored, has
from evenwire_control.deploys.specs import DeployOptions, DeploySpec
from evenwire_control.placement import sites
from evenwire_control.releases.models import Release
from evenwire_control.releases.specs import ReleaseSpec

# Hosts build bundles ahead, so the wait has only to outlast a stall of a shared machine.
_FIRST_CELL_US = 100_000
_CONCURRENCY = 64


class ReleaseChoices(Choices):
    publishes = True

    def __init__(self, scope: Scope, asked: ReleaseSpec, manifest: str, corpus_id: str) -> None:
        aim = {"rollback": True} if asked.release_id else {"corpus_id": corpus_id}
        shared = asked.model_dump(include={*DeployOptions.model_fields})
        super().__init__(scope, DeploySpec.model_validate(shared | aim))
        self._asked, self._manifest = asked, manifest
        self.live = sites.release_of(scope, self.service)

    def schedule_set(self, scope: Scope, clustering: Clustering) -> ScheduleSet | ScheduleSetSpec:
        if self.spec.rollback:
            return self._previous_set(scope)
        wanted = self._options(clustering) | {"clustering_id": clustering.id, "profile_id": None}
        if self.live is None:
            wanted |= {"first_cell_us": self.spec.first_cell_us or _FIRST_CELL_US}
            wanted |= {"concurrency": self.spec.concurrency}
        wanted["concurrency"] = wanted["concurrency"] or _CONCURRENCY
        same_files = self.live is not None and self.live.manifest == self._manifest
        if self.active and same_files and has(self.active, as_columns(wanted)):
            return self.active
        return ScheduleSetSpec.model_validate(wanted)

    def tuning(self, site: str | None) -> Tuning | None:
        return None

    def _previous_set(self, scope: Scope) -> ScheduleSet:
        assert self._asked.release_id
        return scope.get(ScheduleSet, scope.get(Release, self._asked.release_id).schedule_set_id)

    def _stored(self, scope: Scope, model: type[Stored], equal: dict[str, object]) -> Stored | None:
        """Nothing but what is in force is reused, because the rest may be pruned at any moment."""
        return None
