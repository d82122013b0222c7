"""What the command reads of a site, held against what Chromium really fetches."""

import random
import select
import socket
from urllib.parse import urlsplit

import pytest

from evenwire.commands.local_options import load_corpus
from evenwire_clustering.corpus.site import Kind
from tests.clustering.makers import write_tree
from tests.clustering.sites.makers import loads, of_kind, recording_server, views
from tests.pages.fixtures.dokuwiki import PAGES, DokuWiki
from tests.pages.fixtures.sites import folder
from tests.support.browser import chromium
from tests.support.servers import PATIENCE_S

SCRIPTED = {
    "index.html": """<meta name=viewport content="width=device-width">
        <link rel=stylesheet href=s.css><script type=module src=main.js></script>
        <div style="height: 9000px"></div><p id=end>End""",
    "s.css": ".made { background: url(made.png) } .never { background: url(never.png) }",
    "main.js": """import "./part.js";
        new Worker("worker.js");
        setTimeout(() => fetch("late.json?_=" + Date.now()), 1900);
        if (matchMedia("(prefers-color-scheme: dark)").matches) fetch("dark.json");
        if (innerWidth < 500 && devicePixelRatio > 1) fetch("phone.json");
        new IntersectionObserver(([seen]) => seen.isIntersecting && fetch("end.json")).observe(end);
        new Audio("sound.mp3").load();
        end.className = ["ma", "de"].join("");
        end.innerHTML += "<img loading=lazy hidden src=hidden.png>";""",
    "part.js": "",
    "worker.js": "importScripts('inner.js')",
    "inner.js": "fetch('from-worker.json')",
    "sound.mp3": 100,
}
ESCAPES = """<script>
    fetch("{url}/a"); new Image().src = "{url}/b"; navigator.sendBeacon("{url}/c");
    fetch("/d", {{method: "POST"}}); new WebSocket("ws://127.0.0.1:{port}/e"); open("{url}/f");
    const peer = new RTCPeerConnection({{iceServers: [{{urls: "stun:127.0.0.1:{port}"}}]}});
    peer.createDataChannel(""); peer.setLocalDescription();
    setTimeout(() => location = "{url}/g", 1000);
    </script><link rel=preconnect href={url}>"""


def test_what_scripts_load_is_found(tmp_path, monkeypatch):
    write_tree(tmp_path, SCRIPTED)
    names = """s.css main.js part.js worker.js inner.js from-worker.json late.json dark.json
        phone.json end.json made.png hidden.png"""
    assert loads(load_corpus(tmp_path), "index.html") == {f"/{n}" for n in names.split()}
    monkeypatch.setenv("EVENWIRE_BROWSER", "none")
    assert "/worker.js" not in loads(load_corpus(tmp_path), "index.html")


def test_the_browser_reaches_no_other_host(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as stream,
        socket.socket(type=socket.SOCK_DGRAM) as datagrams,
    ):
        datagrams.bind(address := stream.getsockname())
        url = f"http://127.0.0.1:{address[1]}"
        write_tree(tmp_path, {"a.html": ESCAPES.format(url=url, port=address[1])})
        corpus = load_corpus(tmp_path)
        assert select.select([stream, datagrams], [], [], 0)[0] == []
        assert corpus.site.foreign == ((url, 1),)
        assert any("a request with a body" in note for note in corpus.notes)
        with recording_server(tmp_path) as server, chromium() as unconfined:
            unconfined.new_page().goto(f"{server.url}/a.html", wait_until="commit")
            assert select.select([stream], [], [], PATIENCE_S)[0]


@pytest.mark.parametrize("site", ["gimp", "python", "postgresql", "mkdocs"])
def test_chromium_fetches_nothing_that_was_not_foreseen(site):
    corpus = load_corpus(folder(site))
    sample = random.Random(0).sample(sorted(of_kind(corpus, Kind.PAGE)), 8)
    with recording_server(folder(site)) as server, chromium() as browser:
        for width, name in zip(range(320, 2000, 210), sample, strict=True):
            server.requests.clear()
            with browser.new_context(viewport={"width": width, "height": 900}) as context:
                context.new_page().goto(f"{server.url}/{name}", wait_until="networkidle")
            fetched = {target for _, target, _ in server.requests} - {f"/{name}", "/favicon.ico"}
            assert fetched
            assert fetched <= loads(corpus, name), name


def test_a_crawl_of_dokuwiki(tmp_path):
    with DokuWiki(tmp_path) as wiki:
        sources = [wiki.source(page).read_bytes() for page in PAGES]
        corpus = load_corpus(wiki.url)
        assert [wiki.source(page).read_bytes() for page in PAGES] == sources
    assert not list(tmp_path.rglob("*.lock"))
    assert of_kind(corpus, Kind.PAGE) == {"/", *(f"doku.php?id={page}" for page in PAGES[1:])}
    assert views(corpus)["doku.php?id=start"] == "/"
    assert views(corpus)[f"doku.php?do=revisions&id={PAGES[5]}"] == f"doku.php?id={PAGES[5]}"
    assert {"do", "id", "media", "q"} <= set(corpus.site.query_keys)
    table = corpus.site.resources
    shareable = {urlsplit(target).path for target in table.targets[table.shareable].tolist()}
    assert {"/lib/exe/css.php", "/lib/exe/js.php"} <= shareable
