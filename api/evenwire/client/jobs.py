"""Jobs: long work, and waiting for it."""

from collections.abc import Callable, Iterator
from datetime import datetime

from evenwire.client.base import Model, Owned
from evenwire.client.collection import Deadline, Readable
from evenwire.errors import MismatchError, WorkFailedError
from evenwire.fields import JobState

_ENDED = ("succeeded", "failed", "cancelled")


class JobError(Model):
    code: str
    detail: str


class Job(Owned):
    kind: str
    state: str
    progress: float
    stage: str
    resource_id: str
    resource_url: str
    error: JobError | None
    notes: list[str]
    attempts: int
    finished_at: datetime | None


class Jobs(Readable[Job]):
    _path = "jobs"
    _model = Job

    def list(self, *, state: JobState | None = None) -> Iterator[Job]:
        return self._list(state=state)

    def cancel(self, job_id: str) -> Job:
        return self._api.post(Job, self._at(job_id, "cancel"))

    def wait(
        self,
        job: Job,
        *,
        timeout: float | None = None,
        on_progress: Callable[[Job], None] | None = None,
    ) -> Job:
        """Return the job once it has succeeded. If it fails, raise WorkFailedError."""
        deadline = Deadline(timeout, f"job {job.id}")
        while job.state not in _ENDED:
            if on_progress:
                on_progress(job)
            deadline.check(job.state)
            seconds = deadline.poll_seconds(1 if on_progress else 30)
            job = self._api.get(Job, self._at(job.id), wait=seconds)
        if job.state == "cancelled":
            raise WorkFailedError(f"Job {job.id} was cancelled.")
        if job.error and job.error.code == "mismatch":
            raise MismatchError(job.error.detail)
        if job.error:
            raise WorkFailedError(f"{job.error.detail} ({job.error.code}, in job {job.id})")
        return job
