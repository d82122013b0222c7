import gzip
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenwire_clustering.corpus import site_corpus
from evenwire_clustering.corpus.site_builder import SiteBuilder
from evenwire_clustering.corpus.sites.answers import Answer, media_type
from evenwire_clustering.corpus.sites.crawl import CrawlOrder
from evenwire_clustering.corpus.sites.crawled import crawl_corpus
from evenwire_clustering.errors import ClusteringError
from tests.clustering.makers import read
from tests.clustering.sites.makers import listing
from tests.clustering.sites.test_files import STYLE
from tests.clustering.test_fuzz import damaged, fuzz


def sample(order=1):
    builder = SiteBuilder(crawled=True, query_keys=["id"])
    steps = [
        lambda: builder.page("?id=a", 9, loads=["/s.css", "/i"][::order], links=["f"]),
        lambda: builder.page("/", 5, unnamed=["/s.css"], view_of="?id=a", target="/?x"),
        lambda: builder.file("f", 7, download=True),
        lambda: builder.resource("/i", 3, shareable=False),
        lambda: builder.foreign.update(["https://a.example", "http://b.example:81"][::order]),
    ]
    for step in steps[::order]:
        step()
    return listing(site_corpus(builder))


SAMPLE = sample()


def test_equal_sites_have_equal_listings():
    assert sample(-1) == SAMPLE


def test_a_listing_survives_editors_and_tools():
    rows = [json.dumps(json.loads(line), sort_keys=True) for line in SAMPLE.splitlines()]
    for text in ("\ufeff" + "\r\n\r\n".join(rows), gzip.compress(SAMPLE.encode())):
        assert listing(read(text)) == SAMPLE


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"evenwire_site":1', '"evenwire_site":2', "Line 1: 'evenwire_site'"),
        ('"objects":3', '"objects":4', "cut short"),
        ('"objects":3', '"objects":2', "links to an object that is not listed"),
        ('"/s.css"', '"/s.css\\nallow x"', "Line 3: 'target'"),
        ('"/s.css"', '"/s.css\\n"', "Line 3: 'target'"),
        ("a.example", "a.example; script-src *", "Line 1: 'foreign'"),
        ('["id"]', '["i,d"]', "Line 1: 'query_keys'"),
        ('"unnamed":[1]', '"unnamed":[2]', "loads a resource that is not listed"),
        ('"page":"?id=a"', '"page":"f"', "'f', which is not a page"),
        ('"size":7', '"size":-7', "Line 6: 'size'"),
        ('"name":"f"', '"name":"/"', "listed twice"),
    ],
)
def test_a_bad_listing_is_refused(old, new, message):
    with pytest.raises(ClusteringError, match=message):
        read(SAMPLE.replace(old, new))


@fuzz
@given(damaged(SAMPLE.encode()))
def test_a_damaged_listing_is_refused_or_read_whole(data):
    with suppress(ClusteringError):
        corpus = read(data)
        assert listing(read(listing(corpus))) == listing(corpus)


SERVED = {
    "/": b"<base href=/><link rel=stylesheet href=s.css><a class=icon href='a.html?id=%C3%A9&b'>"
    b"<img srcset='//[::1]/a 2x'><meta http-equiv=refresh content='9;url=a.html'>",
    "/a.html": b"<link rel=canonical href=/a.html><iframe src=/></iframe><form><input name=q>",
    "/s.css": STYLE.encode(),
    "/robots.txt": b"Sitemap: http://a.example/m.xml",
    "/m.xml": b'<?xml version="1.0" encoding="utf-8"?>'
    b"<urlset><url><loc>/b.html</loc></url></urlset>",
}


@fuzz
@given(st.fixed_dictionaries({target: damaged(body) for target, body in SERVED.items()}))
def test_any_server_gives_a_listing_that_reads_back(served):
    def fetch(target):
        path = target.partition("?")[0]
        body = served.get(path, target.encode())
        return Answer(
            200, "text/html" if path == "/" else media_type(path), len(body), lambda: body
        )

    try:
        corpus = crawl_corpus(CrawlOrder("http://a.example", 99), fetch, fetch, None)
    except ClusteringError:
        return
    assert listing(read(listing(corpus))) == listing(corpus)
