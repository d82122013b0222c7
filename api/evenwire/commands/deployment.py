"""The steps of a deploy. Each reuses what an earlier run made, so a rerun changes nothing."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, cast

from evenwire import display
from evenwire.client.base import Model
from evenwire.client.models import Clustering, Corpus, Job, ScheduleSet, Service
from evenwire.commands.checking import check
from evenwire.commands.listing import Listing
from evenwire.commands.session import Session
from evenwire.errors import EvenwireError, MismatchError, OverBudgetError
from evenwire.fields import CreateClustering, CreateScheduleSet
from evenwire.terminal import percent

_FIRST_MIN_SIZE = 8

Objective = Literal["relative", "bytes"]
Made = TypeVar("Made", bound=Corpus | Clustering | ScheduleSet)


@dataclass(frozen=True)
class Wishes:
    min_size: int | None = None
    objective: Objective | None = None
    max_overhead: float | None = None
    finish: bool = False


class Outcome(Model):
    service_id: str
    changed: bool
    dry_run: bool
    clustering_id: str | None
    schedule_set_id: str | None
    """Both IDs are None after a dry run that would change the service."""
    fits_old_sizes: bool
    objects: int
    clusters: int
    min_size: int
    moved: int | None
    exposed: int | None
    smallest_intersection: int | None
    mean_overhead: float
    predicted_wire_overhead: float
    notes: list[str]
    """What the check before the rollout found."""
    rollout: str | None


class Deployment:
    def __init__(
        self, session: Session, service: Service, dry_run: bool, force: bool = False
    ) -> None:
        self._session = session
        self._client = client = session.client
        self._service = service
        self._dry_run = dry_run
        self._force = force
        self._undo = ExitStack()
        set_id = service.schedule_set_id
        self._active = client.schedule_sets.get(set_id) if set_id else None
        self._current = client.clusterings.get(self._active.clustering_id) if self._active else None

    def deploy(self, listing: Listing | None, wishes: Wishes) -> Outcome:
        """Roll out schedules for the content in `listing`, or for the content last deployed."""
        if self._service.mode != "exchange":
            raise EvenwireError(f"{self._service.name} is in constant mode: it has no schedules.")
        try:
            clustering = self._cluster(self._corpus_id(listing), wishes)
            _check_budget(clustering, wishes.max_overhead)
            schedule_set = self._schedule(clustering, wishes.finish)
            notes = self._check(schedule_set)
        except (OverBudgetError, MismatchError):
            self._undo.close()
            raise
        finally:
            if self._dry_run:
                self._undo.close()
        return self._activate(schedule_set, clustering, notes)

    def roll_back(self) -> Outcome:
        if self._service.previous_schedule_set_id is None:
            raise EvenwireError(f"{self._service.name} has no previous schedule set.")
        previous = self._client.schedule_sets.get(self._service.previous_schedule_set_id)
        clustering = self._client.clusterings.get(previous.clustering_id)
        return self._activate(previous, clustering, self._check(previous))

    def _corpus_id(self, listing: Listing | None) -> str:
        if listing is None:
            if self._current is None:
                raise EvenwireError(f"{self._service.name} has no deploy to finish. Name a folder.")
            return self._current.corpus_id
        if self._current and self._current.corpus_digest == listing.digest:
            return self._current.corpus_id
        stored: Corpus = self._reuse_or_make(
            self._client.corpora,
            self._client.corpora.list(digest=listing.digest),
            {},
            lambda: listing.upload(self._client, self._service.name),
        )
        return stored.id

    def _cluster(self, corpus_id: str, wishes: Wishes) -> Clustering:
        api, current, fields = self._client.clusterings, self._current, self._goal(wishes)
        stored = [each for each in api.list(corpus_id=corpus_id) if _has(each, fields)]
        if current and _has(current, fields):
            # Content that comes back gets its old clusters back, which shows nothing new.
            for each in stored:
                if each.id in (current.id, current.previous_id):
                    return each
            fields["previous_id"] = current.id
        wanted = {"previous_id": fields.get("previous_id")}
        return self._reuse_or_make(api, stored, wanted, lambda: api.create(corpus_id, **fields))

    def _goal(self, wishes: Wishes) -> CreateClustering:
        min_size, objective = _FIRST_MIN_SIZE, "relative"
        if self._current:
            min_size, objective = self._current.min_size, self._current.objective
        return CreateClustering(
            min_size=wishes.min_size or min_size,
            objective=wishes.objective or cast(Objective, objective),
        )

    def _schedule(self, clustering: Clustering, finish: bool) -> ScheduleSet:
        fields, active = self._inherited_fields(), self._active
        wanted: dict[str, object] = {"clustering_id": clustering.id, "profile_id": None, **fields}
        if active and not finish and _has(active, wanted):
            return active
        if active and not finish and self._other_content_may_be_live(clustering):
            fields["also_fits_schedule_set_id"] = wanted["also_fits_schedule_set_id"] = active.id
        else:
            wanted["also_fits_clustering_id"] = None
        api = self._client.schedule_sets
        return self._reuse_or_make(
            api,
            (*filter(None, [active]), *api.list(clustering_id=clustering.id)),
            wanted,
            lambda: api.create(clustering.id, **fields),
        )

    def _inherited_fields(self) -> CreateScheduleSet:
        fields = CreateScheduleSet(cell_size=self._service.cell_size)
        if active := self._active:
            fields["first_cell_us"] = active.first_cell_us
            fields["default_bytes"] = active.default_bytes
            fields["header_bytes"] = active.header_bytes
            fields["growth"] = active.growth
            fields["guest_rate"] = active.guest_rate
            if active.profile_id:
                fields["profile_id"] = active.profile_id
        return fields

    def _other_content_may_be_live(self, clustering: Clustering) -> bool:
        if self._active is None or self._current is None:
            return False
        unfinished = self._active.also_fits_clustering_id is not None
        return unfinished or clustering.corpus_digest != self._current.corpus_digest

    def _check(self, schedule_set: ScheduleSet) -> list[str]:
        if self._force or schedule_set.id == self._service.schedule_set_id:
            return []
        return check(self._session, schedule_set.id, self._service.id)

    def _reuse_or_make(
        self,
        collection: Any,
        candidates: Iterable[Made],
        fields: Mapping[str, object],
        start: Callable[[], Job],
    ) -> Made:
        if found := next((each for each in candidates if _has(each, fields)), None):
            return found
        job = start()
        made: Made = collection.get(self._session.finish(job, f"Making the {job.kind}").resource_id)
        self._undo.callback(collection.delete, made.id)
        display.step(f"Made {made.id}")
        return made

    def _activate(
        self, schedule_set: ScheduleSet, clustering: Clustering, notes: list[str]
    ) -> Outcome:
        service, rollout = self._service, None
        changed = schedule_set.id != service.schedule_set_id
        if changed and not self._dry_run:
            # The version makes the later of two deploys that ran side by side fail, and not win.
            update = self._client.services.update
            update(service.id, version=service.version, schedule_set_id=schedule_set.id)
        if self._session.wait and not self._dry_run:
            rollout = self._session.roll_out(service.id).state
        return Outcome(
            service_id=service.id,
            changed=changed,
            dry_run=self._dry_run,
            clustering_id=None if changed and self._dry_run else clustering.id,
            schedule_set_id=None if changed and self._dry_run else schedule_set.id,
            fits_old_sizes=schedule_set.also_fits_clustering_id is not None,
            objects=clustering.objects,
            clusters=clustering.clusters,
            min_size=clustering.min_size,
            moved=clustering.moved,
            exposed=clustering.exposed,
            smallest_intersection=clustering.smallest_intersection,
            mean_overhead=clustering.mean_overhead,
            predicted_wire_overhead=schedule_set.predicted_wire_overhead,
            notes=notes,
            rollout=rollout,
        )


def _has(resource: Model, fields: Mapping[str, object]) -> bool:
    return all(getattr(resource, name) == value for name, value in fields.items())


def _check_budget(clustering: Clustering, limit: float | None) -> None:
    if limit is not None and clustering.mean_overhead > limit:
        raise OverBudgetError(
            f"The mean overhead would be {percent(clustering.mean_overhead)}, over the limit of "
            f"{percent(limit)}. Nothing has changed. Lower --min-size, or raise --max-overhead."
        )
