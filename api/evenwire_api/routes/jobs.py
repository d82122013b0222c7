"""Jobs."""

from fastapi import APIRouter

from evenwire_api.web.call import DeployCall
from evenwire_api.web.paging import Paging, list_all
from evenwire_api.web.shapes import Page, Wait
from evenwire_control.core.fields import Id
from evenwire_control.jobs import jobs, models
from evenwire_control.jobs.answers import Job, JobState

router = APIRouter(prefix="/jobs", tags=["jobs"])


@router.get("")
def list_jobs(call: DeployCall, window: Paging, state: JobState | None = None) -> Page[Job]:
    return list_all(call, window, Job, models.Job, state=state)


@router.get("/{job_id}")
async def get_job(call: DeployCall, job_id: Id, wait: Wait = 0) -> Job:
    """With `wait`, the answer comes when the job has finished or that many seconds have passed."""
    return await call.wait(
        jobs.topic(job_id),
        wait,
        look=lambda: call.get(Job, models.Job, job_id),
        done=lambda job: job.finished_at is not None,
    )


@router.post("/{job_id}/cancel")
def cancel_job(call: DeployCall, job_id: Id) -> Job:
    return call.change(Job, jobs.cancel, job_id)
