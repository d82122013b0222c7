import gzip
import shutil

import brotli
import pytest

from evenwire_clustering.core import limits
from evenwire_clustering.core.names import canonical_target, target_of
from evenwire_clustering.corpus import read_corpus
from evenwire_clustering.corpus.site import Kind
from evenwire_clustering.corpus.sites.scripts import Visit
from evenwire_clustering.errors import LimitError
from tests.clustering.makers import read, write_tree
from tests.clustering.sites.makers import links, listing, loads, named, of_kind, position, views


@pytest.fixture
def site(tmp_path):
    def site(files, **options):
        return read_corpus(write_tree(tmp_path / "site", files), **options)

    return site


def no_requests(urls, serve):
    return [Visit() for _ in urls]


@pytest.mark.parametrize(
    ("target", "name"),
    [
        ("/doku.php?id=a:b&utm=1", "doku.php?id=a:b"),
        ("/?p=2&id=", "?p=2"),
        ("/a/?p=b+c%2f&%69d=%C3%a9&p=1#x", "a?id=%C3%A9&p=b%20c%2F&p=1"),
        ("/a%20b?ID=1", "a b"),
    ],
)
def test_a_name_keeps_the_keys_that_select(target, name):
    assert canonical_target(target, ("id", "p")) == name
    assert canonical_target(target_of(name, has_keys=True), ("id", "p")) == name


def test_what_html_loads(site):
    page = """<base href=/x/><LINK REL="Shortcut Icon" href=i.ico><link rel=prefetch href=no>
        <style>/* url(no) */ p { background: URL( b.png ) }</style><p style="x: url('f.png')">
        <img src="c.png?a&amp;b#x" srcset="d.png 2x,e,1.png 3x" data-src=lazy.png>url(no)
        <!-- <img src=no> --><textarea><img src=no></textarea><img src=" ..\\é 1.png?1700000000">
        <video src=v.mp4 poster=p.png><source src=w.mp4></video><input src=no>
        <img src="data:,x">
        <svg><use xlink:href="s.svg#a"/><use href="#b"/></svg>
        <template><img src=t.png></template>"""
    corpus = site({"a.html": page, "x/v.mp4": 5})
    scanned = {
        f"/x/{each}" for each in ["i.ico", "c.png?a&b", "d.png", "e,1.png", "p.png", "s.svg"]
    }
    assert named(corpus, "a.html") == scanned | {"/%C3%A9%201.png"}
    unnamed = loads(corpus, "a.html") - named(corpus, "a.html")
    assert unnamed == {"/x/b.png", "/x/f.png", "/x/lazy.png", "/x/t.png"}
    assert of_kind(corpus, Kind.DOWNLOAD) == {"x/v.mp4"}


STYLE = """@import url(more.css) print; @namespace svg url(no);
    .note { background: url(note.png) } table.big, #top { background: image-set("top.png" 2x) }
    a:hover::after, a:not(.note) { content: url(hover.png) } .dark body { --x: url(dark.png) }
    @media (max-width: 9em) { @supports (x: url(no)) { p { a { cursor: url(small.png) } } } }
    @keyframes k { to { background: url(frame.png) } } .icon { font: 1em "My Icons" }
    @font-face { font-family: My Icons; src: url(i.eot);
        src: url(i.eot?#x) format("embedded-opentype"),
        url(gone.woff2) format("woff2"), url(i.woff) format("woff"), url(i.ttf) }
    @font-face { font-family: Text; src: url(greek.woff); unicode-range: U+370-3FF }
    body { font-family: Text }"""
STYLED = {"s/s.css": STYLE, "s/more.css": '@import "s.css";', "s/i.woff": 9, "s/greek.woff": 9}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("<p class='big'>", ""),
        ("<p class='x NOTE'><a>", "note.png hover.png small.png"),
        ("<i id=top class=icon>", "top.png gone.woff2 i.woff"),
        ("<p>&alpha;", "greek.woff"),
        ("<script>root.classList.add('dark')</script>", "dark.png"),
    ],
)
def test_a_stylesheet_gives_a_page_only_what_may_apply_to_it(site, body, expected):
    files = STYLED | {"a.html": f"<link rel=stylesheet href=s/s.css>{body}"}
    names = f"s.css more.css frame.png {expected}".split()
    assert loads(site(files, browse=no_requests), "a.html") == {f"/s/{name}" for name in names}


def test_without_a_browser_a_script_may_apply_any_rule(site):
    corpus = site(STYLED | {"a.html": "<link rel=stylesheet href=s/s.css><script>x()</script>"})
    assert {"/s/note.png", "/s/top.png", "/s/greek.woff", "/s/i.woff"} <= loads(corpus, "a.html")
    assert "No browser ran" in corpus.notes[0]


def test_an_alternate_stylesheet_is_loaded_and_not_applied(site):
    corpus = site(STYLED | {"a.html": "<link rel='alternate stylesheet' href=s/s.css><a>"})
    assert loads(corpus, "a.html") == {"/s/s.css", "/s/more.css"}


def test_pages_count_once(site):
    refresh = '<meta http-equiv=Refresh content="0; URL={}">'.format
    corpus = site(
        {
            "index.html": "<a href=d><a href=d/#x><a href=f.zip><a href=gone>"
            "<iframe src=e></iframe>",
            "d/index.html": "<h1>D",
            "d/the-copy.html": "<h1>D",
            "e/index.html": "<img src=i.png><iframe src=/></iframe>",
            "old.html": refresh("'older.html'"),
            "older.html": refresh("d/"),
            "loop.html": refresh("loop.html"),
            "f.zip": 9,
            "unused.js.map": 9,
        }
    )
    assert of_kind(corpus, Kind.PAGE) == {"index.html", "d/index.html", "loop.html"}
    of_d = dict.fromkeys(["d/the-copy.html", "old.html", "older.html"], "d/index.html")
    assert views(corpus) == of_d | {"e/index.html": "index.html"}
    assert links(corpus, "index.html") == {"d/index.html", "f.zip"}
    assert {"/e", "/e/", "/e/i.png"} <= loads(corpus, "index.html")
    assert (of_kind(corpus, Kind.DOWNLOAD), of_kind(corpus, Kind.FILE)) == (
        {"f.zip"},
        {"unused.js.map"},
    )


def test_pages_that_are_linked_without_their_suffix_have_both_names(site):
    corpus = site(
        {"index.html": "<a href=a><a href=d/b>", "a.html": "<img src=i>", "d/b.html": "b"}
    )
    assert views(corpus) == {"a": "a.html", "d/b": "d/b.html"}
    assert (loads(corpus, "a"), links(corpus, "index.html")) == ({"/i"}, {"a.html", "d/b.html"})


def test_own_and_foreign_origins(site):
    images = "".join(
        f"<img src={origin}/{n}>"
        for n, origin in enumerate(
            ["http://home.example", "//given.example", "https://CDN.example:443"]
        )
    )
    home = "<link rel=canonical href=https://home.example/>"
    corpus = site(
        {"index.html": home + images, "b.html": images}, origins=["https://given.example"]
    )
    assert loads(corpus, "b.html") == {"/0", "/1"}
    assert corpus.site.foreign == (("https://cdn.example", 2),)
    assert corpus.site.origins == ("https://given.example", "https://home.example")


def test_sizes(site):
    page = b"<img src=i.png><img src=gone.png><script src=s.js?v=1></script>" + b"word " * 999
    corpus = site({"a.html": page, "i.png": 3000, "s.js": 3000})
    at, table = position(corpus, "a.html"), corpus.site.resources
    assert corpus.site.packed[at] == len(brotli.compress(page, quality=5))
    assert corpus.site.gzipped[at] == len(gzip.compress(page, 6))
    assert table.targets.tolist() == ["/favicon.ico", "/gone.png", "/i.png", "/s.js?v=1"]
    assert table.packed.tolist() == [128, 128, 3000, len(brotli.compress(bytes(3000), quality=5))]
    assert corpus.site.favicon == 0


MIXED = STYLED | {
    "é a.html": "<link rel=stylesheet href=s/s.css><a href=b.html><video src=v/m.m3u8></video>",
    "b.html": '<meta http-equiv=refresh content="0;url=é a.html"><img src=//cdn.example/i>',
    "v/m.m3u8": "#EXTM3U\n#EXTINF:2,\n0.ts\n#EXTINF:1.5,\n1.ts\n#EXT-X-ENDLIST",
    "v/0.ts": 70,
    "v/1.ts": 50,
}


@pytest.mark.parametrize("form", ["zip", "tar", "gztar"])
def test_an_archive_and_a_site_listing_give_what_their_folder_does(site, tmp_path, form):
    folder = site(MIXED)
    assert (len(folder.titles), of_kind(folder, Kind.DOWNLOAD)) == (1, set())
    archive = shutil.make_archive(tmp_path / "packed", form, tmp_path, "site")
    assert listing(read_corpus(archive)) == listing(folder)
    listed = read(listing(folder))
    assert listing(listed) == listing(folder)
    files = read_corpus(tmp_path / "site", pages=False)
    assert listing(read(listing(folder), pages=False)) == listing(files)
    assert listed.titles[0].renditions[0].durations_us.tolist() == [2_000_000, 1_500_000]


def test_what_has_no_site(site, tmp_path):
    assert (site({"a.txt": 1, "b.png": 2}).site, site({}).notes) == (None, ())
    assert site({"a.html": 1}).site
    assert read_corpus(tmp_path / "site", pages=False).site is None
    assert "hides files and not pages" in read("name,size\na.html,1").notes[0]


def test_limits(site, monkeypatch):
    with pytest.raises(LimitError, match=r"'/a\.html' leaves over 10,000 elements open"):
        site({"a.html": "<div>" * 1_000_000})
    monkeypatch.setattr(limits, "MAX_LOADS", 2)
    with pytest.raises(LimitError, match=r"'/a\.html' loads over 2 resources"):
        site({"a.html": "<img src=a><img src=b><img src=c>"})


class Browser:
    """Records the pages that it is asked to open, each of which requests `requests(name)`."""

    def __init__(self, requests):
        self.requests, self.opened = requests, []

    def __call__(self, urls, serve):
        names = list(map(canonical_target, urls))
        self.opened += names
        return [Visit(set(self.requests(name))) for name in names]


def scripted(count):
    page = "<script src=s.js></script><script>var page = {0}</script><p class=page{0}>".format
    return {"s.js": "find('.chart')"} | {f"p{n:02}.html": page(n) for n in range(count)}


def test_pages_without_scripts_are_not_opened(site):
    site(
        STYLED | {"a.html": "<link rel=stylesheet href=s/s.css>"}, browse=(browser := Browser(list))
    )
    assert browser.opened == []


def test_only_pages_that_scripts_can_tell_apart_are_opened(site):
    files = scripted(50) | {"plain.html": "p"}
    files["p07.html"] += "<p class=chart>"
    browser = Browser(lambda name: ["/all.json"] + ["/chart.js"] * (name == "p07.html"))
    corpus = site(files, browse=browser)
    assert browser.opened == ["p00.html", "p49.html", "p07.html"]
    assert loads(corpus, "p20.html") == {"/s.js", "/all.json", "/chart.js"}
    assert loads(corpus, "plain.html") == set()


def test_pages_that_each_load_their_own_are_opened_up_to_the_limit(site, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BROWSED", 8)
    corpus = site(scripted(10), browse=Browser(lambda name: ["/all.json", f"/{name}.json"]))
    assert loads(corpus, "p05.html") == {"/s.js", "/all.json", "/p05.html.json"}
    assert loads(corpus, "p08.html") == {"/s.js", "/all.json"}
    assert "The scripts of 2 more, such as '/p07.html'" in corpus.notes[0]
