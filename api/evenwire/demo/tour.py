"""The demo from start to end."""

import csv
import json
import signal
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from urllib.parse import quote

from evenwire import display
from evenwire.client.models import Assignment, Cluster
from evenwire.commands.local_options import load_corpus
from evenwire.demo import fetches, report
from evenwire.demo.processes import Processes
from evenwire.demo.site import standard_library
from evenwire.demo.stack import Stack, build, connect
from evenwire.errors import EvenwireError
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.corpus.spreadsheet import guard

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run(
    site: Path | None,
    min_size: int,
    keep: bool,
    as_json: bool,
    plot: Path | None,
    *,
    manifests: bool,
) -> None:
    with _workplace() as processes:
        site = site or standard_library(processes.folder / "standard-library")
        corpus = _scan(site, min_size, manifests)
        stack = build(processes, site, corpus, min_size)
        clusters = list(stack.tenant.clusterings.clusters(stack.clustering.id))
        assignments = list(stack.tenant.clusterings.assignments(stack.clustering.id))
        objects = fetches.choose(corpus, clusters, assignments)
        shaped_url = connect(processes, stack.client_config, stack.endpoint)
        fetches.fetch_shaped(shaped_url, site, objects[0].name)
        display.step(f"gpace connect serves the site through the tunnel at {shaped_url}")
        if plot or not (keep and as_json):
            observed = fetches.compare(processes, stack, objects, plot)
        if not as_json:
            _show(stack, clusters, _member_sizes(corpus, assignments), objects[0].cluster, observed)
        elif not keep:
            _show_json(stack, objects[0].cluster, observed)
        if keep:
            addresses = _addresses(stack, shaped_url, _write(processes.folder, assignments))
            _stay(processes, addresses, objects[0].name, as_json)


@contextmanager
def _workplace() -> Iterator[Processes]:
    """A temporary folder and its processes, which go however the demo ends."""
    for number in _ENDING_SIGNALS:
        signal.signal(number, _interrupt)
    with (
        tempfile.TemporaryDirectory(prefix="evenwire-demo-") as folder,
        Processes(Path(folder)) as processes,
    ):
        try:
            yield processes
        finally:
            _let_clean_up_finish()


def _interrupt(*_: object) -> None:
    _let_clean_up_finish()
    raise KeyboardInterrupt


def _let_clean_up_finish() -> None:
    for number in _ENDING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _scan(site: Path, min_size: int, manifests: bool) -> Corpus:
    if not site.is_dir():
        raise EvenwireError(f"There is no folder {site}. Give --site a folder of files to serve.")
    corpus = load_corpus(site, manifests=manifests)
    if len(corpus) < min_size:
        raise EvenwireError(
            f"The site has {len(corpus):,} objects, too few for a cluster of {min_size:,}. "
            "Lower --min-size."
        )
    display.step(f"The site has {len(corpus):,} objects, {corpus.total_bytes:,} bytes in all")
    return corpus


def _member_sizes(corpus: Corpus, assignments: Sequence[Assignment]) -> dict[int, list[int]]:
    """The size of each document, and of each whole title, by cluster."""
    cluster_of = {each.name: each.cluster for each in assignments}
    sizes = defaultdict(list)
    for at in corpus.documents:
        sizes[cluster_of[corpus.names[at]]].append(int(corpus.sizes[at]))
    for title in corpus.titles:
        sizes[cluster_of[title.name]].append(int(corpus.sizes[title.objects].sum()))
    return sizes


def _show(
    stack: Stack,
    clusters: Sequence[Cluster],
    sizes: dict[int, list[int]],
    cluster: int,
    observed: Sequence[fetches.Observed],
) -> None:
    report.clusters(stack.clustering, clusters, sizes)
    report.comparison(cluster, observed, stack.service.cell_size)
    report.billing(fetches.usage(stack, observed), observed)


def _show_json(stack: Stack, cluster: int, observed: Sequence[fetches.Observed]) -> None:
    direct, shaped = report.own_bytes(observed)
    result = {
        "clustering": stack.clustering.model_dump(mode="json"),
        "cluster": cluster,
        "fetches": [asdict(each) for each in observed],
        "fetches_overhead": shaped / direct - 1,
        "usage": [row.model_dump(mode="json") for row in fetches.usage(stack, observed)],
    }
    print(json.dumps(result))


def _write(folder: Path, assignments: Sequence[Assignment]) -> Path:
    path = folder / "assignments.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["name", "cluster"])
        rows.writerows((guard(each.name), each.cluster) for each in assignments)
    return path


def _addresses(stack: Stack, shaped_url: str, assignments: Path) -> dict[str, str]:
    return {
        "api_url": stack.api_url,
        "console_url": f"{stack.api_url}/console/",
        "operator_token": stack.operator_token,
        "tenant_token": stack.tenant_token,
        "direct_url": f"http://{stack.upstream}",
        "shaped_url": shaped_url,
        "endpoint": stack.endpoint,
        "client_config": str(stack.client_config),
        "assignments": str(assignments),
    }


def _stay(processes: Processes, addresses: dict[str, str], example: str, as_json: bool) -> None:
    """Stay up until a signal, which from here on is the usual way to end."""
    try:
        if as_json:
            print(json.dumps(addresses), flush=True)
        else:
            report.invitation(addresses, f"{addresses['shaped_url']}/{quote(example)}")
        while True:
            time.sleep(1.0)
            processes.check()
    except KeyboardInterrupt:
        display.say("Stopping.")
