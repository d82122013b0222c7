"""Immutable tables of up to millions of rows, stored as compressed pages.

A database row for each object would cost 100 times the space, and minutes to insert. A page is
found by its position, or by the first name on it.
"""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from sqlalchemy import func, select

from evenwire_clustering.core.names import canonical_name
from evenwire_control.core import chunks
from evenwire_control.core.chunks import Part, Piece
from evenwire_control.core.database import Database, Transaction
from evenwire_control.core.models import Chunk

Rows = list[list[Any]]

PAGE_ROWS = 4096


def paginate(
    rows: Iterable[Sequence[Any]], on_page: Callable[[int], None] = lambda rows_done: None
) -> list[Piece]:
    """Encode rows. Those that start with a name must be in order of canonical name."""
    remaining, pages = iter(rows), list[Piece]()
    while page := list(islice(remaining, PAGE_ROWS)):
        on_page(len(pages) * PAGE_ROWS)
        first = page[0][0]
        key = canonical_name(first).encode() if isinstance(first, str) else None
        pages.append(Piece(zlib.compress(json.dumps(page).encode(), 1), key))
    return pages


def read(db: Transaction, owner_id: str, part: Part, start: int, limit: int) -> Rows:
    first, skip = divmod(start, PAGE_ROWS)
    last = (start + limit - 1) // PAGE_ROWS
    rows = [row for page in range(first, last + 1) for row in _page(db, owner_id, part, page)]
    return rows[skip : skip + limit]


def find(db: Transaction, owner_id: str, part: Part, name: str) -> Rows:
    """Return the row that has this name, in any spelling, if there is one."""
    wanted = canonical_name(name)
    position = db.scalar(
        select(func.max(Chunk.position)).where(
            chunks.of(owner_id, part), Chunk.first_key <= wanted.encode()
        )
    )
    if position is None:
        return []
    return [row for row in _page(db, owner_id, part, position) if canonical_name(row[0]) == wanted]


def stream(database: Database, owner_id: str, part: Part) -> Iterator[Rows]:
    return map(_decode, chunks.stream(database, owner_id, part))


def _page(db: Transaction, owner_id: str, part: Part, position: int) -> Rows:
    data = chunks.read(db, owner_id, part, position)
    return [] if data is None else _decode(data)


def _decode(data: bytes) -> Rows:
    rows: Rows = json.loads(zlib.decompress(data))
    return rows
