"""HTTP as browsers and servers speak it, and the same cells for all of it."""

import gzip
import hashlib
import re
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.tunnel.rig import REQUEST_CELLS, ROOM, database, eventually, free_port, schedule

CELLS = 60
SHAPE = (REQUEST_CELLS, CELLS)
NGINX = """
    gzip on;
    location = /login { add_header Set-Cookie a=1; add_header Set-Cookie b=2; return 204; }
    location = /whoami { return 200 $http_cookie; }
    location = /away { return 302 http://elsewhere.example/page; }
"""


@pytest.fixture
def client(rig, site):
    schedules = [schedule(CELLS), schedule(6_100_000 // ROOM, first_ms=400, spacing_ns=50_000)]
    service = rig.service(database(schedules, {"huge": 2}), rig.nginx(site, NGINX))
    return rig.connect(service, observed=True)


@pytest.fixture
def scripted(rig, serve_tcp):
    """A client whose upstream reads a request's head and then runs `script(socket, head)`."""

    def start(script, **settings):
        def handle(sock):
            stream = sock.makefile("rb")
            head = b"".join(iter(lambda: stream.readline().replace(b"\r\n", b"\n"), b"\n"))
            length = re.search(rb"(?i)content-length: (\d+)", head)
            script(sock, head + stream.read(int(length[1]) if length else 0))

        service = rig.service(database([schedule(CELLS)]), serve_tcp(handle), **settings)
        return rig.connect(service, observed=True)

    return start


def reply(sock, body):
    sock.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


def test_every_kind_of_response_draws_the_same_cells(client, site):
    large = (site / "large").read_bytes()
    tag = client.fetch("/large").headers["ETag"]
    client.cells()
    for target, method, headers, status, body in [
        ("/large", "GET", {}, 200, large),
        ("/empty", "GET", {}, 200, b""),
        ("/large", "HEAD", {}, 200, b""),
        ("/large", "GET", {"Range": "bytes=10-19"}, 206, large[10:20]),
        ("/large", "GET", {"If-None-Match": tag}, 304, b""),
        ("/whoami", "GET", {"Cookie": "a=1"}, 200, b"a=1"),
        ("/login", "GET", {}, 204, b""),
    ]:
        response = client.fetch(target, method, headers=headers)
        assert (response.status, response.body) == (status, body)
        assert client.cells() == SHAPE


def test_gzip_arrives_chunked_and_whole(client, site):
    response = client.fetch("/docs/", headers={"Accept-Encoding": "gzip"})
    assert response.headers["Transfer-Encoding"] == "chunked"
    assert gzip.decompress(response.body) == (site / "docs/index.html").read_bytes()
    assert client.cells() == SHAPE


def test_repeated_headers_stay_apart(client):
    assert client.fetch("/login").headers.get_all("Set-Cookie") == ["a=1", "b=2"]


def test_a_redirect_to_the_upstream_stays_in_the_tunnel(client):
    assert client.fetch("/docs?x=1").headers["Location"] == "/docs/?x=1"
    assert client.fetch("/away").headers["Location"] == "http://elsewhere.example/page"


def test_a_response_larger_than_the_ring(client, site):
    assert client.fetch("/huge").body == (site / "huge").read_bytes()


def test_one_connection_carries_pipelined_requests(client, site):
    with client.socket() as sock:
        sock.sendall(
            b"HEAD /large HTTP/1.1\r\nHost: localhost\r\n\r\n"
            b"GET /small HTTP/1.1\r\nHost: localhost\r\n\r\n"
            b"GET /missing HTTP/1.0\r\n\r\n"
        )
        answers = sock.makefile("rb").read()
    assert re.findall(rb"HTTP/1.1 (\d+)", answers) == [b"200", b"200", b"404"]
    assert (site / "small").read_bytes() in answers


def test_more_requests_than_a_tunnel_runs_at_once(rig, site):
    client = rig.connect(rig.service(database([schedule(CELLS, 400)]), rig.nginx(site)))
    with ThreadPoolExecutor(150) as pool:
        bodies = set(pool.map(lambda _: client.fetch("/large").body, range(150)))
    assert bodies == {(site / "large").read_bytes()}


@pytest.mark.parametrize("expect", [[], ["-H", "Expect: 100-continue"]])
def test_a_post_body_arrives(scripted, rig, expect):
    def digest(sock, request):
        sock.sendall(b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n")
        reply(sock, hashlib.sha256(request[-7000:]).digest())

    client, body = scripted(digest), bytes(range(250)) * 28
    curl = ["curl", "-sS", "--noproxy", "*", "--data-binary", f"@{rig.file(body)}", *expect]
    assert subprocess.check_output([*curl, client.url]) == hashlib.sha256(body).digest()
    assert client.cells() == SHAPE


def test_a_service_may_allow_larger_requests(scripted):
    client = scripted(lambda s, request: reply(s, request[-5:]), request_bytes=100_000)
    assert client.fetch("/", "POST", b"x" * 90_000 + b"tail!").body == b"tail!"
    assert client.cells() == (85, CELLS)


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        (b"POST / HTTP/1.1\r\nContent-Length: 9000\r\n\r\n" + b"x" * 9000, b"413"),
        (b"POST / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n", b"413"),
        (b"GET / HTTP/1.1\r\nCookie: " + b"x" * 9000 + b"\r\n\r\n", b"413"),
        (b"\x16\x03\x01\x02\x00", b"400"),
        (b"GET / HTTP/1.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n", b"501"),
    ],
    ids=["body", "stated-body", "head", "tls", "websocket"],
)
def test_a_refused_request_never_crosses(client, request_bytes, status):
    with client.socket() as sock:
        sock.sendall(request_bytes)
        assert sock.makefile("rb").read().split()[1] == status
    assert client.cells() == (0, 0)


def test_a_response_that_ends_with_its_connection(scripted):
    client = scripted(lambda sock, _: sock.sendall(b"HTTP/1.0 200 OK\r\n\r\nuntil the end"))
    assert client.fetch("/").body == b"until the end"


@pytest.mark.parametrize(
    ("script", "cause", "counter"),
    [
        (lambda sock, _: sock.recv(1), "too-slow", "overruns_too_slow"),
        (lambda sock, _: reply(sock, bytes(CELLS * ROOM)), "too-large", "overruns_too_large"),
        (lambda sock, _: None, "upstream-broke", "guest_failures"),
        (lambda sock, _: sock.sendall(b"220 ready\r\n"), "upstream-broke", "guest_failures"),
        (
            lambda sock, _: sock.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf"),
            "upstream-broke",
            "guest_failures",
        ),
    ],
    ids=["hangs", "too-large", "closes", "not-http", "dies-midway"],
)
def test_an_overrun_is_a_whole_502_on_an_unchanged_wire(scripted, rig, script, cause, counter):
    client = scripted(script)
    response = client.fetch("/")
    assert (response.status, response.headers["X-Evenwire-Error"]) == (502, cause)
    assert client.cells() == SHAPE
    counters = rig.counters(rig.services[0])
    assert (counters["exchanges"], counters[counter]) == (1, 1)


def test_an_upstream_that_is_down(rig):
    service = rig.service(database([schedule(CELLS)]), f"127.0.0.1:{free_port()}")
    client = rig.connect(service, observed=True)
    assert client.fetch("/").headers["X-Evenwire-Error"] == "upstream-unreachable"
    assert client.cells() == SHAPE


def test_a_kept_connection_that_the_upstream_closed_is_replaced(scripted):
    client = scripted(lambda sock, _: reply(sock, b"once"))
    assert [client.fetch("/").body for _ in range(3)] == [b"once"] * 3


def test_the_schedule_runs_on_after_the_reader_has_gone(client, rig):
    with client.socket() as sock:
        sock.sendall(b"GET /large HTTP/1.1\r\nHost: localhost\r\n\r\n")
    eventually(lambda: rig.counters(rig.services[0])["payload_bytes_out"] > 60_000, "the schedule")
    assert client.cells() == SHAPE


def test_stray_bytes_on_a_kept_connection_answer_nobody(scripted):
    sent = threading.Event()

    def answer_and_time_out(sock, _):
        reply(sock, b"real")
        time.sleep(0.05)
        sock.sendall(b"HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n")
        sent.set()
        sock.recv(1)

    client = scripted(answer_and_time_out)
    assert client.fetch("/").body == b"real"
    assert sent.wait(30)
    assert client.fetch("/").body == b"real"


def test_an_offer_to_switch_protocols_is_declined(scripted):
    offer = {"Upgrade": "h2c", "Connection": "Upgrade", "After": "kept"}
    head = scripted(reply).fetch("/", headers=offer).body
    assert b"h2c" not in head
    assert b"After: kept" in head


@pytest.mark.parametrize(("rest", "expected"), [("", "/"), ("?a=1", "/?a=1"), ("//b/c", "/b/c")])
def test_odd_redirects_to_the_upstream(scripted, rest, expected):
    def redirect(sock, _):
        own = "http://{}:{}".format(*sock.getsockname())
        sock.sendall(f"HTTP/1.0 302 Found\r\nLocation: {own}{rest}\r\n\r\n".encode())

    assert scripted(redirect).fetch("/").headers["Location"] == expected


def test_a_ring_with_no_guest_is_not_called_slow(rig):
    client = rig.connect(rig.service(database([schedule(CELLS)])), observed=True)
    assert client.fetch("/").headers["X-Evenwire-Error"] == "no-guest"
    assert client.cells() == SHAPE
