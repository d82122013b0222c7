"""A reader at a local address stays in the tunnel, and the server sees its public name."""

import socket
import subprocess

import pytest

from evenwire_host.core import programs
from evenwire_host.shaping.hypace import RefusedError
from tests.tunnel.rig import PATIENCE_S, database, program, schedule
from tests.tunnel.upstream import OK, Upstream, fields_of, response

ORIGINS = "https://health.example.org,http://www.example.org:8080"

STAYING = {
    "https://health.example.org/doku.php?id=hiv": "/doku.php?id=hiv",
    "http://health.example.org/a#b": "/a#b",
    "HTTPS://Health.Example.ORG.:443/A": "/A",
    "https://health.example.org:0443/a": "/a",
    "https://health.example.org:/a": "/a",
    "http://health.example.org:PORT/a": "/a",
    "https://health.example.org": "/",
    "https://health.example.org?a=b/c": "/?a=b/c",
    "https://health.example.org#a": "/#a",
    "https://%68ealth.exam\tple.org/a": "/a",
    "https://me:a@b@health.example.org/a": "/a",
    "//health.example.org/a": "/a",
    "\\\\health.example.org\\a": "/a",
    "/\\health.example.org/a": "/a",
    "https:///health.example.org/a": "/a",
    "https:health.example.org/a": "/a",
    "https://health.example.org//elsewhere.example/": "/elsewhere.example/",
    "https://health.example.org/\t\\elsewhere.example/": "/elsewhere.example/",
    "http://www.example.org:8080/a": "/a",
    "http://localhost/a": "/a",
} | {
    f"{scheme}//{host}:PORT/next": "/next"
    for scheme in ("http:", "https:", "")
    for host in (
        *("localhost", "LocalHost.", "app.localhost", "127.0.0.1", "127.1", "127.0.1.1", "0"),
        *("0x7f.0.0.1", "0177.0.0.1", "2130706433", "0.0.0.0", "[::1]", "[0:0:0:0:0:0:0:1]"),
        *("[::]", "[::ffff:127.0.0.1]", "me@localhost", socket.gethostname()),
    )
}
LEFT_ALONE = [
    "https://elsewhere.example/a",
    "http://elsewhere.example:PORT/a",
    "https://health.example.org.elsewhere.example/",
    "https://health.example.org@elsewhere.example/",
    "https://elsewhere.example\\@health.example.org/",
    "https://elsewhere.example/?next=https://health.example.org/",
    "https://login.health.example.org/",
    "https://health.example.org:9/",
    "http://127.0.0.1:9/callback",
    "http://127.example:PORT/",
    "ftp://health.example.org/",
    "mailto:help@health.example.org",
    "/health.example.org/a",
    "../a",
]


@pytest.fixture
def upstream(rig, serve_tcp):
    return Upstream(rig).start(serve_tcp, name="wiki", origins=ORIGINS)


@pytest.fixture
def unnamed(rig, serve_tcp):
    return Upstream(rig).start(serve_tcp, name="wiki")


def passed(upstream, field, **options):
    upstream.answer = response(field.replace("PORT", str(upstream.port)), status=302)
    return fields_of(upstream.get("/start", **options))[0].replace(str(upstream.port), "PORT")


def test_a_redirect_stays_in_the_tunnel_unless_it_is_to_another_site(upstream):
    wanted = STAYING | {url: url for url in LEFT_ALONE}
    got = {url: passed(upstream, f"Location: {url}").partition(" ")[2] for url in wanted}
    assert got == wanted


def test_so_do_the_other_fields_that_a_browser_follows(upstream):
    own, other = "https://health.example.org", "https://elsewhere.example"
    wanted = {
        f"Content-Location: {own}/a": "Content-Location: /a",
        f"refresh: 0; URL = {own}/a;b": "refresh: 0; URL = /a;b",
        f"Refresh: 1.5,url='{own}'": "Refresh: 1.5,url='/'",
        f'Refresh: 0 "{own}/a"': 'Refresh: 0 "/a"',
        f"Refresh: 0;url={other}/": f"Refresh: 0;url={other}/",
        "Refresh: 5": "Refresh: 5",
        f"Link: <{other}/a>; rel=me, <{own}/b>; x": f"Link: <{other}/a>; rel=me, </b>; x",
        'Alt-Svc: h3="health.example.org:443"': "Content-Length: 0",
    }
    assert {field: passed(upstream, field) for field in wanted} == wanted


def test_cookies_are_fitted_to_the_local_name(upstream):
    wanted = {
        "a=1; Domain=.example.org; Path=/; Secure; HttpOnly": "a=1; Path=/; HttpOnly",
        "domain=secure;DOMAIN = localhost;secure": "domain=secure",
        "a=1; Securely; Domains=b": "a=1; Securely; Domains=b",
        "__Host-a=1; Path=/; Secure": "__Host-a=1; Path=/; Secure",
        "__Secure-a=1; Domain=example.org; Secure": "__Secure-a=1; Secure",
        "a=1; Secure; SameSite=None": "a=1; Secure; SameSite=None",
        "a=1; Secure; SameSite=Lax": "a=1; SameSite=Lax",
    }
    assert {c: passed(upstream, f"Set-Cookie: {c}").partition(" ")[2] for c in wanted} == wanted
    public = "Set-Cookie: a=1; Domain=example.org; Secure"
    assert passed(upstream, public, host="health.example.org") == public


def test_a_client_chooses_only_among_the_public_names(upstream):
    first = ["Host: health.example.org", "X-Forwarded-Proto: https"]
    for target, host, seen in [
        ("/", "127.0.0.1:8000", first),
        ("/", "admin.internal", first),
        ("http://admin.internal", "www.example.org:8080", first),
        ("/", "www.example.org:8080", ["Host: www.example.org:8080"]),
    ]:
        upstream.get(target, host=host)
        assert upstream.requests[-1].decode().split("\r\n") == ["GET / HTTP/1.1", *seen, "", ""]


def test_origin_and_referer_are_public_only_if_they_were_the_readers_own(upstream):
    for local, seen in [
        ("http://wiki.localhost:8000", "https://health.example.org"),
        ("http://wiki.localhost:8001", "http://wiki.localhost:8001"),
        ("https://elsewhere.example", "https://elsewhere.example"),
        ("null", "null"),
    ]:
        upstream.get("/", f"Origin: {local}", f"Referer: {local}/a?b")
        assert fields_of(upstream.requests[-1])[2:] == [f"Origin: {seen}", f"Referer: {seen}/a?b"]


def test_with_no_origins_the_server_sees_a_local_name_or_its_own(unnamed):
    for host, seen in [
        ("wiki.localhost:8000", "wiki.localhost:8000"),
        ("127.0.0.1:8000", "127.0.0.1:8000"),
        ("192.0.2.1:8000", "192.0.2.1:8000"),
        ("[2001:db8::1]:8000", "[2001:db8::1]:8000"),
        ("192.0.2.1.example", unnamed.address),
        ("admin.localhost", unnamed.address),
        ("admin.internal", unnamed.address),
    ]:
        unnamed.get(host=host)
        assert fields_of(unnamed.requests[-1]) == [f"Host: {seen}"]
    for url in ("http://localhost:PORT/a", "https://wiki.localhost:8000/a"):
        assert passed(unnamed, f"Location: {url}") == "Location: /a"


def test_a_redirect_that_changes_only_the_origin_is_followed_in_the_exchange(upstream):
    moved = response("Location: http://www.example.org:8080/a?b", status=301)
    upstream.answer = lambda _, request: OK if b"Host: www" in request else moved
    assert upstream.get("/a?b") == OK
    assert len(upstream.requests) == 2


def test_a_server_that_always_redirects_to_https_is_named_as_the_cause(upstream):
    upstream.answer = response("Location: https://health.example.org/a", status=301)
    assert "X-Evenwire-Error: redirect-loop" in fields_of(upstream.get("/a"))
    assert len(upstream.requests) == 1

    assert fields_of(upstream.ask(b"POST /a HTTP/1.1\r\n\r\n"))[0] == "Location: /a"
    upstream.answer = response("Location: https://health.example.org/a", "Set-Cookie: a=1")
    assert fields_of(upstream.get("/a"))[0] == "Location: /a"


def test_named_virtual_hosts_follow_the_origins_under_a_connected_client(rig):
    hosts = "if ($host = a.example) { return 200 first; } return 302 http://$host/second;"
    service = rig.service(database([schedule(4)]), rig.nginx(rig.folder, hosts))
    client = rig.connect(service)
    rig.control.set_service(service.name, origins="http://a.example")
    assert client.fetch("/").body == b"first"
    rig.control.set_service(service.name, origins="http://b.example")
    assert client.fetch("/").headers["Location"] == "/second"


def test_hypace_takes_sixteen_of_the_longest_origins_and_nothing_else(upstream, rig):
    longest = [f"https://{n:02}{'a' * 251}:65535" for n in range(17)]
    for origins in (",".join(longest), "a.example", "http://a/", "http://", "ftp://a"):
        with pytest.raises(RefusedError, match="origins is up to 16"):
            rig.control.set_service(upstream.service.name, origins=origins)
    rig.control.set_service(upstream.service.name, origins=",".join(longest[:16]))
    assert passed(upstream, f"Location: {longest[15]}/a") == "Location: /a"


def test_connect_answers_only_under_its_own_names(upstream, rig):
    client = rig.connect(upstream.service)
    port = client.address[1]
    assert programs.first_line(client.process, PATIENCE_S).split() == [
        "open",
        f"http://wiki.localhost:{port}/",
    ]
    for target, host in [
        *(("/", host) for host in ("rebound.example", "shop.localhost", "a.wiki.localhost")),
        *(("/", host) for host in ("localhost.example", "127.0.0.1.example", "192.0.2.1")),
        ("http://rebound.example/", "localhost"),
    ]:
        refusal = client.fetch(target, headers={"Host": f"{host}:{port}"})
        assert (refusal.status, refusal.headers["X-Evenwire-Error"]) == (421, "foreign-host")
    assert rig.counters(upstream.service)["exchanges"] == 0
    for host in ("Wiki.localhost", "localhost", "127.0.0.1", "[::1]"):
        assert client.fetch("/", headers={"Host": f"{host}:{port}"}).body == b"ok"


def test_names_that_are_no_labels_get_addresses_of_their_own(rig):
    def host(name):
        client = rig.connect(rig.service(database([schedule(1)]), name=name))
        return programs.first_line(client.process, PATIENCE_S).split("/")[2].partition(":")[0]

    hosts = {host(name) for name in ("a-b", "a.b", "A_b", "a" * 127 + "b", "a" * 128)}
    assert len(hosts) == 5
    assert all(each.count(".") == 1 and each.islower() and each.index(".") <= 63 for each in hosts)


def test_the_holder_of_a_key_is_told_that_there_are_no_schedules(rig):
    service = rig.service()
    command = [program("gpace"), "connect", "--config", rig.config(service)]
    process = rig.spawn(*command, "--listen", "127.0.0.1:0", "--wait", stderr=subprocess.STDOUT)
    assert "has no schedules yet" in programs.first_line(process, PATIENCE_S)
    rig.control.set_schedules(service.name, rig.file(database([schedule(1)])))
    said = [programs.first_line(process, PATIENCE_S) for _ in range(2)]
    assert any(line.startswith("listening on") for line in said)
