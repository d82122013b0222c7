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

from evenwire import display
from evenwire.audit.site import site_in_force
from evenwire.client.models import Assignment, UsageRow
from evenwire.demo import fetches, gateway, page_loads, picture, report
from evenwire.demo.comparison import Comparison
from evenwire.demo.content import Content, Wanted, read_content
from evenwire.demo.hosts import Host
from evenwire.demo.processes import Processes
from evenwire.demo.stack import Stack, build, connect
from evenwire.errors import EvenwireError
from evenwire.survey.browser import find_browser
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.corpus.spreadsheet import guard

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_USAGE_TIMEOUT_S = 60.0


def run(wanted: Wanted, min_size: int, keep: bool, as_json: bool, plot: Path | None) -> None:
    with _workplace() as processes:
        content = read_content(wanted, processes.folder, min_size)
        reserved = gateway.reserve(processes)
        stack = build(processes, content, min_size, gateway=reserved, second_host=keep)
        shaped_url = connect(processes, stack.client_config)
        display.step(f"gpace connect serves the site through the tunnel at {shaped_url}")
        assignments = list(stack.tenant.clusterings.assignments(stack.clustering.id))
        example = "/"
        if plot or not (keep and as_json):
            tour = _Tour(stack, content, assignments)
            compared = tour.compare(plot)
            example = content.target(compared.captures[0].name)
        if not as_json:
            tour.show(compared)
        elif not keep:
            tour.show_json(compared)
        if keep:
            addresses = _addresses(stack, shaped_url, _write(processes.folder, assignments))
            _stay(processes, addresses, stack.hosts, example, as_json)


class _Tour:
    def __init__(self, stack: Stack, content: Content, assignments: Sequence[Assignment]) -> None:
        self._stack, self._content, self._assignments = stack, content, assignments
        self._clusters = list(stack.tenant.clusterings.clusters(stack.clustering.id))
        self._cluster_of = {each.name: each.cluster for each in assignments}
        self._site = site_in_force(stack.tenant, stack.service.id, content.folder, content.corpus)

    def compare(self, plot: Path | None) -> Comparison:
        stack, content, pages = self._stack, self._content, self._site.pages()
        if pages and find_browser():
            compared = page_loads.compare(stack, content, pages, self._cluster_of)
        else:
            if pages:
                display.say(
                    "There is no Chromium to load whole pages, so files are fetched singly."
                )
            objects = fetches.choose(content.corpus, self._clusters, self._assignments)
            compared = fetches.compare(stack, content, objects)
        if plot:
            plot.write_text(picture.draw(compared), encoding="utf-8")
            display.step(f"The captured packets are drawn in {plot}")
        return compared

    def show(self, compared: Comparison) -> None:
        bundles = defaultdict(list)
        for page in self._site.pages():
            bundles[self._cluster_of[page.name]].append(page.size)
        if bundles:
            report.page_clusters(self._clusters, bundles)
        else:
            sizes = _member_sizes(self._content.corpus, self._cluster_of)
            report.clusters(self._stack.clustering, self._clusters, sizes)
        report.comparison(compared)
        report.billing(_usage(self._stack, len(compared.captures)), compared)

    def show_json(self, compared: Comparison) -> None:
        direct, shaped = compared.totals()
        usage = _usage(self._stack, len(compared.captures))
        result = {
            "clustering": self._stack.clustering.model_dump(mode="json"),
            "cluster": compared.cluster,
            "landing": compared.landing and asdict(compared.count(compared.landing)),
            "fetches": [asdict(each) for each in compared.observed()],
            "fetches_overhead": shaped / direct - 1,
            "usage": [row.model_dump(mode="json") for row in usage],
        }
        print(json.dumps(result))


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


def _member_sizes(corpus: Corpus, cluster_of: dict[str, int]) -> dict[int, list[int]]:
    """The size of each document, and of each whole title, by cluster."""
    sizes = defaultdict(list)
    for at in corpus.documents:
        sizes[cluster_of[corpus.names[at]]].append(int(corpus.sizes[at]))
    for title in corpus.titles:
        sizes[cluster_of[title.name]].append(int(corpus.sizes[title.objects].sum()))
    return sizes


def _usage(stack: Stack, exchanges: int) -> list[UsageRow]:
    """The API's report, once it has stopped changing and covers that many exchanges."""
    deadline, before = time.monotonic() + _USAGE_TIMEOUT_S, None
    with display.progress("Waiting for the host's usage report"):
        while time.monotonic() < deadline:
            rows = list(stack.tenant.usage.list(period="hour", service_id=stack.service.id))
            if sum(row.exchanges for row in rows) >= exchanges and rows == before:
                return rows
            before = rows
            time.sleep(1.0)
    raise EvenwireError("The host agent did not report its usage.")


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
        **({"gateway_url": stack.service.url} if stack.service.url else {}),
        "endpoint": stack.endpoint,
        "client_config": str(stack.client_config),
        "assignments": str(assignments),
    }


def _stay(
    processes: Processes, addresses: dict[str, str], hosts: list[Host], example: str, as_json: bool
) -> None:
    """Stay up until a signal, which from here on is the usual way to end."""
    try:
        if as_json:
            print(json.dumps(addresses | {"hosts": [*map(asdict, hosts)]}), flush=True)
        else:
            report.invitation(addresses, hosts, example)
        while True:
            time.sleep(1.0)
            processes.check()
    except KeyboardInterrupt:
        display.say("Stopping.")
