"""The `deploy` verb."""

from pathlib import Path
from typing import Annotated

import typer

from evenwire import display
from evenwire.commands.checking import Force
from evenwire.commands.deployment import Deployment, Objective, Outcome, Wishes
from evenwire.commands.listing import Listing
from evenwire.commands.local_options import Manifests, Root, load_corpus, percentage
from evenwire.commands.session import Session
from evenwire.commands.verbs import command
from evenwire.errors import UsageError


def register(app: typer.Typer) -> None:
    app.command("deploy")(command(deploy, waits=True, wait_by_default=True))


def deploy(
    session: Session,
    service: Annotated[str, typer.Option(help="The service's name or ID.")],
    path: Annotated[
        Path | None,
        typer.Argument(allow_dash=True, help="The new content, or a listing of it."),
    ] = None,
    min_size: Annotated[
        int | None, typer.Option(min=1, help="The fewest objects in a cluster; as before, or 8.")
    ] = None,
    objective: Annotated[
        Objective | None, typer.Option(help="What to minimise; as before, or relative.")
    ] = None,
    max_overhead: Annotated[
        float | None,
        typer.Option(parser=percentage, metavar="5%", help="Stop if the mean overhead is higher."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would change, and keep nothing.")
    ] = False,
    finish: Annotated[
        bool, typer.Option("--finish", help="The content is published: fit only its sizes.")
    ] = False,
    rollback: Annotated[
        bool, typer.Option("--rollback", help="Put the previous schedule set back.")
    ] = False,
    force: Force = False,
    root: Root = None,
    manifests: Manifests = True,
) -> None:
    """Scan, upload, cluster and roll out. Run it before publishing, and --finish after."""
    wishes = Wishes(min_size, objective, max_overhead, finish)
    if rollback and (path or wishes != Wishes()):
        raise UsageError("--rollback takes no content and no options for it.")
    if not (path or finish or rollback):
        raise UsageError("Name the content to deploy, or give --finish or --rollback.")
    deployment = Deployment(session, session.client.services.find(service), dry_run, force)
    listing = Listing(load_corpus(path, root, manifests)) if path else None
    outcome = deployment.roll_back() if rollback else deployment.deploy(listing, wishes)
    if session.as_json:
        session.show(outcome)
    else:
        display.console().print(
            display.details(outcome.model_dump(exclude_none=True, exclude={"notes"}))
        )
    for advice in _advice(outcome):
        display.say(advice)


def _advice(outcome: Outcome) -> list[str]:
    if outcome.dry_run:
        return ["This was a dry run. Nothing has changed."]
    advice = []
    if outcome.rollout == "unplaced":
        advice.append("The service has no instance yet. Add one with `evenwire instances create`.")
    if outcome.fits_old_sizes:
        advice.append("Old and new sizes both fit. Publish, then run this again with --finish.")
    if outcome.changed and outcome.exposed:
        advice.append(
            f"{outcome.exposed:,} objects hide among fewer than {outcome.min_size} from someone "
            f"who watches before and after: `evenwire clusterings show {outcome.clustering_id}`."
        )
    return advice
