"""Fetching single files both ways, while an observer counts what passes."""

import hashlib
from collections.abc import Sequence

import httpx

from evenwire import display
from evenwire.audit.paths import Watched, straight_to, through_tunnel
from evenwire.audit.site import spread
from evenwire.client.models import Assignment, Cluster
from evenwire.demo.comparison import SHOWN, TOO_SLOW, TRIES, Capture, Comparison
from evenwire.demo.content import Content
from evenwire.demo.stack import Stack
from evenwire.errors import EvenwireError
from evenwire.observer import Packet
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.corpus.readers.tree import is_manifest

_TYPICAL_BYTES = 64 * 1024
_QUIET_S = 0.1
_FETCH_TIMEOUT_S = 120.0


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
    return spread(members, SHOWN)


def fetch(base_url: str, content: Content, name: str) -> bool:
    """Fetch an object and check it against the file. False means that it overran its schedule."""
    with httpx.Client(timeout=_FETCH_TIMEOUT_S, trust_env=False) as http:
        try:
            response = http.get(base_url + content.target(name), headers=content.headers)
        except httpx.HTTPError as error:
            raise EvenwireError(f"Fetching {name!r} from {base_url} failed: {error}") from error
    if response.status_code == httpx.codes.BAD_GATEWAY:
        return False
    if response.is_error:
        raise EvenwireError(f"The web server answers {response.status_code} for {name!r}.")
    # A server's answers may differ each time, and `gpace connect` cuts a manifest down.
    if content.server or is_manifest(name):
        return True
    with (content.folder / name).open("rb") as file:
        if (
            hashlib.file_digest(file, "sha256").digest()
            != hashlib.sha256(response.content).digest()
        ):
            raise EvenwireError(f"{name!r} arrived changed. Is something writing to the site?")
    return True


def _fetch_shaped(tunnel: Watched, content: Content, name: str) -> list[Packet]:
    """Return the packets of the try that worked."""
    for _ in range(TRIES):
        worked = fetch(tunnel.url, content, name)
        packets = tunnel.observer.take(quiet=_QUIET_S)
        if worked:
            return packets
        display.say(TOO_SLOW)
    raise EvenwireError(f"{name!r} overran its schedule {TRIES} times. Is this machine too busy?")


def compare(stack: Stack, content: Content, objects: Sequence[Assignment]) -> Comparison:
    captures: list[Capture] = []
    with (
        straight_to(stack.upstream) as plain,
        through_tunnel(stack.client_config, stack.endpoint) as tunnel,
        display.progress("Fetching, directly and shaped") as advance,
    ):
        for each in objects:
            fetch(plain.url, content, each.name)
            shaped = _fetch_shaped(tunnel, content, each.name)
            captures.append(Capture(each.name, each.size, plain.observer.take(), shaped))
            advance(len(captures) / len(objects))
    return Comparison("files", objects[0].cluster, captures, stack.service.cell_size)
