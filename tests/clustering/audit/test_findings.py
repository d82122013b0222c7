from dataclasses import replace

import pytest

from evenwire_clustering.audit.findings import Overrun, overrun_findings, site_findings
from evenwire_clustering.audit.loads import Crowds, TellingLoad, unforeseen_loads
from evenwire_clustering.audit.mentions import Mention
from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.corpus import read_corpus, site_corpus
from evenwire_clustering.corpus.site_builder import SiteBuilder
from evenwire_clustering.profpace.traces import Trace
from evenwire_clustering.schedules import first_schedule_set
from tests.clustering.makers import write_tree

STYLE = '<link rel=stylesheet href="/s.css"><a href="#top"></a><img src="data:,x">'
FILES = {
    "index.html": STYLE + '<a href="gone.html"></a><a href="https://elsewhere.example/">',
    "a b/plain.html": STYLE + '<a href="../">',
    "a b/photo.html": STYLE + '<img src="p%201.png"><img src="./p%201.png#again">',
    "own.html": STYLE + '<link rel=stylesheet href="http://localhost:8000/s.css">',
    "s.css": '@import "s.css"; @font-face { src: url(//fonts.example/f.woff) }',
    "a b/p 1.png": "",
}


def schedules(corpus, min_size, *, bundles=True):
    corpus = corpus if bundles else replace(corpus, site=None)
    return first_schedule_set(corpus, cluster_corpus(corpus, min_size))


@pytest.fixture
def folder(tmp_path):
    write_tree(tmp_path, FILES)
    return read_corpus(tmp_path, pages=True)


@pytest.mark.parametrize("bundles", [True, False])
def test_a_sites_findings(folder, bundles):
    in_force = schedules(folder, 4, bundles=bundles)
    found = site_findings(folder, in_force, 2, lambda n: FILES[n].encode(), hosts=["localhost"])
    assert (found.pages, found.unforeseen) == (4, ())
    assert found.telling_loads == (() if bundles else (TellingLoad("a b/photo.html", 2, 1),))
    assert found.default_schedule == (Mention("/gone.html", 1, "index.html"),)
    assert found.other_sites == (Mention("http://fonts.example/f.woff", 4, "a b/photo.html"),)


def test_pages_that_cannot_be_had_are_listed(folder):
    assert len(site_findings(folder, schedules(folder, 4), 2, lambda name: None).unread) == 4


def test_overruns_are_listed_by_cause(folder):
    ready = [("", [9, 100]), ("s.css", [9, 9000]), ("s.css", [10**6, 1]), ("new", [9, 10**6])]
    traces = [Trace.from_ready(name, [write]) for name, write in ready]
    found = overrun_findings(folder, schedules(folder, 6, bundles=False), traces)
    assert found == [Overrun("new", 1, 0, 1), Overrun("s.css", 1, 1, 2)]


def ring(count, crawled=False, **first_page):
    """Each page links to the next. The first four are small, and the rest large."""
    builder = SiteBuilder(crawled=crawled)
    for name in ("s.css", "new.png"):
        builder.file(name, 20_000)
        builder.resource(f"/{name}", 20_000)
    for at in range(count):
        fields = {"loads": ["/s.css"]} | (first_page if at == 0 else {})
        size = 900 if at < 4 else 90_000
        builder.page(f"p{at}.html", size, links=[f"p{(at + 1) % count}.html"], **fields)
    return site_corpus(builder)


def test_a_captured_load_is_shared_with_the_rest_of_its_crowd_only_if_it_looks_like_them():
    corpus = ring(12)
    crowds, at = Crowds(corpus, schedules(corpus, 4), 4), lambda n: corpus.find(f"p{n}.html")
    alike = {at(0): "small", at(1): "small", at(4): "large", at(5): "large", at(6): "large"}
    assert crowds.predicted() == crowds.captured(alike) == []
    assert crowds.captured(alike | {at(6): "odd"}) == [TellingLoad("p6.html", 1, 1)]
    deserted = crowds.captured(alike | {at(2): "odd"})
    assert [(each.page, each.shared_by) for each in deserted] == [
        ("p2.html", 1),
        ("p0.html", 3),
        ("p1.html", 3),
    ]


def test_a_site_with_too_few_pages_is_hidden_among_them_all():
    corpus = ring(6)
    assert Crowds(corpus, schedules(corpus, 8), 8).predicted() == []
    assert len(Crowds(corpus, schedules(corpus, 2), 8).predicted()) == 6


@pytest.mark.parametrize(
    ("crawled", "change", "foreseen"),
    [
        (False, {"loads": ["/s.css?v=2"]}, True),
        (False, {"loads": ["/new.png"]}, False),
        (True, {"loads": ["/new.png"]}, True),
        (True, {"unnamed": ["/new.png"]}, False),
    ],
)
def test_a_new_resource_is_foreseen_only_if_the_guest_will_find_it(crawled, change, foreseen):
    found = unforeseen_loads(ring(8, crawled, **change), schedules(ring(8, crawled), 4))
    assert list(found) == ([] if foreseen else [("/new.png", "p0.html")])


def test_three_clicks_are_judged_by_the_crowds_in_force():
    corpus = ring(8, crawled=True)
    one, two = (site_findings(corpus, schedules(corpus, n), n, bytes).three_clicks for n in (8, 4))
    assert (one.median_pages, one.alone, two.alone) == (8, 0, 1)
