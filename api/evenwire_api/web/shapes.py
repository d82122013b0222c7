"""Errors and pages: the shapes that every route shares."""

from typing import Annotated, Generic, TypeVar

from fastapi import Query
from pydantic import Field

from evenwire_control.core.fields import SOURCELESS, Hour, Open

Item = TypeVar("Item")
Wait = Annotated[float, Query(ge=0, le=60, description="Hold the answer for up to these seconds.")]
Start = Annotated[Hour | None, Query(description="The first hour.")]
End = Annotated[Hour | None, Query(description="The first hour that is left out.")]


class Problem(Open):
    """An error, as RFC 9457 describes."""

    type: str
    title: str
    status: int
    detail: str
    code: str
    """Stable: match on this, not on the text."""


class Page(Open, Generic[Item]):
    model_config = SOURCELESS

    items: list[Item]
    next_cursor: str | None = Field(
        description="Pass this as `cursor` for the next page. Null on the last."
    )
