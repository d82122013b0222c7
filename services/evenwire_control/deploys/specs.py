"""What callers can ask about deploys."""

from typing import Any, Self

from pydantic import model_validator

from evenwire_control.content.specs import (
    AllowedOrigins,
    Budget,
    Concurrency,
    FirstCell,
    FormBytes,
    MinSize,
    Objective,
    ViewBytes,
)
from evenwire_control.core.fields import Count, Id, Strict


class CheckSpec(Strict):
    service_id: Id
    """The service that is to get the set."""


class RollbackSpec(Strict):
    version: Count | None = None
    """Refuse if the service has changed since this version."""


class DeployOptions(Strict):
    """What a deploy and a publish have in common."""

    service_id: Id
    min_size: MinSize | None = None
    """The fewest objects in a cluster. By default as before, or 8."""
    objective: Objective | None = None
    """What to minimise. By default as before, or `bytes` for pages and otherwise `relative`."""
    afresh: bool = False
    """Keep none of the service's clusters. An observer can then intersect the old and the new."""
    allowed_origins: AllowedOrigins | None = None
    """Other sites that pages may load from, outside the tunnel. By default as before, or none."""
    view_bytes: ViewBytes | None = None
    """With a site, the room in a request that has no body. By default as before."""
    form_bytes: FormBytes | None = None
    """With a site, the least room in a request that has a body. By default as before."""
    first_cell_us: FirstCell | None = None
    """The least time from a request to its first cell. By default as before, or 100,000 for a
    published site and 150,000 for another."""
    concurrency: Concurrency | None = None
    """How many exchanges to admit at once, or 0 to have that measured. By default as before."""
    max_overhead: Budget | None = None
    """Fail as `over_budget` if the mean overhead would be higher."""
    dry_run: bool = False
    """Work everything out, and leave the service as it is."""
    version: Count | None = None
    """Refuse if the service has changed since this version."""

    def schedule_options(self) -> dict[str, Any]:
        """Return those that are given of the options that a schedule set has too."""
        names = {"allowed_origins", "view_bytes", "form_bytes", "first_cell_us", "concurrency"}
        return self.model_dump(include=names, exclude_none=True)


class DeploySpec(DeployOptions):
    corpus_id: Id | None = None
    """The new content. Its objects keep the service's clusters where they can."""
    clustering_id: Id | None = None
    """In place of a corpus: roll out exactly these clusters."""
    retime: bool = False
    """Time the guest even if nothing else would change."""
    finish: bool = False
    """The content is live, so fit only its sizes. With no corpus, finish the last deploy."""
    rollback: bool = False
    """Put the previous schedule set back."""
    force: bool = False
    """Skip the check against the live site."""
    keep_clustering: bool = False
    """Keep a dry run's clustering, to look at it and then to roll it out."""

    @model_validator(mode="after")
    def _one_aim(self) -> Self:
        content = self.corpus_id or self.clustering_id
        goal = self.min_size or self.objective
        change = self.finish or self.afresh or self.retime or self.schedule_options()
        if self.rollback and (content or goal or change or self.max_overhead is not None):
            raise ValueError("rollback takes no content and no options for it")
        if not (content or change or self.rollback):
            raise ValueError("give corpus_id, clustering_id, finish, rollback or another change")
        if self.clustering_id and (self.corpus_id or goal or self.afresh):
            raise ValueError("clustering_id excludes corpus_id, min_size, objective and afresh")
        if self.keep_clustering and not self.dry_run:
            raise ValueError("keep_clustering needs dry_run")
        return self
