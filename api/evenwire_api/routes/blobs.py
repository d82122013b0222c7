"""Uploaded files, which releases and images name by their hashes."""

from typing import Annotated

from fastapi import APIRouter, Query

from evenwire_api.web import transfers
from evenwire_api.web.call import Call, DeployCall, UploadCall
from evenwire_api.web.transfers import FILE_BODY
from evenwire_control.core import clock
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.fields import Checksum
from evenwire_control.store import accounts, frames, pruning, uploads, writing
from evenwire_control.store.answers import Blob, BlobBatch, MissingBlobs, Storage
from evenwire_control.store.specs import BlobPart, BlobQuery

router = APIRouter(tags=["blobs"])


@router.post("/blobs/missing")
def find_missing_blobs(call: DeployCall, query: BlobQuery) -> MissingBlobs:
    """Say which files you must still upload. Those that you have are kept for another day."""
    return MissingBlobs(missing=writing.missing(call.plane, _tenant_id(call), query.sha256))


@router.post("/blobs", openapi_extra=FILE_BODY)
async def create_blobs(call: UploadCall) -> BlobBatch:
    """Upload small files: for each, a line with its SHA-256 and its size, and then its bytes."""

    def store(pieces: transfers.Pieces) -> BlobBatch:
        tenant_id = _tenant_id(call)
        files = frames.parse(b"".join(pieces))
        writing.put_batch(call.plane, tenant_id, files)
        return BlobBatch(files=len(files))

    return await transfers.receive(call, store)


@router.put("/blobs/{sha256}", openapi_extra=FILE_BODY)
async def put_blob(call: UploadCall, sha256: Checksum, part: Annotated[BlobPart, Query()]) -> Blob:
    """Upload a file, or the next part of one. Go on from `received` until it is `complete`."""

    def store(pieces: transfers.Pieces) -> Blob:
        tenant_id, size = _tenant_id(call), _size(call, part)
        blob = uploads.receive(call.plane, tenant_id, sha256, size, part.offset, pieces)
        return Blob.model_validate(blob)

    return await transfers.receive(call, store)


@router.get("/blobs/{sha256}")
def get_blob(call: DeployCall, sha256: Checksum) -> Blob:
    return call.read(Blob, uploads.find, sha256)


@router.get("/storage")
def get_storage(call: DeployCall) -> Storage:
    """How much of the quota `storage_mb` is used."""
    return call.read(Storage, accounts.summary)


@router.post("/storage/prune")
def prune_storage(call: DeployCall) -> Storage:
    """Drop every uploaded file that no release, image or job uses, however new it is."""
    pruning.purge(call.plane, _tenant_id(call), clock.now())
    return call.change(Storage, accounts.summary)


def _tenant_id(call: Call) -> str:
    with call.reading() as scope:
        return scope.tenant().id


def _size(call: Call, part: BlobPart) -> int:
    if part.size is not None:
        return part.size
    if length := call.request.headers.get("content-length"):
        return part.offset + int(length)
    raise ControlError(Code.INVALID, "Give the file's size, as `size` or as a Content-Length.")
