"""Verbs for the deploy resource, and the one way in which other verbs run a deploy."""

from typing import Unpack

from evenwire import display
from evenwire.client.models import Deploy, Job
from evenwire.commands.arguments import Ref
from evenwire.commands.checking import suggesting_force
from evenwire.commands.resources import Resources
from evenwire.commands.session import Session
from evenwire.errors import ApiError, NoBrowserError, OverBudgetError, WorkFailedError
from evenwire.fields import CreateDeploy, ListDeploys

# A job can meet these refusals too, and they keep the exit codes that they have in a request.
_STATUSES = {"stale_version": 409, "quota_exceeded": 403}

deploys = Resources("deploys", "The history of deploys. `evenwire deploy` makes one from a folder.")
deploys.add_list(
    "List deploys, oldest first.",
    "id created_at service_id dry_run min_size added removed exposed",
    ListDeploys,
)
deploys.add_show("Show what a deploy changed.")
register = deploys.register


@deploys.verb(waits=True)
def create(session: Session, service: Ref, **fields: Unpack[CreateDeploy]) -> None:
    """Deploy a corpus or a clustering that is already on the server."""
    client = session.client
    deploys.show_job(session, client.deploys.create(client.services.find(service).id, **fields))


def run(session: Session, service_id: str, **fields: Unpack[CreateDeploy]) -> Deploy:
    """Ask for a deploy, wait for its job, and say what its check found."""
    with suggesting_force():
        return outcome(session, session.client.deploys.create(service_id, **fields), "Deploying")


def outcome(session: Session, job: Job, label: str) -> Deploy:
    """Wait for the job of a deploy or a publish, and say its notes."""
    client = session.client
    try:
        deploy = client.deploys.get(session.finish(job, label).resource_id)
    except WorkFailedError:
        error = client.jobs.get(job.id).error
        if error and error.code == "over_budget":
            advice = "Nothing has changed. Lower --min-size, or raise --max-overhead."
            raise OverBudgetError(f"{error.detail} {advice}") from None
        if error and error.code == "no_browser":
            raise NoBrowserError(error.detail) from None
        if error and error.code in _STATUSES:
            raise ApiError(_STATUSES[error.code], error.code, error.detail) from None
        raise
    if job.finished_at:
        # The server answered with an earlier deploy, because this one would change nothing.
        return deploy.model_copy(update={"changed": False, "notes": []})
    for note in deploy.notes:
        display.say(note)
    return deploy
