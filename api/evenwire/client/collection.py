"""What most resources have in common."""

import math
import time
from collections.abc import Iterator
from typing import ClassVar, Generic

from evenwire.client.transport import M, Transport, path_of
from evenwire.errors import ApiError, WaitTimeoutError


class Routes:
    def __init__(self, transport: Transport) -> None:
        self._api = transport


class Readable(Routes, Generic[M]):
    """Resources of one kind, under one path."""

    _path: ClassVar[str]
    _model: type[M]

    def get(self, resource_id: str) -> M:
        return self._api.get(self._model, self._at(resource_id))

    def _list(self, **filters: object) -> Iterator[M]:
        return self._api.pages(self._model, self._path, **filters)

    def _at(self, *parts: str) -> str:
        return path_of(self._path, *parts)


class Collection(Readable[M]):
    def delete(self, resource_id: str) -> None:
        self._api.delete(self._at(resource_id))


class Named(Collection[M]):
    """Resources whose names are unique."""

    def find(self, name_or_id: str) -> M:
        """The one with this name, or else with this ID."""
        named = (each for each in self._named(name_or_id) if vars(each)["name"] == name_or_id)
        try:
            return next(named, None) or self.get(name_or_id)
        except ApiError as error:
            if error.status not in (404, 422):
                raise
            detail = f"None of the {self._path} has the name or ID {name_or_id!r}."
            raise ApiError(404, "not_found", detail) from error

    def _named(self, name: str) -> Iterator[M]:
        return self._list(name=name)


class Deadline:
    def __init__(self, timeout: float | None, what: str) -> None:
        self._at = math.inf if timeout is None else time.monotonic() + timeout
        self._what = what

    def poll_seconds(self, longest: int) -> int:
        """How long the server may hold the next poll."""
        return math.ceil(max(0.0, min(longest, self._at - time.monotonic())))

    def check(self, state: str) -> None:
        if time.monotonic() >= self._at:
            raise WaitTimeoutError(f"Stopped waiting for {self._what}, which is still {state}.")
