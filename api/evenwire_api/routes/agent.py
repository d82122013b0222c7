"""What a host agent calls; see docs/reference/host-protocol.md."""

from typing import Annotated

from fastapi import APIRouter, Query
from starlette.concurrency import run_in_threadpool

from evenwire_api.web import transfers
from evenwire_api.web.call import HostCall, JoinCall
from evenwire_api.web.transfers import BinaryResponse, JsonResponse
from evenwire_api.web.watch import WatchResponse, events
from evenwire_control.backups import holds
from evenwire_control.billing import metering
from evenwire_control.content import crawls
from evenwire_control.core.chunks import Part
from evenwire_control.core.fields import Checksum, Count, Id
from evenwire_control.deploys import retiming
from evenwire_control.fleet import hosts, streams
from evenwire_control.fleet.protocol import (
    CrawlOrder,
    CrawlResult,
    Enrolment,
    HostCredential,
    HostFacts,
    HostStatus,
    KeyChanges,
    KeysOnHost,
    UsageReceipt,
    UsageReport,
    WatchEvent,
)
from evenwire_control.placement import desired, status
from evenwire_control.services import client_keys

router = APIRouter(prefix="/agent", tags=["host agent"])

Generation = Annotated[Count, Query(description="The highest that the agent has seen, or 0.")]
Revision = Annotated[Count, Query(description="The revision of the keys that it has, or 0.")]


@router.post("/enrol", status_code=201)
def enrol_host(call: JoinCall, enrolment: Enrolment) -> HostCredential:
    return call.change(HostCredential, hosts.enrol, call.caller.id, enrolment)


@router.post("/credentials", status_code=201)
def rotate_host_credential(call: HostCall) -> HostCredential:
    return call.change(HostCredential, hosts.rotate_credential, call.host_id)


@router.put("/facts", status_code=204)
def report_facts(call: HostCall, facts: HostFacts) -> None:
    call.report(hosts.report_facts, facts)


@router.post("/heartbeat", status_code=204)
def report_heartbeat(call: HostCall) -> None:
    call.report(hosts.note_heartbeat)


@router.get("/watch", response_class=WatchResponse, responses={200: {"model": WatchEvent}})
async def watch(call: HostCall, generation: Generation = 0) -> WatchResponse:
    """Stay open, and send one line for each new generation."""
    process_id = call.plane.database.origin
    stream_id = await run_in_threadpool(
        lambda: call.report(streams.connect, process_id, generation)
    )
    return WatchResponse(events(call, stream_id))


@router.get("/schedules/{checksum}", response_class=BinaryResponse)
def fetch_schedules(call: HostCall, checksum: Checksum) -> BinaryResponse:
    with call.reading() as scope:
        schedule_set = desired.schedule_set_on_host(scope, call.host_id, checksum)
    return transfers.stored(call, schedule_set.id, Part.DATABASE, BinaryResponse)


@router.get("/services/{service_id}/keys")
def fetch_keys(call: HostCall, service_id: Id, since: Revision = 0) -> KeyChanges:
    return call.read(KeyChanges, client_keys.changes, call.host_id, service_id, since)


@router.put("/services/{service_id}/keys", status_code=204)
def report_keys(call: HostCall, service_id: Id, keys: KeysOnHost) -> None:
    call.report(holds.take_witness, service_id, keys)


@router.put("/status", status_code=204)
def report_status(call: HostCall, report: HostStatus) -> None:
    call.report(status.report_status, report)
    retiming.catch_up(call.plane, call.host_id)


@router.post("/usage")
def report_usage(call: HostCall, report: UsageReport) -> UsageReceipt:
    return call.report(metering.take_report, report)


@router.get("/crawls/{crawl_id}", response_model=CrawlOrder)
def fetch_crawl(call: HostCall, crawl_id: Id) -> JsonResponse:
    with call.reading() as scope:
        job = crawls.waiting_job(scope, call.host_id, crawl_id)
    return transfers.stored(call, job.id, Part.CRAWL_ORDER, JsonResponse)


@router.put("/crawls/{crawl_id}", status_code=204)
def report_crawl(call: HostCall, crawl_id: Id, result: CrawlResult) -> None:
    call.report(crawls.deliver, crawl_id, result)
