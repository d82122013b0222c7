"""How a host agent fetches a release; see docs/reference/host-protocol.md."""

from typing import Annotated

from fastapi import APIRouter, Query

from evenwire_api.web import transfers
from evenwire_api.web.call import HostCall
from evenwire_api.web.transfers import BinaryResponse
from evenwire_control.core.fields import Checksum, Count, Id
from evenwire_control.fleet.protocol import BlobRequest
from evenwire_control.releases import fetching

router = APIRouter(prefix="/agent/releases", tags=["host agent"])

Start = Annotated[Count, Query(description="How many of its bytes the agent has already.")]


@router.get("/{release_id}/manifest", response_class=BinaryResponse)
def fetch_manifest(call: HostCall, release_id: Id) -> BinaryResponse:
    release = fetching.release_for(call.plane, call.host_id, release_id)
    return transfers.blob(call.plane, release.tenant_id, release.manifest)


@router.post("/{release_id}/blobs", response_class=BinaryResponse)
def fetch_blobs(call: HostCall, release_id: Id, wanted: BlobRequest) -> BinaryResponse:
    """Send each file as a line of its hash and its size, and then its bytes, in any order."""
    release = fetching.release_for(call.plane, call.host_id, release_id, wanted.sha256)
    return transfers.blobs(call.plane, release.tenant_id, wanted.sha256)


@router.get("/{release_id}/blobs/{sha256}", response_class=BinaryResponse)
def fetch_blob(
    call: HostCall, release_id: Id, sha256: Checksum, start: Start = 0
) -> BinaryResponse:
    release = fetching.release_for(call.plane, call.host_id, release_id, [sha256])
    return transfers.blob(call.plane, release.tenant_id, sha256, start)
