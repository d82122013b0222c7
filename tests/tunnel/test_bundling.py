"""What gpace serve puts in a bundle, and what it asks the server for."""

import gzip
import random
import socket
import threading

import brotli
import pytest

from evenwire_clustering.corpus.sites.html import html_references
from evenwire_clustering.corpus.sites.urls import Scope
from tests.tunnel.bundles import Pages, answer, redirect, request
from tests.tunnel.rig import PATIENCE_S, database, eventually, schedule
from tests.tunnel.upstream import fields_of

ORIGIN = "https://wiki.example"
TEXT = "<p>even wire</p>\n" * 2000


@pytest.fixture
def pages(rig, serve_tcp):
    return Pages(rig).start(serve_tcp, origins=ORIGIN)


def noise(size):
    return random.Random(size).randbytes(size)


def test_a_bundle_holds_the_page_and_what_it_loads_beside_the_shell(pages):
    pages.routes = {
        "/d/p": answer(
            "<link rel=stylesheet href=/s.css?v=2><img src=a.png><img src=./a.png#x><img src=p>"
            "<img src=/gone><img src=/old><img src=//other.example/x><iframe src=/f/></iframe>"
        ),
        "/d/a.png": answer(b"a" * 99, "image/png", "ETag: 1", "Cache-Control: private"),
        "/old": redirect(301, f"{ORIGIN}/new"),
        "/new": answer("new", "text/plain"),
        "/f/": answer("<img src=inner><iframe src=/f/></iframe>"),
        "/font": answer(TEXT, "application/octet-stream"),
    }
    recipe = "shell /s.css?v=1\nallow https://a.example\nlater words\nscan\nload /font\nload /new\n"
    bundle = pages.bundle(request("/d/p"), recipe)
    assert {target: part.status for target, part in bundle.resources.items()} == {
        **dict.fromkeys(["/d/a.png", "/new", "/f/", "/font"], 200),
        "/old": 301,
        "/gone": 404,
        "/f/inner": 404,
    }
    assert (bundle.status, bundle.origins, bundle.dropped) == (200, ["https://a.example"], [])
    assert sorted(set(pages.targets) - {"/s.css?v=1"}) == sorted(["/d/p", *bundle.resources])
    assert len(pages.targets) == len(set(pages.targets))
    image, font = bundle.resources["/d/a.png"], bundle.resources["/font"]
    assert image.fields == [
        "Content-Type: image/png",
        "Cache-Control: private",
        "Content-Length: 99",
    ]
    assert "Location: /new" in bundle.resources["/old"].fields
    assert (image.packed_size, font.body) == (99, TEXT.encode())
    assert font.packed_size == len(brotli.compress(font.body, quality=5, lgwin=22))


def test_a_scan_takes_just_what_a_deploy_has_sized_the_page_for(pages):
    tags = "img source input script iframe video audio track object embed table td a"
    relations = "stylesheet icon preload modulepreload manifest prefetch canonical"
    names = "src", "href", "poster", "data", "background", "data-src"
    html = "<base href=/b/><body background=body><input type=IMAGE src=i><img srcset='1,2 2x,3'>"
    for tag in tags.split():
        html += f"<{tag} {' '.join(f'{name}={tag}-{name}' for name in names)}>"
        html += "" if tag == "table" else f"</{tag}>"
    for rel in relations.split():
        html += f"<link rel={rel} href='{ORIGIN}/a/../{rel} é?x=é'>"
    html += "<svg><use href=use#a /><image xlink:href=image /></svg><noscript><img src=plain>"
    html += "</noscript><template><img src=later></template>"
    pages.routes = {"/": answer(html)}
    markup = html_references(html)
    sized = Scope(ORIGIN).resolve_all(ORIGIN + markup.base, markup.named)
    assert len(sized) > 20
    assert sorted(pages.bundle().resources) == sorted(sized)


def test_without_scan_only_the_recipe_counts_and_urls_are_still_made_local(pages):
    pages.routes = {
        "/": answer(f'<img src="{ORIGIN}/a"><textarea>{ORIGIN}/a</textarea>'),
        "/s": answer(f"a{{background:url({ORIGIN}/b)}}", "text/css"),
        "/j": answer(f'fetch("{ORIGIN}/c")', "text/javascript"),
    }
    bundle = pages.bundle(recipe="load /s\nload /j\nload /x HTTP/1.1\nload y\n")
    assert bundle.page.body.decode() == f'<img src="/a"><textarea>{ORIGIN}/a</textarea>'
    assert {target: part.body.decode() for target, part in bundle.resources.items()} == {
        "/s": "a{background:url(/b)}",
        "/j": f'fetch("{ORIGIN}/c")',
    }


def test_a_changed_page_is_never_answered_from_memory(pages):
    for name in "aba":
        pages.routes["/d/"] = pages.routes["/e/"] = answer(f"<img src={name}>")
        for folder in ("/d/", "/e/"):
            assert list(pages.bundle(request(folder)).resources) == [folder + name]


def test_the_server_is_asked_for_whole_plain_bodies_as_this_reader(pages):
    pages.routes = {"/": answer("<img src=a>")}
    cached = "If-None-Match: 1", "If-Modified-Since: 1", "Range: bytes=1-", "Accept-Encoding: gzip"
    own = "Authorization: Basic eDp5", "Cookie: s=1"
    pages.bundle(request("/", *cached, "Accept: text/html", "Sec-Fetch-Dest: document", *own))
    common = {"Host: wiki.example", "X-Forwarded-Proto: https", *own}
    page, image = (set(fields_of(pages.asked_for(target))) for target in ("/", "/a"))
    assert page == {*common, "Accept: text/html", "Sec-Fetch-Dest: document"}
    assert image == {*common, "Accept: */*", f"Referer: {ORIGIN}/"}


def test_a_login_is_followed_with_the_cookies_that_it_sets(pages):
    cookies = "s=new; Path=/", "old=; Max-Age=0; Path=/", "only=1; Path=/a", "here=1"
    expired = "Set-Cookie: gone=x; expires=Thu, 01-Jan-1970 00:00:01 GMT; path=/"
    pages.routes = {
        "/b/form": redirect(307, "login"),
        "/b/login": redirect(302, f"{ORIGIN}/ab#top", *(f"Set-Cookie: {c}" for c in cookies)),
        "/ab": answer("<img src=/a/i><img src=/b/i>", "text/html", expired),
    }
    sent = "Cookie: s=1; old=1; gone=1; kept=1", "Content-Type: text/plain"
    bundle = pages.bundle(request("/b/form", *sent, body="user=a"))
    assert [(part.target, part.status) for part in bundle.chain] == [
        ("/b/form", 307),
        ("/b/login", 302),
        ("/ab", 200),
    ]
    assert "Set-Cookie: s=new; Path=/" in bundle.chain[1].fields
    login, page = pages.asked_for("/b/login"), pages.asked_for("/ab")
    assert (login[:4], login[-6:], page[:3]) == (b"POST", b"user=a", b"GET")
    assert fields_of(page)[2:] == ["Cookie: gone=1; kept=1; s=new"]
    assert "Cookie: kept=1; s=new; only=1" in fields_of(pages.asked_for("/a/i"))
    assert "Cookie: kept=1; s=new; here=1" in fields_of(pages.asked_for("/b/i"))


def test_a_chain_ends_at_another_site_a_loop_or_a_large_download(pages):
    pages.routes = {
        "/away": redirect(302, "https://other.example/"),
        "/loop": redirect(302, "/loop"),
        "/to-small": redirect(302, "/small"),
        "/small": answer(noise(100), "application/pdf"),
        "/to-large": redirect(302, "/large"),
        "/large": answer(noise(70_000), "application/pdf"),
    }
    expected = {"/away": [302], "/loop": [302] * 21, "/to-small": [302, 200], "/to-large": [302]}
    for target, statuses in expected.items():
        assert [part.status for part in pages.bundle(request(target)).chain] == statuses


def test_a_download_is_relayed_plainly(pages):
    pages.routes = {"/": answer(noise(50_000), "application/pdf")}
    assert pages.raw(request(), "load /a\n") == pages.routes["/"]
    assert pages.targets == ["/"]


def test_a_file_is_the_servers_own_response(pages):
    chunked = b"Transfer-Encoding: chunked\r\nETag: 1\r\n\r\n3\r\nabc\r\n0\r\n\r\n"
    pages.routes = {
        "/": answer(f"<img src={ORIGIN}/a>{TEXT}"),
        "/chunked": b"HTTP/1.1 200 OK\r\n" + chunked,
        "/moved": redirect(301, "/"),
        "/zipped": answer(gzip.compress(b"abc"), "text/html", "Content-Encoding: gzip"),
    }
    for target, response in pages.routes.items():
        bundle = pages.bundle(request(target, view="file"), "scan\nload /b\nshell /c\n")
        assert [part.head + part.body for part in bundle.chain] == [response]
        assert bundle.size < 300
    assert pages.targets == list(pages.routes)


def test_a_body_that_the_server_compresses_regardless_is_packed_afresh(pages):
    html = f"<img src=a>{TEXT}".encode()
    zipped = gzip.compress(html[:9]) + gzip.compress(html[9:], compresslevel=0)
    pages.routes = {
        "/": answer(zipped, "text/html", "Content-Encoding: gzip"),
        "/a": answer("not gzip", "text/css", "Content-Encoding: gzip"),
    }
    page, file = (pages.bundle(request(view=view), room=1000) for view in ("page", "file"))
    for bundle in (page, file):
        assert bundle.page.fields == ["Content-Type: text/html", f"Content-Length: {len(html)}"]
        assert bundle.page.body == html
    assert page.resources["/a"].body == b"not gzip"
    assert "Content-Encoding: gzip" in page.resources["/a"].fields


def test_the_largest_resources_are_dropped_to_fit_the_room(pages):
    sizes = [5000, 100, 900_000, 3000, 2000]
    pages.routes = {f"/{size}": answer(noise(size), "image/png") for size in sizes}
    pages.routes["/"] = answer(noise(6000), "text/plain")
    recipe = "".join(f"load /{size}\n" for size in sizes)
    full = pages.bundle(recipe=recipe)
    assert pages.bundle(recipe=recipe, room=full.size).dropped == ["/900000"]
    assert pages.bundle(recipe=recipe, room=full.size - 1).dropped == ["/5000", "/900000"]
    tight = pages.bundle(recipe=recipe, room=9000)
    assert (sorted(tight.resources), tight.size <= 9000) == (["/100", "/2000"], True)
    assert pages.bundle(recipe=recipe, room=100).page.body == noise(6000)


def test_a_bundle_from_nginx_stays_within_the_size_that_deploys_assume(rig, tmp_path):
    generator = random.Random(1)
    names = [f"/{generator.randbytes(4).hex()}.svg" for _ in range(60)]
    for name in [*names[1:], "/index.html"]:
        (tmp_path / name[1:]).write_bytes(generator.randbytes(generator.randrange(500)))
    pages = Pages(rig)
    pages.service = rig.service(database([schedule(1)]), rig.nginx(tmp_path))
    for loads in ([], names[:2], names):
        bundle = pages.bundle(recipe="".join(f"load {name}\n" for name in loads))
        parts = [bundle.page, *bundle.resources.values()]
        assert len(parts) == 1 + len(loads)
        assert bundle.size <= 512 + sum(p.packed_size + 48 + len(p.target) for p in parts)


def test_large_bodies_take_turns_for_memory_and_all_arrive(pages):
    unstated = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n"
    body = b"a" * 13_000_000
    pages.routes = dict.fromkeys(["/0", "/1", "/2"], answer(body, "text/plain"))
    pages.routes["/3"] = unstated % (len(body), body)
    bundle = pages.bundle(recipe="".join(f"load {target}\n" for target in pages.routes))
    assert [part.body == body for part in bundle.resources.values()] == [True] * 4


def test_four_resources_are_fetched_at_a_time(pages):
    meeting = threading.Barrier(4, timeout=PATIENCE_S)
    targets = [f"/{number}" for number in range(12)]
    pages.routes = dict.fromkeys(targets, lambda _: answer(str(meeting.wait())))
    bundle = pages.bundle(recipe="".join(f"load {target}\n" for target in targets))
    assert [part.status for part in bundle.resources.values()] == [200] * 12
    assert pages.connections == 4


def test_a_server_that_takes_one_connection_at_a_time_is_not_stuck(rig):
    pages = Pages(rig)
    listener = rig.enter_context(socket.create_server(("127.0.0.1", 0)))

    def serve():
        for _ in range(4):
            with listener.accept()[0] as sock:
                pages.handle(sock)

    threading.Thread(target=serve, daemon=True).start()
    pages.service = rig.service(database([schedule(1)]), "{}:{}".format(*listener.getsockname()))
    assert len(pages.bundle(recipe="".join(f"load /{n}\n" for n in range(9))).resources) == 9


def test_a_broken_resource_spoils_only_itself(pages):
    pages.routes = {"/": answer("<img src=a>"), "/a": b"nonsense\r\n"}
    assert "X-Evenwire-Error: upstream-broke" in pages.bundle().resources["/a"].fields
    assert pages.raw(request("/a")) == "upstream-broke"


def test_the_shell_is_the_same_for_every_reader_and_follows_the_server(pages):
    pages.routes = {"/s": answer("a{}", "text/css", "Set-Cookie: s=1"), "/": answer("")}
    recipe = "shell /s\nshell /favicon.ico\n"
    shell = pages.bundle(request("/", "Cookie: mine=1", "X-Mine: 1", view="shell"), recipe)
    assert (shell.chain, shell.resources["/favicon.ico"].status) == ([], 404)
    assert shell.resources["/s"].fields == ["Content-Type: text/css", "Content-Length: 3"]
    assert b"mine" not in b"".join(pages.requests).lower()
    assert pages.bundle(recipe=recipe).digest == shell.digest != 0
    assert pages.bundle(request(view="shell"), "shell /s\n").digest != shell.digest

    pages.routes["/s"] = answer("b{}", "text/css")
    eventually(lambda: pages.bundle(recipe=recipe).digest != shell.digest, "a new digest")
    assert pages.bundle(request(view="shell"), recipe).resources["/s"].body == b"b{}"
    assert pages.targets.count("/favicon.ico") < pages.targets.count("/")


@pytest.mark.parametrize("field", ["Accept: */*", "Evenwire: page short"])
def test_an_old_client_is_told_to_update(pages, field):
    refusal = pages.raw(request("/", field, view=None))
    assert refusal.startswith(b"HTTP/1.1 426 ")
    assert (b"Update gpace" in refusal, pages.requests) == (True, [])
