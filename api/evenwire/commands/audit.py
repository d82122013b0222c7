"""The `audit` verb."""

import io
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenwire.commands.local_options import Seed, check_output, load_corpus, print_json, print_rows
from evenwire.commands.session import Session
from evenwire.commands.verbs import command
from evenwire.errors import EvenwireError

if TYPE_CHECKING:
    from evenwire.audit.report import Report


def register(app: typer.Typer) -> None:
    app.command("audit")(command(audit))


def audit(
    session: Session,
    folder: Annotated[Path, typer.Argument(help="The site's files.", show_default=False)],
    service: Annotated[str, typer.Option(help="The service's name or ID.")],
    config: Annotated[Path, typer.Option(help="A client config for the service.")],
    direct: Annotated[str, typer.Option(help="The URL of the same files, unshaped.")],
    endpoint: Annotated[str | None, typer.Option(help="In place of the config's.")] = None,
    clusters: Annotated[int, typer.Option(min=0, help="Clusters of pages to sample.")] = 8,
    objects: Annotated[int, typer.Option(min=2, max=256, help="Pages from each.")] = 8,
    video_clusters: Annotated[int, typer.Option(min=0, help="Clusters of titles to play.")] = 1,
    titles: Annotated[int, typer.Option(min=2, max=256, help="Titles from each.")] = 4,
    rounds: Annotated[int, typer.Option(min=4, help="The fewest fetches of each.")] = 8,
    parallel: Annotated[int, typer.Option(min=1, max=64, help="Tunnels at a time.")] = 4,
    video_clock: Annotated[
        bool, typer.Option(help="Without it, titles leak: a control for the audit itself.")
    ] = True,
    host: Annotated[
        list[str] | None, typer.Option(help="A host name that leads clients into the tunnel.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Write an SVG here.")] = None,
    seed: Seed = 0,
) -> None:
    """Fetch a site directly and shaped, and attack the wire. Exits with 1 if the tunnel leaks."""
    from evenwire.audit.lanes import Routes, config_endpoint, direct_url
    from evenwire.audit.report import Effort, make_report
    from evenwire.audit.site import Site
    from evenwire_clustering.audit.plot import plot_attacks

    if not folder.is_dir():
        raise EvenwireError(f"{folder} is not a folder. The audit reads the pages themselves.")
    check_output(plot, config)
    routes = Routes(direct_url(direct), config, endpoint or config_endpoint(config), video_clock)
    database, min_size = _in_force(session, service)
    site = Site(folder, load_corpus(folder), database, min_size)
    effort = Effort(clusters, objects, video_clusters, titles, rounds, parallel, seed)
    report = make_report(site, routes, effort, host or ())
    if plot:
        plot.write_text(plot_attacks(report.labelled_attacks()), encoding="utf-8")
    if session.as_json:
        print_json(report.as_json())
    else:
        _print(report)
    if leaking := [kind for kind, both in report.attacks.items() if both["shaped"].leaks]:
        raise EvenwireError(f"The shaped {' and '.join(leaking)} of a cluster can be told apart.")


def _in_force(session: Session, name: str) -> tuple[bytes, int]:
    """The service's schedule database, and the `min_size` that it was made for."""
    client = session.client
    service = client.services.find(name)
    if service.mode != "exchange" or service.schedule_set_id is None:
        raise EvenwireError(f"{service.name} uses no schedule set, so it has no clusters to audit.")
    database = io.BytesIO()
    client.schedule_sets.download_database(service.schedule_set_id, database)
    clustering_id = client.schedule_sets.get(service.schedule_set_id).clustering_id
    return database.getvalue(), client.clusterings.get(clustering_id).min_size


def _print(report: "Report") -> None:
    attacks = [
        {
            "traffic": label,
            "accuracy": each.best.accuracy,
            "95%_interval": f"{each.best.low:.1%} to {each.best.high:.1%}",
            "accuracy_by_chance": each.chance,
            "best_classifier": each.best.classifier,
            "p_value": each.p_value,
            "leaks": each.leaks,
        }
        for label, each in report.labelled_attacks().items()
    ]
    print_rows("Naming an object within its cluster", attacks)
    found = asdict(report.findings)
    loads = f"Pages, of {found['pages']:,}, whose load fewer than min_size share"
    files = {
        "has outgrown its schedule": report.outgrown,
        "is not in the schedule set": report.unlisted,
        "is too large to read": found["unread"],
    }
    tables = {
        "Overruns": [asdict(each) for each in report.overruns],
        "URLs that get the default schedule": found["default_schedule"],
        loads: found["telling_loads"],
        "Resources that bypass the tunnel": found["other_sites"],
        "Files that need attention": [
            {"name": name, "why": why} for why in files for name in files[why]
        ],
    }
    for title, rows in tables.items():
        print_rows(title, rows, whole=False)
