"""Deploys."""

from fastapi import APIRouter

from evenwire_api.web.call import DeployCall
from evenwire_api.web.paging import Paging, list_all
from evenwire_api.web.shapes import Page
from evenwire_control.core.fields import Id
from evenwire_control.deploys import models
from evenwire_control.deploys.answers import Deploy
from evenwire_control.deploys.specs import DeploySpec
from evenwire_control.jobs.answers import Job
from evenwire_control.releases import releases

router = APIRouter(prefix="/deploys", tags=["deploys"])


@router.post("", status_code=202)
def create_deploy(call: DeployCall, spec: DeploySpec) -> Job:
    """Cluster, schedule, check, and give the service the new set. Then wait on its `rollout`.

    While a service has a deploy under way, the same request gets that job, and any other a 409.
    A request that would change nothing gets the job of the deploy that is in force.
    For a published service, a rollback or a change of options is made as a publish.
    """
    return call.change(Job, releases.submit_deploy, spec)


@router.get("")
def list_deploys(
    call: DeployCall,
    window: Paging,
    service_id: Id | None = None,
    schedule_set_id: Id | None = None,
    dry_run: bool | None = None,
) -> Page[Deploy]:
    equal = {"service_id": service_id, "schedule_set_id": schedule_set_id, "dry_run": dry_run}
    return list_all(call, window, Deploy, models.Deploy, **equal)


@router.get("/{deploy_id}")
def get_deploy(call: DeployCall, deploy_id: Id) -> Deploy:
    return call.get(Deploy, models.Deploy, deploy_id)
