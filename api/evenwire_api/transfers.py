"""Large bodies, in and out, a piece at a time."""

import csv
import hashlib
import io
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import IO, Any

from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from evenwire_api.call import Call
from evenwire_control import chunks
from evenwire_control.chunks import Part
from evenwire_control.errors import Code, ControlError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


class CsvResponse(StreamingResponse):
    media_type = "text/csv"


class BinaryResponse(StreamingResponse):
    media_type = "application/octet-stream"


@asynccontextmanager
async def spooled_body(call: Call) -> AsyncIterator[tuple[IO[bytes], int]]:
    """Yield the body as a file, and its size. So a slow sender holds no transaction open."""
    digest = hashlib.sha256()
    with tempfile.TemporaryFile() as spool:
        async for piece in call.request.stream():
            digest.update(piece)
            await run_in_threadpool(spool.write, piece)
        size = spool.tell()
        if size == 0:
            raise ControlError(Code.INVALID, "The body is empty. Send the file itself as the body.")
        spool.seek(0)
        call.body_digest = digest.digest()
        yield spool, size


def stored(call: Call, owner_id: str, part: Part, media_type: str | None = None) -> BinaryResponse:
    database = call.plane.database
    with database.read() as db:
        length = {"Content-Length": str(chunks.size(db, owner_id, part))}
    return BinaryResponse(
        chunks.stream(database, owner_id, part), headers=length, media_type=media_type
    )


def as_csv(header: Iterable[str], pages: Iterable[Iterable[Sequence[Any]]]) -> CsvResponse:
    return CsvResponse(_csv_pieces(header, pages))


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
