"""What a host may fetch: the releases of the services that it runs, and only their files."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import lru_cache

from sqlalchemy import select

from evenwire_control.core.errors import not_found
from evenwire_control.core.plane import ControlPlane
from evenwire_control.fleet import generations
from evenwire_control.placement.models import Replica
from evenwire_control.releases.models import Release
from evenwire_control.store import manifests

_HASH_BYTES = 32
_MANIFESTS_KEPT = 8


def release_for(
    plane: ControlPlane, host_id: str, release_id: str, hashes: Iterable[str] = ()
) -> Release:
    """Return a release, if the host may have it and it has a file with each of the hashes."""
    runs = select(Replica.service_id).where(generations.told_to(host_id))
    with plane.read() as scope:
        query = scope.select(Release, id=release_id).where(Release.service_id.in_(runs))
        release = scope.db.scalar(query)
    if release is None:
        raise not_found(Release.noun, release_id)
    for sha256 in hashes:
        if not _holds(_hashes(plane, release.tenant_id, release.manifest), bytes.fromhex(sha256)):
            raise not_found("file of the release with the hash", sha256)
    return release


@lru_cache(_MANIFESTS_KEPT)
def _hashes(plane: ControlPlane, tenant_id: str, manifest: str) -> bytes:
    """Sort and join a manifest's hashes, so that a host's many batches read it only once."""
    files = manifests.read(plane, tenant_id, manifest)
    return b"".join(sorted(bytes.fromhex(file.sha256) for file in files))


def _holds(joined: bytes, wanted: bytes) -> bool:
    starts = range(0, len(joined), _HASH_BYTES)
    at = bisect_left(starts, wanted, key=lambda start: joined[start : start + _HASH_BYTES])
    return joined.startswith(wanted, at * _HASH_BYTES)
