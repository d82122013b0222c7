"""Uploads of one file, which resume.

Each piece becomes a pack as it arrives, so any API process can take the next. A process hashes what
it stores, and at the end reads back whatever it did not see.
"""

import hashlib
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

from evenwire_control.core import clock
from evenwire_control.core.errors import Code, ControlError, not_found
from evenwire_control.core.plane import ControlPlane
from evenwire_control.core.scope import Scope
from evenwire_control.store import accounts, frames, packs, pruning, reading
from evenwire_control.store.models import Blob

if TYPE_CHECKING:
    from hashlib import _Hash

_WRITES_AT_ONCE = 3
_SPARE_PARTS = 1000
_BYTES_PER_PART = 1 << 20
# A request must end before its client gives up, so a long check is spread over several.
_LONGEST_CHECK_S = 20
_MOST_REMEMBERED = 10_000


class _Hashes:
    """How far this process has hashed each upload. An upload's stored bytes never change."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._states: dict[str, tuple[int, _Hash]] = {}

    def get(self, upload_id: str) -> "tuple[int, _Hash]":
        return self._states.get(upload_id) or (0, hashlib.sha256())

    def extend(self, upload_id: str, position: int, data: bytes) -> None:
        hashed, state = self.get(upload_id)
        if hashed != position:
            return
        state = state.copy()
        state.update(data)
        with self._lock:
            if self.get(upload_id)[0] == position:
                self._states.pop(upload_id, None)
                self._states[upload_id] = (position + len(data), state)
            if len(self._states) > _MOST_REMEMBERED:
                del self._states[next(iter(self._states))]


_hashes = _Hashes()


def find(scope: Scope, sha256: str) -> Blob:
    blob = scope.db.get(Blob, (scope.tenant().id, sha256))
    if blob is None:
        raise not_found(Blob.noun, sha256)
    return blob


def receive(
    plane: ControlPlane,
    tenant_id: str,
    sha256: str,
    size: int,
    offset: int,
    pieces: Iterable[bytes],
) -> Blob:
    """Store a file's bytes from `offset`, in pieces that fit a pack, and say how far it has got."""
    blob = _begin(plane, tenant_id, sha256, size, offset)
    if blob.received < size:
        blob = _append_all(plane, blob, _new_bytes(blob, offset, pieces))
    if blob.received == size and not blob.complete:
        blob = _check(plane, blob)
    return blob


def _begin(plane: ControlPlane, tenant_id: str, sha256: str, size: int, offset: int) -> Blob:
    with plane.read(tenant_id) as scope:
        is_new = scope.db.get(Blob, (scope.tenant().id, sha256)) is None
    if is_new and offset == 0:
        pruning.make_room(plane, tenant_id, accounts.cost([size]))
    with plane.write(tenant_id) as scope:
        account = accounts.lock(scope, tenant_id)
        blob = scope.db.get(Blob, (tenant_id, sha256))
        if blob and blob.size != size:
            if blob.complete or offset:
                raise ControlError(
                    Code.INVALID, f"The file {sha256} has {blob.size:,} bytes, not {size:,}."
                )
            accounts.abandon(scope, account, [sha256])
            blob = None
        if blob is None:
            accounts.charge(scope, account, [size])
            blob = Blob(tenant_id=tenant_id, sha256=sha256, size=size, received=0, complete=False)
            blob.upload_id = clock.new_id("upload")
            scope.db.add(blob)
        blob.wanted_at = clock.now()
        if offset > blob.received:
            raise ControlError(
                Code.CONFLICT,
                f"Only {blob.received:,} bytes of {sha256} have arrived. Resume from there.",
            )
    return blob


def _new_bytes(blob: Blob, position: int, pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Leave out what is stored already, since a request that broke off is sent again whole."""
    for piece in pieces:
        known, position = max(0, blob.received - position), position + len(piece)
        if position > blob.size:
            raise ControlError(Code.INVALID, f"The body goes past the file's {blob.size:,} bytes.")
        if known < len(piece):
            yield piece[known:]


def _append_all(plane: ControlPlane, blob: Blob, pieces: Iterator[bytes]) -> Blob:
    """Write several pieces at once, and add them to the file in order."""
    position = blob.received
    writes: deque[tuple[int, bytes, Future[str]]] = deque()
    with ThreadPoolExecutor(_WRITES_AT_ONCE) as pool:
        for piece in pieces:
            writes.append((position, piece, pool.submit(packs.write, plane, blob.tenant_id, piece)))
            position += len(piece)
            while writes and (len(writes) == _WRITES_AT_ONCE or writes[0][2].done()):
                blob = _append(plane, blob, *writes.popleft())
        while writes:
            blob = _append(plane, blob, *writes.popleft())
    return blob


def _append(plane: ControlPlane, blob: Blob, position: int, data: bytes, pack: Future[str]) -> Blob:
    pack_id = pack.result()
    with plane.write(blob.tenant_id) as scope:
        current = _lock(scope, blob)
        if current.upload_id != blob.upload_id or current.received != position:
            # Another request is sending the same file, and got here first.
            packs.discard(scope, pack_id)
            return blob if current.upload_id != blob.upload_id else current
        if current.parts >= _SPARE_PARTS + position // _BYTES_PER_PART and (
            len(data) < min(_BYTES_PER_PART, current.size - position)
        ):
            raise ControlError(Code.INVALID, "The pieces are too small. Send 1 MiB or more.")
        packs.keep(scope, pack_id, upload_id=current.upload_id, position=position)
        current.received, current.parts = position + len(data), current.parts + 1
        current.wanted_at = clock.now()
    _hashes.extend(str(blob.upload_id), position, data)
    return current


def _check(plane: ControlPlane, blob: Blob) -> Blob:
    upload_id, deadline = str(blob.upload_id), time.monotonic() + _LONGEST_CHECK_S
    while (state := _hashes.get(upload_id))[0] < blob.size:
        if time.monotonic() > deadline:
            return blob
        data = reading.part_at(plane, blob.tenant_id, upload_id, state[0])
        _hashes.extend(upload_id, state[0], data)
    with plane.write(blob.tenant_id) as scope:
        current = _lock(scope, blob)
        if current.upload_id != upload_id:
            return current
        if state[1].hexdigest() == blob.sha256:
            current.complete = True
            return current
        accounts.abandon(scope, accounts.lock(scope, blob.tenant_id), [blob.sha256])
    raise frames.mismatch(blob.sha256)


def _lock(scope: Scope, blob: Blob) -> Blob:
    accounts.lock(scope, blob.tenant_id)
    current = scope.db.get(Blob, (blob.tenant_id, blob.sha256))
    if current is None:
        raise ControlError(
            Code.CONFLICT, f"The upload of {blob.sha256} has been pruned. Start it again."
        )
    return current
