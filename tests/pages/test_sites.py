"""On real sites, in Chromium, each page's captured load equals that of at least 7 others.

EVENWIRE_PAGE_CLUSTERS is how many whole clusters of each site to load, or `all`.
EVENWIRE_PAGE_SEED chooses them, beside the smallest and the largest.
"""

import os
import random
from collections import Counter
from contextlib import ExitStack
from functools import cache

import pytest

from evenwire.audit.loads import LANDING, ROLES, Capture
from tests.pages.fixtures.dokuwiki import PAGES, DokuWiki
from tests.pages.fixtures.served import MIN_SIZE, read, serve
from tests.pages.fixtures.sites import FOLDERS, folder
from tests.support.servers import wait_until

CLUSTERS = os.environ.get("EVENWIRE_PAGE_CLUSTERS", "8")
SEED = int(os.environ.get("EVENWIRE_PAGE_SEED", "0"))
READERS = 4
FEWEST_PAGES = {"gimp": 600, "python": 500, "postgresql": 1100, "mkdocs": 32, "wiki": len(PAGES)}
# A stalled machine makes a server miss its schedule, which leaves the wire as it was.
STALLS = {"too-slow", "no-shell"}

pytestmark = pytest.mark.timeout(3 * 3600)
read_once = cache(read)


@pytest.fixture(params=FEWEST_PAGES)
def served(request, tmp_path):
    with ExitStack() as stack:
        if request.param == "wiki":
            content = read(stack.enter_context(DokuWiki(tmp_path / "wiki")).url)
        else:
            content = read_once(folder(request.param))
        served = stack.enter_context(serve(content))
        assert len(served.site.pages()) >= FEWEST_PAGES[request.param]
        yield served


def chosen(clusters):
    if CLUSTERS == "all" or int(CLUSTERS) >= len(clusters):
        return clusters
    between = random.Random(SEED).sample(clusters[1:-1], max(int(CLUSTERS) - 2, 0))
    return [clusters[0], *between, clusters[-1]]


def capture_of(served, pages, readers):
    capture = Capture(served.site, pages, readers, served.tunnel, READERS)
    capture.record(rounds=1, seed=SEED, linger=CLUSTERS != "all")
    return capture


def alike_too_rarely(capture, role):
    """It counts only what was captured, and takes no page's load on trust."""
    outlines = capture.outlines(role)
    sharing = Counter(outlines.values())
    return {name: outline for name, outline in outlines.items() if sharing[outline] < MIN_SIZE}


def test_each_load_equals_seven_others(served, readers, say_what_ran):
    clusters, before = served.clusters(), served.billed("exchanges")
    pages = [page for cluster in chosen(clusters) for page in cluster]
    capture = capture_of(served, pages, readers)
    found = capture.findings()
    failed = sum(each.loads for each in found.failures)
    say_what_ran(
        f"{len(pages):,} of {len(served.site.pages()):,} pages, in {len(chosen(clusters))} of "
        f"{len(clusters)} clusters (seed {SEED}); {found.loads:,} loads, of which {failed} failed"
    )
    assert [alike_too_rarely(capture, role) for role in ROLES] == [{}, {}]
    assert (found.standing_out, found.unforeseen, found.bypassing) == ([], (), ())
    assert [each for each in found.failures if each.cause not in STALLS] == []
    assert 10 * failed < found.loads, "too few pages arrived to show what they load"

    # Outlines keep a page's least count, so only the bill shows an exchange that is seldom made.
    expected = found.loads + found.loads // len(ROLES)
    wait_until(lambda: served.billed("exchanges") - before >= expected, "the host's usage")
    assert served.billed("exchanges") - before <= expected + failed


@pytest.mark.parametrize("name", FOLDERS)
def test_without_bundles_a_page_stands_out_of_its_cluster(name, readers, say_what_ran):
    with serve(read_once(folder(name)), bundles=False) as served:
        telling = {each.page for each in served.site.crowds.predicted()}
        suspects = [own for own in served.clusters() if telling & {page.name for page in own}]
        cluster = max(suspects, key=len)
        capture = capture_of(served, cluster, readers)
    say_what_ran(
        f"{len(telling):,} of {len(served.site.pages()):,} pages stand out by their schedules; "
        f"the {len(cluster)} pages of one cluster were loaded"
    )
    assert len(set(capture.outlines(LANDING).values())) > 1 or len(cluster) < MIN_SIZE
    assert telling & set(alike_too_rarely(capture, LANDING))
    assert telling & {each.page for each in capture.standing_out()}
