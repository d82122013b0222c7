"""Verbs for jobs."""

from typing import Annotated

import typer

from evenwire.commands.arguments import Id
from evenwire.commands.session import Session
from evenwire.commands.verbs import Group
from evenwire.fields import JobState

jobs = Group("jobs", "Long work, with its progress.")
register = jobs.register


@jobs.verb("list")
def list_jobs(
    session: Session,
    state: Annotated[JobState | None, typer.Option(help="Only jobs in this state.")] = None,
) -> None:
    """List jobs."""
    found = session.client.jobs.list(state=state)
    session.show_all(found, "id kind state progress created_at")


@jobs.verb(waits=True)
def show(session: Session, job_id: Id) -> None:
    """Show a job. With --wait, the exit code tells whether it succeeded."""
    job = session.client.jobs.get(job_id)
    session.show(session.finish(job) if session.wait else job)


@jobs.verb()
def cancel(session: Session, job_id: Id) -> None:
    """Cancel a job."""
    session.show(session.client.jobs.cancel(job_id))
