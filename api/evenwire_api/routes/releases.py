"""Releases."""

from fastapi import APIRouter

from evenwire_api.web import transfers
from evenwire_api.web.call import DeployCall
from evenwire_api.web.paging import Paging, list_all
from evenwire_api.web.shapes import Page
from evenwire_api.web.transfers import BinaryResponse
from evenwire_control.access.tokens import Role
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.fields import Id
from evenwire_control.jobs.answers import Job
from evenwire_control.releases import models, pruning, releases
from evenwire_control.releases.answers import Release
from evenwire_control.releases.specs import ReleaseSpec

router = APIRouter(prefix="/releases", tags=["releases"])


@router.post("", status_code=202)
def create_release(call: DeployCall, spec: ReleaseSpec) -> Job:
    """Publish uploaded files, or put an earlier release back. Then wait on the service's `rollout`.

    The job's resource is a deploy, which has the figures and the `release_id`. Publishes of one
    service run one at a time, in the order that they were asked.
    """
    if call.caller.role is Role.DEPLOY and spec.instances is not None:
        raise ControlError(Code.FORBIDDEN, "A deploy token cannot change the number of instances.")
    return call.change(Job, releases.submit, spec)


@router.get("")
def list_releases(
    call: DeployCall, window: Paging, service_id: Id | None = None, live: bool | None = None
) -> Page[Release]:
    return list_all(call, window, Release, models.Release, service_id=service_id, live=live)


@router.get("/{release_id}")
def get_release(call: DeployCall, release_id: Id) -> Release:
    return call.get(Release, models.Release, release_id)


@router.get("/{release_id}/manifest", response_class=BinaryResponse)
def download_manifest(call: DeployCall, release_id: Id) -> BinaryResponse:
    """JSON lines of each file's `path`, `sha256` and `size`."""
    release = call.get(Release, models.Release, release_id)
    return transfers.blob(call.plane, release.tenant_id, release.manifest)


@router.delete("/{release_id}", status_code=204)
def delete_release(call: DeployCall, release_id: Id) -> None:
    """Delete one that is not live, with its schedule set. Old ones are deleted by themselves."""
    call.remove(pruning.delete, release_id)
