"""Errors, pages and jobs: the shapes that every resource shares."""

from datetime import datetime
from typing import Annotated, Generic, Literal, TypeVar

from pydantic import Field

from evenwire_control.fields import Open

Item = TypeVar("Item")
JobState = Literal["queued", "running", "waiting", "succeeded", "failed", "cancelled"]
Wait = Annotated[float, Field(ge=0, le=60)]


class Problem(Open):
    """An error, as RFC 9457 describes."""

    type: str
    title: str
    status: int
    detail: str
    code: str
    """Stable: match on this, not on the text."""


class Page(Open, Generic[Item]):
    items: list[Item]
    next_cursor: str | None
    """Pass this as `cursor` for the next page. Null on the last."""


class Resource(Open):
    id: str
    created_at: datetime


class Owned(Resource):
    tenant_id: str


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
