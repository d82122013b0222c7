"""One attempt at a job: what its body reads, how it reports, and what it hands back."""

import io
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING

from pydantic import BaseModel

from evenwire_clustering.core.progress import Progress
from evenwire_control.core import chunks
from evenwire_control.core.chunks import Part, Piece
from evenwire_control.core.models import Owned
from evenwire_control.core.plane import ControlPlane
from evenwire_control.core.scope import Found, Scope
from evenwire_control.fleet.protocol import CrawlOrder
from evenwire_control.jobs import jobs
from evenwire_control.jobs.models import Job

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class Abandoned(Exception):
    """The job was cancelled or given to another worker, or this worker is stopping."""


@dataclass(frozen=True)
class Product:
    """A resource and its large parts, which are stored together with the job's success."""

    resource: Owned
    parts: Mapping[Part, Sequence[Piece]] = field(default_factory=dict)
    companion: "Product | None" = None
    """A second resource, which has its ID already."""
    effect: Callable[[Scope], None] | None = None
    """A change that commits with the resource. If it raises, the job fails and stores neither."""

    def store(self, scope: Scope, tenant_id: str) -> None:
        self.resource.tenant_id = tenant_id
        scope.add(self.resource)
        for part, pieces in self.parts.items():
            chunks.write(scope.db, tenant_id, self.resource.id, part, pieces)
        if self.companion:
            self.companion.store(scope, tenant_id)
        if self.effect:
            self.effect(scope)


@dataclass(frozen=True)
class Passed:
    """The success of a job that makes nothing."""

    notes: list[str]
    effect: Callable[[Scope], None] | None = None
    """A change that commits with the success."""


@dataclass(frozen=True)
class Round:
    """One of a series of crawls, and what the job must remember when it has been made."""

    order: CrawlOrder
    memo: BaseModel


class Attempt:
    def __init__(self, plane: ControlPlane, job: Job) -> None:
        self.plane = plane
        self.job = job
        self.abandoned = threading.Event()
        self.standing = ("", 0.0)
        """The stage, and the fraction of it that is done."""

    def stage(self, name: str) -> Progress:
        """Begin a stage. Reporting progress is also where an abandoned attempt stops."""

        def report(fraction: float) -> None:
            if self.abandoned.is_set():
                raise Abandoned
            self.standing = (name, float(fraction))

        report(0.0)
        return report

    def reading(self) -> AbstractContextManager[Scope]:
        return self.plane.read(self.job.tenant_id)

    @contextmanager
    def writing(self) -> Iterator[Scope]:
        """Open a transaction, unless the job has been cancelled or given to another worker."""
        with self.plane.write(self.job.tenant_id) as scope:
            if jobs.hold(scope, self.job.id, self.job.attempts) is None:
                raise Abandoned
            yield scope

    def get(self, model: type[Found], identifier: str) -> Found:
        with self.reading() as scope:
            return scope.get(model, identifier)

    def load(self, owner: Owned, part: Part = Part.BODY) -> bytes:
        return chunks.read_all(self.plane.database, owner.id, part)

    def size(self, owner: Owned, part: Part) -> int:
        with self.plane.database.read() as db:
            return chunks.size(db, owner.id, part)

    @contextmanager
    def spooled_upload(self) -> Iterator[IO[bytes]]:
        """Yield the job's upload as a file on disk, since a zip can only be read by seeking."""
        with tempfile.TemporaryFile() as spool:
            spool.writelines(chunks.stream(self.plane.database, self.job.id, Part.UPLOAD))
            spool.seek(0)
            yield spool

    @contextmanager
    def streamed_upload(self, stage: str) -> Iterator[IO[bytes]]:
        """Yield the upload for a reader that reports no progress, and report its reads instead."""
        with self.spooled_upload() as spool:
            yield io.BufferedReader(_Reporting(spool, self.stage(stage)))


class _Reporting(io.FileIO):
    def __init__(self, file: IO[bytes], report: Progress) -> None:
        super().__init__(file.fileno(), closefd=False)
        self._report, self._size = report, os.fstat(file.fileno()).st_size

    def readinto(self, buffer: "WriteableBuffer", /) -> int | None:
        self._report(self.tell() / self._size)
        return super().readinto(buffer)
