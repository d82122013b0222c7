"""Stored manifests. Each is a file like any other, so its hash names a whole site."""

import tempfile
from collections.abc import Iterable, Iterator

from evenwire_clustering.errors import quoted
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.plane import ControlPlane
from evenwire_control.store import listing, reading, writing
from evenwire_control.store.listing import File

__all__ = ["File", "check", "read", "write"]


def read(plane: ControlPlane, tenant_id: str, sha256: str) -> Iterator[File]:
    with reading.open_blob(plane, tenant_id, sha256) as manifest:
        yield from listing.parse(manifest)


def write(plane: ControlPlane, tenant_id: str, files: Iterable[File]) -> str:
    with tempfile.TemporaryFile() as manifest:
        manifest.writelines(listing.dump(files))
        return writing.put(plane, tenant_id, manifest).sha256


def check(plane: ControlPlane, tenant_id: str, sha256: str) -> list[File]:
    """Return the files, if all are stored. That stays true only if the manifest is held first."""
    files = list(read(plane, tenant_id, sha256))
    with plane.read() as scope:
        stored = reading.places(scope, tenant_id, {file.sha256 for file in files})
        sizes = {place.sha256: place.size for place in stored}
    if absent := [file for file in files if file.sha256 not in sizes]:
        raise ControlError(
            Code.CONTENT_MISSING,
            f"{len(absent):,} of the manifest's files are not uploaded, such as "
            f"{quoted(absent[0].path)}. Upload what is missing, and try again.",
        )
    for file in files:
        if file.size != sizes[file.sha256]:
            raise ControlError(
                Code.INVALID,
                f"The manifest gives {quoted(file.path)} {file.size:,} bytes, but the file with "
                f"that hash has {sizes[file.sha256]:,}.",
            )
    return files
