"""The verbs that cluster with no server. They load NumPy only when they run."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenwire import display
from evenwire.commands import estimates, local_evidence, verbs
from evenwire.commands.estimates import OptionalVisits
from evenwire.commands.local_options import (
    AsJson,
    Assignments,
    CorpusPath,
    Effort,
    Manifests,
    MinSize,
    Objective,
    ObjectiveOption,
    Origins,
    Pages,
    Root,
    Seed,
    check_output,
    load_corpus,
    percentage,
    print_json,
    print_rows,
)
from evenwire.commands.scan import scan

if TYPE_CHECKING:
    from evenwire_clustering.core.clustering import Clustering
    from evenwire_clustering.corpus import Corpus
    from evenwire_clustering.plan import PlanRow
    from evenwire_clustering.schedules.cost import VisitCost

_Objective = Annotated[
    Objective | None,
    typer.Option(help="What to minimise. The default is bytes for a site, and otherwise relative."),
]


def register(app: typer.Typer) -> None:
    """Add the local verbs to the `evenwire` command."""
    for verb in (cluster, scan, plan, compare, recluster, *local_evidence.VERBS):
        app.command(verb.__name__.replace("_", "-"), rich_help_panel="With no server")(verb)


def cluster(
    path: CorpusPath,
    min_size: MinSize,
    objective: _Objective = None,
    assignments: Assignments = None,
    root: Root = None,
    manifests: Manifests = True,
    pages: Pages = True,
    origins: Origins = None,
    seed: Seed = 0,
    effort: Effort = 1.0,
    as_json: AsJson = False,
) -> None:
    """Cluster a corpus, and show what its padding costs."""
    from evenwire_clustering.cluster import cluster_corpus

    check_output(assignments, path)
    corpus = load_corpus(path, root, manifests, pages=pages, origins=origins or ())
    with display.progress("Clustering") as advance:
        clustering = cluster_corpus(
            corpus, min_size, objective, seed=seed, effort=effort, progress=advance
        )
    _write_assignments(assignments, corpus, clustering)
    summary = _summary(corpus, clustering, min_size, objective)
    _say(clustering.notes)
    if as_json:
        each = {"ceilings": clustering.ceilings.tolist(), "counts": clustering.counts.tolist()}
        print_json(summary | each)
    else:
        display.console().print(display.details(summary))


def plan(
    path: CorpusPath,
    min_size: Annotated[
        list[int] | None, typer.Option(help="One to try; may be repeated. Default: powers of two.")
    ] = None,
    budget: Annotated[
        float | None,
        typer.Option(
            parser=percentage, metavar="N%", help="Find the largest min_size within this overhead."
        ),
    ] = None,
    visits: OptionalVisits = None,
    objective: _Objective = None,
    root: Root = None,
    manifests: Manifests = True,
    pages: Pages = True,
    origins: Origins = None,
    seed: Seed = 0,
    effort: Effort = 0.1,
    as_json: AsJson = False,
    url: verbs.Url = verbs.LOCAL_URL,
    token_file: verbs.TokenFile = None,
    ca_file: verbs.CaFile = None,
) -> None:
    """Show overhead against min_size, or the most privacy that a budget buys.

    Only --visits calls the API, for its prices. Without a token or a server, it gives the bytes.
    """
    from evenwire_clustering import plan as planning

    if min_size and budget is not None:
        raise typer.BadParameter("give --min-size or --budget, not both.")
    corpus = load_corpus(path, root, manifests, pages=pages, origins=origins or ())
    with display.progress("Planning") as advance:
        if budget is None:
            rows = planning.plan(
                corpus, min_size, objective, seed=seed, effort=effort, progress=advance
            )
        else:
            best = planning.most_private(
                corpus, budget, objective, seed=seed, effort=effort, progress=advance
            )
            rows = [best]
    shown = list(map(_plan_row, rows))
    if visits is not None:
        connect = partial(verbs.connect, url=url, token_file=token_file, ca_file=ca_file)
        months = estimates.of_plan(connect, visits, corpus.total_bytes, rows, exact=as_json)
        shown = [row | month for row, month in zip(shown, months, strict=True)]
    if as_json:
        print_json({"plan": shown})
    else:
        print_rows("Overhead against min_size", shown)
        if rows[0].visit is not None:
            display.say(f"A visit is {rows[0].visit.pages} pages. Direct bytes are with gzip.")


def compare(
    path: CorpusPath,
    min_size: MinSize,
    objective: ObjectiveOption = Objective.RELATIVE,
    root: Root = None,
    manifests: Manifests = True,
    seed: Seed = 0,
    effort: Effort = 1.0,
    as_json: AsJson = False,
) -> None:
    """Compare our clustering of files with the Pacer paper's greedy, powers of two and Padmé."""
    from evenwire_clustering import baselines

    corpus = load_corpus(path, root, manifests, pages=False)
    if len(corpus.titles) > baselines.MAX_GREEDY_TITLES:
        display.say(f"The greedy is too slow for over {baselines.MAX_GREEDY_TITLES:,} titles.")
    with display.progress("Comparing") as advance:
        outcomes = baselines.compare(
            corpus, min_size, objective.value, seed=seed, effort=effort, progress=advance
        )
    if as_json:
        print_json({"methods": list(map(asdict, outcomes))})
    else:
        print_rows(f"Padding at min_size {min_size:,}", list(map(asdict, outcomes)))


def recluster(
    path: CorpusPath,
    min_size: MinSize,
    old: Annotated[Path, typer.Option(help="The corpus as it was. `evenwire scan` keeps one.")],
    old_assignments: Annotated[Path, typer.Option(help="Its CSV headed name,cluster.")],
    objective: _Objective = None,
    assignments: Assignments = None,
    afresh: Annotated[
        bool, typer.Option("--afresh", help="Give up the old clusters, and show what that exposes.")
    ] = False,
    slack: Annotated[
        str,
        typer.Option(help="How far a document may outgrow its ceiling and stay. Pages always do."),
    ] = "25%",
    root: Root = None,
    manifests: Manifests = True,
    pages: Pages = True,
    origins: Origins = None,
    seed: Seed = 0,
    effort: Effort = 1.0,
    as_json: AsJson = False,
) -> None:
    """Cluster a changed corpus, and keep its old clusters together."""
    from evenwire_clustering.export import read_assignments
    from evenwire_clustering.update import update_clustering

    check_output(assignments, path, old)
    before = load_corpus(old, manifests=manifests, pages=pages, origins=origins or ())
    corpus = load_corpus(path, root, manifests, pages=pages, origins=origins or ())
    labels = read_assignments(old_assignments, before)
    with display.progress("Clustering") as advance:
        update = update_clustering(
            before,
            labels,
            corpus,
            min_size,
            objective,
            afresh=afresh,
            slack=percentage(slack),
            seed=seed,
            effort=effort,
            progress=advance,
        )
    _write_assignments(assignments, corpus, update.clustering)
    changes = ("added", "removed", "moved", "smallest_intersection")
    summary = _summary(corpus, update.clustering, min_size, objective)
    summary |= {name: getattr(update, name) for name in changes}
    _say(update.clustering.notes + update.notes)
    if as_json:
        print_json(summary | {"exposed": update.exposed, "deleted": update.deleted})
    else:
        display.console().print(display.details(summary))
        exposed = [{"name": name} for name in update.exposed]
        print_rows("Intersections under min_size", exposed, whole=False)


def _summary(
    corpus: "Corpus", clustering: "Clustering", min_size: int, objective: Objective | None
) -> dict[str, object]:
    from evenwire_clustering.cluster import default_objective

    return {
        "objects": len(corpus),
        **({"titles": len(corpus.titles)} if corpus.titles else {}),
        "total_bytes": corpus.total_bytes,
        "min_size": min_size,
        "objective": (objective or default_objective(corpus)).value,
        "weighted": corpus.weights is not None,
        "method": "exact optimum" if clustering.exact else "heuristic",
        "clusters": len(clustering.counts),
        "smallest_cluster": int(clustering.counts.min()),
        "mean_overhead": clustering.mean_overhead,
        "max_overhead": clustering.max_overhead,
        "padding_bytes": clustering.padding_bytes,
        **_site_summary(corpus, clustering),
    }


def _site_summary(corpus: "Corpus", clustering: "Clustering") -> dict[str, object]:
    from evenwire_clustering.corpus.site import Kind
    from evenwire_clustering.pages.bundles import shell_size
    from evenwire_clustering.schedules.cost import predict_visit

    if (site := corpus.site) is None or (visit := predict_visit(corpus, clustering)) is None:
        return {}
    pages = site.of_kind(Kind.PAGE)
    return {
        "pages": len(pages),
        "smallest_page_cluster": int(clustering.counts[clustering.labels[pages]].min()),
        "shell_resources": len(clustering.shell),
        "shell_bytes": shell_size(site, clustering.shell),
        "visit_pages": visit.pages,
        **_visit(visit),
    }


def _plan_row(row: "PlanRow") -> dict[str, object]:
    padding = {name: value for name, value in vars(row).items() if name != "visit"}
    return padding if row.visit is None else padding | _visit(row.visit)


def _visit(visit: "VisitCost") -> dict[str, object]:
    return {
        "visit_wire_bytes": visit.wire_bytes,
        "visit_direct_bytes": visit.direct_bytes,
        "times_direct": round(visit.ratio, 2),
    }


def _say(notes: tuple[str, ...]) -> None:
    for note in notes:
        display.say(note)


def _write_assignments(path: Path | None, corpus: "Corpus", clustering: "Clustering") -> None:
    from evenwire_clustering.export import write_assignments

    if path is not None:
        with path.open("w", encoding="utf-8", newline="") as file:
            write_assignments(corpus, clustering.labels, file)
