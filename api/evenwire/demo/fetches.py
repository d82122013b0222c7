"""Fetching objects both ways, while an observer counts what passes."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import httpx

from evenwire import display
from evenwire.client.models import Assignment, Cluster, UsageRow
from evenwire.demo import picture
from evenwire.demo.processes import Processes
from evenwire.demo.stack import Stack, connect
from evenwire.errors import EvenwireError
from evenwire.observer import Direction, Observer, Packet, StreamObserver
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.corpus.readers.tree import is_manifest

_TYPICAL_BYTES = 64 * 1024
_OBJECTS = 6
_QUIET_S = 0.1
_FETCH_TIMEOUT_S = 120.0
_USAGE_TIMEOUT_S = 60.0
_TRIES = 3


@dataclass(frozen=True)
class Observed:
    """What passed for one object. `direct` counts TCP payload, and `shaped` UDP payload."""

    name: str
    size: int
    direct_bytes_out: int
    direct_bytes_in: int
    shaped_cells_out: int
    shaped_bytes_out: int
    shaped_cells_in: int
    shaped_wire_bytes: int
    """Both ways, with acknowledgements, whose number depends on timing."""


def choose(
    corpus: Corpus, clusters: Sequence[Cluster], assignments: Sequence[Assignment]
) -> list[Assignment]:
    """A few objects, from smallest to largest, of the cluster nearest a typical page's size.

    A segment would start a whole video's session, so a title is represented by its manifest.
    """
    titles = {title.name for title in corpus.titles}
    whole = titles.union(corpus.names[corpus.documents].tolist())
    of_titles = {each.cluster for each in assignments if each.name in titles}
    chosen = min(
        clusters,
        key=lambda each: (each.cluster in of_titles, abs(each.ceiling_bytes - _TYPICAL_BYTES)),
    )
    members = [a for a in assignments if a.cluster == chosen.cluster and a.name in whole]
    members.sort(key=lambda a: a.size)
    places = {round(step * (len(members) - 1) / (_OBJECTS - 1)) for step in range(_OBJECTS)}
    return [members[place] for place in sorted(places)]


def fetch(base_url: str, site: Path, name: str) -> bool:
    """Fetch an object and check it against the file. False means that it overran its schedule."""
    with httpx.Client(timeout=_FETCH_TIMEOUT_S, trust_env=False) as http:
        try:
            response = http.get(f"{base_url}/{quote(name)}")
        except httpx.HTTPError as error:
            raise EvenwireError(f"Fetching {name!r} from {base_url} failed: {error}") from error
    if response.status_code == httpx.codes.BAD_GATEWAY:
        return False
    if not response.is_success:
        raise EvenwireError(f"The web server answers {response.status_code} for {name!r}.")
    if is_manifest(name):
        return True  # `gpace connect` cuts it down to one rendition.
    with (site / name).open("rb") as file:
        if (
            hashlib.file_digest(file, "sha256").digest()
            != hashlib.sha256(response.content).digest()
        ):
            raise EvenwireError(f"{name!r} arrived changed. Is something writing to the site?")
    return True


def fetch_shaped(base_url: str, site: Path, name: str, observer: Observer | None = None) -> None:
    """Fetch through the tunnel. An observer keeps only the try that worked."""
    for _ in range(_TRIES):
        if observer:
            observer.take(quiet=_QUIET_S)
        if fetch(base_url, site, name):
            return
        display.say("The web server was too slow for a schedule, so the client got a 502.")
    raise EvenwireError(f"{name!r} overran its schedule {_TRIES} times. Is this machine too busy?")


def compare(
    processes: Processes, stack: Stack, objects: Sequence[Assignment], plot: Path | None = None
) -> list[Observed]:
    plain = processes.enter_context(StreamObserver(stack.upstream))
    wire = processes.enter_context(Observer(stack.endpoint))
    shaped_url = connect(processes, stack.client_config, wire.endpoint)
    observed: list[Observed] = []
    captures: list[picture.Capture] = []
    with display.progress("Fetching, directly and shaped") as advance:
        for each in objects:
            fetch(f"http://{plain.endpoint}", stack.site, each.name)
            fetch_shaped(shaped_url, stack.site, each.name, wire)
            shaped, direct = wire.take(quiet=_QUIET_S), plain.take()
            observed.append(_count(each, direct, shaped, stack.service.cell_size))
            captures.append(picture.Capture(each.name, direct, shaped))
            advance(len(observed) / len(objects))
    if plot:
        plot.write_text(picture.draw(captures, stack.service.cell_size), encoding="utf-8")
        display.step(f"The captured packets are drawn in {plot}")
    return observed


def usage(stack: Stack, observed: Sequence[Observed]) -> list[UsageRow]:
    """The API's report, once it has stopped changing and covers the fetches."""
    deadline, before = time.monotonic() + _USAGE_TIMEOUT_S, None
    with display.progress("Waiting for the host's usage report"):
        while time.monotonic() < deadline:
            rows = list(stack.tenant.usage.list(period="hour", service_id=stack.service.id))
            covered = sum(row.exchanges for row in rows) > len(observed)
            if covered and rows == before:
                return rows
            before = rows
            time.sleep(1.0)
    raise EvenwireError("The host agent did not report its usage.")


def _count(
    each: Assignment, direct: list[Packet], shaped: list[Packet], cell_size: int
) -> Observed:
    cells = [packet for packet in shaped if packet.size == cell_size]
    return Observed(
        name=each.name,
        size=each.size,
        direct_bytes_out=sum(_sizes(direct, "out")),
        direct_bytes_in=sum(_sizes(direct, "in")),
        shaped_cells_out=len(_sizes(cells, "out")),
        shaped_bytes_out=sum(_sizes(cells, "out")),
        shaped_cells_in=len(_sizes(cells, "in")),
        shaped_wire_bytes=sum(packet.size for packet in shaped),
    )


def _sizes(packets: list[Packet], direction: Direction) -> list[int]:
    return [packet.size for packet in packets if packet.direction == direction]
