"""From an archive to stored files and their manifest."""

import hashlib
import tempfile
from collections.abc import Callable, Sequence
from typing import IO, NamedTuple

from evenwire_clustering.core.publishable import Selection
from evenwire_clustering.corpus.readers import unpacking
from evenwire_control.core.plane import ControlPlane
from evenwire_control.store import manifests, writing
from evenwire_control.store.listing import File
from evenwire_control.store.specs import BATCH_FILES, PACK_BYTES


class Unpacked(NamedTuple):
    manifest: str
    notes: list[str]


class _Batch:
    """Small files, gathered until they fill a pack."""

    def __init__(self, plane: ControlPlane, tenant_id: str) -> None:
        self._plane, self._tenant_id = plane, tenant_id
        self._files: dict[str, bytes] = {}
        self._size = 0

    def add(self, data: bytes) -> str:
        if self._size + len(data) > PACK_BYTES or len(self._files) == BATCH_FILES:
            self.flush()
        sha256 = hashlib.sha256(data).hexdigest()
        self._files[sha256] = data
        self._size += len(data)
        return sha256

    def flush(self) -> None:
        writing.put_batch(self._plane, self._tenant_id, self._files)
        self._files, self._size = {}, 0


def unpack(
    plane: ControlPlane,
    tenant_id: str,
    archive: IO[bytes],
    *,
    root: str | None = None,
    include: Sequence[str] = (),
    progress: Callable[[float], None] = lambda fraction: None,
) -> Unpacked:
    """Store what is fit to publish. An archive's headers are all checked before any file is."""
    selection, batch, files = Selection(include), _Batch(plane, tenant_id), list[File]()
    for paths, size, pieces in unpacking.unpack(archive, selection, root, progress):
        if size <= PACK_BYTES:
            sha256 = batch.add(b"".join(pieces))
        else:
            with tempfile.TemporaryFile() as spool:
                spool.writelines(pieces)
                sha256 = writing.put(plane, tenant_id, spool).sha256
        files += (File(path, sha256, size) for path in paths)
    batch.flush()
    return Unpacked(manifests.write(plane, tenant_id, files), selection.notes())
