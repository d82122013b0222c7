"""Large bodies, in and out, a piece at a time."""

import csv
import hashlib
import io
import tempfile
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from typing import IO, Any, TypeVar

from anyio import CapacityLimiter, fail_after, from_thread, to_thread
from anyio.lowlevel import RunVar
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from evenwire_api.web.call import Call
from evenwire_control.content import content
from evenwire_control.core import chunks
from evenwire_control.core.chunks import Part
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.plane import ControlPlane
from evenwire_control.core.scope import Scope
from evenwire_control.jobs import models
from evenwire_control.jobs.answers import Job
from evenwire_control.store import reading
from evenwire_control.store.specs import PACK_BYTES

Streamed = TypeVar("Streamed", bound=StreamingResponse)
Result = TypeVar("Result")
Pieces = Iterator[bytes]

_FILE = {"schema": {"type": "string", "format": "binary"}}
FILE_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": _FILE}}}

_LONGEST_SILENCE_S = 60
_UPLOADS_AT_ONCE = 32
_upload_threads: RunVar[CapacityLimiter] = RunVar("upload_threads")

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


class CsvResponse(StreamingResponse):
    media_type = "text/csv"


class BinaryResponse(StreamingResponse):
    media_type = "application/octet-stream"


class SvgResponse(StreamingResponse):
    media_type = "image/svg+xml"


class JsonResponse(StreamingResponse):
    media_type = "application/json"


async def submit_upload(call: Call, submit: Callable[[Scope], models.Job]) -> Job:
    """Submit a job with the request's body. It is spooled, so a slow sender holds no lock."""
    # A refusal that is certain comes before the upload, not after it.
    await run_in_threadpool(_check_room, call)
    digest = hashlib.sha256()
    with tempfile.TemporaryFile() as spool:
        async for piece in call.request.stream():
            digest.update(piece)
            await run_in_threadpool(_spool, spool, piece)
        size, call.body_digest = spool.tell(), digest.digest()
        if size == 0:
            raise ControlError(Code.INVALID, "The body is empty. Send the file itself as the body.")
        spool.seek(0)

        def act(scope: Scope) -> models.Job:
            return content.attach_upload(scope, submit(scope), spool, size)

        return await run_in_threadpool(lambda: call.change(Job, act))


async def receive(call: Call, take: Callable[[Pieces], Result]) -> Result:
    """Give `take` the request's body, in pieces that each fill a pack.

    It runs on a thread that is kept for uploads, so slow senders hold up no other request. If the
    sender leaves, `take` still gets all that arrived, and sees the body end there.
    """
    _refuse_form(call)
    if (threads := _upload_threads.get(None)) is None:
        _upload_threads.set(threads := CapacityLimiter(_UPLOADS_AT_ONCE))
    body = _Body(call.request.stream())
    pieces = iter(lambda: from_thread.run(body.next_piece), b"")
    try:
        return await to_thread.run_sync(take, pieces, limiter=threads)
    finally:
        if body.broke_off:
            raise body.broke_off


class _Body:
    def __init__(self, stream: AsyncIterator[bytes]) -> None:
        self._stream = stream
        self._surplus = b""
        self.broke_off: Exception | None = None

    async def next_piece(self) -> bytes:
        parts, size = [self._surplus], len(self._surplus)
        while size < PACK_BYTES and (part := await self._next_part()):
            parts.append(part)
            size += len(part)
        end = len(parts[-1]) - max(0, size - PACK_BYTES)
        parts[-1], self._surplus = parts[-1][:end], parts[-1][end:]
        return b"".join(parts)

    async def _next_part(self) -> bytes:
        try:
            with fail_after(_LONGEST_SILENCE_S):
                return await anext(self._stream, b"")
        except ClientDisconnect as error:
            self.broke_off = error
        except TimeoutError:
            detail = f"Nothing of the body came for {_LONGEST_SILENCE_S} s. Try again."
            self.broke_off = ControlError(Code.UNAVAILABLE, detail)
        return b""


def blob(plane: ControlPlane, tenant_id: str, sha256: str, start: int = 0) -> BinaryResponse:
    with plane.read() as scope:
        length = {"Content-Length": str(max(0, reading.size_of(scope, tenant_id, sha256) - start))}
    return BinaryResponse(reading.stream(plane, tenant_id, sha256, start), headers=length)


def blobs(plane: ControlPlane, tenant_id: str, hashes: Iterable[str]) -> BinaryResponse:
    return BinaryResponse(reading.framed(plane, tenant_id, hashes))


def stored(call: Call, owner_id: str, part: Part, response: type[Streamed]) -> Streamed:
    database = call.plane.database
    with database.read() as db:
        length = {"Content-Length": str(chunks.size(db, owner_id, part))}
    return response(chunks.stream(database, owner_id, part), headers=length)


def as_csv(header: Iterable[str], pages: Iterable[Iterable[Sequence[Any]]]) -> CsvResponse:
    return CsvResponse(_csv_pieces(header, pages))


def _refuse_form(call: Call) -> None:
    if call.request.headers.get("content-type", "").startswith("multipart/"):
        raise ControlError(
            Code.INVALID, "Send the file itself as the body (curl --data-binary), not a form."
        )


def _check_room(call: Call) -> None:
    _refuse_form(call)
    length = int(call.request.headers.get("content-length", 0))
    with call.reading() as scope:
        chunks.check_storage(scope, scope.tenant(), length)


def _spool(spool: IO[bytes], piece: bytes) -> None:
    try:
        spool.write(piece)
    except OSError as error:
        detail = f"The upload cannot be stored now: {error.strerror}. Try again later."
        raise ControlError(Code.UNAVAILABLE, detail) from error


def _csv_pieces(header: Iterable[str], pages: Iterable[Iterable[Sequence[Any]]]) -> Iterator[str]:
    yield _csv_text([[*header]])
    yield from map(_csv_text, pages)


def _csv_text(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _inert(cell: Any) -> Any:
    """Keep a spreadsheet from running text as a formula. Dropping one leading ' undoes it."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
