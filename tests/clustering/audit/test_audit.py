import io
from xml.etree import ElementTree

import numpy as np
import pytest

from evenwire_clustering.audit.attack import attack
from evenwire_clustering.audit.findings import (
    Mention,
    Overrun,
    TellingLoad,
    overrun_findings,
    site_findings,
)
from evenwire_clustering.audit.plot import plot_attacks
from evenwire_clustering.audit.recordings import (
    Recording,
    fetch_order,
    read_recordings,
    write_recordings,
)
from evenwire_clustering.audit.references import html_references
from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.errors import TraceError
from evenwire_clustering.profpace.traces import Trace
from evenwire_clustering.schedules import first_schedule_set
from tests.clustering.makers import documents

CLUSTERS = {f"{cluster}{at}": number for number, cluster in enumerate("ab") for at in range(4)}


def record(sizes_of, delay_of=lambda name: 0, seed=0):
    """Fetch every object 12 times from a host that jitters, and slows down as it goes."""
    random = np.random.default_rng(seed)
    recordings = []
    for turn, name in enumerate(fetch_order(list(CLUSTERS), 12, seed)):
        sizes = [-1232, *sizes_of(name)]
        times = np.cumsum(random.exponential(20_000, len(sizes))).astype(int)
        times[1:] += 500 * turn + delay_of(name)
        recordings.append(Recording.from_pairs(name, np.column_stack([times, sizes])))
    return recordings


def shaped(name):
    return [1232] * (5 + 20 * CLUSTERS[name])


@pytest.fixture(scope="module")
def direct():
    return attack(record(lambda name: [900_000_000, 100 + int(name[1])]), CLUSTERS)


def test_one_byte_gives_away_a_direct_fetch(direct):
    assert (direct.best.classifier, direct.best.accuracy) == ("bytes", 1)
    assert (direct.chance, direct.held_out) == (0.25, 48)
    assert direct.leaks
    assert direct.leaking_clusters == (0, 1)


@pytest.mark.parametrize("seed", range(3))
def test_shaped_fetches_stay_at_chance_although_clusters_differ(seed):
    found = attack(record(shaped, seed=seed), CLUSTERS)
    assert not found.leaks
    assert all(each.low <= found.chance <= each.high for each in found.accuracies)


def test_a_title_is_named_by_its_run_of_replies_although_totals_are_equal():
    def session(name):
        return [size for k in range(4) for size in (-80, 5000 + 100 * (k == int(name[1])))]

    by_classifier = {a.classifier: a.accuracy for a in attack(record(session), CLUSTERS).accuracies}
    assert (by_classifier["bytes"], by_classifier["sizes and counts"]) == (0.25, 1)


def test_a_timing_leak_in_one_cluster_is_caught():
    found = attack(record(shaped, lambda name: 10**6 * int(name[1]) * CLUSTERS[name]), CLUSTERS)
    by_classifier = {each.classifier: each for each in found.accuracies}
    assert found.leaking_clusters == (1,)
    assert by_classifier["timing"].low > found.chance == by_classifier["bytes"].accuracy


@pytest.mark.parametrize(
    ("kept", "clusters", "message"),
    [
        (96, {}, "is in no cluster"),
        (24, CLUSTERS, "needs 4 recordings"),
        (96, {name: at for at, name in enumerate(CLUSTERS)}, "nothing to test"),
        (32, {name: max(at, 1) for at, name in enumerate(CLUSTERS)}, "too few to show a leak"),
    ],
)
def test_recordings_that_can_show_nothing_are_refused(kept, clusters, message):
    with pytest.raises(TraceError, match=message):
        attack(record(shaped)[:kept], clusters)


def test_recordings_read_back_in_time_order():
    stream = io.BytesIO()
    write_recordings([Recording.from_pairs("a", [[15, 100], [10, -40]])], stream)
    [found] = read_recordings(io.BytesIO(stream.getvalue()))
    assert (found.times_ns.tolist(), found.sizes.tolist()) == ([0, 5], [-40, 100])


def test_the_plot_keeps_labels_as_text(direct):
    svg = ElementTree.fromstring(plot_attacks({"<script>\x1b&": direct}))
    assert any(text.startswith("<script>&: leaks") for text in svg.itertext())
    assert "100.0%" in svg.itertext()


def test_what_a_page_loads():
    found = html_references(
        """<base href=/x/><LINK REL="Shortcut Icon" href=i.ico><link rel=canonical href=no>
        <style>/* url(no) */ @import "a.css"; p { background: URL( b.png ) }</style>
        <img src="c.png?a&amp;b" srcset="d.png 2x,e,1.png 3x"><p style="x: url('f.png')">url(no)
        <!-- <img src=no> --><![odd]><script src=g.js>"<img src=no>"</script><a href=h.html>"""
    )
    loads = ["i.ico", "a.css", "b.png", "c.png?a&b", "d.png", "e,1.png", "f.png", "g.js"]
    assert (found.loads, found.links, found.base) == (loads, ["h.html"], "/x/")


@pytest.fixture
def site():
    style = '<link rel=stylesheet href="/s.css"><a href="#top"></a><img src="data:,x">'
    files = {
        "index.html": style + '<a href="gone.html"></a><a href="https://elsewhere.example/">',
        "a b/plain.html": style + '<a href="../">',
        "a b/photo.html": style + '<img src="p%201.png"><img src="./p%201.png#again">',
        "own.html": style.replace("/s.css", "http://localhost:8000/s.css"),
        "s.css": '@import "s.css"; @font-face { src: url(//fonts.example/f.woff) }',
        "a b/p 1.png": "",
    }
    corpus = documents({name: len(content) for name, content in files.items()})
    return files, corpus, first_schedule_set(corpus, cluster_corpus(corpus, 6))


def test_a_sites_findings(site):
    files, corpus, schedules = site
    found = site_findings(corpus, schedules, 2, lambda n: files[n].encode(), hosts=["localhost"])
    assert found.pages == 4
    assert found.telling_loads == (TellingLoad("a b/photo.html", 2, 1),)
    assert found.default_schedule == (Mention("/gone.html", 1, "index.html"),)
    assert found.other_sites == (Mention("//fonts.example/f.woff", 4, "a b/photo.html"),)


def test_pages_that_cannot_be_had_are_listed(site):
    _, corpus, schedules = site
    assert len(site_findings(corpus, schedules, 2, lambda name: None).unread) == 4


def test_overruns_are_listed_by_cause(site):
    _, corpus, schedules = site
    ready = [("", [9, 100]), ("s.css", [9, 9000]), ("s.css", [10**6, 1]), ("new", [9, 10**6])]
    traces = [Trace.from_ready(name, [write]) for name, write in ready]
    found = overrun_findings(corpus, schedules, traces)
    assert found == [Overrun("new", 1, 0, 1), Overrun("s.css", 1, 1, 2)]
