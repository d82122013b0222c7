"""Errors and pages: the shapes that every route shares."""

from typing import Annotated, Generic, TypeVar

from pydantic import Field

from evenwire_control.core.fields import Open

Item = TypeVar("Item")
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
