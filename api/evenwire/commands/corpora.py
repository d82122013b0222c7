"""Verbs for corpora, clusterings and schedule sets."""

from functools import partial
from pathlib import Path
from typing import Annotated, Unpack

import typer

from evenwire.commands.arguments import CorpusId, CsvFile, Id
from evenwire.commands.listing import Listing
from evenwire.commands.local_options import CorpusPath, Manifests, Root, load_corpus
from evenwire.commands.session import Session
from evenwire.commands.verbs import Group
from evenwire.errors import UsageError
from evenwire.fields import ClusteringFields, ScheduleSetFields

corpora = Group("corpora", "The names and sizes of what a tenant serves.")
clusterings = Group("clusterings", "Partitions of a corpus into clusters.")
schedule_sets = Group("schedule-sets", "Schedules, and the sid of each object.")

ObjectName = Annotated[str | None, typer.Option(help="Look up this object.")]


def register(app: typer.Typer) -> None:
    for group in (corpora, clusterings, schedule_sets):
        group.register(app)


@corpora.verb("upload", waits=True)
def upload_corpus(
    session: Session,
    path: CorpusPath,
    name: Annotated[str, typer.Option(help="A label.")] = "",
    root: Root = None,
    manifests: Manifests = True,
) -> None:
    """Scan a corpus here, and upload its names and sizes. No content leaves this machine."""
    listing = Listing(load_corpus(path, root, manifests))
    session.show_job(listing.upload(session.client, name), session.client.corpora.get)


@corpora.verb("list")
def list_corpora(
    session: Session,
    name: Annotated[str | None, typer.Option(help="Only those with this label.")] = None,
    digest: Annotated[str | None, typer.Option(help="Only those with this digest.")] = None,
) -> None:
    """List corpora."""
    found = session.client.corpora.list(name=name, digest=digest)
    session.show_all(found, "id name kind objects total_bytes")


@corpora.verb("show")
def show_corpus(session: Session, corpus_id: Id) -> None:
    """Show a corpus."""
    session.show(session.client.corpora.get(corpus_id))


@corpora.verb("delete")
def delete_corpus(session: Session, corpus_id: Id) -> None:
    """Delete a corpus that no clustering uses."""
    session.client.corpora.delete(corpus_id)
    session.deleted(corpus_id)


@clusterings.verb("create", waits=True)
def create_clustering(
    session: Session,
    corpus_id: CorpusId,
    **fields: Unpack[ClusteringFields],
) -> None:
    """Cluster a corpus. Give --min-size or --overhead-budget."""
    api = session.client.clusterings
    session.show_job(api.create(corpus_id, **fields), api.get)


@clusterings.verb("list")
def list_clusterings(
    session: Session,
    corpus: Annotated[str | None, typer.Option(help="Only those of this corpus.")] = None,
) -> None:
    """List clusterings."""
    found = session.client.clusterings.list(corpus_id=corpus)
    session.show_all(found, "id min_size objects clusters mean_overhead")


@clusterings.verb("show")
def show_clustering(session: Session, clustering_id: Id) -> None:
    """Show a clustering and its overhead."""
    session.show(session.client.clusterings.get(clustering_id))


@clusterings.verb()
def clusters(session: Session, clustering_id: Id) -> None:
    """List a clustering's clusters."""
    found = session.client.clusterings.clusters(clustering_id)
    session.show_all(found, "cluster objects ceiling_bytes")


@clusterings.verb()
def histogram(session: Session, clustering_id: Id) -> None:
    """Count the objects and the clusters in each range of sizes."""
    found = session.client.clusterings.histogram(clustering_id)
    session.show_all(found, "from_bytes to_bytes objects clusters")


@clusterings.verb("assignments")
def cluster_assignments(
    session: Session, clustering_id: Id, name: ObjectName = None, csv: CsvFile = None
) -> None:
    """List, look up or download each object's cluster."""
    api = session.client.clusterings
    if csv:
        _refuse_lookup(name)
        session.save(csv, partial(api.download_assignments, clustering_id))
    else:
        session.show_all(api.assignments(clustering_id, name=name), "name size cluster")


@clusterings.verb("delete")
def delete_clustering(session: Session, clustering_id: Id) -> None:
    """Delete a clustering that no schedule set uses."""
    session.client.clusterings.delete(clustering_id)
    session.deleted(clustering_id)


@schedule_sets.verb("create", waits=True)
def create_set(
    session: Session,
    clustering_id: Annotated[str, typer.Argument(metavar="CLUSTERING", help="Its ID.")],
    **fields: Unpack[ScheduleSetFields],
) -> None:
    """Make a schedule for each cluster."""
    api = session.client.schedule_sets
    session.show_job(api.create(clustering_id, **fields), api.get)


@schedule_sets.verb("check", waits=True)
def check_set(
    session: Session,
    set_id: Id,
    service: Annotated[str, typer.Option(help="The name or ID of the service that is to get it.")],
) -> None:
    """Compare a set with the one in force and with the running guest, as a deploy does."""
    job = session.client.schedule_sets.check(set_id, session.client.services.find(service).id)
    session.show(session.finish(job) if session.wait else job)


@schedule_sets.verb("list")
def list_sets(
    session: Session,
    clustering: Annotated[str | None, typer.Option(help="Only those of this clustering.")] = None,
) -> None:
    """List schedule sets."""
    found = session.client.schedule_sets.list(clustering_id=clustering)
    session.show_all(found, "id schedules cell_size predicted_wire_overhead")


@schedule_sets.verb("show")
def show_set(session: Session, set_id: Id) -> None:
    """Show a schedule set."""
    session.show(session.client.schedule_sets.get(set_id))


@schedule_sets.verb()
def schedules(
    session: Session,
    set_id: Id,
    sid: Annotated[int | None, typer.Option(help="Look up this schedule.")] = None,
) -> None:
    """List a set's schedules. With --json, each has its runs."""
    found = session.client.schedule_sets.schedules(set_id, sid=sid)
    session.show_all(found, "sid cells capacity_bytes")


@schedule_sets.verb("assignments")
def schedule_assignments(
    session: Session, set_id: Id, name: ObjectName = None, csv: CsvFile = None
) -> None:
    """List, look up or download each object's cluster and sid."""
    api = session.client.schedule_sets
    if csv:
        _refuse_lookup(name)
        session.save(csv, partial(api.download_assignments, set_id))
    else:
        session.show_all(api.assignments(set_id, name=name), "name size cluster sid")


@schedule_sets.verb()
def download(
    session: Session,
    set_id: Id,
    file: Annotated[Path, typer.Argument(allow_dash=True, help="Where to write it.")],
) -> None:
    """Download the schedule database, as HyPace gets it."""
    session.save(file, partial(session.client.schedule_sets.download_database, set_id))


@schedule_sets.verb("delete")
def delete_set(session: Session, set_id: Id) -> None:
    """Delete a schedule set that no service uses."""
    session.client.schedule_sets.delete(set_id)
    session.deleted(set_id)


def _refuse_lookup(name: str | None) -> None:
    if name is not None:
        raise UsageError("--csv downloads every object, so it does not go with --name.")
