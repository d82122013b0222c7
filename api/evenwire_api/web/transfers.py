"""Large bodies, in and out, a piece at a time."""

import csv
import hashlib
import io
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any, TypeVar

from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from evenwire_api.web.call import Call
from evenwire_control.content import content
from evenwire_control.core import chunks
from evenwire_control.core.chunks import Part
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.scope import Scope
from evenwire_control.jobs import models
from evenwire_control.jobs.answers import Job

Streamed = TypeVar("Streamed", bound=StreamingResponse)

_FILE = {"schema": {"type": "string", "format": "binary"}}
FILE_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": _FILE}}}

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


def stored(call: Call, owner_id: str, part: Part, response: type[Streamed]) -> Streamed:
    database = call.plane.database
    with database.read() as db:
        length = {"Content-Length": str(chunks.size(db, owner_id, part))}
    return response(chunks.stream(database, owner_id, part), headers=length)


def as_csv(header: Iterable[str], pages: Iterable[Iterable[Sequence[Any]]]) -> CsvResponse:
    return CsvResponse(_csv_pieces(header, pages))


def _check_room(call: Call) -> None:
    headers = call.request.headers
    if headers.get("content-type", "").startswith("multipart/"):
        raise ControlError(
            Code.INVALID, "Send the file itself as the body (curl --data-binary), not a form."
        )
    with call.reading() as scope:
        chunks.check_storage(scope, scope.tenant(), int(headers.get("content-length", 0)))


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
