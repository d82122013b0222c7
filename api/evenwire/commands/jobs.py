"""Verbs for jobs."""

from evenwire.commands.arguments import Id
from evenwire.commands.resources import Resources
from evenwire.commands.session import Session
from evenwire.fields import ListJobs

jobs = Resources("jobs", "Long work, with its progress.")
jobs.add_list("List jobs.", "id kind state progress created_at", ListJobs)
register = jobs.register


@jobs.verb(waits=True)
def show(session: Session, job_id: Id) -> None:
    """Show a job. With --wait, the exit code tells whether it succeeded."""
    job = session.client.jobs.get(job_id)
    session.show(session.finish(job) if session.wait else job)


@jobs.verb()
def cancel(session: Session, job_id: Id) -> None:
    """Cancel a job."""
    session.show(session.client.jobs.cancel(job_id))
