"""What callers can ask about deploys."""

from typing import Self

from pydantic import model_validator

from evenwire_control.content.specs import Budget, MinSize, Objective
from evenwire_control.core.fields import Count, Id, Strict


class CheckSpec(Strict):
    service_id: Id
    """The service that is to get the set."""


class RollbackSpec(Strict):
    version: Count | None = None
    """Refuse if the service has changed since this version."""


class DeploySpec(Strict):
    service_id: Id
    corpus_id: Id | None = None
    """The new content. Its objects keep the service's clusters where they can."""
    clustering_id: Id | None = None
    """In place of a corpus: roll out exactly these clusters."""
    min_size: MinSize | None = None
    """The fewest objects in a cluster. By default as before, or 8."""
    objective: Objective | None = None
    """What to minimise. By default as before, or `relative`."""
    max_overhead: Budget | None = None
    """Fail as `over_budget` if the mean overhead would be higher."""
    finish: bool = False
    """The content is published, so fit only its sizes. With no corpus, finish the last deploy."""
    rollback: bool = False
    """Put the previous schedule set back."""
    force: bool = False
    """Skip the check against the live site."""
    dry_run: bool = False
    """Work everything out, and leave the service as it is."""
    keep_clustering: bool = False
    """Keep a dry run's clustering, to look at it and then to roll it out."""
    version: Count | None = None
    """Refuse if the service has changed since this version."""

    @model_validator(mode="after")
    def _one_aim(self) -> Self:
        content = self.corpus_id or self.clustering_id
        goal = self.min_size or self.objective
        if self.rollback and (content or goal or self.finish or self.max_overhead is not None):
            raise ValueError("rollback takes no content and no options for it")
        if not (content or self.finish or self.rollback):
            raise ValueError("give corpus_id, clustering_id, finish or rollback")
        if self.clustering_id and (self.corpus_id or goal):
            raise ValueError("clustering_id excludes corpus_id, min_size and objective")
        if self.keep_clustering and not self.dry_run:
            raise ValueError("keep_clustering needs dry_run")
        return self
