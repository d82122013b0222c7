"""What a client sends reaches the server in one plain form or not at all, and what the server
sends reaches nobody else."""

import threading

import pytest

import gpace
from tests.tunnel.rig import PATIENCE_S, ROOM, new_key
from tests.tunnel.upstream import OK, Upstream, fields_of, response

POST = b"POST / HTTP/1.1\r\nHost: localhost\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"
MALFORMED = [
    POST + b"Content-Length : 3\r\n\r\nabc",
    POST + b"Content-Length\t: 3\r\n\r\nabc",
    POST + b"Content-Length: +3\r\n\r\nabc",
    POST + b"Content-Length: 3, 3\r\n\r\nabc",
    POST + b"Content-Length:\r\n\r\n",
    POST + b"Content-Length: 3\r\nContent-Length: 3\r\n\r\nabc",
    POST + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    POST + b"Transfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n0\r\n\r\n",
    POST + b"Transfer-Encoding: xchunked\r\n\r\n0\r\n\r\n",
    POST + b"Transfer-Encoding: chunked, identity\r\n\r\n0\r\n\r\n",
    POST + b"Transfer-Encoding:\r\n chunked\r\n\r\n0\r\n\r\n",
    POST + b"A: b\r\n c\r\n\r\n",
    POST + b"A: b\r\n\tContent-Length: 0\r\n\r\n",
    POST + b"A: b\nC: d\r\n\r\n",
    POST + b"A:\rxC: d\r\n\r\n",
    POST + b"A: b\0\r\n\r\n",
    POST + b"A b: c\r\n\r\n",
    POST + b": a\r\n\r\n",
    POST + b"A: b\r\n\n",
    POST + b"Host: localhost\r\n\r\n",
    CHUNKED + b"3;a\nb\r\nabc\r\n0\r\n\r\n",
    CHUNKED + b"3\nabc\r\n0\r\n\r\n",
    CHUNKED + b"3\r\nabcde0\r\n\r\n",
    CHUNKED + b"0x3\r\nabc\r\n0\r\n\r\n",
    CHUNKED + b"10000000000000003\r\nabc\r\n0\r\n\r\n",
    b"GET / HTTP/1.1\r\nHost: a@localhost/\r\n\r\n",
    b"GET / HTTP/1.1\nHost: localhost\r\n\r\n",
    b"GET /a\tb HTTP/1.1\r\n\r\n",
    b"GET / HTTP/2.0\r\n\r\n",
    b"GET /\r\n\r\n",
]
# gpace connect would split, await or refuse these itself, or pass them on.
ONLY_FOR_SERVE = [
    b"",
    b"GET / HTTP/1.1\r\n\r\nGET /second HTTP/1.1\r\n\r\n",
    b"CONNECT localhost:1 HTTP/1.1\r\n\r\n",
    POST + b"Content-Length: 4\r\n\r\nabc",
    POST + b"Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
    b"POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
]


@pytest.fixture
def upstream(rig, serve_tcp):
    return Upstream(rig).start(serve_tcp)


def test_serve_lets_no_malformed_request_reach_the_server(upstream):
    answers = {request: upstream.ask(request)[:12] for request in MALFORMED + ONLY_FOR_SERVE}
    assert answers == dict.fromkeys(answers, b"HTTP/1.1 400")
    assert upstream.connections == 0


def test_connect_sends_no_malformed_request(upstream, rig):
    client = rig.connect(upstream.service)
    for request in MALFORMED:
        with client.socket() as sock:
            sock.sendall(request)
            assert sock.recv(12) == b"HTTP/1.1 400", request
    assert rig.counters(upstream.service)["exchanges"] == 0


def test_a_client_other_than_connect_is_held_to_the_same(upstream, rig):
    with gpace.Client(rig.config(upstream.service)) as client:
        assert client.call("a", MALFORMED[0]).startswith(b"HTTP/1.1 400")
        assert client.call("a", b"GET / HTTP/1.1\r\nX-Forwarded-For: 192.0.2.1\r\n\r\n") == OK
    assert [fields_of(request) for request in upstream.requests] == [[f"Host: {upstream.address}"]]


def test_hop_by_hop_and_forged_fields_are_taken_out(upstream):
    names = """Keep-Alive Proxy-Connection Proxy-Authorization TE Trailer Upgrade HTTP2-Settings
        Expect Listed Also-Listed Forwarded X-Forwarded-For x-forwarded-host X-Forwarded-Proto
        X_Forwarded_For X.Forwarded.For X-Real-IP True-Client-IP X-Original-URL Proxy
        Transfer_Encoding Content_Length""".split()  # noqa: SIM905
    kept = ["Cookie: a=1", "Empty: ", "Cookie: b=2", "List: c", "X-Forwarder: d"]
    connection = ["Connection: listed,Host", "Connection: keep-alive,\tALSO-LISTED"]
    upstream.get("/", *(f"{name}: a" for name in names), *connection, *kept, host="localhost")
    assert fields_of(upstream.requests[0]) == ["Host: localhost", *kept]


def test_a_body_reaches_the_server_with_one_length_and_no_trailer(upstream):
    chunks = b"2;a=b\r\nab\r\n1\r\nc\r\n0\r\nX-Forwarded-For: 192.0.2.1\r\n\r\n"
    upstream.ask(CHUNKED + chunks)
    upstream.ask(POST + b"Connection: content-length\r\ncontent-length:  003 \r\n\r\nabc")
    assert upstream.requests == [POST + b"Content-Length: 3\r\nConnection: close\r\n\r\nabc"] * 2


def test_a_target_may_hold_utf_8(upstream, rig):
    request = "GET /café?é HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
    with rig.connect(upstream.service).socket() as sock:
        sock.sendall(request)
        assert sock.recv(12) == b"HTTP/1.1 200"
    assert upstream.requests == [request]


def test_the_servers_hop_by_hop_fields_stay_with_it(upstream):
    upstream.answer = response("Connection: Own, content-length", "Own: 1", "Keep-Alive: timeout=5")
    assert fields_of(upstream.get()) == ["Content-Length: 0"]
    assert fields_of(upstream.get("/", "Connection: close"))[-1] == "Connection: close"


def test_a_malformed_response_is_not_passed_on(upstream):
    for upstream.answer in (
        response("Location:\r\n http://localhost/"),
        response("A: b\nLocation: http://localhost/"),
        response("Transfer-Encoding: chunked"),
        response("Content-Length: 1"),
    ):
        assert upstream.get() == "upstream-broke"


def test_late_surplus_bytes_never_answer_another_client(upstream, rig):
    """The server sends them only once the next request is there, so no look beforehand helps."""
    keys = [new_key(), new_key()]
    rig.control.set_keys(upstream.service.name, keys)
    first, second = (rig.connect(upstream.service, key=key) for key in keys)
    owed = threading.local()

    def answer(_, request):
        surplus, owed.bytes = getattr(owed, "bytes", b""), response("Secret: of-the-first")
        return surplus + OK

    upstream.answer = answer
    assert first.fetch("/").body == b"ok"
    assert second.fetch("/").body == b"ok"
    # The control: a client's own connection is used again, and then the fault does show.
    assert second.fetch("/").headers["Secret"]


@pytest.mark.parametrize(
    ("request_bytes", "answer", "connections"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", OK, 1),
        (b"GET / HTTP/1.1\r\n\r\n", OK + b"surplus", 2),
        (b"GET / HTTP/1.1\r\n\r\n", b"HTTP/1.1 204 -\r\nContent-Length: 5\r\n\r\n", 2),
        (b"GET / HTTP/1.1\r\n\r\n", b"HTTP/1.1 304 -\r\nTransfer-Encoding: chunked\r\n\r\n", 2),
        (b"HEAD / HTTP/1.1\r\n\r\n", response(), 2),
        (b"GET / HTTP/1.1\r\nContent-Length: 1\r\n\r\nx", OK, 2),
        (POST + b"Content-Length: 1\r\n\r\nx", OK, 2),
    ],
    ids=["clean", "surplus", "204", "304", "head", "get-with-body", "post"],
)
def test_only_a_connection_that_ended_cleanly_is_kept(upstream, request_bytes, answer, connections):
    upstream.answer = answer
    assert upstream.ask(request_bytes).startswith(answer[:12])
    upstream.answer = OK
    assert upstream.get() == OK
    assert upstream.connections == connections


def test_an_idle_connection_does_not_hold_up_a_server_with_one_worker(rig, serve_tcp):
    worker = threading.Lock()

    def one_at_a_time(handle):
        def serve_next(sock):
            assert worker.acquire(timeout=PATIENCE_S)
            handle(sock)
            worker.release()

        return serve_tcp(serve_next)

    upstream = Upstream(rig).start(one_at_a_time)
    assert upstream.get() == OK
    assert rig.connect(upstream.service).fetch("/").body == b"ok"


@pytest.mark.parametrize(
    ("cells", "cookie", "body", "cause"),
    [
        (8, 3000, 1000, None),
        (3, 3000, 1000, "head-too-large"),
        (6, 3000, 4000, "head-too-large"),
        (6, 3000, 7 * ROOM, "too-large"),
        (3, 10, 3 * ROOM - 50, "too-large"),
        (8, 50_000, 0, "head-too-large"),
    ],
)
def test_a_large_head_fits_or_is_named_as_the_cause(rig, serve_tcp, cells, cookie, body, cause):
    cookies = b"Set-Cookie: a=%s\r\n" % (b"x" * cookie) * 2
    answer = b"HTTP/1.1 200 OK\r\n%sContent-Length: %d\r\n\r\n" % (cookies, body) + bytes(body)
    got = rig.connect(Upstream(rig, answer).start(serve_tcp, cells).service).fetch("/")
    assert (got.status, got.headers["X-Evenwire-Error"]) == (502 if cause else 200, cause)
    assert (b"this object at its present size" in got.body) == (cause == "too-large")
