"""What callers can ask about releases."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from evenwire_control.core.fields import Checksum, Id, Label
from evenwire_control.deploys.specs import DeployOptions
from evenwire_control.services.specs import MOST_INSTANCES

_ABOUT_CONTENT = {"manifest", "archive", "corpus_id", "min_size", "objective", "afresh"}


class ReleaseSpec(DeployOptions):
    manifest: Checksum | None = None
    """The SHA-256 of an uploaded manifest of the files. With no content, the live files stay."""
    archive: Checksum | None = None
    """In place of a manifest: the SHA-256 of an uploaded zip or tar of the files."""
    root: Label | None = None
    """The served folder, if the archive holds more than that."""
    include: list[Label] = Field(default=[], max_length=100)
    """Patterns for files of the archive to serve although they are hidden, or look private."""
    manifests: bool = True
    """Read DASH and HLS manifests, to find the titles."""
    require_browser: bool = True
    """Fail as `no_browser` if pages run scripts and the server cannot confine a browser. Without
    this, such a site is published, and readers are refused what its scripts load."""
    corpus_id: Id | None = None
    """A scan of the manifest's files, made elsewhere. The server then reads none of them."""
    release_id: Id | None = None
    """In place of content: put this earlier release back, with its schedules."""
    rollback: bool = False
    """In place of content: put the previous release back."""
    instances: Annotated[int, Field(ge=1, le=MOST_INSTANCES)] | None = None
    """How many instances serve it, each on a host of its own. By default as the service says."""

    @model_validator(mode="after")
    def _one_aim(self) -> Self:
        if sum(map(bool, (self.manifest, self.archive, self.release_id, self.rollback))) > 1:
            raise ValueError("give only one of manifest, archive, release_id and rollback")
        change = any(self.model_dump(include=_ABOUT_CONTENT).values()) or self.schedule_options()
        if (self.release_id or self.rollback) and (change or self.max_overhead is not None):
            raise ValueError("an earlier release comes back as it was, so give no options for it")
        if (self.root is not None or self.include) and not self.archive:
            raise ValueError("root and include need archive")
        if self.corpus_id and not self.manifest:
            raise ValueError("corpus_id needs manifest")
        return self
