"""A reading that remembers gives the same corpus as one that does not, and reads only changes."""

import hashlib
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenwire_clustering.core.names import canonical_target
from evenwire_clustering.corpus import read_corpus, read_tree
from evenwire_clustering.corpus.readers.tree import Tree
from evenwire_clustering.corpus.sites import facts
from evenwire_clustering.corpus.sites.answers import Answer
from evenwire_clustering.corpus.sites.html import html_references
from evenwire_clustering.corpus.sites.memory import Memory
from evenwire_clustering.corpus.sites.piped import browse_over
from evenwire_clustering.corpus.sites.scripts import Visit
from evenwire_clustering.errors import BrowserError
from tests.clustering.makers import write_tree
from tests.clustering.sites.makers import listing, loads

STYLE = """@import "more.css"; .late { background: url(late.png) } .tip { background: url(tip.png) }
@font-face { font-family: greek; src: url(g.woff2); unicode-range: U+370-3FF }
p { font: 1em greek }"""
HEAD = "<link rel=stylesheet href=/s.css>"
SITE = {
    "index.html": f"{HEAD}<a href=a.html#top>a</a><a href=d/>d</a><a href=f.zip>f</a><p>plain",
    "a.html": f"{HEAD}<p class=tip>\N{GREEK SMALL LETTER ALPHA}<iframe src=frame.html></iframe>",
    "copy.html": "<img src=pic.svg>",
    "d/index.html": "<img src=pic.svg>",
    "stub.html": "<meta http-equiv=refresh content='0; url=a.html'>",
    "frame.html": "<img src=tip.png><img src=broken.png>",
    "app.html": f"{HEAD}<script src=app.js></script>",
    "app.js": "fetch('data.json')",
    "data.json": "[1]",
    "s.css": STYLE,
    "more.css": "body { background: url(pic.svg) }",
    "pic.svg": "<svg/>",
} | dict.fromkeys(["late.png", "tip.png", "g.woff2", "f.zip", "other.json"], "bytes")


def browse(urls, serve):
    """Each page runs app.js, which fetches what it names and adds an element."""
    origin = urls[0].rpartition("/")[0]
    wanted = serve(f"{origin}/app.js").body.decode().split("'")[1]
    after = html_references(f"{HEAD}<b class=late>")
    return [Visit({f"{origin}/app.js", f"{origin}/{wanted}"}, [after]) for _ in urls]


class Reader:
    def __init__(self):
        self.shelf = {}

    def __call__(self, files):
        bodies = {name: text.encode() for name, text in files.items()}
        self.read, self.opened = set(), []

        def read(name, offset, length):
            self.read.add(name)
            return bodies[name][offset : offset + length]

        def opening(urls, serve):
            self.opened += map(canonical_target, urls)
            return browse(urls, serve)

        memory = Memory(self.shelf, lambda name: hashlib.sha256(bodies[name]).hexdigest())
        tree = Tree({name: len(body) for name, body in bodies.items()}, read)
        return read_tree(tree, memory, browse=opening)


@pytest.mark.parametrize(
    ("change", "read", "opened"),
    [
        ({}, set(), []),
        ({"a.html": f"{HEAD}<p>new"}, {"a.html"}, []),
        ({"moved/a.html": SITE["a.html"]}, set(), []),
        ({"broken.png": "mended"}, set(), []),
        ({"s.css": STYLE + "p { background: url(f.zip) }"}, {"s.css"}, []),
        ({"app.js": "fetch('other.json')"}, {"app.js", "other.json"}, ["app.html"]),
        ({"data.json": "[2]"}, {"app.js", "data.json"}, ["app.html"]),
    ],
)
def test_only_what_changed_is_read_and_the_corpus_is_the_folders(tmp_path, change, read, opened):
    reader = Reader()
    first = reader(SITE)
    assert {"/g.woff2", "/tip.png", "/broken.png"} <= loads(first, "a.html")
    assert {"/late.png", "/data.json"} <= loads(first, "app.html")
    again = reader(SITE | change)
    assert (reader.read, reader.opened) == (read, opened)
    afresh = read_corpus(write_tree(tmp_path, SITE | change), browse=browse)
    assert listing(again) == listing(afresh)


VISIT = json.loads(facts.as_json(facts.dump_visit(Visit({"u"}, [html_references(HEAD)]))))
ANY = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)


def spoiled(fields):
    return st.builds(lambda key, value: fields | {key: value}, st.sampled_from([*fields]), ANY)


VISITS = spoiled(VISIT) | spoiled(VISIT["outlines"][0]).map(lambda one: VISIT | {"outlines": [one]})
MESSAGES = st.one_of(
    VISITS.map(lambda visit: {"visits": [visit]}),
    st.dictionaries(st.sampled_from(["get", "visits", "error"]), ANY),
)
LINES = MESSAGES.map(lambda message: json.dumps(message).encode()) | st.binary(max_size=9)


@given(st.lists(LINES, max_size=3))
def test_whatever_a_confined_browser_says_gives_sound_visits_or_an_error(lines):
    said = io.BytesIO(b"\n".join(lines))
    try:
        (visit,) = browse_over(said, io.BytesIO(), ["u"], lambda url: Answer(404))
    except BrowserError:
        return
    texts = [*visit.requests, *(text for each in visit.outlines for text in each.named)]
    assert all(isinstance(text, str) for text in texts)
