"""What a service's publishes have learnt of its files, copied to a temporary file for one job."""

import os
import tempfile
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from typing import IO

from sqlalchemy import delete, insert, select

from evenwire_control.core.scope import Scope
from evenwire_control.jobs.attempt import Attempt
from evenwire_control.releases.models import FileFact
from evenwire_control.services.models import Service

_ROWS_AT_ONCE = 500
_BYTES_AT_ONCE = 1 << 22


class FactShelf:
    def __init__(self, attempt: Attempt, service_id: str, spool: IO[bytes]) -> None:
        self._attempt, self._service_id, self._spool = attempt, service_id, spool
        self._spans: dict[str, tuple[int, int]] = {}
        self._unsaved: dict[str, bytes] = {}
        self._unsaved_bytes = 0

    def __contains__(self, key: str, /) -> bool:
        return key in self._spans

    def get(self, key: str, /) -> bytes | None:
        span = self._spans.get(key)
        return span and os.pread(self._spool.fileno(), *span)

    def __setitem__(self, key: str, data: bytes, /) -> None:
        """Facts are saved as they come, so a job that loses its worker carries on from there."""
        self._put(key, data)
        self._unsaved[key] = data
        self._unsaved_bytes += len(data)
        if len(self._unsaved) >= _ROWS_AT_ONCE or self._unsaved_bytes >= _BYTES_AT_ONCE:
            self.save()

    def load(self, hashes: Container[str]) -> None:
        """Fetch the facts about some files, and delete those about any other."""
        own = select(FileFact.key, FileFact.data).filter_by(service_id=self._service_id)
        after = ""
        while True:
            with self._attempt.reading() as scope:
                page = own.where(FileFact.key > after).order_by(FileFact.key).limit(_ROWS_AT_ONCE)
                stale, last = [], after
                for last, data in scope.db.execute(page):
                    if last.partition(" ")[0] in hashes:
                        self._put(last, data)
                    else:
                        stale.append(last)
            if last == after:
                return
            after = last
            if stale:
                with self._attempt.writing() as scope:
                    self._delete(scope, stale)

    def save(self) -> None:
        if not self._unsaved:
            return
        rows = [
            {"service_id": self._service_id, "key": key, "data": data}
            for key, data in self._unsaved.items()
        ]
        with self._attempt.writing() as scope:
            # Facts that came after a service's deletion would never be removed.
            scope.get(Service, self._service_id, lock=True)
            self._delete(scope, [*self._unsaved])
            scope.db.execute(insert(FileFact), rows)
        self._unsaved, self._unsaved_bytes = {}, 0

    def _put(self, key: str, data: bytes) -> None:
        self._spans[key] = (len(data), self._spool.tell())
        self._spool.write(data)
        self._spool.flush()

    def _delete(self, scope: Scope, keys: Sequence[str]) -> None:
        own = delete(FileFact).filter_by(service_id=self._service_id)
        scope.db.execute(own.where(FileFact.key.in_(keys)))


@contextmanager
def opened(attempt: Attempt, service_id: str, hashes: Container[str]) -> Iterator[FactShelf]:
    with tempfile.TemporaryFile() as spool:
        shelf = FactShelf(attempt, service_id, spool)
        shelf.load(hashes)
        yield shelf
        shelf.save()
