"""One visit to a cluster's pages in Chromium, made both ways while an observer counts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from evenwire import display
from evenwire.audit.browser import Load, Readers, open_readers
from evenwire.audit.paths import straight_to, through_tunnel
from evenwire.audit.site import Page, spread
from evenwire.demo.comparison import SHOWN, TOO_SLOW, TRIES, Capture, Comparison
from evenwire.demo.content import Content
from evenwire.demo.stack import Stack
from evenwire.errors import EvenwireError


def compare(
    stack: Stack, content: Content, pages: Sequence[Page], cluster_of: Mapping[str, int]
) -> Comparison:
    chosen = _choose(pages, cluster_of)
    others = [page for page in pages if page not in chosen] or chosen
    visit = [
        min(others, key=lambda page: (page.target.count("/"), "index" not in page.name)),
        *chosen,
    ]
    targets = [page.target for page in visit]
    with (
        display.progress("Loading pages in Chromium, directly and shaped"),
        open_readers(content.headers, icons=False) as readers,
    ):
        with straight_to(stack.upstream) as path:
            direct = _checked(readers.visit(path, targets))
        shaped = _checked(_visit_shaped(stack, readers, targets))
    landing, *later = (
        Capture(
            page.name, int(content.corpus.sizes[page.at]), a.packets, b.packets, len(b.requests)
        )
        for page, a, b in zip(visit, direct, shaped, strict=True)
    )
    cluster = cluster_of[chosen[0].name]
    return Comparison("page loads", cluster, later, stack.service.cell_size, landing)


def _choose(pages: Sequence[Page], cluster_of: Mapping[str, int]) -> list[Page]:
    """A few pages, from the smallest to the largest, of a cluster that is larger than most."""
    members = defaultdict(list)
    for page in sorted(pages, key=lambda page: page.size):
        members[cluster_of[page.name]].append(page)
    return spread(list(members.values())[len(members) * 7 // 8], SHOWN)


def _visit_shaped(stack: Stack, readers: Readers, targets: Sequence[str]) -> list[Load]:
    for _ in range(TRIES):
        with through_tunnel(stack.client_config, stack.endpoint) as path:
            loads = readers.visit(path, targets)
        if not any(each.cause in ("too-slow", "no-shell") for each in loads):
            return loads
        display.say(TOO_SLOW)
    raise EvenwireError(f"A page overran its schedule in {TRIES} visits. Is this machine too busy?")


def _checked(loads: list[Load]) -> list[Load]:
    for each in loads:
        if each.failure:
            raise EvenwireError(f"Loading {each.target!r} failed: {each.failure}.")
        for target, cause in each.refused.items():
            display.say(f"{each.target!r} asked for {target!r}, and was refused ({cause}).")
    return loads
