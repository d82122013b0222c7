"""The `deploy` verb: it scans and uploads, and the server does the rest."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

from evenwire import display
from evenwire.client.models import Deploy
from evenwire.commands import deploys
from evenwire.commands.checking import Force
from evenwire.commands.listing import Listing
from evenwire.commands.local_options import Manifests, Root, load_corpus, percentage
from evenwire.commands.session import Session
from evenwire.commands.verbs import command
from evenwire.errors import ApiError, MismatchError, OverBudgetError, UsageError

Objective = Literal["relative", "bytes"]

_SHOWN = (
    "service_id changed dry_run clustering_id schedule_set_id fits_old_sizes objects clusters "
    "min_size moved exposed smallest_intersection mean_overhead predicted_wire_overhead"
)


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
    if rollback and (path or finish or min_size or objective or max_overhead is not None):
        raise UsageError("--rollback takes no content and no options for it.")
    if not (path or finish or rollback):
        raise UsageError("Name the content to deploy, or give --finish or --rollback.")
    target = session.client.services.find(service)
    listing = Listing(load_corpus(path, root, manifests)) if path else None
    with _uploaded(session, listing, target.name, dry_run) as corpus_id:
        outcome = deploys.run(
            session,
            target.id,
            corpus_id=corpus_id,
            min_size=min_size,
            objective=objective,
            max_overhead=max_overhead,
            dry_run=dry_run,
            finish=finish,
            rollback=rollback,
            force=force,
            version=None if dry_run else target.version,
        )
    rollout = session.roll_out(target.id).state if session.wait and not dry_run else None
    shown = {name: getattr(outcome, name) for name in _SHOWN.split()} | {"rollout": rollout}
    if session.as_json:
        print(json.dumps(shown | {"notes": outcome.notes}))
    else:
        known = {name: value for name, value in shown.items() if value is not None}
        display.console().print(display.details(known))
    for advice in _advice(outcome, rollout):
        display.say(advice)


@contextmanager
def _uploaded(
    session: Session, listing: Listing | None, name: str, dry_run: bool
) -> Iterator[str | None]:
    """Yield the ID of the listing's corpus. A new one is deleted if the deploy keeps nothing."""
    corpora = session.client.corpora
    stored = listing and next(corpora.list(digest=listing.digest), None)
    if listing is None or stored:
        yield stored.id if stored else None
        return
    job = session.finish(listing.upload(session.client, name), "Reading the corpus")
    keep = not dry_run
    try:
        yield job.resource_id
    except (OverBudgetError, MismatchError):
        keep = False
        raise
    finally:
        if not keep:
            # Another deploy may be using the corpus by now, and then it stays.
            with suppress(ApiError):
                corpora.delete(job.resource_id)


def _advice(outcome: Deploy, rollout: str | None) -> list[str]:
    if outcome.dry_run:
        return ["This was a dry run. Nothing has changed."]
    advice = []
    if rollout == "unplaced":
        advice.append("The service has no instance yet. Add one with `evenwire instances create`.")
    if outcome.fits_old_sizes:
        advice.append("Old and new sizes both fit. Publish, then run this again with --finish.")
    if outcome.changed and outcome.exposed:
        advice.append(
            f"{outcome.exposed:,} objects hide among fewer than {outcome.min_size} from someone "
            f"who watches before and after: `evenwire clusterings show {outcome.clustering_id}`."
        )
    return advice
