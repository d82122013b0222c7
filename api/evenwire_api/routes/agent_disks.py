"""What a host agent calls for tenants' images and moving disks; see docs/reference/images.md."""

from typing import Annotated

from fastapi import APIRouter, Path, Query
from starlette.concurrency import run_in_threadpool

from evenwire_api.web import transfers
from evenwire_api.web.call import HostCall
from evenwire_api.web.transfers import FILE_BODY, BinaryResponse
from evenwire_control.core.fields import Count, Id
from evenwire_control.fleet.protocol import DiskProgress, DiskSummary
from evenwire_control.images import disk_copies, own

router = APIRouter(prefix="/agent", tags=["host agent"])

Start = Annotated[Count, Query(description="The first byte to send.")]
Number = Annotated[Count, Path(description="The piece's position, from 0.")]


@router.get("/images/{image_id}", response_class=BinaryResponse)
def fetch_image(call: HostCall, image_id: Id, start: Start = 0) -> BinaryResponse:
    with call.reading() as scope:
        image = own.on_host(scope, call.host_id, image_id)
    return transfers.blob(call.plane, image.tenant_id, image.sha256, start)


@router.get("/images/{image_id}/user-data", response_class=BinaryResponse)
def fetch_user_data(call: HostCall, image_id: Id) -> BinaryResponse:
    with call.reading() as scope:
        return BinaryResponse([scope.vault.unseal(own.on_host(scope, call.host_id, image_id))])


@router.get("/disk-copies/{copy_id}")
def fetch_disk_progress(call: HostCall, copy_id: Id) -> DiskProgress:
    return call.read(DiskProgress, disk_copies.progress, call.host_id, copy_id)


@router.put("/disk-copies/{copy_id}", status_code=204)
def report_disk_sent(call: HostCall, copy_id: Id, summary: DiskSummary) -> None:
    call.report(disk_copies.finish, copy_id, summary)


@router.put("/disk-copies/{copy_id}/pieces/{number}", status_code=204, openapi_extra=FILE_BODY)
async def report_disk_piece(call: HostCall, copy_id: Id, number: Number) -> None:
    piece = await call.request.body()
    await run_in_threadpool(
        disk_copies.take_piece, call.plane, call.host_id, copy_id, number, piece
    )


@router.get("/disk-copies/{copy_id}/pieces/{number}", response_class=BinaryResponse)
def fetch_disk_piece(call: HostCall, copy_id: Id, number: Number) -> BinaryResponse:
    return BinaryResponse([disk_copies.read_piece(call.plane, call.host_id, copy_id, number)])
