"""The `deploy` verb: it scans and uploads, and the server does the rest."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Annotated, Literal

import typer

from evenwire import display
from evenwire.client.models import Deploy, Service
from evenwire.commands import deploys
from evenwire.commands.checking import Force
from evenwire.commands.listing import Listing
from evenwire.commands.local_options import (
    CrawlOptions,
    Exclude,
    HeadersFile,
    Manifests,
    MaxPages,
    Pages,
    Rate,
    Root,
    load_corpus,
    percentage,
)
from evenwire.commands.session import Session
from evenwire.commands.verbs import command
from evenwire.errors import ApiError, MismatchError, OverBudgetError, UsageError

Objective = Literal["relative", "bytes"]

_SHOWN = (
    "service_id changed dry_run clustering_id schedule_set_id fits_old_sizes objects clusters "
    "min_size moved exposed smallest_intersection mean_overhead predicted_wire_overhead "
    "wait_us admits"
)
_OF_A_SITE = (
    "site page_count download_count shell_resources shell_bytes exposed_pages visit_bytes "
    "visit_cost allowed_origins blocked_origins"
)


def register(app: typer.Typer) -> None:
    app.command("deploy")(command(deploy, waits=True, wait_by_default=True))


def deploy(
    session: Session,
    service: Annotated[str, typer.Option(help="The service's name or ID.")],
    path: Annotated[
        str | None,
        typer.Argument(help="A folder, an archive, the URL of a running server, or a listing."),
    ] = None,
    min_size: Annotated[
        int | None, typer.Option(min=1, help="The fewest objects in a cluster; as before, or 8.")
    ] = None,
    objective: Annotated[
        Objective | None, typer.Option(help="What to minimise; as before, or bytes for pages.")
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
    afresh: Annotated[
        bool, typer.Option("--afresh", help="Keep no old cluster. Try it with --dry-run first.")
    ] = False,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(help="Let pages load from this other site, outside the tunnel. Repeatable."),
    ] = None,
    block_origin: Annotated[
        list[str] | None, typer.Option(help="Undo an earlier --allow-origin. Repeatable.")
    ] = None,
    view_bytes: Annotated[
        int | None, typer.Option(help="The room for a page view's URL and cookies; as before.")
    ] = None,
    form_bytes: Annotated[
        int | None, typer.Option(help="The room for a request with a body; as before.")
    ] = None,
    first_cell_us: Annotated[
        int | None, typer.Option(help="The least time that the server gets to answer; as before.")
    ] = None,
    concurrency: Annotated[
        int | None, typer.Option(help="The exchanges to admit at once; as before. 0 measures it.")
    ] = None,
    retime: Annotated[
        bool, typer.Option("--retime", help="Time the guest even if nothing else changes.")
    ] = False,
    force: Force = False,
    root: Root = None,
    manifests: Manifests = True,
    pages: Pages = True,
    headers_file: HeadersFile = None,
    exclude: Exclude = None,
    max_pages: MaxPages = CrawlOptions.max_pages,
    rate: Rate = CrawlOptions.rate,
) -> None:
    """Give schedules to a site that your own server holds. `publish` uploads a site instead."""
    sizes = any(each is not None for each in (view_bytes, form_bytes, first_cell_us, concurrency))
    change = path or finish or afresh or retime or allow_origin or block_origin or sizes
    if rollback and (change or min_size or objective or max_overhead is not None):
        raise UsageError("--rollback takes no content and no options for it.")
    if not (change or rollback):
        raise UsageError("Name the content to deploy, or give --finish or --rollback.")
    target = session.client.services.find(service)
    crawl = CrawlOptions(headers_file, exclude, max_pages, rate)
    read = partial(load_corpus, pages=pages, origins=own_origins(target), crawl=crawl)
    listing = Listing(read(path, root, manifests)) if path else None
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
            afresh=afresh,
            retime=retime,
            view_bytes=view_bytes,
            form_bytes=form_bytes,
            first_cell_us=first_cell_us,
            concurrency=concurrency,
            allowed_origins=allowed(session, target, allow_origin or [], block_origin or []),
            force=force,
            version=None if dry_run else target.version,
        )
    rollout = session.roll_out(target.id).state if session.wait and not dry_run else None
    if rollout:
        outcome = _as_in_force(session, outcome)
    show(session, outcome, rollout)


def own_origins(service: Service) -> list[str]:
    """A link to where the public reads the site is no link to another site."""
    if not (service.public and service.url):
        return service.origins
    return [*service.origins, service.url, *(f"https://{name}" for name in service.domains)]


def allowed(
    session: Session, service: Service, more: list[str], fewer: list[str]
) -> list[str] | None:
    if not (more or fewer):
        return None
    sets, set_id = session.client.schedule_sets, service.schedule_set_id
    before = sets.get(set_id).allowed_origins if set_id else []
    blocked = {each.lower().removesuffix("/") for each in fewer}
    for origin in sorted(blocked.difference(before)):
        raise UsageError(
            f"{origin} is not among the allowed origins: {', '.join(before) or 'none'}."
        )
    return [each for each in (*before, *more) if each not in blocked]


def _as_in_force(session: Session, outcome: Deploy) -> Deploy:
    """The guest may have been timed again since, which puts a copy of the deployed set in force."""
    set_id = session.client.services.get(outcome.service_id).schedule_set_id
    if set_id is None or set_id == outcome.schedule_set_id:
        return outcome
    copy = session.client.schedule_sets.get(set_id)
    if copy.retimed_from_id is None:
        return outcome
    timing = {"schedule_set_id": set_id, "wait_us": copy.wait_us, "admits": copy.admits}
    return outcome.model_copy(update=timing)


def show(
    session: Session, outcome: Deploy, rollout: str | None, more: Mapping[str, object] | None = None
) -> None:
    """Print the figures and then `more`, and say what to do next."""
    names = f"{_SHOWN} {_OF_A_SITE}" if outcome.site or session.as_json else _SHOWN
    shown = {name: getattr(outcome, name) for name in names.split()} | {"rollout": rollout}
    if outcome.release_id:
        shown["release_id"] = outcome.release_id
    shown |= more or {}
    if session.as_json:
        print(json.dumps(shown | {"notes": outcome.notes}))
    else:
        known = {name: value for name, value in shown.items() if value not in (None, [])}
        display.console().print(display.details(known))
    for advice in (*_about_site(outcome), *_advice(outcome, rollout)):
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


def _about_site(outcome: Deploy) -> Iterator[str]:
    if outcome.visit_bytes and outcome.visit_cost:
        yield (
            f"A visit of 10 pages takes {outcome.visit_bytes:,} bytes on the wire, which is "
            f"{outcome.visit_cost:.2f} times what it takes directly with gzip."
        )
    if outcome.blocked_origins:
        yield (
            f"Pages load from other sites, which are blocked: {', '.join(outcome.blocked_origins)}."
            " --allow-origin lets one through, but an observer then sees those requests."
        )


def _advice(outcome: Deploy, rollout: str | None) -> list[str]:
    if outcome.dry_run:
        return ["This was a dry run. Nothing has changed."]
    advice = []
    if rollout == "unplaced" and not outcome.release_id:
        advice.append("The service has no instance yet. Add one with `evenwire instances create`.")
    if outcome.fits_old_sizes:
        advice.append("Old and new sizes both fit. Publish, then run this again with --finish.")
    if outcome.changed and outcome.exposed:
        advice.append(
            f"{outcome.exposed:,} objects hide among fewer than {outcome.min_size} from someone "
            f"who watches before and after: `evenwire clusterings show {outcome.clustering_id}`."
        )
    return advice
