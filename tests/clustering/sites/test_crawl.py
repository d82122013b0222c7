import gzip
from itertools import count
from urllib.parse import parse_qsl

import pytest

from evenwire_clustering.corpus.site import Kind
from evenwire_clustering.corpus.sites.answers import Answer, media_type
from evenwire_clustering.corpus.sites.caution import changes_state
from evenwire_clustering.corpus.sites.crawl import CrawlOrder
from evenwire_clustering.corpus.sites.crawled import crawl_corpus
from evenwire_clustering.errors import CorpusError, LimitError
from tests.clustering.sites.makers import links, loads, of_kind, position, views


def answer(body, kind="text/html", **more):
    data = body.encode() if isinstance(body, str) else body
    return Answer(200, kind, len(data), lambda: data, **more)


def crawl(serve, stranger=None, max_pages=1000, **order):
    """Return the corpus, and the targets that were asked for."""
    asked = []

    def fetch(target):
        asked.append(target)
        found = serve(target) or Answer(404)
        return answer(found) if isinstance(found, str) else found

    order = CrawlOrder("http://127.0.0.1:8/", max_pages, **order)
    return crawl_corpus(order, fetch, stranger or fetch, None), asked


class Wiki:
    """Its pages show the time, and its old revisions link to ever older ones."""

    def __init__(self):
        self.clock = count()

    def __call__(self, target):
        path, _, query = target.partition("?")
        keys = dict(parse_qsl(query))
        if path == "/":
            return Answer(302, location="http://127.0.0.1/w?id=p0")
        if path == "/media":
            return answer(keys.get("file", ""), "image/png")
        return self.page(keys.get("id", "p0"), keys.get("rev")) if path == "/w" else None

    def page(self, name, revision):
        head = f"<title>{name}</title><form><input name=q></form>Made in {next(self.clock)} ms. "
        if name == "missing":
            return head + "<meta name=robots content=noindex>Create it."
        if revision:
            older = f"<a href='?id={name}&rev={int(revision) + 1}'>"
            return head + f"<meta name=robots content=noindex>As it was in {revision}{older}"
        return head + (
            f"About {name} and {name}s.<img src='/media?file={name}&v=3'>"
            f"<a href='?id=p{(int(name[1:]) + 1) % 20}&from={name}&utm_source=x'>"
            f"<a href='?id={name}&rev=1' rel=nofollow><a href='?id=missing' rel=nofollow>"
            f"<a href='?id={name}&do=edit'><a href=/logout><a href=/x data-method=delete>"
        )


def test_a_wiki():
    corpus, asked = crawl(Wiki())
    assert corpus.site.crawled
    assert corpus.site.query_keys == ("do", "file", "id", "q", "rev")
    assert of_kind(corpus, Kind.PAGE) == {f"w?id=p{n}" for n in range(20)}
    assert all(views(corpus)[f"w?id=p{n}&rev=1"] == f"w?id=p{n}" for n in range(20))
    assert len(views(corpus)) <= 1 + 20 + 16
    assert corpus.find("w?id=missing") is None
    assert links(corpus, "w?id=p3") == {"w?id=p4", "w?id=p3&rev=1"}
    assert loads(corpus, "w?id=p3") == {"/media?file=p3&v=3"}
    assert not [each for each in asked if "edit" in each or each in ("/logout", "/x")]
    assert "21 links that may change something" in corpus.notes[0]


def test_a_redirect_holds_its_page():
    corpus, _ = crawl(Wiki())
    assert views(corpus)["/"] == "w?id=p0"
    assert loads(corpus, "/") == loads(corpus, "w?id=p0")
    assert (
        corpus.site.packed[position(corpus, "/")] >= corpus.site.packed[position(corpus, "w?id=p0")]
    )


def test_of_two_keys_that_say_the_same_one_selects():
    def serve(target):
        keys = dict(parse_qsl(target.partition("?")[2]))
        post = keys.get("n") or keys.get("slug")
        return (
            f"Post {post}" if post else "".join(f"<a href='/?n={n}&slug={n}'>" for n in range(30))
        )

    assert len(of_kind(crawl(serve)[0], Kind.PAGE)) == 31


def test_signs_that_every_page_has_make_no_views():
    def serve(target):
        head = f"<title>{target}</title><meta name=robots content=noindex>"
        return head + "<a href=/?p=1><a href=/?p=2><a href=/a><a href=/a/b>"

    assert len(of_kind(crawl(serve)[0], Kind.PAGE)) == 5
    corpus, _ = crawl(
        lambda t: f"<title>{t}</title><link rel=canonical href=/><a href=/a><a href=/b>"
    )
    assert len(of_kind(corpus, Kind.PAGE)) == 3


def test_a_query_that_many_paths_take_is_a_view():
    def serve(target):
        return f"{target}<a href=?print=1><a href=/a><a href=/b/>"

    assert views(crawl(serve)[0]) == {"?print=1": "/", "a?print=1": "a", "b?print=1": "b"}


def test_what_a_page_passes_its_query_on_to_is_its_view():
    def serve(target):
        if target.startswith("/figure"):
            return target
        return (
            f"{target}<link rel=canonical href={target}><a href=/p?id=a><a href=/figure?id=a&n=2>"
        )

    assert views(crawl(serve)[0]) == {"figure?id=a&n=2": "p?id=a"}


def test_filters_do_not_multiply_but_an_archive_is_read_to_its_end():
    def serve(target):
        keys = dict(parse_qsl(target.partition("?")[2]))
        if at := int(keys.get("older", 0)):
            more = f"<a href=/post{at}><a href=/?older={at % 40 + 1}>"
            return f"<meta name=robots content=noindex>{target}{more}"
        filters = "".join(f"<a href='/?c=1&a={n}{keys.get('a', '')}'>" for n in (1, 2))
        return f"<title>Shop</title>{target}" + (
            filters if keys else "<a href=/?older=1><a href=/?c=1>"
        )

    corpus, _ = crawl(serve)
    assert {f"post{n}" for n in range(1, 41)} <= of_kind(corpus, Kind.PAGE)
    assert len(views(corpus)) == 16


def test_sitemaps_downloads_and_exclusions():
    xml = '<{0} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"><{1}><loc>{2}</loc></{1}></{0}>'
    pages = gzip.compress(
        xml.format("urlset", "url", "https://public.example/docs/delete").encode()
    )
    site = {
        "/": "<a href=f.zip><a href=/admin/x><a href=/a?sort=1>"
        "<a href=//other.example/a><a href=/bad>",
        "/robots.txt": "User-agent: *\nSitemap: https://public.example/maps.xml",
        "/maps.xml": xml.format("sitemapindex", "sitemap", "https://public.example/1.xml.gz"),
        "/1.xml.gz": answer(pages, "application/gzip"),
        "/docs/delete": "How to delete",
        "/f.zip": Answer(200, "application/zip", 1 << 29),
        "/bad": Answer(500),
    }
    corpus, asked = crawl(site.get, exclude=("/admin", "sort="))
    assert of_kind(corpus, Kind.PAGE) == {"/", "docs/delete"}
    assert corpus.sizes[corpus.site.of_kind(Kind.DOWNLOAD)].tolist() == [1 << 29]
    assert set(asked) == {*site, "/sitemap.xml", "/favicon.ico"}
    assert "1 links drew an error other than 404, such as '/bad'." in corpus.notes


def test_only_what_every_reader_gets_is_shareable():
    clock = count()
    images = "".join(f"<img src=/{name}.png>" for name in ("same", "mine", "moving", "private"))

    def serve(target, reader="tenant"):
        bodies = {"/mine.png": reader, "/moving.png": str(next(clock))}
        if not target.endswith(".png"):
            return f"{target}{images}<a href=/b>"
        return answer(bodies.get(target, "x"), media_type(target), private="private" in target)

    corpus, _ = crawl(
        serve, lambda target: serve(target, "stranger") if "png" in target else Answer(401)
    )
    table = corpus.site.resources
    assert table.targets[table.shareable].tolist() == ["/same.png"]


def test_what_cannot_be_crawled():
    days = count()
    with pytest.raises(LimitError, match="over 50 links to follow, such as those at '/day'"):
        crawl(lambda target: f"<a href=/day/{next(days)}>", max_pages=50)
    with pytest.raises(CorpusError, match=r"redirects to 'https://login\.example'"):
        crawl(lambda target: Answer(302, location="https://login.example/"))
    with pytest.raises(CorpusError, match=r"redirects to 'https://127\.0\.0\.1/'"):
        crawl(lambda target: Answer(301, location="https://127.0.0.1/"))
    with pytest.raises(CorpusError, match="gives status 401"):
        crawl(lambda target: Answer(401))


def test_links_that_may_change_something():
    acting = """/logout /user/Sign_Out/ /wp-login.php?action=logout /posts/3/delete /remove.php?id=1
        /?add-to-cart=4 /w?do=edit /w?action=delete_all
        /x?_wpnonce=1a /w?title=Special:UserLogout"""
    reading = (
        "/docs/delete.html /w?id=edit /editorial /w?do=login&sectok= /w?action=editors /?saved=1"
    )
    assert list(filter(changes_state, acting.split() + reading.split())) == acting.split()
