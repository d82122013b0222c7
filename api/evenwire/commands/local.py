"""The verbs that need no server. They load NumPy only when they run."""

import csv
import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Objective(StrEnum):
    RELATIVE = "relative"
    BYTES = "bytes"


def register(app: typer.Typer) -> None:
    """Add the local verbs to the `evenwire` command."""
    app.command()(cluster)


def cluster(
    path: Annotated[Path, typer.Argument(help="A folder, or a CSV headed name,size.")],
    min_size: Annotated[int, typer.Option(help="The fewest objects in a cluster.")],
    objective: Annotated[Objective, typer.Option(help="What to minimise.")] = Objective.RELATIVE,
    assignments: Annotated[Path | None, typer.Option(help="Write name,cluster here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Cluster a corpus on this machine."""
    from evenwire_clustering.cluster import cluster_corpus
    from evenwire_clustering.corpus import read_corpus

    corpus = read_corpus(path)
    clustering = cluster_corpus(corpus, min_size, objective.value)
    if assignments:
        with assignments.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["name", "cluster"])
            writer.writerows(zip(corpus.names, clustering.labels.tolist(), strict=True))
    summary = {
        "objects": len(corpus),
        "clusters": len(clustering.counts),
        "mean_overhead": clustering.mean_overhead,
        "padding_bytes": clustering.padding_bytes,
    }
    typer.echo(
        json.dumps(summary) if as_json else "\n".join(f"{k}: {v}" for k, v in summary.items())
    )
