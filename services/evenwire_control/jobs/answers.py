"""What the API says about jobs."""

from datetime import datetime
from typing import Literal

from evenwire_control.core.answers import Owned
from evenwire_control.core.fields import Open

JobState = Literal["queued", "running", "waiting", "succeeded", "failed", "cancelled"]


class JobError(Open):
    code: str
    detail: str


class Job(Owned):
    kind: str
    state: JobState
    """`waiting` means that a host is crawling for the job."""
    progress: float
    """From 0 to 1, within `stage`."""
    stage: str
    resource_id: str
    """The ID of what the job makes, which exists once it has succeeded, or of what it checks."""
    resource_url: str
    error: JobError | None
    notes: list[str]
    """What a check that passed wants you to know."""
    attempts: int
    finished_at: datetime | None
